"""Dropped messages as who said what, for the summary and the search."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, repeat
from math import inf

from budgetui.context.allocation import Span
from budgetui.context.history.keywords import Keyword, code_names, keywords
from budgetui.context.history.tool_text import action_start
from budgetui.context.messages.form import NOTE_HEADINGS, WORKING_SET_HEADING, Message

KEYWORDS_HEADING = "Also mentioned: "
NAMES_HEADING = "Names used with tools: "
WEIGHT_OF_A_CALL = 3
# A passage with this many after it counts half as much as the newest.
HALF_WEIGHT_AGE = 10

_SPEAKER_OF_PART = {"call": "call", "server_call": "call", "result": "tool", "server_answer": "tool"}
_SPEAKER_OF_LINE = {f"{name}: ": name for name in ("user", "assistant", "call", "tool")} | {
    KEYWORDS_HEADING: "list",
    NAMES_HEADING: "names",
}
_LINE_START = re.compile(f"^(?:{'|'.join(_SPEAKER_OF_LINE)})", re.MULTILINE)
_TOOL_LINE_START = re.compile("^(?:call|tool): ", re.MULTILINE)

Passage = tuple[str, str, int]


@dataclass(frozen=True)
class DroppedTranscript:
    """Passages in the chat's order. `origins` has each one's message, and where in its text it begins."""

    speakers: tuple[str, ...]
    texts: tuple[str, ...]
    origins: tuple[tuple[int, int], ...]

    @classmethod
    def of(
        cls,
        messages: Mapping[int, Message],
        indexes: Sequence[int],
        outputs: Container[int] = (),
    ) -> "DroppedTranscript":
        """`outputs` are the user messages that a tool wrote."""
        own = [messages[index] for index in indexes]
        # Most chats are mere talk, a passage for each message, and this is asked for on every step.
        if not outputs and not [
            its for its in own if its.detail is not None or its.text.startswith(NOTE_HEADINGS)
        ]:
            starts = tuple(zip(indexes, repeat(0)))
            return cls(tuple([its.role for its in own]), tuple([its.text for its in own]), starts)
        return cls((), (), ()).followed_by(dict(zip(indexes, own, strict=True)), outputs)

    def before(self, index: int) -> "DroppedTranscript":
        """The passages of the messages before this one."""
        end = bisect(self.origins, (index, -1))
        return DroppedTranscript(self.speakers[:end], self.texts[:end], self.origins[:end])

    def followed_by(self, messages: Mapping[int, Message], outputs: Container[int]) -> "DroppedTranscript":
        speakers, texts, origins = list(self.speakers), list(self.texts), list(self.origins)
        for index, message in messages.items():
            in_words = index in outputs or index + 1 in outputs
            for speaker, text, start in (_tool_use_in_words if in_words else _passages)(message):
                speakers.append(speaker)
                texts.append(text)
                origins.append((index, start))
        return DroppedTranscript(tuple(speakers), tuple(texts), tuple(origins))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Every request until the next cut looks its summary up by this."""
        return hash((self.speakers, self.texts, self.origins))

    def by(self, *speakers: str) -> list[int]:
        """The passages of each speaker in turn, newest first."""
        return [*chain.from_iterable(self._by_speaker.get(speaker, ()) for speaker in speakers)]

    @cached_property
    def _by_speaker(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for n in reversed(range(len(self.speakers))):
            found[self.speakers[n]].append(n)
        return found

    def keywords_of_people(self, names_within: float = inf, quoted: Container[int] = ()) -> Iterator[Keyword]:
        """The passages in `quoted` are passed over."""
        said = [n for n in self.by("user", "assistant") if n not in quoted]
        for_names = self.within(said, names_within)
        return keywords(self.texts, said, for_decisions=said, for_names=for_names, lists=self.by("list"))

    def keywords_of_tools(self, names_within: float = inf) -> Iterator[Keyword]:
        sources = self.by("call", "tool")
        for_names = self.within(sources, names_within)
        return keywords(self.texts, sources, for_decisions=(), for_names=for_names, lists=())

    def code_names(self, within: float) -> Iterator[Keyword]:
        """Those used last and most come first. What the agent passed to a tool counts for more."""
        newest_first = self.within(sorted(self.by("call", "tool", "assistant"), reverse=True), within)
        weights = {
            n: (WEIGHT_OF_A_CALL if self.speakers[n] == "call" else 1) / (age + HALF_WEIGHT_AGE)
            for age, n in enumerate(newest_first)
        }
        lists = dict.fromkeys(self.by("names"), WEIGHT_OF_A_CALL / (len(newest_first) + HALF_WEIGHT_AGE))
        return code_names(self.texts, weights, lists)

    def keywords(self) -> Iterator[Keyword]:
        """What people said comes first: a tool can be asked again."""
        return once(chain(self.keywords_of_people(), self.keywords_of_tools()), set())

    def in_messages(self, spans: Iterable[tuple[int, Span]]) -> dict[int, list[Span]]:
        """Spans of passages, as spans of their messages' text."""
        found: dict[int, list[Span]] = {}
        for passage, (start, end) in spans:
            index, offset = self.origins[passage]
            found.setdefault(index, []).append((offset + start, offset + end))
        return found

    def within(self, sources: list[int], characters: float) -> list[int]:
        """The first of them, up to the one that passes so many characters."""
        read = accumulate(map(len, map(self.texts.__getitem__, sources)))
        return sources[: next((n for n, total in enumerate(read, 1) if total > characters), None)]


def once(found: Iterable[Keyword], seen: set[str]) -> Iterator[Keyword]:
    for keyword in found:
        if keyword.text not in seen:
            seen.add(keyword.text)
            yield keyword


def _passages(message: Message) -> Iterable[Passage]:
    if message.is_note:
        return _lines(message.text)
    found, start = [], 0
    for part in message.parts:
        if part.text and (speaker := _speaker(message, part.kind)):
            start = max(0, message.text.find(part.text, start))
            found.append((speaker, part.text, start))
    return found


def _tool_use_in_words(message: Message) -> Iterable[Passage]:
    if message.role == "user":
        return [("tool", message.text, 0)]
    start = action_start(message.text)
    return [
        its
        for its in (("assistant", message.text[:start], 0), ("call", message.text[start:], start))
        if its[1]
    ]


def _speaker(message: Message, kind: str) -> str | None:
    if kind == "text":
        return "assistant" if message.role == "assistant" else "user"
    return _SPEAKER_OF_PART.get(kind)


def _lines(note: str) -> Iterator[Passage]:
    """A note read back into the passages that it quotes. What a summariser wrote has no speaker's name."""
    speaker, start = "assistant", note.find("\n") + 1
    # A line of a quoted result may begin with "user: ", and must not become the user's words.
    starts = _TOOL_LINE_START if note.startswith(WORKING_SET_HEADING) else _LINE_START
    for line in [*starts.finditer(note), None]:
        if text := note[start : line.start() if line else None].rstrip():
            yield speaker, text, start
        if line:
            speaker, start = _SPEAKER_OF_LINE[line[0]], line.end()
