"""What a file turned out to hold, and what that cannot show."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import astuple

from attestation.ledger.record import Record

# Uploads store these keys, so they never change.
TITLES = {
    "attestation": "Attestation log",
    "anthropic": "Anthropic messages",
    "anthropic-batch": "Anthropic batch results",
    "openai": "OpenAI and compatible responses",
    "openai-batch": "OpenAI batch results",
    "gemini": "Gemini responses",
    "transcript": "Claude Code transcript",
    "headless": "claude -p output",
    "litellm": "LiteLLM log",
    "otlp": "OpenTelemetry spans",
}


class Seen(Struct):
    """Counts of records, not of calls: another record may yet supply what one lacks."""

    records: int = 0
    undated: int = 0
    one_name: int = 0
    same_spelling: int = 0
    other_spelling: int = 0
    cache_unknown: int = 0
    usage_unknown: int = 0

    def count(self, records: Sequence[Record]) -> None:
        undated = one_name = same = other = cache_unknown = usage_unknown = 0
        for record in records:
            if record.at is None:
                undated += 1
            if record.cache_unknown:
                cache_unknown += 1
            if record.usage_unknown:
                usage_unknown += 1
            if record.requested is None or record.served is None:
                one_name += record.session_usage is None
            elif record.requested == record.served:
                same += 1
            else:
                other += 1
        self.add(Seen(len(records), undated, one_name, same, other, cache_unknown, usage_unknown))

    def add(self, more: "Seen") -> None:
        for name, amount in zip(self.__struct_fields__, astuple(more), strict=True):
            setattr(self, name, getattr(self, name) + amount)


class Findings(Struct):
    formats: dict[str, Seen] = field(default_factory=dict)
    rejected: int = 0
    skipped: int = 0  # of a known format, but no call
    unrecognised: int = 0
    unfinished_runs: int = 0

    @property
    def records(self) -> int:
        return sum(seen.records for seen in self.formats.values())

    @property
    def undated(self) -> int:
        return sum(seen.undated for seen in self.formats.values())

    def add(self, more: "Findings") -> None:
        for key, seen in more.formats.items():
            self.formats.setdefault(key, Seen()).add(seen)
        self.rejected += more.rejected
        self.skipped += more.skipped
        self.unrecognised += more.unrecognised
        self.unfinished_runs += more.unfinished_runs

    def notes(self) -> Iterator[tuple[str, str]]:
        """A heading and a few sentences for each thing that the figures cannot show, but for times."""
        for key, seen in self.formats.items():
            for heading, sentences in _notes_on(seen):
                yield heading, f"{TITLES[key]}: {sentences}"
        if self.unfinished_runs:
            runs = _number(self.unfinished_runs, "run has", "runs have")
            yield "Run cut short", f"{runs} no result line, so some output and helper models are not counted."
        if self.unrecognised:
            lines = _number(self.unrecognised, "line", "lines")
            yield "Not recognised", f"Skipped {lines} of valid JSON in no known format, with no usage."


def _number(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _notes_on(seen: Seen) -> Iterator[tuple[str, str]]:
    if seen.one_name:
        yield (
            "One model name",
            f"{_number(seen.one_name, 'record names', 'records name')} only one model. Drift cannot be seen "
            "there: such calls are unverified, and have no gap, unless another log gives both names.",
        )
    if seen.same_spelling and not seen.other_spelling:
        yield (
            "Names may be echoed",
            f"the served name is spelled exactly like the requested one in "
            f"{_number(seen.same_spelling, 'record', 'records')}, and never differently. Some gateways repeat "
            "the requested name whichever model answered, which would hide drift.",
        )
    if seen.cache_unknown:
        yield (
            "Cache unknown",
            f"{_number(seen.cache_unknown, 'record gives', 'records give')} no cache counts. The input is "
            "priced as uncached; for Claude, cached tokens are left out, so the true cost may be higher.",
        )
    if seen.usage_unknown:
        yield (
            "Usage unknown",
            f"{_number(seen.usage_unknown, 'record has', 'records have')} missing or incomplete token counts. "
            "Such calls are counted, but only their known tokens are priced.",
        )
