"""Reads the logs that teams have into the ledger's records."""

from attestation.readers.findings import Findings
from attestation.readers.problems import EmptyLog, Problem, UnreadableLog
from attestation.readers.stream import Batch, read_log

__all__ = ["Batch", "EmptyLog", "Findings", "Problem", "UnreadableLog", "read_log"]
