"""The quick way through a log: a whole chunk at once, where it is all faultless lines of one format.

Only the formats that grow large are read this way. Their lines depend on no other line.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from budgetui.ledger.record import Record
from budgetui.readers.formats import attestation_log, claude_code, usage

# Each gives the rest of `CleanLines`, or declines with a ValueError.
_READERS = (
    ("attestation", attestation_log.read_plain_lines),
    ("attestation", attestation_log.read_clean_lines),
    ("usage", usage.read_clean_lines),
    ("transcript", claude_code.read_clean_transcript_lines),
)


class CleanLines(NamedTuple):
    format: str
    records: list[Record]
    skipped: int
    times: Sequence[int] = ()  # how many lines give each record, in a format that repeats them

    @property
    def repeats(self) -> int:
        """How many lines repeat a call."""
        counted = zip(self.records, self.times, strict=False)
        return sum([times - 1 for record, times in counted if record.session_usage is None])

    def with_repeats(self) -> list[Record]:
        counted = zip(self.records, self.times, strict=False)
        return [replace(record) for record, times in counted for _ in range(times)] or self.records


def read_clean_lines(data: bytes) -> CleanLines | None:
    for key, read in _READERS if data.endswith(b"\n") else ():
        try:
            return CleanLines(key, *read(data))
        except (ValueError, RecursionError):
            continue
    return None


def count_lines(data: bytes) -> int:
    return len(data) - len(data.replace(b"\n", b""))  # several times as quick as count()
