"""A request as a cache sees it."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from budgetui.catalog.tokenizers import tokenizer_for
from budgetui.context.assembly import Sent
from budgetui.context.messages.form import REPLY_FRAMING, Message
from budgetui.context.messages.values import as_json
from budgetui.context.packing import SEPARATOR
from budgetui.context.request import Request
from budgetui.replay.caching import PromptSegment

# Anthropic's look-back counts a run of calls, or of results, as one block.
_BLOCKS = {"answer": "result", "media": "result"}


@dataclass(frozen=True)
class SentPrompt:
    segments: list[PromptSegment]
    texts: list[str]
    history: list[str]
    """The texts that the next request would repeat, if nothing were cut."""
    tokens: int

    def holds(self, piece: str) -> bool:
        # A call's arguments, and some results, are JSON.
        spellings = {piece, *(json.dumps(piece, ensure_ascii=only)[1:-1] for only in (False, True))}
        return any(spelling in text for text in reversed(self.texts) for spelling in spellings)

    def lacks_some_of(self, before: "SentPrompt") -> bool:
        grew = self.history[: len(before.history)] == before.history
        return not (grew or set(self.history).issuperset(before.history))


class GrowingPrompt:
    """A prompt that ends with the chat's messages at these positions. Earlier requests are its beginnings."""

    def __init__(self, whole: SentPrompt, positions: list[int]) -> None:
        self._whole, self._positions = whole, positions
        self._tokens = [0, *accumulate(segment.tokens for segment in whole.segments)]

    def up_to(self, messages: int) -> SentPrompt:
        """The request that had this many of the chat's messages."""
        whole = self._whole
        length = len(whole.segments) - len(self._positions) + bisect_left(self._positions, messages)
        return SentPrompt(whole.segments[:length], texts := whole.texts[:length], texts, self._tokens[length])


class Prompter:
    """For the requests of one conversation."""

    def __init__(self, whole: Request) -> None:
        self._tokenizer = tokenizer_for(whole.model)
        self._tools = PromptSegment(0, whole.tools.tokens(self._tokenizer) + REPLY_FRAMING)
        by_slot = defaultdict(list)
        for item in whole.items:
            by_slot[item.slot].append(item.whole)
        self._items = [
            Sent(whole.chat_format.user(SEPARATOR.join(texts)), slot, moves=slot != "system")
            for slot, texts in by_slot.items()
        ]
        self._tool_text = whole.tools.text
        given = [*filter(None, [whole.system]), *whole.messages]
        markers = [marker.value for message in given for marker in message.markers]
        self.asks_for_an_hour = '"ttl": "1h"' in as_json([markers, whole.tools.definitions])

    def everything(self, request: Request) -> SentPrompt:
        """With nothing cut. Items stand just before the question, where they spoil the least of a cache."""
        sent = _as_sent(request, request.messages)
        if self._items:
            question = _question(request) + len(sent) - len(request.messages)
            sent[question:question] = [its for its in self._items if its.moves]
            sent[:0] = [its for its in self._items if not its.moves]
        return self.prompt(request, sent)

    def every_request(self, whole: Request, ends: Sequence[int]) -> Iterator[list[PromptSegment]]:
        """With nothing cut, the requests that have so many of the chat's messages."""
        fixed = [its for its in self._items if not its.moves]
        growing = self.growing(whole, [*fixed, *_as_sent(whole, whole.messages)], ends[0])
        questions = [n for n, message in enumerate(whole.messages) if message.role == "user"]
        for end in ends:
            if growing and len(fixed) == len(self._items):
                yield growing.up_to(end).segments
            elif growing and (asked := bisect_left(questions, end)):
                yield self._with_items(growing.up_to(end).segments, end, questions[asked - 1])
            else:
                yield self.everything(replace(whole, messages=whole.messages[:end])).segments

    def _with_items(self, segments: list[PromptSegment], end: int, question: int) -> list[PromptSegment]:
        at = len(segments) - end + question
        items = [self._for_question(its, question) for its in self._items if its.moves]
        return [*segments[: at - 1], segments[at - 1]._replace(breakpoint=True), *items, *segments[at:]]

    def growing(self, request: Request, sent: Sequence[Sent], since: int) -> GrowingPrompt | None:
        """None unless it ends with all of the chat's messages from `since` on, in order."""
        newer = list(range(since, len(request.messages)))
        ending = [its.message.position for its in sent[max(0, len(sent) - len(newer)) :]]
        if ending != newer or any(its.moves for its in sent):
            return None
        return GrowingPrompt(self.prompt(request, sent), newer)

    def chosen(self, request: Request, messages: Sequence[Message]) -> SentPrompt:
        return self.prompt(request, _as_sent(request, messages))

    def prompt(self, request: Request, sent: Sequence[Sent]) -> SentPrompt:
        """It is marked as a careful caller would: after the instructions, and before what will not stay."""
        segments = [self._tools, *(self._segment(its.message) for its in sent)]
        top = next((n for n, its in enumerate(sent) if "system" not in (its.message.role, its.slot)), 0)
        moving = [n for n, its in enumerate(sent) if its.moves]
        for n in moving:
            segments[n + 1] = self._for_question(sent[n], _question(request))
        for n in (top, *moving[:1]):
            segments[n] = segments[n]._replace(breakpoint=True)
        texts = [self._tool_text, *(its.message.text for its in sent)]
        staying = (its.message.text for its in sent if its.slot != "retrieval" and not its.moves)
        return SentPrompt(segments, texts, [self._tool_text, *staying], sum(s.tokens for s in segments))

    def _for_question(self, sent: Sent, question: int) -> PromptSegment:
        """A sample holds only the last question's documents. Every other question would have had its own."""
        segment = self._segment(sent.message)
        return segment._replace(key=hash((segment.key, question))) if sent.slot == "retrieval" else segment

    def _segment(self, message: Message) -> PromptSegment:
        tokens = message.tokens(self._tokenizer)
        kinds = (_BLOCKS.get(part.kind, part.kind) for part in message.parts if part.kind != "marker")
        key = hash((message.role, message.text, tokens))
        return PromptSegment(key, tokens, len(list(groupby(kinds))) or 1, message.has("marker"))


def _as_sent(request: Request, messages: Iterable[Message]) -> list[Sent]:
    system = [Sent(request.system, "system")] if request.system and request.system.text else []
    return system + [Sent(message, "history") for message in messages]


def _question(request: Request) -> int:
    messages = request.messages
    return next((n for n in reversed(range(len(messages))) if messages[n].role == "user"), 0)
