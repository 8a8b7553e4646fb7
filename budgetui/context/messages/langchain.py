"""LangChain's message objects. Their content holds LangChain's standard blocks, or a provider's own."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from budgetui.context.errors import AllocationError
from budgetui.context.messages.chat_format import NOT_A_MESSAGE, NOT_A_ROLE, replaced_content
from budgetui.context.messages.form import ADDED, Kind, Marker, Message, Part, Role, call_part
from budgetui.context.messages.media import file_part, thinking_part
from budgetui.context.messages.openai_chat import OpenAIChat, signature_tokens
from budgetui.context.messages.openai_responses import OTHER_REPLY_ITEMS, item_part
from budgetui.context.messages.values import Path, as_json, replaced

# Blocks that repeat what the message's `tool_calls` say.
REPEATED_CALLS = (
    "tool_use",
    "tool_call",
    "tool_call_chunk",
    "invalid_tool_call",
    "function_call",
    "custom_tool_call",
)


def _library() -> Any:
    """Loaded only once the caller has passed one of its objects."""
    import langchain_core.messages

    return langchain_core.messages


class LangChain(OpenAIChat):
    name = "LangChain"

    @classmethod
    def recognises(cls, message: Any) -> bool:
        return any(base.__module__ == "langchain_core.messages.base" for base in type(message).__mro__)

    def pieces(self, entry: Any) -> Iterable[Any]:
        """LangChain takes dicts and pairs among its objects, and so do we."""
        try:
            pieces: Sequence[Any] = _library().convert_to_messages([entry])
        except (ValueError, NotImplementedError, KeyError):
            raise AllocationError("", NOT_A_MESSAGE()) from None
        return pieces

    def role(self, source: Any) -> Role:
        type_ = getattr(source, "role", source.type).removesuffix("MessageChunk").lower()
        if (role := {"human": "user", "ai": "assistant"}.get(type_, type_)) not in self.roles:
            raise AllocationError(".type", NOT_A_ROLE(shape=self.name, roles="system, human, ai, tool"))
        return self.roles[role]

    def parts(self, source: Any, role: Role) -> Iterator[Part]:
        extra = source.additional_kwargs
        if role == "tool":
            yield Part("answer", id=str(getattr(source, "tool_call_id", None)))
        if extra.get("reasoning_content"):
            yield thinking_part(("additional_kwargs", "reasoning_content"), extra["reasoning_content"])
        yield from self.content_parts(source.content, ("content",), "result" if role == "tool" else "text")
        for call in [*getattr(source, "tool_calls", ()), *getattr(source, "invalid_tool_calls", ())]:
            yield call_part(call["name"], call["args"], call["id"])
        if signed := signature_tokens({"extra_content": extra}):
            yield Part("fixed", unseen_tokens=signed)
        if call := extra.get("function_call"):
            yield call_part(call.get("name"), call.get("arguments"), None)

    def block_parts(self, block: Any, path: Path, kind: Kind) -> Iterator[Part]:
        match block:
            case str():
                yield Part(kind, block, path)
            case {"type": str(type_)} if type_ in REPEATED_CALLS:
                pass
            case {"cachePoint": _}:
                yield Part("marker", path=path)
            case {"type": "reasoning"} if self.for_claude:
                yield thinking_part(path, block.get("reasoning"), block.get("extras", {}).get("signature"))
            case {"type": "reasoning_content", "reasoning_content": dict(reasoning)}:
                yield thinking_part(path, reasoning.get("text"), reasoning.get("signature"))
            case {"type": "file" | "audio" | "video" | "media"} if "file" not in block:
                yield file_part(path, block.get("base64") or block.get("data"))
            case {"type": "text-plain", "text": str(text)}:
                yield Part("result", text, (*path, "text"))
            case _:
                yield from self._providers_parts(block, path, kind)

    def _providers_parts(self, block: Any, path: Path, kind: Kind) -> Iterator[Part]:
        match block:
            case {"type": "server_tool_call"}:
                yield Part("server_call", as_json(block), id=str(block.get("id")))
            case {"type": "server_tool_result"}:
                yield Part("server_answer", as_json(block), id=str(block.get("tool_call_id")))
            case {"type": "non_standard", "value": dict(value)}:
                yield from self._wrapped(value, path)
            case {"type": "compaction"} if "content" not in block:
                yield item_part(block)
            case {"type": str(type_)} if type_ in OTHER_REPLY_ITEMS or type_.endswith("_call"):
                yield item_part(block)
            case _:
                yield from super().block_parts(block, path, kind)

    def _wrapped(self, value: dict[str, Any], path: Path) -> Iterator[Part]:
        """A provider's block within a standard one. It is removed whole, and never cut."""
        for part in self.block_parts(value, path, "fixed"):
            yield Part("fixed", part.text, (), part.unseen_tokens) if part.cuttable else part

    def system_message(self, given: object) -> Message:
        return self.message(given) if self.recognises(given) else super().system_message(given)

    def write_system(self, system: Message | None) -> Any:
        return system.source if system and self.recognises(system.source) else super().write_system(system)

    def extended(self, system: Message | None, text: str) -> Message:
        if not (system and self.recognises(system.source)):
            return super().extended(system, text)
        longer = super().extended(super().system_message(system.source.content), text)
        return self.message(replaced(system.source, ("content",), longer.source["content"]), ADDED)

    def definition(self, tool: Any) -> object:
        from langchain_core.utils.function_calling import convert_to_openai_tool

        if isinstance(tool, dict):
            return tool
        deferred = (getattr(tool, "extras", None) or {}).get("defer_loading")
        return convert_to_openai_tool(tool)["function"] | ({"defer_loading": True} if deferred else {})

    def user(self, text: str) -> Message:
        return self.message(_library().HumanMessage(text))

    def instruction(self, text: str) -> Message:
        return self.message(_library().SystemMessage(text))

    def marked(self, source: Any, marker: Marker) -> Any:
        if isinstance(marker.key, str):
            return replaced_content(source, self.marked_content(source.content, marker))
        blocks = [self.text_block(source.content)] if isinstance(source.content, str) else source.content
        return replaced_content(source, [*blocks, marker.value] if source.content else None)

    def write(self, messages: Iterable[Message]) -> list[Any]:
        return [message.source for message in messages]
