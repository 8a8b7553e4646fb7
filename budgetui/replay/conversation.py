"""A conversation as the requests that it took: one for each reply, with what the provider logged of it."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import accumulate, groupby
from typing import Annotated

import msgspec

from budgetui.catalog.tokenizers import tokenizer_for
from budgetui.context.allocation import Json
from budgetui.context.errors import AllocationError, from_validation
from budgetui.context.messages.form import Message
from budgetui.context.profile import MOST_TOKENS
from budgetui.context.request import Request, parse_request
from budgetui.phrases import plural, sentence
from budgetui.replay.bodies import request_in
from budgetui.replay.copies import Copied, Copies
from budgetui.replay.prompts import Prompter

STAND_IN = "[This text stands in for the system prompt and the tools, which the log does not hold.]\n"
_FILLER = "Keep to the task, and say what you did. "
# A smaller difference from the logged size is only the error of our own count.
LEAST_STAND_IN = 200
MOST_STAND_IN = 1_000_000

USAGE_COUNT = plural(
    "conversation.usage_count",
    "Expected one entry, for the chat’s one reply.",
    "Expected %(count)s entries, one for each reply in the chat.",
)
NOT_PASSAGES = sentence("conversation.marks", "Expected a list of passages of text.")
NUL_IN_PASSAGE = sentence("conversation.mark_nul", "A passage holds a NUL character.")

Count = Annotated[int, msgspec.Meta(ge=0, le=MOST_TOKENS)]


class LoggedUsage(msgspec.Struct, frozen=True):
    """One entry of `usage`. `prompt_tokens` is all of the input, cached or not."""

    timestamp: datetime | None = None
    model: str | None = None
    prompt_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cache_write_1h_tokens: Count | None = None
    output_tokens: Count | None = None


NOT_LOGGED = LoggedUsage()


@dataclass(frozen=True)
class ChatCall:
    """One request of a conversation."""

    messages: int
    """How many of the chat's messages it sends."""
    at: float = 0
    """In seconds. A call with no time of its own follows the one before at once."""
    logged: LoggedUsage = NOT_LOGGED


@dataclass(frozen=True, eq=False)
class Conversation:
    body: Json
    request: Request
    """The whole chat, with the stand-in for what a log lacks."""
    calls: list[ChatCall]
    marks: list[str]
    stand_in_tokens: int
    copies: Copies

    @classmethod
    def from_json(cls, body: Json) -> "Conversation":
        """A request body, with `usage` and `must_survive` if it has them. Raises `AllocationError`."""
        usage = _usage(body.get("usage"))
        if model := next((logged.model for logged in reversed(usage) if logged.model), None):
            body = {"model": model} | body
        request = parse_request(request_in(body))
        replies = _replies(request.messages)
        calls = _calls(request, replies, usage)
        if lacking := _lacking(request, calls[0]):
            system = request.chat_format.extended(request.system, _stand_in(request.model, lacking))
            request = replace(request, system=system)
        marks = passages(body.get("must_survive") or [])
        return cls(body, request, calls, marks, lacking, Copies(request.messages, replies))

    @property
    def timed(self) -> bool:
        return any(call.logged.timestamp for call in self.calls)

    @property
    def retrieves(self) -> bool:
        return any(item.slot == "retrieval" for item in self.request.items)

    def copied(self, step: int) -> Copied:
        """What the step's reply copied from earlier in the conversation."""
        return self.copies.of(self.calls[step - 1].messages)

    def request_at(self, step: int) -> Request:
        """Steps are numbered from 1."""
        return replace(self.request, messages=self.request.messages[: self.calls[step - 1].messages])


def passages(given: object) -> list[str]:
    """Each on one line and listed once, since white space does not matter to whether one survives."""
    if not isinstance(given, list) or not all(isinstance(passage, str) for passage in given):
        raise AllocationError("must_survive", NOT_PASSAGES())
    if any("\0" in passage for passage in given):
        raise AllocationError("must_survive", NUL_IN_PASSAGE())
    return list(dict.fromkeys(" ".join(passage.split()) for passage in given if passage.strip()))


def _usage(given: object) -> list[LoggedUsage]:
    # A logged request sometimes carries its own reply's usage, as one object.
    if not isinstance(given, list):
        return []
    try:
        return msgspec.convert(given, list[LoggedUsage])
    except msgspec.ValidationError as error:
        raise from_validation(error, "usage") from None


def _calls(request: Request, replies: list[range], usage: list[LoggedUsage]) -> list[ChatCall]:
    """With no usage to say what was sent, the request as it is given is the last call."""
    messages, usage = request.messages, usage and _one_for_each(replies, usage)
    opening = next((n for n, message in enumerate(messages) if message.role != "system"), 0)
    at = next((_seconds(logged.timestamp) for logged in usage if logged.timestamp), 0.0)
    calls = []
    for n, reply in enumerate(replies):
        logged = usage[n] if usage else NOT_LOGGED
        at = max(at, _seconds(logged.timestamp)) if logged.timestamp else at
        # A greeting that opens the chat answered no request.
        if reply.start > opening and (usage or reply.stop < len(messages)):
            calls.append(ChatCall(reply.start, at, logged))
    return calls if usage and calls else [*calls, ChatCall(len(messages))]


def _one_for_each(replies: list[range], usage: list[LoggedUsage]) -> list[LoggedUsage]:
    """A request that was aborted or tried again left an entry and no reply.

    It shows by its counts: none, no output, or the same prompt as the next. Failing that, it was the last.
    """
    if len(usage) < len(replies):
        raise AllocationError("usage", USAGE_COUNT(count=len(replies)))
    if len(usage) == sum(map(len, replies)):
        return [usage[first] for first in accumulate(map(len, replies[:-1]), initial=0)]

    def likeliest_first(n: int) -> tuple[bool, bool, bool, int]:
        prompt, following = (
            usage[n].prompt_tokens,
            usage[n + 1].prompt_tokens if usage[n + 1 : n + 2] else None,
        )
        return bool(prompt), not prompt or prompt != following, bool(usage[n].output_tokens), -n

    unanswered = set(sorted(range(len(usage)), key=likeliest_first)[: len(usage) - len(replies)])
    return [logged for n, logged in enumerate(usage) if n not in unanswered]


def _replies(messages: list[Message]) -> list[range]:
    runs = groupby(range(len(messages)), lambda n: messages[n].role == "assistant")
    return [range(run[0], run[-1] + 1) for run in (list(run) for replying, run in runs if replying)]


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _lacking(request: Request, first: ChatCall) -> int:
    if not first.logged.prompt_tokens:
        return 0
    model = first.logged.model or request.model
    opening = replace(request, messages=request.messages[: first.messages], model=model)
    lacking = first.logged.prompt_tokens - Prompter(opening).everything(opening).tokens
    return min(lacking, MOST_STAND_IN) if lacking >= LEAST_STAND_IN else 0


def _stand_in(model: str, tokens: int) -> str:
    count = tokenizer_for(model).count
    return STAND_IN + _FILLER * round((tokens - count(STAND_IN)) * 100 / count(_FILLER * 100))
