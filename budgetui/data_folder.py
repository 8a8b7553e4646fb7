"""The secret key that an install keeps in its data folder."""

import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

KEY_FILE = "secret-key"


def secret_key(folder: Path) -> str:
    """The folder's key, made on first use."""
    path = folder / KEY_FILE
    if not path.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A link appears whole or not at all, so processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            path.hardlink_to(draft.name)
    return path.read_text().strip()
