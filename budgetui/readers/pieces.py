"""What reading a file gave, in a form that another process can send and a cache can hold.

A piece depends only on the file, the chosen attributes and the limits. Days and prices are applied later.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from budgetui.ledger.identity import is_unique
from budgetui.ledger.record import Record
from budgetui.phrases import restored
from budgetui.readers.clean_lines import CleanLines
from budgetui.readers.findings import Findings
from budgetui.readers.problems import EmptyLog, Problem, UnreadableLog

if TYPE_CHECKING:
    from budgetui.readers.stream import Batch


class LogPiece(msgspec.Struct, array_like=True):
    records: list[Record]
    findings: Findings  # The last piece has those of the whole file.
    repeats: int = 0  # the records left out, since each is a copy of the one before it
    stored_problems: list[dict[str, Any]] = []
    refusal: str = ""  # why the file cannot be used; only its last piece has one
    is_empty: bool = False
    end: int = 0  # where in the file its lines end, if they are clean
    digest: bytes = b""  # of the bytes that it was read from, if they are a whole part

    def add(self, clean: CleanLines) -> None:
        self.records += clean.records
        self.findings.count(clean.format, clean.records, clean.times)
        self.findings.skipped += clean.skipped
        self.repeats += clean.repeats

    @property
    def problems(self) -> list[Problem]:
        return [
            Problem(each["line"], each["field"], restored(each["phrase"], each["reason"]))
            for each in self.stored_problems
        ]


# A piece stays encoded until its records are needed.
AnyPiece = LogPiece | bytes | memoryview

# A session's calls have the same tags, which are most of their size. So these are written once for each run.
_shared_by = attrgetter("session", "tags", "tag_ranks")
_Run = tuple[str | None, dict[str, str] | None, dict[str, int] | None, list[Record]]
_decode_runs = msgspec.msgpack.Decoder(list[_Run]).decode
_decode = msgspec.msgpack.Decoder(tuple[LogPiece, memoryview]).decode


def encoded(piece: AnyPiece) -> bytes | memoryview:
    if not isinstance(piece, LogPiece):
        return piece
    runs = [
        (*shared, [replace(record, session=None, tags=None, tag_ranks=None) for record in run])
        for shared, run in groupby(piece.records, _shared_by)
    ]
    return msgspec.msgpack.encode((replace(piece, records=[]), msgspec.msgpack.encode(runs)))


def decoded(piece: AnyPiece) -> LogPiece:
    if isinstance(piece, LogPiece):
        return piece
    whole, runs = _decode(piece)
    for session, tags, ranks, run in _decode_runs(runs):
        for record in run:
            record.session, record.tags, record.tag_ranks = session, tags, ranks
        whole.records += run
    return whole


def outline(piece: AnyPiece) -> LogPiece:
    """All but its records."""
    return piece if isinstance(piece, LogPiece) else _decode(piece)[0]


def pieces_of(batches: Iterable["Batch"], before: Findings | None = None) -> Iterator[LogPiece]:
    """`before` is for a file whose start was read in another way."""
    findings = before or Findings()
    try:
        for batch in batches:
            records, findings = _without_repeats(batch.records), batch.findings
            problems = [problem.stored() for problem in batch.problems]
            yield LogPiece(records, findings, len(batch.records) - len(records), problems)
    except UnreadableLog as error:
        yield LogPiece([], findings, refusal=str(error), is_empty=isinstance(error, EmptyLog))


def _without_repeats(records: list[Record]) -> list[Record]:
    """A transcript repeats a call for each block of its reply. With no unique id, a copy is another call."""
    return [
        record
        for record, before in zip(records, [None, *records], strict=False)
        if record != before or record.session_usage is not None or not is_unique(record.id or "")
    ]
