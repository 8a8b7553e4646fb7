"""The Vercel AI SDK's `ModelMessage`, and the `CoreMessage` of its version 4."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from msgspec.structs import replace

from budgetui.context.allocation import Json
from budgetui.context.messages.chat_format import ChatFormat, blocks_of, json_object, text_part
from budgetui.context.messages.form import (
    CALL_FRAMING,
    CLAUDE_CALL_FRAMING,
    Kind,
    Marker,
    Part,
    Role,
    call_part,
)
from budgetui.context.messages.media import file_part, hidden_tokens, image_part, thinking_part
from budgetui.context.messages.values import Path, as_json

OPTIONS = "providerOptions"
OWN_BLOCKS = ("tool-call", "tool-result", "tool-approval-request", "tool-approval-response")
# Where each provider's options keep a cache marker, and the encrypted form of reasoning.
MARKERS = {"cacheControl": "anthropic", "cachePoint": "bedrock"}
SIGNATURES = ("signature", "redactedData", "reasoningEncryptedContent", "thoughtSignature")


class VercelAI(ChatFormat):
    name = "Vercel AI SDK"
    roles: ClassVar[dict[str, Role]] = {
        "system": "system",
        "user": "user",
        "assistant": "assistant",
        "tool": "tool",
    }

    @classmethod
    def recognises(cls, message: Any) -> bool:
        return isinstance(message, dict) and (OPTIONS in message or any(map(_is_own, blocks_of(message))))

    def parts(self, source: Any, role: Role) -> Iterator[Part]:
        for part in super().parts(source, role):
            # The provider's own tools answer within a reply, and their results go back as they came.
            yield _of_the_server(part) if role == "assistant" else part
        yield from _markers(source, ())

    def block_parts(self, block: Any, path: Path, kind: Kind) -> Iterator[Part]:
        match block:
            case {"type": "reasoning" | "redacted-reasoning"}:
                yield thinking_part(path, block.get("text"), _signature(block) or block.get("data"))
                return
            case {"type": "text"}:
                yield text_part(block, path, "fixed" if _signature(block) else kind)
            case {"type": str(type_)} if type_ in OWN_BLOCKS and (
                "toolCallId" in block or "approvalId" in block
            ):
                yield from self._tool_parts(block, path)
            case {"type": str(type_)} if type_.startswith(("image", "file", "media")):
                is_image = type_.startswith("image") or str(block.get("mediaType")).startswith("image/")
                yield image_part(path, block, self.model) if is_image else file_part(path, _file_data(block))
            case _:
                yield from super().block_parts(block, path, kind)
        if signature := _signature(block):
            yield Part("fixed", unseen_tokens=hidden_tokens(signature))
        yield from _markers(block, path)

    def _tool_parts(self, block: Json, path: Path) -> Iterator[Part]:
        framing, call = CLAUDE_CALL_FRAMING if self.for_claude else CALL_FRAMING, str(block.get("toolCallId"))
        match block:
            case {"type": "tool-call"}:
                part = call_part(block.get("toolName"), block.get("input", block.get("args")), call, framing)
                yield (
                    Part("server_call", part.text, (), framing, call)
                    if block.get("providerExecuted")
                    else part
                )
            case {"type": "tool-result"}:
                yield Part("answer", "", (), framing, call)
                yield from self._output(block, path)
            case _:
                asks = block["type"] == "tool-approval-request"
                yield Part("call" if asks else "answer", id=f"approval {block.get('approvalId')}")

    def _output(self, result: Json, path: Path) -> Iterator[Part]:
        match result:
            case {"output": {"type": "content", "value": list(blocks)}}:
                yield from self.content_parts(blocks, (*path, "output", "value"), "result")
            case {"output": {"value": value}}:
                yield Part("result", as_json(value), (*path, "output", "value"))
            case {"result": value}:
                yield Part("result", as_json(value), (*path, "result"))
            case _:
                yield Part("fixed", as_json(result.get("output")))

    def listed_tools(self, given: object) -> object:
        if isinstance(given, Mapping):
            return [{"name": name, "tool": tool} for name, tool in given.items()]
        return given

    def cut_value(self, part: Part, old: Any, text: str) -> Any:
        is_json = part.kind == "result" and not isinstance(old, str)
        return json_object(text) if is_json else super().cut_value(part, old, text)

    def marked(self, source: Any, marker: Marker) -> Any:
        if not (provider := MARKERS.get(str(marker.key))):
            return source
        options = source.get(OPTIONS) or {}
        return source | {
            OPTIONS: options | {provider: options.get(provider, {}) | {marker.key: marker.value}}
        }


def _of_the_server(part: Part) -> Part:
    kinds: dict[Kind, Kind] = {"answer": "server_answer", "result": "fixed"}
    return replace(part, kind=kinds.get(part.kind, part.kind))


def _is_own(block: Json) -> bool:
    if block.get("type") in OWN_BLOCKS or OPTIONS in block:
        return True
    own_key = {"image": "image", "file": "data", "reasoning": "text"}.get(str(block.get("type")))
    return own_key in block


def _options(holder: object) -> Iterable[tuple[str, Json]]:
    options = holder.get(OPTIONS) if isinstance(holder, dict) else None
    return (
        [(name, its) for name, its in options.items() if isinstance(its, dict)]
        if isinstance(options, dict)
        else []
    )


def _markers(holder: object, path: Path) -> list[Part]:
    return [
        Part("marker", path=(*path, OPTIONS, name, key))
        for name, its in _options(holder)
        for key in MARKERS
        if its.get(key)
    ]


def _signature(block: Json) -> object:
    holders = [block, *(its for _, its in _options(block))]
    return next((its[key] for its in holders for key in SIGNATURES if its.get(key)), None)


def _file_data(block: Json) -> object:
    data = block.get("data")
    return None if isinstance(data, str) and data.startswith(("http://", "https://")) else data
