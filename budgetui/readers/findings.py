"""What a file turned out to hold, and what that cannot show."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from operator import add

from msgspec import Struct, field
from msgspec.structs import astuple

from budgetui.ledger.record import Record
from budgetui.phrases import Phrase, Sentence, plural, sentence
from budgetui.readers.owners import MOST_NAMES_SEEN

# Uploads store these keys, so they never change.
TITLES = {
    "attestation": sentence("format.attestation", "Attestation log")(),
    "anthropic": sentence("format.anthropic", "Anthropic messages")(),
    "anthropic-batch": sentence("format.anthropic_batch", "Anthropic batch results")(),
    "openai": sentence("format.openai", "OpenAI and compatible responses")(),
    "openai-batch": sentence("format.openai_batch", "OpenAI batch results")(),
    "gemini": sentence("format.gemini", "Gemini responses")(),
    "gemini-batch": sentence("format.gemini_batch", "Gemini batch results")(),
    "cloud-batch": sentence("format.cloud_batch", "Bedrock and Vertex AI batch results")(),
    "bedrock": sentence("format.bedrock", "Bedrock invocation log")(),
    "converse": sentence("format.converse", "Bedrock Converse replies")(),
    "transcript": sentence("format.transcript", "Claude Code transcript")(),
    "headless": sentence("format.headless", "claude -p output")(),
    "codex": sentence("format.codex", "Codex CLI rollout")(),
    "gemini-cli": sentence("format.gemini_cli", "Gemini CLI session")(),
    "litellm": sentence("format.litellm", "LiteLLM log")(),
    "langfuse": sentence("format.langfuse", "Langfuse export")(),
    "otlp": sentence("format.otlp", "OpenTelemetry spans")(),
    "otlp-events": sentence("format.otlp_events", "OpenTelemetry events")(),
    "usage": sentence("format.usage", "Usage sent by budgetui push")(),
}

# A heading, its sentences, and how many of a format's records they are about.
_Note = tuple[Sentence, Sentence, Callable[["Seen"], int]]

_ON_DRIFT: tuple[_Note, ...] = (
    (
        sentence("finding.one_name.heading", "One model name"),
        plural(
            "finding.one_name",
            "Only one model is named in %(count)s record. Such calls are unverified: drift cannot be seen in "
            "them and they have no gap, unless another log gives both names.",
            "Only one model is named in %(count)s records. Such calls are unverified: drift cannot be seen "
            "in them and they have no gap, unless another log gives both names.",
        ),
        lambda seen: seen.one_name,
    ),
    (
        sentence("finding.echoed.heading", "Names may be echoed"),
        plural(
            "finding.echoed",
            "The served name is spelled exactly like the requested one in %(count)s record, and never "
            "differently. Some gateways repeat the requested name whichever model answered, which would hide "
            "drift.",
            "The served name is spelled exactly like the requested one in %(count)s records, and never "
            "differently. Some gateways repeat the requested name whichever model answered, which would hide "
            "drift.",
        ),
        lambda seen: 0 if seen.other_spelling else seen.same_spelling,
    ),
)
_ON_COST: tuple[_Note, ...] = (
    (
        sentence("finding.cache_unknown.heading", "Cache unknown"),
        plural(
            "finding.cache_unknown",
            "There are no cache counts in %(count)s record, so the input is priced as uncached. Claude "
            "leaves cached tokens out of that count, so its calls may have cost more; other providers' may "
            "have cost less.",
            "There are no cache counts in %(count)s records, so the input is priced as uncached. Claude "
            "leaves cached tokens out of that count, so its calls may have cost more; other providers' may "
            "have cost less.",
        ),
        lambda seen: seen.cache_unknown,
    ),
    (
        sentence("finding.usage_unknown.heading", "Usage unknown"),
        plural(
            "finding.usage_unknown",
            "Token counts are missing or incomplete in %(count)s record. Only the known tokens are priced.",
            "Token counts are missing or incomplete in %(count)s records. Only the known tokens are priced.",
        ),
        lambda seen: seen.usage_unknown,
    ),
)
_IN_FORMAT = sentence("finding.in_format", "%(format)s: %(note)s")
_CUT_SHORT_HEADING = sentence("finding.cut_short.heading", "Run cut short")
_CUT_SHORT = plural(
    "finding.cut_short",
    "There is no result line for %(count)s run of claude -p. Only the result counts all the output and the "
    "helper models, so the true cost is higher.",
    "There is no result line for %(count)s runs of claude -p. Only the result counts all the output and the "
    "helper models, so the true cost is higher.",
)
_UNRECOGNISED_HEADING = sentence("finding.unrecognised.heading", "Not recognised")
_UNRECOGNISED = plural(
    "finding.unrecognised",
    "Skipped %(count)s JSON object in no known format and with no token counts.",
    "Skipped %(count)s JSON objects in no known format and with no token counts.",
)


class Seen(Struct, frozen=True):
    """Counts of records, not of calls: another record may yet supply what one lacks."""

    records: int = 0
    undated: int = 0
    one_name: int = 0
    same_spelling: int = 0
    other_spelling: int = 0
    cache_unknown: int = 0
    usage_unknown: int = 0

    @classmethod
    def of(cls, records: Sequence[Record], times: Sequence[int]) -> "Seen":
        undated = one_name = same = other = cache_unknown = usage_unknown = 0
        for record, count in zip(records, times or repeat(1), strict=False):
            if record.at is None:
                undated += count
            if record.cache_unknown:
                cache_unknown += count
            if record.usage_unknown:
                usage_unknown += count
            if record.session_usage is not None:
                continue
            if record.requested is None or record.served is None:
                one_name += count
            elif record.requested == record.served:
                same += count
            else:
                other += count
        return cls(sum(times) or len(records), undated, one_name, same, other, cache_unknown, usage_unknown)


class Findings(Struct):
    formats: dict[str, Seen] = field(default_factory=dict)
    rejected: int = 0
    skipped: int = 0  # of a known format, but no call
    unrecognised: int = 0
    unfinished_runs: int = 0
    attributes: list[str] = []  # the names that a team could choose as tags

    @property
    def records(self) -> int:
        return sum(seen.records for seen in self.formats.values())

    @property
    def undated(self) -> int:
        return sum(seen.undated for seen in self.formats.values())

    def count(self, key: str, records: Sequence[Record], times: Sequence[int] = ()) -> None:
        """`times` says how often each record was written, if not once."""
        if records:
            self._add_seen(key, Seen.of(records, times))

    def add(self, more: "Findings") -> None:
        for key, seen in more.formats.items():
            self._add_seen(key, seen)
        self.rejected += more.rejected
        self.skipped += more.skipped
        self.unrecognised += more.unrecognised
        self.unfinished_runs += more.unfinished_runs
        if more.attributes:
            self.attributes = sorted({*self.attributes, *more.attributes})[:MOST_NAMES_SEEN]

    def _add_seen(self, key: str, more: Seen) -> None:
        known = self.formats.get(key)
        self.formats[key] = Seen(*map(add, astuple(known), astuple(more))) if known else more

    def notes(self, about_cost: bool = True) -> Iterator[tuple[Phrase, Phrase]]:
        """A heading and a few sentences for each thing that the figures cannot show, but for times."""
        for heading, sentences, count_in in _ON_DRIFT + (_ON_COST if about_cost else ()):
            counts = {key: count_in(seen) for key, seen in self.formats.items() if count_in(seen)}
            if counts:
                note = sentences(count=sum(counts.values()))
                one_of_several = len(self.formats) > len(counts) == 1
                yield heading(), _IN_FORMAT(format=TITLES[min(counts)], note=note) if one_of_several else note
        if self.unfinished_runs and about_cost:
            yield _CUT_SHORT_HEADING(), _CUT_SHORT(count=self.unfinished_runs)
        if self.unrecognised:
            yield _UNRECOGNISED_HEADING(), _UNRECOGNISED(count=self.unrecognised)


def counted(count: int, noun: str) -> str:
    """For the command line, which is in English."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
