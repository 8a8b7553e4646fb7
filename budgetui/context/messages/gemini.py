"""Gemini's `contents`, with keys in camelCase as the API has them or in snake_case as its Python SDK does."""

import inspect
from collections.abc import Iterator
from typing import Any, ClassVar

from budgetui.catalog.attachments import GEMINI_IMAGE_TOKENS
from budgetui.context.allocation import Json
from budgetui.context.errors import EXPECTED, AllocationError
from budgetui.context.messages.chat_format import NOT_A_BLOCK, ChatFormat, json_object, text_part
from budgetui.context.messages.form import (
    ADDED,
    CALL_FRAMING,
    Kind,
    Marker,
    Message,
    Part,
    Role,
    call_part,
)
from budgetui.context.messages.media import file_part, hidden_tokens, image_part, thinking_part
from budgetui.context.messages.values import Path, as_json, field_at, plain

# Gemini 3's charge at its default resolution. Earlier models charge less.
PAGE_TOKENS = 560
# The provider writes these, and they go back as they came.
FIXED = {"executablecode", "codeexecutionresult", "toolcall", "toolresponse"}


class Gemini(ChatFormat):
    name = "Gemini"
    roles: ClassVar[dict[str, Role]] = {
        "user": "user",
        "model": "assistant",
        "tool": "user",
        "function": "user",
    }
    separate_system = splits_replies = opens_with_user = True
    merges = "parts"

    @classmethod
    def recognises(cls, message: Any) -> bool:
        # Other libraries have `parts` too, but with a type or a kind on each.
        return isinstance(message, dict) and "parts" in message and "content" not in message

    def role(self, source: Any) -> Role:
        return "user" if isinstance(source, dict) and not source.get("role") else super().role(source)

    def message(self, source: Any, position: int = ADDED, origin: int = ADDED) -> Message:
        role = self.role(source)
        if not isinstance(source.get("parts"), list):
            raise AllocationError(".parts", EXPECTED["array"]())
        parts = self.content_parts(source["parts"], ("parts",), "text")
        return self.made_of(parts, role, source, position, origin)

    def block_parts(self, block: Any, path: Path, kind: Kind) -> Iterator[Part]:
        if isinstance(block, str):
            yield Part(kind, block, path)
            return
        if not isinstance(block, dict) or "type" in block or "part_kind" in block:
            raise AllocationError(field_at(path), NOT_A_BLOCK(shape=self.name))
        keys = _keys(block)
        signature = block.get(keys.get("thoughtsignature", ""))
        if block.get("thought"):
            yield thinking_part(path, block.get("text"), signature)
            return
        yield from self._data_parts(block, keys, path, "fixed" if signature else kind)
        if signature:
            yield Part("fixed", unseen_tokens=hidden_tokens(signature))

    def _data_parts(self, block: Json, keys: dict[str, str], path: Path, kind: Kind) -> Iterator[Part]:
        match {name: block[key] for name, key in keys.items()}:
            case {"text": _}:
                yield text_part(block, path, kind)
            # Ids are optional, and may be on the call alone, so calls and responses pair by name.
            case {"functioncall": dict(call)}:
                yield call_part(call.get("name"), call.get("args", {}), call.get("name"))
            case {"functionresponse": dict(response)}:
                yield from _response(response, (*path, keys["functionresponse"]))
            case {"inlinedata": dict(file)} | {"filedata": dict(file)}:
                part = _file(file, path)
                yield part if kind != "fixed" else Part(kind, part.text, (), part.unseen_tokens)
            case _ if FIXED & keys.keys():
                yield Part("fixed", as_json([block[keys[name]] for name in sorted(FIXED & keys.keys())]))
            case _ if "thoughtsignature" not in keys:
                raise AllocationError(field_at(path), NOT_A_BLOCK(shape=self.name))

    def system_message(self, given: object) -> Message:
        content = plain(given, "")
        if not isinstance(content, dict):
            return super().system_message(content)
        source: Json = {"role": "system", "content": content if "parts" in content else {"parts": [content]}}
        parts = self.content_parts(source["content"]["parts"], ("content", "parts"), "text")
        return self.made_of(parts, "system", source, ADDED, ADDED)

    def extended(self, system: Message | None, text: str) -> Message:
        if isinstance(content := self.write_system(system), dict):
            return self.system_message(content | {"parts": [*content["parts"], {"text": text}]})
        return super().extended(system, text)

    def definition(self, tool: Any) -> object:
        if inspect.isroutine(tool):
            return {"name": tool.__name__, "about": tool.__doc__, "takes": str(inspect.signature(tool))}
        return tool

    def user(self, text: str) -> Message:
        return self.message({"role": "user", "parts": [{"text": text}]})

    def assistant(self, text: str) -> Message:
        return self.message({"role": "model", "parts": [{"text": text}]})

    def is_one_message(self, before: Message, message: Message) -> bool:
        """Only what the allocator brought together. The model's turns may be signed, so they stay apart."""
        neighbours = before.position != ADDED and message.origin == before.origin + 1
        return before.role == message.role == "user" and not neighbours

    def text_block(self, text: str) -> Any:
        return {"text": text}

    def cut_value(self, part: Part, old: Any, text: str) -> Any:
        return json_object(text) if part.path[-1:] == ("response",) else super().cut_value(part, old, text)

    def marked(self, source: Any, marker: Marker) -> Any:
        return source


def _keys(holder: Json) -> dict[str, str]:
    """Each key that has a value, under one spelling."""
    return {key.replace("_", "").lower(): key for key, value in holder.items() if value is not None}


def _response(response: Json, path: Path) -> Iterator[Part]:
    yield Part("answer", unseen_tokens=CALL_FRAMING, id=str(response.get("name")))
    match response.get("response"):
        case dict(fields) if len(fields) == 1 and isinstance(text := next(iter(fields.values())), str):
            yield Part("result", text, (*path, "response", *fields), 4)
        case dict(fields):
            yield Part("result", as_json(fields), (*path, "response"))
    if isinstance(files := response.get("parts"), list):
        yield Part("fixed", "[file]", unseen_tokens=GEMINI_IMAGE_TOKENS * len(files))


def _file(file: Json, path: Path) -> Part:
    if str(file.get(_keys(file).get("mimetype", ""))).startswith("image/"):
        return image_part(path, file, "gemini")
    return file_part(path, file.get("data"), PAGE_TOKENS)
