"""pydantic-ai's `ModelRequest` and `ModelResponse`.

One request may hold system text, tool results and the user's words. Each is read as a message of its own,
and those that are left are joined again on writing.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from budgetui.context.errors import AllocationError
from budgetui.context.messages.chat_format import NOT_A_MESSAGE, ChatFormat
from budgetui.context.messages.form import ADDED, CALL_FRAMING, Marker, Message, Part, Role, call_part
from budgetui.context.messages.media import file_part, hidden_tokens, image_part, thinking_part
from budgetui.context.messages.values import Path, as_json, replaced


def _library() -> Any:
    """Loaded only once the caller has passed one of its objects."""
    import pydantic_ai.messages

    return pydantic_ai.messages


class PydanticAI(ChatFormat):
    name = "pydantic-ai"
    places_system = True

    @classmethod
    def recognises(cls, message: Any) -> bool:
        return type(message).__module__ == "pydantic_ai.messages" and hasattr(message, "parts")

    def read(self, given: Sequence[Any]) -> list[Message]:
        """The newest request's `instructions` are sent as the system prompt, so they are counted as one."""
        messages = super().read(given)
        requests = (entry for entry in reversed(given) if entry.kind == "request")
        if not (instructions := getattr(next(requests, None), "instructions", None)):
            return messages
        later = [replace(message, position=message.position + 1) for message in messages]
        return [Message("system", instructions, None, self, 0), *later]

    def pieces(self, entry: Any) -> Iterable[Any]:
        if not self.recognises(entry):
            raise AllocationError("", NOT_A_MESSAGE())
        runs = [list(run) for _, run in groupby(entry.parts, _role)] if entry.kind == "request" else []
        return [replaced(entry, ("parts",), run) for run in runs] if len(runs) > 1 else [entry]

    def role(self, source: Any) -> Role:
        if source.kind == "response":
            return "assistant"
        return _role(source.parts[0]) if source.parts else "system"

    def parts(self, source: Any, role: Role) -> Iterator[Part]:
        for n, part in enumerate(source.parts):
            if source.kind == "response":
                yield self._reply_part(part, ("parts", n))
            else:
                yield from _request_parts(part, ("parts", n), self.model)

    def _reply_part(self, part: Any, path: Path) -> Part:
        match part.part_kind:
            case "text":
                return Part("text", part.content, (*path, "content"))
            case "thinking":
                return thinking_part(path, part.content, part.signature)
            case "tool-call":
                return call_part(part.tool_name, part.args or {}, part.tool_call_id)
            case "builtin-tool-call":
                return Part("server_call", as_json(part.args), (), CALL_FRAMING, part.tool_call_id)
            case "builtin-tool-return":
                return Part("server_answer", part.model_response_str(), (), CALL_FRAMING, part.tool_call_id)
            case "compaction":
                return _compaction(part)
            case "file":
                return _whole(_file(part.content, (), self.model))
        return self.unknown_part(part.part_kind, getattr(part, "transcript", None) or "", path)

    def definition(self, tool: Any) -> object:
        tool = getattr(tool, "tool_def", tool)
        if not hasattr(tool, "parameters_json_schema"):
            return tool
        fields = {"name": tool.name, "description": tool.description, "input": tool.parameters_json_schema}
        return fields | ({"defer_loading": True} if getattr(tool, "defer_loading", False) else {})

    def user(self, text: str) -> Message:
        return self.message(_library().ModelRequest([_library().UserPromptPart(text)]))

    def instruction(self, text: str) -> Message:
        return self.message(_library().ModelRequest([_library().SystemPromptPart(text)]))

    def cut_value(self, part: Part, old: Any, text: str) -> Any:
        return text

    def marked(self, source: Any, marker: Marker) -> Any:
        if not source.parts or source.parts[-1].part_kind != "user-prompt":
            return source
        content = source.parts[-1].content
        marked = [*([content] if isinstance(content, str) else content), marker.value]
        return replaced(source, ("parts", len(source.parts) - 1, "content"), marked)

    def write(self, messages: Iterable[Message]) -> list[Any]:
        written: list[Any] = []
        before = ADDED
        for message in messages:
            if message.origin == before != ADDED:
                written[-1] = replaced(written[-1], ("parts",), [*written[-1].parts, *message.source.parts])
            elif message.source is not None:
                written.append(message.source)
            before = message.origin
        return written


def _role(part: Any) -> Role:
    """Parts that are neither results nor prompts record a change of tools, settings or instructions."""
    match part.part_kind:
        case "tool-return":
            return "tool"
        case "retry-prompt":
            return "tool" if part.tool_name else "user"
        case "user-prompt" | "retry-feedback" | "speech":
            return "user"
    return "system"


def _request_parts(part: Any, path: Path, model: str) -> Iterator[Part]:
    if _role(part) == "tool":
        yield Part("answer", unseen_tokens=CALL_FRAMING, id=part.tool_call_id)
    match part.part_kind:
        case "system-prompt" | "user-prompt":
            yield from _content(part.content, (*path, "content"), model)
        case "tool-return":
            yield from _result(part, (*path, "content"), model)
        case "compaction":
            yield _compaction(part)
        case "instruction-baseline":
            yield Part("fixed")
        case _:
            yield Part(
                "fixed", as_json(getattr(part, "content", None) or getattr(part, "transcript", "") or "")
            )


def _content(content: Any, path: Path, model: str) -> Iterator[Part]:
    if isinstance(content, str):
        yield Part("text", content, path)
    elif isinstance(content, Sequence):
        for n, inner in enumerate(content):
            yield from _content(inner, (*path, n), model)
    elif content.kind == "cache-point":
        yield Part("marker", path=path)
    elif hasattr(content, "content"):
        yield Part("text", content.content, (*path, "content"))
    else:
        yield _file(content, path, model)


def _result(part: Any, path: Path, model: str) -> Iterator[Part]:
    """The framework reads back the results of its own tools, so those keep their form, as do files."""
    files = getattr(part, "files", ())
    if files or getattr(part, "tool_kind", None):
        yield Part("fixed" if files else "state", part.model_response_str())
        yield from (_whole(_file(file, _place_of(file, part.content, path), model)) for file in files)
    else:
        yield Part(
            "result", part.content if isinstance(part.content, str) else part.model_response_str(), path
        )


def _place_of(file: Any, content: Any, path: Path) -> Path:
    """Empty for a file that lies deeper, which then stays."""
    listed = enumerate(content) if isinstance(content, list) else ()
    return path if content is file else next(((*path, n) for n, its in listed if its is file), ())


def _file(file: Any, path: Path, model: str) -> Part:
    if file.kind == "image-url" or getattr(file, "is_image", False):
        return image_part(path, getattr(file, "data", None), model)
    return file_part(path, getattr(file, "data", None))


def _whole(part: Part) -> Part:
    return replace(part, kind="fixed")


def _compaction(part: Any) -> Part:
    text = part.content or ""
    return Part("compaction", text, (), hidden_tokens(getattr(part, "encrypted_content", None), text))
