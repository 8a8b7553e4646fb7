"""What an agent does when a cut took away something that its next reply needs: it reads that again.

That takes one more request, whose calls and results then stay in the chat like any others.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from budgetui.context.allocation import Json
from budgetui.context.messages.anthropic import Anthropic
from budgetui.context.messages.chat_format import json_object
from budgetui.context.messages.converse import Converse
from budgetui.context.messages.form import Message
from budgetui.context.messages.gemini import Gemini
from budgetui.context.messages.openai_chat import OpenAIChat
from budgetui.context.messages.openai_responses import OpenAIResponses
from budgetui.context.messages.vercel_ai import VercelAI
from budgetui.context.request import Request
from budgetui.replay.copies import Copied, ToolExchange, is_name

OUTPUT_TOKENS = 100
MOST_CALLS = 3
MOST_MATCHES, LONGEST_MATCH = 20, 300


class _Call(NamedTuple):
    id: str
    tool: str
    arguments: Json
    result: str


class GrowingChat:
    """A conversation as it goes under one profile: the recorded messages, and those of reading again.

    `ends` says how many of `messages` each step sends. Steps are numbered from 0.
    """

    def __init__(self, whole: Request, ends: Sequence[int]) -> None:
        self._whole = whole
        self.messages, self.ends = whole.messages, list(ends)

    def read_again(self, step: int, missing: Copied) -> bool:
        """Adds to the step's request. False where no tool could bring any of it back."""
        if not (added := self._reading(missing, self.ends[step])):
            return False
        at, count = self.ends[step], len(added)
        origin = self.messages[at - 1].origin + 1
        self.messages = [
            *self.messages[:at],
            *(replace(its, position=at + n, origin=origin + n) for n, its in enumerate(added)),
            *(replace(m, position=m.position + count, origin=m.origin + count) for m in self.messages[at:]),
        ]
        self.ends[step:] = [end + count for end in self.ends[step:]]
        return True

    def _reading(self, missing: Copied, at: int) -> list[Message]:
        wanted: dict[ToolExchange, list[str]] = defaultdict(list)
        for piece, exchange in missing.items():
            if exchange:
                wanted[exchange].append(piece)
        newest = sorted(wanted, key=lambda exchange: -exchange.reply.position)[:MOST_CALLS]
        calls = [_call(f"again_{at}_{n}", exchange, wanted[exchange]) for n, exchange in enumerate(newest)]
        if not calls:
            return []
        chat_format = self._whole.chat_format
        if not newest[0].tool:
            return [newest[0].reply, chat_format.user("\n".join(call.result for call in calls))]
        return [chat_format.message(source) for source in _WRITERS[type(chat_format)](calls)]


def _call(id_: str, exchange: ToolExchange, pieces: list[str]) -> _Call:
    """A name is searched for. For a line, the whole call is made again."""
    if not all(map(is_name, pieces)):
        return _Call(id_, exchange.tool, json_object(exchange.arguments), exchange.result)
    matches = [line for line in exchange.text.splitlines() if any(name in line for name in pieces)]
    found = "\n".join(line[:LONGEST_MATCH] for line in matches[:MOST_MATCHES])
    return _Call(id_, "search", {"pattern": "|".join(pieces)}, found)


def _function(call: _Call) -> Json:
    return {"name": call.tool, "arguments": json.dumps(call.arguments, ensure_ascii=False)}


def _for_anthropic(calls: list[_Call]) -> list[Json]:
    uses = [{"type": "tool_use", "id": c.id, "name": c.tool, "input": c.arguments} for c in calls]
    results = [{"type": "tool_result", "tool_use_id": c.id, "content": c.result} for c in calls]
    return [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]


def _for_chat(calls: list[_Call]) -> list[Json]:
    uses = [{"id": c.id, "type": "function", "function": _function(c)} for c in calls]
    results = ({"role": "tool", "tool_call_id": c.id, "content": c.result} for c in calls)
    return [{"role": "assistant", "content": None, "tool_calls": uses}, *results]


def _for_responses(calls: list[_Call]) -> list[Json]:
    uses = ({"type": "function_call", "call_id": c.id, **_function(c)} for c in calls)
    return [*uses, *({"type": "function_call_output", "call_id": c.id, "output": c.result} for c in calls)]


def _for_gemini(calls: list[_Call]) -> list[Json]:
    uses = [{"functionCall": {"name": c.tool, "args": c.arguments}} for c in calls]
    results = [{"functionResponse": {"name": c.tool, "response": {"output": c.result}}} for c in calls]
    return [{"role": "model", "parts": uses}, {"role": "user", "parts": results}]


def _for_converse(calls: list[_Call]) -> list[Json]:
    uses = [{"toolUse": {"toolUseId": c.id, "name": c.tool, "input": c.arguments}} for c in calls]
    results = [{"toolResult": {"toolUseId": c.id, "content": [{"text": c.result}]}} for c in calls]
    return [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]


def _for_vercel(calls: list[_Call]) -> list[Json]:
    named = [({"toolCallId": c.id, "toolName": c.tool}, c) for c in calls]
    uses = [{"type": "tool-call", **ids, "input": c.arguments} for ids, c in named]
    results = [
        {"type": "tool-result", **ids, "output": {"type": "text", "value": c.result}} for ids, c in named
    ]
    return [{"role": "assistant", "content": uses}, {"role": "tool", "content": results}]


# One for each message format that a file can hold.
_WRITERS: dict[type, Callable[[list[_Call]], list[Json]]] = {
    Anthropic: _for_anthropic,
    OpenAIChat: _for_chat,
    OpenAIResponses: _for_responses,
    Gemini: _for_gemini,
    Converse: _for_converse,
    VercelAI: _for_vercel,
}
