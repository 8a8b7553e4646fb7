"""OpenAI's Chat Completions, which most gateways and local servers speak too."""

from collections.abc import Iterator
from typing import Any, ClassVar

from budgetui.catalog.attachments import IMAGE_TOKENS
from budgetui.context.allocation import Json
from budgetui.context.errors import AllocationError
from budgetui.context.messages.anthropic import Anthropic
from budgetui.context.messages.chat_format import NO_CONTENT, blocks_of, marker_parts
from budgetui.context.messages.form import CALL_FRAMING, Kind, Part, Role, call_part
from budgetui.context.messages.media import (
    file_part,
    hidden_tokens,
    image_part,
    thinking_part,
)
from budgetui.context.messages.values import Path, as_json
from budgetui.phrases import sentence

NOT_CALLS = sentence("chat.calls", "Expected a list of objects.")
THINKING_KEYS = ("reasoning_content", "reasoning", "thinking_blocks", "reasoning_details")
OWN_KEYS = ("tool_calls", "function_call", "refusal", "audio", "images", *THINKING_KEYS)
SIGNATURE_KEYS = ("extra_content", "provider_specific_fields")
SIGNATURE_IN_ID = "__thought__"
OWN_BLOCKS = ("image_url", "input_audio", "file")


class OpenAIChat(Anthropic):
    """Gateways pass Anthropic's blocks through in these messages, so they are read as well."""

    name = "OpenAI Chat Completions"
    roles: ClassVar[dict[str, Role]] = {
        "system": "system",
        "developer": "system",
        "user": "user",
        "assistant": "assistant",
        "tool": "tool",
        "function": "tool",
    }
    content_keys = ("tool_calls", "function_call", "images")
    separate_system = False

    @classmethod
    def recognises(cls, message: Any) -> bool:
        return isinstance(message, dict) and (
            message.get("role") in ("tool", "function")
            or any(key in message for key in OWN_KEYS)
            or any(block.get("type") in OWN_BLOCKS for block in blocks_of(message))
        )

    def parts(self, source: Any, role: Role) -> Iterator[Part]:
        is_empty_reply = role == "assistant" and (
            len(source) == 1 or any(key in source for key in ("content", *OWN_KEYS))
        )
        if source.get("content") is None and not (role == "tool" or is_empty_reply):
            raise AllocationError(".content", NO_CONTENT())
        if role == "tool":
            # The older function calls have no id, and nor do their results.
            yield Part("answer", id=str(source.get("tool_call_id")))
        if source.get("name"):
            yield Part("fixed", unseen_tokens=2 + len(str(source["name"])) // 4)
        yield from _thinking(source)
        yield from self.content_parts(
            source.get("content"), ("content",), "result" if role == "tool" else "text"
        )
        # Ollama's input, and what a model drew by way of a gateway.
        if isinstance(images := source.get("images"), list) and images:
            yield Part("fixed", "[image]", unseen_tokens=IMAGE_TOKENS * len(images))
        if source.get("refusal"):
            yield Part("fixed", as_json(source["refusal"]))
        yield from _calls(source)
        if role == "assistant" and (signed := signature_tokens(source)):
            yield Part("fixed", unseen_tokens=signed)
        yield from marker_parts(source, ())

    def block_parts(self, block: Any, path: Path, kind: Kind) -> Iterator[Part]:
        match block:
            case {"type": "image_url", "image_url": {"detail": detail}}:
                yield image_part(path, block, self.model, detail)
            case {"type": "image_url"}:
                yield image_part(path, block, self.model)
            case {"type": "file", "file": dict(file)}:
                yield file_part(path, file.get("file_data"))
            case {"type": "input_audio", "input_audio": dict(audio)}:
                yield file_part(path, audio.get("data"))
            case {"type": "refusal"}:
                yield Part("fixed", as_json(block.get("refusal")))
            case _:
                yield from super().block_parts(block, path, kind)


def signature_tokens(message: Json) -> int:
    """Gemini bills its thought signatures as input. One that a gateway repeats counts once."""
    holders = [message, *(message.get("tool_calls") or ())]
    in_ids = {str(its.get("id")).partition(SIGNATURE_IN_ID)[2] for its in holders}
    beside = {
        found for its in holders for key in SIGNATURE_KEYS if key in its for found in _signatures(its[key])
    }
    return sum(map(hidden_tokens, in_ids | beside))


def _signatures(value: object, named: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _signatures(inner, named or "thought_signature" in key)
    elif isinstance(value, list):
        for inner in value:
            yield from _signatures(inner, named)
    elif named and isinstance(value, str):
        yield value


def _thinking(message: Json) -> Iterator[Part]:
    """Gateways give the same thinking under several keys. It is counted once, and removed from all."""
    for n, key in enumerate(key for key in THINKING_KEYS if message.get(key)):
        yield thinking_part((key,), "" if n else as_json(message[key]))


def _calls(message: Json) -> Iterator[Part]:
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list) or not all(isinstance(call, dict) for call in calls):
        raise AllocationError(".tool_calls", NOT_CALLS())
    for call in [*calls, *([{"function": message["function_call"]}] if message.get("function_call") else [])]:
        match call.get("function") or call.get("custom") or call:
            case {"name": name, **rest}:
                yield call_part(name, rest.get("arguments", rest.get("input", "")), call.get("id"))
            case other:
                yield Part("call", as_json(other), (), CALL_FRAMING, str(call.get("id")))
