"""What every format does: read messages into the internal form, and write them back.

The defaults here suit a message with a `role`, and a `content` that is text or a list of blocks.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar

from budgetui.catalog.attachments import RequestLimits
from budgetui.context.allocation import Json
from budgetui.context.errors import EXPECTED, AllocationError
from budgetui.context.messages.form import ADDED, NOTE_HEADINGS, Kind, Marker, Message, Part, Role, Tools
from budgetui.context.messages.values import Path, as_json, field_at, plain, replaced
from budgetui.phrases import sentence

NOT_A_MESSAGE = sentence("chat.not_a_message", "Expected an object with a role and content.")
NO_CONTENT = sentence("chat.no_content", "The message has no content.")
NOT_A_ROLE = sentence("chat.role", "Expected one of these roles, as in %(shape)s: %(roles)s.")
NOT_CONTENT = sentence("chat.content", "Expected text or a list of blocks.")
NOT_A_BLOCK = sentence("chat.block", "This is not a content block of %(shape)s.")
UNKNOWN_TOOL_BLOCK = sentence(
    "chat.unknown_tool_block",
    "A block of type '%(type)s' is not part of %(shape)s, so its call and result could not be kept together.",
)
UNKNOWN_BLOCK = sentence(
    "chat.unknown_block", "A block of type '%(type)s' is not known. It was kept whole, and counted as text."
)
FOREIGN_KEY = sentence(
    "chat.foreign_key", "This is not part of %(shape)s, so what it holds could not be counted or cut."
)
MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint")
# Where libraries put content beside `content`. Passing over one would misread the message.
CONTENT_KEYS = frozenset(
    {
        *("tool_calls", "function_call", "images", "parts"),
        *("toolCalls", "functionCall", "toolInvocations", "experimental_attachments"),
        *("tool_responses", "tool_results", "additional_kwargs", "attachments"),
    }
)


class ChatFormat:
    """One is made for each request. `for_claude` says that Claude's rules apply, whatever carries it."""

    name: ClassVar[str]
    roles: ClassVar[dict[str, Role]]
    # Those of `CONTENT_KEYS` that it reads.
    content_keys: ClassVar[tuple[str, ...]] = ()
    # The system prompt goes beside the messages, not among them.
    separate_system: ClassVar[bool] = False
    # One reply of the model may be several messages in a row.
    splits_replies: ClassVar[bool] = False
    # The provider refuses a chat that opens with the model, even one that the caller gave so.
    opens_with_user: ClassVar[bool] = False
    # The provider refuses two messages in a row from one side.
    alternates: ClassVar[bool] = False
    # The key of a message's blocks, in a format whose neighbours from one side are written as one message.
    merges: ClassVar[str | None] = None
    # The API's own limits, beside the model's.
    limits: ClassVar[RequestLimits] = RequestLimits()
    # A framework puts system text where its provider wants it.
    places_system: ClassVar[bool] = False

    def __init__(self, model: str = "", for_claude: bool = False) -> None:
        self.model = model
        self.for_claude = for_claude
        self.deferred: dict[str, Json] = {}

    @classmethod
    def recognises(cls, message: Any) -> bool:
        """Whether this message can be of no format that `reading` lists later."""
        raise NotImplementedError

    # Reading

    def read(self, given: Sequence[Any]) -> list[Message]:
        return self.as_a_whole(self.read_each(given))

    def read_each(self, given: Sequence[Any], origin: int = 0, position: int = 0) -> list[Message]:
        """`origin` and `position` are those of the first."""
        messages: list[Message] = []
        for n, entry in enumerate(given, origin):
            try:
                for source in self.pieces(entry):
                    messages.append(self.message(source, position + len(messages), n))
            except AllocationError as error:
                raise AllocationError(f"messages[{n}]{error.field}", error.phrase) from None
        return messages

    def as_a_whole(self, messages: list[Message]) -> list[Message]:
        """For a format in which a message's meaning depends on the others."""
        return messages

    def pieces(self, entry: Any) -> Iterable[Any]:
        """The messages in one entry of the caller's list. Notes that `write` merged become messages again."""
        blocks = entry.get(self.merges) if self.merges and isinstance(entry, dict) else None
        if not (
            isinstance(blocks, list) and entry.get("role") == "user" and all(type(b) is dict for b in blocks)
        ):
            return (entry,)
        notes = [n for n, block in enumerate(blocks) if str(block.get("text")).startswith(NOTE_HEADINGS)]
        ends = [n + 1 + any("cachePoint" in block for block in blocks[n + 1 : n + 2]) for n in notes]
        edges = sorted({0, *notes, *ends, len(blocks)})
        return (
            [entry | {self.merges: blocks[start:end]} for start, end in pairwise(edges)]
            if notes
            else (entry,)
        )

    def message(self, source: Any, position: int = ADDED, origin: int = ADDED) -> Message:
        role = self.role(source)
        if role != "tool" and is_bare(source):
            return Message(role, source["content"], source, self, position, origin)
        if isinstance(source, dict) and not CONTENT_KEYS.isdisjoint(source):
            self._refuse_foreign(source)
        return self.made_of(self.parts(source, role), role, source, position, origin)

    def _refuse_foreign(self, source: Json) -> None:
        for key, value in source.items():
            if value and key in CONTENT_KEYS and key not in self.content_keys:
                raise AllocationError(f".{key}", FOREIGN_KEY(shape=self.name))

    def made_of(self, found: Iterable[Part], role: Role, source: Any, position: int, origin: int) -> Message:
        parts = tuple(found)
        if role == "user" and "answer" in [part.kind for part in parts]:
            role = "tool"
        text = "\n".join([part.text for part in parts if part.text and part.kind != "thinking"])
        return Message(role, text, source, self, position, origin, parts)

    def role(self, source: Any) -> Role:
        if not isinstance(source, dict):
            raise AllocationError("", NOT_A_MESSAGE())
        if not isinstance(role := source.get("role"), str) or role not in self.roles:
            raise AllocationError(".role", NOT_A_ROLE(shape=self.name, roles=", ".join(self.roles)))
        return self.roles[role]

    def parts(self, source: Any, role: Role) -> Iterator[Part]:
        if source.get("content") is None:
            raise AllocationError(".content", NO_CONTENT())
        return self.content_parts(source["content"], ("content",), "text")

    def content_parts(self, content: object, path: Path, kind: Kind) -> Iterator[Part]:
        """`kind` is what text counts as here."""
        if isinstance(content, str):
            yield Part(kind, content, path)
        elif isinstance(content, list):
            for n, block in enumerate(content):
                yield from self.block_parts(block, (*path, n), kind)
                if isinstance(block, dict):
                    yield from marker_parts(block, (*path, n))
        elif content is not None:
            raise AllocationError(field_at(path), NOT_CONTENT())

    def block_parts(self, block: Any, path: Path, kind: Kind) -> Iterator[Part]:
        """Formats read the blocks that they know, and leave the rest to this."""
        if not isinstance(block, dict) or not isinstance(block.get("type"), str):
            raise AllocationError(field_at(path), NOT_A_BLOCK(shape=self.name))
        yield self.unknown_part(block["type"], block, path)

    def unknown_part(self, type_: str, block: object, path: Path) -> Part:
        """Providers add blocks all the time. One that may be half of a pair cannot just be passed on."""
        if any(word in type_.lower() for word in ("tool", "call", "function")):
            raise AllocationError(field_at(path), UNKNOWN_TOOL_BLOCK(type=type_[:60], shape=self.name))
        return Part("fixed", as_json(block), caveat=UNKNOWN_BLOCK(type=type_[:60]))

    def read_system(self, given: object) -> Message | None:
        if given is None:
            return None
        try:
            return self.system_message(given)
        except AllocationError as error:
            raise AllocationError(f"system{error.field.removeprefix('.content')}", error.phrase) from None

    def system_message(self, given: object) -> Message:
        source = {"role": "system", "content": plain(given, "")}
        parts = self.content_parts(source["content"], ("content",), "text")
        return self.made_of(parts, "system", source, ADDED, ADDED)

    def read_tools(self, given: Iterable[object]) -> Tools:
        tools = tuple(plain(self.definition(tool), f"tools[{n}]") for n, tool in enumerate(given))
        for n, tool in enumerate(tools):
            if not isinstance(tool, dict):
                raise AllocationError(f"tools[{n}]", EXPECTED["object"]())
        markers = sum("cache_control" in tool or "cachePoint" in tool for tool in tools)
        return Tools(tools, as_json(self._loaded(tools)) if tools else "", markers)

    def listed_tools(self, given: object) -> object:
        """Bedrock's `toolConfig` holds the list of tools."""
        return given["tools"] if isinstance(given, Mapping) and "tools" in given else given

    def definition(self, tool: Any) -> object:
        return tool

    def _loaded(self, tools: Iterable[Any]) -> list[Any]:
        loaded = []
        for tool in tools:
            match tool:
                case {"defer_loading": True}:
                    self.deferred[str(tool.get("name"))] = tool
                case {"type": "namespace", "tools": list(members)}:
                    loaded.append(tool | {"tools": self._loaded(members)})
                case _:
                    loaded.append(tool)
        return loaded

    # Changing

    def user(self, text: str) -> Message:
        return self.message({"role": "user", "content": text})

    def assistant(self, text: str) -> Message:
        return self.message({"role": "assistant", "content": text})

    def instruction(self, text: str) -> Message:
        return self.system_message(text)

    def text_block(self, text: str) -> Any:
        return {"type": "text", "text": text}

    def extended(self, system: Message | None, text: str) -> Message:
        """The separate system prompt with this text after it."""
        content = self.write_system(system)
        if isinstance(content, list):
            return self.system_message([*content, self.text_block(text)])
        return self.system_message(f"{content}\n\n{text}" if content else text)

    def cut_value(self, part: Part, old: Any, text: str) -> Any:
        """What takes the place of a part that was cut to this text."""
        if part.kind != "media":
            return text
        markers = {key: old[key] for key in MARKER_KEYS if key in old} if isinstance(old, dict) else {}
        return self.text_block(text) | markers if markers else self.text_block(text)

    def marked(self, source: Any, marker: Marker) -> Any:
        return replaced_content(source, self.marked_content(source.get("content"), marker))

    def marked_content(self, content: Any, marker: Marker) -> list[Any] | None:
        blocks: list[Any] = [content] if isinstance(content, str) else list(content or ())
        for n in reversed(range(len(blocks))):
            block = self.text_block(blocks[n]) if isinstance(blocks[n], str) else blocks[n]
            if block.get("text") != "" and "thinking" not in block.get("type", ""):
                return [*blocks[:n], block | {marker.key: marker.value}, *blocks[n + 1 :]]
        return None

    # Writing

    def write(self, messages: Iterable[Message]) -> list[Any]:
        """Copies, since the messages may serve the chat's next request too."""
        if not (key := self.merges):
            return [dict(its.source) if its.detail is None else plain(its.source, "") for its in messages]
        written: list[Json] = []
        for before, message in pairwise([None, *messages]):
            if message and before and self.is_one_message(before, message):
                written[-1][key] = [*written[-1][key], *plain(message.source[key], "")]
            elif message:
                written.append(plain(message.source, ""))
        return written

    def is_one_message(self, before: Message, message: Message) -> bool:
        return bool(before.source["role"] == message.source["role"])

    def write_system(self, system: Message | None) -> Any:
        return None if system is None else system.source["content"]


def is_bare(message: Any) -> bool:
    """A role and a string, which reads the same in most formats."""
    return type(message) is dict and len(message) == 2 and type(message.get("content")) is str


def blocks_of(message: Any) -> list[Json]:
    content = message.get("content") if isinstance(message, dict) else None
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def marker_parts(holder: Json, path: Path) -> list[Part]:
    return [Part("marker", path=(*path, key)) for key in MARKER_KEYS if holder.get(key)]


def replaced_content(source: Any, content: object, key: str = "content") -> Any:
    return source if content is None else replaced(source, (key,), content)


def text_part(block: Json, path: Path, kind: Kind) -> Part:
    if not isinstance(block.get("text"), str):
        raise AllocationError(field_at((*path, "text")), EXPECTED["str"]())
    return Part(kind, block["text"], (*path, "text"))


def json_object(text: str) -> Json:
    """For a result that must be an object, though cutting may have left mere text."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = text
    return value if isinstance(value, dict) else {"output": value}
