"""Reads a log of any size in batches, and can take up again where an earlier reading stopped."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from io import BytesIO
from typing import IO

from budgetui.ledger.record import NO_USAGE, Record
from budgetui.limits import limits
from budgetui.phrases import sentence
from budgetui.readers.fields import Json
from budgetui.readers.findings import Findings
from budgetui.readers.formats import claude_code, claude_runs, otlp
from budgetui.readers.owners import Attributes
from budgetui.readers.problems import UNKNOWN_USAGE, EmptyLog, Problem, Rejected, UnreadableLog
from budgetui.readers.recognition import Format, formats_for
from budgetui.readers.scanner import JsonObject, Scanner
from budgetui.readers.unknown import holds_usage, looks_like_call, wrapped_in
from budgetui.readers.unpacking import Unpacked

BATCH_RECORDS = 20_000
BATCH_CHARACTERS = 16 * 1024**2
LISTED_PROBLEMS = 1000
# A file that gives nothing usable in this many lines, or in this many of the longest, is no log.
HOPELESS_LINES = 100_000
HOPELESS_LONGEST_LINES = 4

_EXPECTED = sentence(
    "log.expected",
    "Expected JSON objects, one a line or in an array, such as %(example)s\n"
    "The logs of Anthropic, OpenAI, Gemini, Bedrock, Claude Code, Codex, Gemini CLI, LiteLLM, Langfuse and "
    "OpenTelemetry are read too.",
)(
    example='{"at": "2026-11-03T09:15:00Z", "requestId": "msg_01", "requestedModel": "gpt-4o", '
    '"servedModel": "gpt-4o-2024-08-06", "inputTokens": 1200, "outputTokens": 340}',
)
_EMPTY = sentence("log.empty", "The file is empty.\n%(expected)s")
_UNKNOWN = sentence(
    "log.unknown", "No usable line was found: the file is in no format that is known.\n%(expected)s"
)
_UNUSABLE = sentence("log.unusable", "No usable line was found. Line %(line)s: %(problem)s\n%(expected)s")
_IN_FIELD = sentence("log.in_field", "%(field)s: %(reason)s")
_DAMAGED = sentence(
    "log.damaged", "The compressed file is damaged or cut short here. The rest could not be read."
)


@dataclass(frozen=True, slots=True)
class Batch:
    records: list[Record]
    problems: list[Problem]
    position: int  # pass it as `resume` to get only what follows this batch
    findings: Findings  # of the whole file so far
    open_ended: bool = False  # the next line's meaning depends on one that was read


def read_log(
    file: IO[bytes],
    resume: int = 0,
    *,
    attributes: Collection[str] = (),
    before: Findings | None = None,
    first_line: int = 1,
    batch_records: int | None = None,
) -> Iterator[Batch]:
    """The records of `file`, in at least one batch. Raises UnreadableLog if none of it can be used.

    `attributes` names those of a span or a gateway's entry that become tags. How a line reads can depend on
    earlier ones, so resuming reads those again, and yields empty batches meanwhile. `before` and
    `first_line` are for a file whose start was read in another way.
    """
    reading = _Reading(Unpacked(file), before or Findings(), first_line, attributes)
    while not reading.finished:
        batch = reading.next_batch(resume, batch_records or BATCH_RECORDS)
        yield batch if batch.position > resume else Batch([], [], resume, batch.findings)
        reading.check_usable()


def read_documents(documents: Iterable[Json], *, attributes: Collection[str] = ()) -> Batch:
    """The records of objects that are already decoded. Each counts as one line."""
    reading = _Reading(Unpacked(BytesIO()), Findings(), 1, attributes)
    for line, document in enumerate(documents, 1):
        reading.read_document(line, document)
    reading.finish()
    return reading.batch()


def _lacks_usage(outcome: Record | Rejected) -> bool:
    return isinstance(outcome, Record) and outcome.usage_unknown and outcome.usage == NO_USAGE


class _Reading:
    def __init__(
        self, source: Unpacked, findings: Findings, first_line: int, chosen: Collection[str]
    ) -> None:
        self.finished = False
        self._source = source
        self._scanner = Scanner(source, first_line)
        self._attributes = Attributes(chosen)
        self._compaction = claude_code.Compaction()
        self._runs, self._traces = claude_runs.Runs(self._compaction), otlp.Traces(self._attributes)
        self._formats = formats_for(self._runs, self._compaction, self._traces, self._attributes)
        self._findings = findings
        self._records: defaultdict[str, list[Record]] = defaultdict(list)
        self._problems: list[Problem] = []
        self._first_problem: Problem | None = None
        self._room = 0

    def next_batch(self, resume: int, records: int) -> Batch:
        scanner = self._scanner
        self._room, end, behind = (
            records,
            scanner.position + BATCH_CHARACTERS,
            scanner.position < resume,
        )
        while self._room > 0 and scanner.position < end and not scanner.finished:
            self._read_on(resume)
            # Another release may have ended its batch here. What it had read by then is counted, not given.
            if behind and scanner.position == resume:
                self.batch()
        if scanner.finished:
            self.finish()
        return self.batch()

    def batch(self) -> Batch:
        self._findings.attributes = sorted(self._attributes.seen)
        records: list[Record] = []
        for key, found in self._records.items():
            self._findings.count(key, found)
            records += found
        # The last batch may add records without reading on, so it needs a position of its own.
        position = self._scanner.position + self.finished
        batch = Batch(
            records, self._problems, position, deepcopy(self._findings), bool(self._compaction.pending)
        )
        self._records, self._problems = defaultdict(list), []
        return batch

    def check_usable(self) -> None:
        found = self._findings
        if found.records:
            return
        unusable = found.rejected + found.unrecognised
        if self.finished and not (unusable or found.skipped):
            raise EmptyLog(_EMPTY(expected=_EXPECTED))
        far = self._scanner.position > HOPELESS_LONGEST_LINES * max(limits.line_bytes, BATCH_CHARACTERS)
        hopeless = not found.skipped and (far or unusable >= HOPELESS_LINES)
        if hopeless or (self.finished and unusable and (found.rejected or not found.skipped)):
            if (first := self._first_problem) is None:
                raise UnreadableLog(_UNKNOWN(expected=_EXPECTED))
            problem = _IN_FIELD(field=first.field, reason=first.phrase) if first.field else first.phrase
            raise UnreadableLog(_UNUSABLE(line=first.line, problem=problem, expected=_EXPECTED))

    def _read_on(self, stop: int) -> None:
        if not self._compaction.pending and (clean := self._scanner.clean_lines(stop)):
            records = clean.with_repeats()
            self._records[clean.format] += records
            self._findings.skipped += clean.skipped
            self._room -= len(records)
            return
        found = self._scanner.step()
        if isinstance(found, JsonObject):
            self.read_document(found.line, found.value)
        elif found:
            self._reject(found)

    def _format_of(self, document: Json) -> Format | None:
        return next((known for known in self._formats if known.matches(document)), None)

    def read_document(self, line: int, document: Json) -> None:
        if known := self._format_of(document):
            self._read_as(known, line, document)
            return
        inside = [(self._format_of(item), item) for item in wrapped_in(document)]
        if not any(known for known, _ in inside):
            self._skip_unknown(line, document)
            return
        for known, item in inside:
            if known:
                self._read_as(known, line, item)
            elif holds_usage(item):
                self._skip_unknown(line, item)

    def _skip_unknown(self, line: int, document: Json) -> None:
        if holds_usage(document):
            self._reject(Problem(line, "", UNKNOWN_USAGE()))
        else:
            self._findings.unrecognised += 1
            self._room -= 1

    def _read_as(self, known: Format, line: int, document: Json) -> None:
        self._traces.line = line
        try:
            outcomes: Iterable[Record | Rejected] = list(known.read(document))
        except Rejected as rejection:
            outcomes = [rejection]
        # An object can have a key of some format by chance, or count its tokens in a way of its own.
        if (
            not known.counts_more_than_calls
            and all(map(_lacks_usage, outcomes))
            and looks_like_call(document)
        ):
            outcomes = [Rejected("", UNKNOWN_USAGE())]
        self._findings.skipped += not outcomes and known.key != "otlp"  # Spans come later.
        self._keep(known.key, line, outcomes)

    def _keep(self, key: str, line: int, outcomes: Iterable[Record | Rejected]) -> None:
        for outcome in outcomes:
            if isinstance(outcome, Rejected):
                self._reject(Problem(outcome.line or line, outcome.field, outcome.reason))
            else:
                self._records[key].append(outcome)
                self._room -= 1

    def _reject(self, problem: Problem) -> None:
        self._first_problem = self._first_problem or problem
        self._findings.rejected += 1
        self._room -= 1
        if self._findings.rejected <= LISTED_PROBLEMS:
            self._problems.append(problem)

    def finish(self) -> None:
        self.finished = True
        self._keep("otlp", self._scanner.line, self._traces.release())
        self._findings.skipped += self._traces.other_spans
        self._findings.unfinished_runs = len(self._runs.unfinished)
        if self._source.damaged:
            self._reject(Problem(self._scanner.line, "", _DAMAGED()))
