"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any, ClassVar

from budgetui.context.allocation import Json
from budgetui.context.messages.chat_format import ChatFormat, blocks_of, text_part
from budgetui.context.messages.form import (
    CLAUDE_CALL_FRAMING,
    MESSAGE_FRAMING,
    Kind,
    Part,
    Role,
    call_part,
)
from budgetui.context.messages.media import file_part, hidden_tokens, image_part, thinking_part
from budgetui.context.messages.values import Path, as_json

STATE_BLOCKS = ("tool_addition", "tool_removal", "mcp_tool_listing", "container_upload")
OWN_BLOCKS = ("thinking", "redacted_thinking", "image", "document", "search_result", "compaction")


class Anthropic(ChatFormat):
    name = "Anthropic Messages"
    roles: ClassVar[dict[str, Role]] = {"user": "user", "assistant": "assistant", "system": "system"}
    separate_system = True

    @classmethod
    def recognises(cls, message: Any) -> bool:
        types = [str(block.get("type")) for block in blocks_of(message)]
        return any(type_ in OWN_BLOCKS or type_.endswith(("tool_use", "tool_result")) for type_ in types)

    def block_parts(self, block: Any, path: Path, kind: Kind) -> Iterator[Part]:
        match block:
            case {"type": "text"}:
                yield text_part(block, path, kind)
            case {"type": "tool_use"}:
                yield call_part(block.get("name"), block.get("input"), block.get("id"), CLAUDE_CALL_FRAMING)
            case {"type": "tool_result"}:
                yield Part("answer", "", (), CLAUDE_CALL_FRAMING, str(block.get("tool_use_id")))
                yield from self.content_parts(block.get("content"), (*path, "content"), "result")
            case {"type": "thinking"}:
                yield thinking_part(path, block.get("thinking"), block.get("signature"))
            case {"type": "redacted_thinking"}:
                yield thinking_part(path, "", block.get("data"))
            case {"type": "image"}:
                yield image_part(path, block, self.model)
            case {"type": "document", "source": dict(source)}:
                yield _document(source, path)
            case _:
                yield from self._rarer_parts(block, path, kind)

    def _rarer_parts(self, block: Any, path: Path, kind: Kind) -> Iterator[Part]:
        match block:
            case {"type": str(type_)} if type_.endswith("_tool_use"):
                text = f"{block.get('name')}({as_json(block.get('input'))})"
                yield Part("server_call", text, (), CLAUDE_CALL_FRAMING, str(block.get("id")))
            case {"type": str(type_)} if type_.endswith("_tool_result"):
                yield self._server_answer(block)
            case {"type": "compaction", "content": str(summary)}:
                yield Part("compaction", summary)
            case {"type": str(type_)} if type_ in STATE_BLOCKS:
                yield Part("state", as_json(block))
            case {"type": "tool_reference"}:
                yield Part("fixed", self._referred(block))
            case {"type": "search_result" | "compaction" | "fallback"}:
                yield Part("fixed", as_json(block))
            case _:
                yield from super().block_parts(block, path, kind)

    def _referred(self, reference: Json) -> str:
        """A deferred tool's definition enters the prompt where it is referred to."""
        return as_json(self.deferred.get(str(reference.get("tool_name")), reference))

    def _server_answer(self, block: Json) -> Part:
        """It must go back exactly as it came, so nothing in it can be cut."""
        parts = list(self._within(block.get("content")))
        text = "\n".join(part.text for part in parts if part.text)
        unseen = CLAUDE_CALL_FRAMING + sum(part.unseen_tokens for part in parts)
        caveat = next((part.caveat for part in parts if part.caveat), None)
        return Part("server_answer", text, (), unseen, str(block.get("tool_use_id")), caveat)

    def _within(self, value: object) -> Iterator[Part]:
        match value:
            case {"type": "document", "source": dict(source)}:
                yield _document(source, ())
            case {"type": "image"}:
                yield image_part((), value, self.model)
            case {"type": "tool_reference"} if isinstance(value, dict):
                yield Part("fixed", self._referred(value))
            case dict():
                hidden = [key for key in value if key.startswith("encrypted_")]
                yield Part("fixed", unseen_tokens=sum(hidden_tokens(value[key]) for key in hidden))
                yield from self._within([value[key] for key in value if key not in ("type", *hidden)])
            case list():
                for inner in value:
                    yield from self._within(inner)
            case _ if value is not None:
                yield Part("fixed", str(value))


def _document(source: Json, path: Path) -> Part:
    match source:
        case {"type": "text", "data": str(text)}:
            return Part("result", text, (*path, "source", "data"), MESSAGE_FRAMING)
        case {"type": "content"}:
            return Part("fixed", as_json(source.get("content")))
    return file_part(path, source.get("data"))
