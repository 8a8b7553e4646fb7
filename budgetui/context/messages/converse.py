"""Amazon Bedrock's Converse API, where a block is an object whose one key names its type."""

from collections.abc import Iterator
from typing import Any, ClassVar

from budgetui.catalog.attachments import CONVERSE_LIMITS
from budgetui.context.allocation import Json
from budgetui.context.errors import EXPECTED, AllocationError
from budgetui.context.messages.chat_format import NOT_A_BLOCK, ChatFormat, blocks_of, json_object, text_part
from budgetui.context.messages.form import (
    ADDED,
    CLAUDE_CALL_FRAMING,
    MESSAGE_FRAMING,
    Attachment,
    Kind,
    Marker,
    Message,
    Part,
    Role,
    call_part,
)
from budgetui.context.messages.media import file_part, image_part, thinking_part
from budgetui.context.messages.values import Path, as_json, field_at

FILES = ("document", "video", "audio")
FIXED = ("guardContent", "citationsContent", "searchResult")
STATE = ("toolAddition", "toolRemoval")
BLOCKS = {"text", "image", "toolUse", "toolResult", "cachePoint", "reasoningContent", *FILES, *FIXED, *STATE}


class Converse(ChatFormat):
    name = "Bedrock Converse"
    roles: ClassVar[dict[str, Role]] = {"user": "user", "assistant": "assistant", "system": "system"}
    separate_system = opens_with_user = alternates = True
    merges = "content"
    limits = CONVERSE_LIMITS

    @classmethod
    def recognises(cls, message: Any) -> bool:
        return any("type" not in block and not BLOCKS.isdisjoint(block) for block in blocks_of(message))

    def message(self, source: Any, position: int = ADDED, origin: int = ADDED) -> Message:
        if isinstance(source, dict) and isinstance(source.get("content"), str):
            raise AllocationError(".content", EXPECTED["array"]())
        return super().message(source, position, origin)

    def block_parts(self, block: Any, path: Path, kind: Kind) -> Iterator[Part]:
        if not isinstance(block, dict) or "type" in block or not block:
            raise AllocationError(field_at(path), NOT_A_BLOCK(shape=self.name))
        match block:
            case {"text": _}:
                yield text_part(block, path, kind)
            case {"json": value}:
                yield Part(kind, as_json(value), (*path, "json"))
            case {"toolUse": {"type": "server_tool_use"} as call}:
                yield Part("server_call", as_json(call), id=str(call.get("toolUseId")))
            case {"toolUse": dict(call)}:
                yield call_part(
                    call.get("name"), call.get("input"), call.get("toolUseId"), CLAUDE_CALL_FRAMING
                )
            case {"toolResult": dict(result)}:
                yield Part("answer", "", (), CLAUDE_CALL_FRAMING, str(result.get("toolUseId")))
                yield from self.content_parts(
                    result.get("content"), (*path, "toolResult", "content"), "result"
                )
            case _:
                yield self._other_part(block, path)

    def _other_part(self, block: Json, path: Path) -> Part:
        match block:
            case {"cachePoint": _}:
                return Part("marker", path=path)
            case {"reasoningContent": {"reasoningText": dict(reasoning)}}:
                return thinking_part(path, reasoning.get("text"), reasoning.get("signature"))
            case {"reasoningContent": dict(reasoning)}:
                return thinking_part(path, "", reasoning.get("redactedContent"))
            case {"image": _}:
                return image_part(path, block, self.model)
            case {"document": {"source": {"text": str(text)}}}:
                inner = (*path, "document", "source", "text")
                return Part(
                    "result", text, inner, MESSAGE_FRAMING, attachment=Attachment("document", path, 0)
                )
            case {"document": {"format": "txt" | "md" | "csv" | "html", "source": {"bytes": bytes(data)}}}:
                return Part(
                    "fixed", data.decode(errors="replace"), attachment=Attachment("document", path, 0)
                )
        type_, value = next(iter(block.items()))
        if type_ in FILES and isinstance(value, dict) and isinstance(source := value.get("source"), dict):
            return file_part(path, source.get("bytes"))
        if type_ in (*STATE, *FIXED):
            return Part("state" if type_ in STATE else "fixed", as_json(value))
        return self.unknown_part(type_, block, path)

    def user(self, text: str) -> Message:
        return self.message({"role": "user", "content": [{"text": text}]})

    def assistant(self, text: str) -> Message:
        return self.message({"role": "assistant", "content": [{"text": text}]})

    def text_block(self, text: str) -> Any:
        return {"text": text}

    def instruction(self, text: str) -> Message:
        return self.system_message([{"text": text}])

    def extended(self, system: Message | None, text: str) -> Message:
        return super().extended(system or self.system_message([]), text)

    def cut_value(self, part: Part, old: Any, text: str) -> Any:
        return json_object(text) if part.path[-1:] == ("json",) else super().cut_value(part, old, text)

    def marked(self, source: Any, marker: Marker) -> Any:
        if any("cachePoint" in block or "reasoningContent" in block for block in source["content"][-1:]):
            return source
        return source | {"content": [*source["content"], marker.value]}
