"""The input items of OpenAI's Responses API. One reply is several items, which stay or go together."""

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec.structs import replace

from budgetui.catalog.attachments import IMAGE_TOKENS
from budgetui.context.allocation import Json
from budgetui.context.errors import AllocationError
from budgetui.context.messages.chat_format import ChatFormat, blocks_of, replaced_content, text_part
from budgetui.context.messages.form import CALL_FRAMING, Kind, Marker, Message, Part, Role, call_part
from budgetui.context.messages.media import (
    file_part,
    hidden_tokens,
    image_part,
)
from budgetui.context.messages.values import Path, as_json
from budgetui.phrases import sentence

UNKNOWN_ITEM = sentence("chat.unknown_item", "'%(type)s' is not a known type of item in %(shape)s.")
STORED_ITEM = sentence(
    "chat.stored_item", "The size of an item that the provider stores is unknown, so it was not counted."
)

# The caller runs these, and answers each with an item whose type ends in `_output`.
CALLS = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
)
ANSWERS = (*(f"{call}_output" for call in CALLS), "mcp_approval_response")
STATE = ("compaction", "compaction_trigger", "configuration_update", "additional_tools", "reasoning_deadline")
OTHER_REPLY_ITEMS = ("reasoning", "mcp_list_tools", "mcp_approval_request", "program", "item_reference")
OWN_BLOCKS = ("input_text", "output_text", "input_image", "input_file")


class OpenAIResponses(ChatFormat):
    name = "OpenAI Responses"
    roles: ClassVar[dict[str, Role]] = {
        "system": "system",
        "developer": "system",
        "user": "user",
        "assistant": "assistant",
    }
    splits_replies = True

    @classmethod
    def recognises(cls, message: Any) -> bool:
        return isinstance(message, dict) and (
            ("type" in message and "role" not in message)
            or message.get("type") in STATE
            or any(block.get("type") in OWN_BLOCKS for block in blocks_of(message))
        )

    def as_a_whole(self, messages: list[Message]) -> list[Message]:
        """Two kinds of input rest on what the provider holds, and their opening items must all be sent.

        With `previous_response_id`, outputs answer calls that are not in the input. The output of
        `/responses/compact` is the messages that it retained, then a compaction item.
        """
        for n, message in enumerate(messages):
            if message.has("compaction"):
                return [*map(_staying, messages[:n]), *messages[n:]]
            if message.role == "assistant" and message.source.get("type", "message") != "message":
                return messages
        if any(message.role == "assistant" for message in messages):
            return messages
        return [_staying(message) if message.role == "tool" else message for message in messages]

    def role(self, source: Any) -> Role:
        type_ = str(source.get("type") or "message") if isinstance(source, dict) else "message"
        if type_ == "message":
            return super().role(source)
        if type_ in ANSWERS:
            return "tool"
        if type_ in (*STATE, "current_time_reminder"):
            return "system"
        if type_ in OTHER_REPLY_ITEMS or type_.endswith(("_call", "_output")):
            return "assistant"
        raise AllocationError(".type", UNKNOWN_ITEM(type=type_[:60], shape=self.name))

    def parts(self, source: Any, role: Role) -> Iterator[Part]:
        if (source.get("type") or "message") == "message":
            return super().parts(source, role)
        return self._answer(source) if role == "tool" else iter([item_part(source)])

    def _answer(self, item: Json) -> Iterator[Part]:
        yield Part("answer", id=str(item.get("call_id") or item.get("approval_request_id") or item.get("id")))
        match item["type"], item.get("output"):
            case "shell_call_output", list(outputs):
                for n, output in enumerate(outputs):
                    for key in ("stdout", "stderr"):
                        if isinstance(output, dict) and isinstance(output.get(key), str):
                            yield Part("result", output[key], ("output", n, key))
            case "computer_call_output", output:
                yield Part("fixed", "[image]", unseen_tokens=image_part((), output, self.model).unseen_tokens)
            case _, output:
                yield from self.content_parts(output, ("output",), "result")

    def block_parts(self, block: Any, path: Path, kind: Kind) -> Iterator[Part]:
        match block:
            case {"type": "input_text" | "output_text"}:
                yield text_part(block, path, kind)
            case {"type": "input_image"}:
                yield image_part(path, block, self.model, block.get("detail"))
            case {"type": "input_file"}:
                yield file_part(path, block.get("file_data"))
            case {"type": "input_audio", "input_audio": dict(audio)}:
                yield file_part(path, audio.get("data"))
            case {"type": "refusal"}:
                yield Part("fixed", as_json(block.get("refusal")))
            case _:
                yield from super().block_parts(block, path, kind)

    def text_block(self, text: str) -> Any:
        return {"type": "input_text", "text": text}

    def marked(self, source: Any, marker: Marker) -> Any:
        if source.get("type") in ("function_call_output", "custom_tool_call_output"):
            return replaced_content(source, self.marked_content(source.get("output"), marker), "output")
        return super().marked(source, marker) if source.get("role") not in ("assistant", None) else source


def item_part(item: Json) -> Part:
    """An item that is neither a message nor an output. None of them may be changed."""
    type_, hidden = item["type"], hidden_tokens(item.get("encrypted_content"))
    rest = {key: value for key, value in item.items() if key not in ("type", "id", "call_id", "status")}
    match type_:
        case "reasoning":
            return Part("fixed", unseen_tokens=hidden or len(as_json(rest)) // 4)
        case "compaction":
            return Part("compaction", unseen_tokens=hidden)
        case "item_reference":
            return Part("fixed", caveat=STORED_ITEM())
        case "image_generation_call":
            return Part("fixed", "[image]", unseen_tokens=IMAGE_TOKENS)
        case "mcp_approval_request":
            return call_part(item.get("name"), item.get("arguments"), item.get("id"))
        case _ if type_ in CALLS:
            arguments = item.get("arguments", item.get("input", rest))
            return call_part(item.get("name", type_), arguments, item.get("call_id"))
        case _ if type_ in STATE:
            return Part("state", as_json(rest))
        case _ if item.get("call_id"):
            kind: Kind = "server_answer" if type_.endswith("_output") else "server_call"
            return Part(kind, as_json(rest), (), CALL_FRAMING, str(item["call_id"]))
    return Part("fixed", as_json(rest), unseen_tokens=CALL_FRAMING)


def _staying(message: Message) -> Message:
    return replace(message, detail=(*message.parts, Part("state")))
