"""The worker imports this module to learn the app's jobs and chores."""

from attestation.storage import files, rebuilding, uploads

__all__ = ["files", "rebuilding", "uploads"]
