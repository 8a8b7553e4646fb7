"""For each format, a provider that writes messages as the real one does, and refuses what it refuses."""

import hashlib
import json
from functools import cache
from itertools import pairwise

import botocore.session
from botocore.validate import validate_parameters
from google.genai import types as gemini
from langchain_core import messages as lc
from pydantic_ai import messages as pai

MARKER = {"type": "ephemeral"}
PIXEL = "iVBORw0KGgo="


class Refused(AssertionError):
    pass


def require(holds, why):
    if not holds:
        raise Refused(why)


def digest(*values):
    return hashlib.sha1(json.dumps(values, sort_keys=True, default=repr).encode()).hexdigest()[:16]


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or [])


class StandIn:
    """`accept` raises `Refused`, or notes what the next reply's thinking is signed with."""

    system = "Be brief."
    signature = ""

    def opening(self):
        return []

    def instruction(self, text):
        return []


class Anthropic(StandIn):
    model = "claude-fable-5-1"

    def __init__(self):
        self.system = [{"type": "text", "text": "Be brief.", "cache_control": MARKER}]
        self.running = None

    def user(self, text, image, marked):
        picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
        said = {"type": "text", "text": text} | ({"cache_control": MARKER} if marked else {})
        return [{"role": "user", "content": [*[picture] * image, said] if image or marked else text}]

    def instruction(self, text):
        return [{"role": "system", "content": text}]

    def reply(self, text, calls, thinks, searches):
        blocks = [{"type": "thinking", "thinking": "Secretly, hmm.", "signature": self.signature}] * thinks
        if self.running:
            blocks.append({"type": "web_search_tool_result", "tool_use_id": self.running, "content": []})
        blocks.append({"type": "text", "text": text})
        # A search that is asked for beside the caller's tools is answered in the next reply.
        self.running = f"s{calls[0]}" if searches and calls else None
        if self.running:
            blocks.append({"type": "server_tool_use", "id": self.running, "name": "web_search", "input": {}})
        blocks += [{"type": "tool_use", "id": call, "name": "look", "input": {"q": call}} for call in calls]
        return [{"role": "assistant", "content": blocks}]

    def results(self, results):
        blocks = [
            {"type": "tool_result", "tool_use_id": id_, "content": text} for id_, text in results.items()
        ]
        return [{"role": "user", "content": blocks}]

    def accept(self, system, messages):
        chat = [(message["role"], blocks_of(message["content"])) for message in messages]
        self._check_order(chat)
        self._check_pairs(chat)
        flat = [("top", block) for block in blocks_of(system)] + [(r, b) for r, its in chat for b in its]
        require(sum("cache_control" in block for _, block in flat) <= 4, "more than four breakpoints")
        require(all(block.get("text", "x").strip() for _, block in flat), "empty text")
        self._check_thinking(flat)

    def _check_order(self, chat):
        require(chat[0][0] == "user" or chat[0][1][0]["type"] == "compaction", "does not open with the user")
        require(all(blocks for _, blocks in chat), "empty content")
        for (before, _), (role, blocks) in pairwise(chat):
            require(role != "system" or before != "assistant", "a system message follows the assistant")
            require(before != "system" or role != "user", "a system message comes before the user")
            require(blocks[0]["type"] != "compaction", "a signed compaction block is not first")
            require((before, role) != ("assistant", "assistant"), "two replies would be merged")

    def _check_pairs(self, chat):
        waiting, running = set(), set()
        for role, blocks in chat:
            answered = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
            require(answered == waiting, "call and result parted")
            waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
            served = {block["tool_use_id"] for block in blocks if block["type"] == "web_search_tool_result"}
            if role != "system" and not answered:
                require(served == running, "a server tool and its result parted")
                running = {block["id"] for block in blocks if block["type"] == "server_tool_use"}

    def _check_thinking(self, flat):
        content = thought = ""
        for role, block in flat:
            if block["type"] == "thinking":
                made_after, made_behind = block["signature"].split("/")
                require(made_after == content and thought in ("", made_behind), "bound to another prefix")
                thought = made_after
            else:
                content = digest(content, role, {k: v for k, v in block.items() if k != "cache_control"})
        self.signature = f"{content}/{thought}"


class Compacted(Anthropic):
    def opening(self):
        block = {
            "type": "compaction",
            "content": "Earlier, the user asked for a report.",
            "signature": "c2ln",
        }
        return [{"role": "assistant", "content": [block]}]

    def accept(self, system, messages):
        require(blocks_of(messages[0]["content"])[0]["type"] == "compaction", "the compaction is not first")
        super().accept(system, messages)


class OpenAIChat(StandIn):
    model, system = "gpt-4o", None

    def opening(self):
        return [{"role": "system", "content": "Be brief."}]

    def user(self, text, image, marked):
        picture = {
            "type": "image_url",
            "image_url": {"url": f"data:image/png;base64,{PIXEL}", "detail": "low"},
        }
        return [{"role": "user", "content": [picture, {"type": "text", "text": text}] if image else text}]

    def instruction(self, text):
        return [{"role": "developer", "content": text}]

    def reply(self, text, calls, thinks, searches):
        made = [{"id": c, "type": "function", "function": {"name": "look", "arguments": "{}"}} for c in calls]
        return [{"role": "assistant", "content": text} | ({"tool_calls": made} if calls else {})]

    def results(self, results):
        return [{"role": "tool", "tool_call_id": id_, "content": text} for id_, text in results.items()]

    def accept(self, system, messages):
        require(system is None, "there is no separate system prompt")
        waiting = set()
        for message in messages:
            require({b["type"] for b in blocks_of(message["content"])} <= {"text", "image_url"}, "block type")
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "a result without its call")
                waiting.remove(message["tool_call_id"])
            else:
                require(not waiting, "a call without its result")
                waiting = {call["id"] for call in message.get("tool_calls", ())}
        require(not waiting, "a call without its result")


class Responses(StandIn):
    model = "gpt-5"

    def __init__(self):
        self.replies, self.settings = {}, []

    def user(self, text, image, marked):
        picture = {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}", "detail": "low"}
        return [{"role": "user", "content": [*[picture] * image, {"type": "input_text", "text": text}]}]

    def instruction(self, text):
        self.settings.append(
            {"type": "configuration_update", "reasoning": {"effort": "low"}, "id": digest(text)}
        )
        return self.settings[-1:]

    def reply(self, text, calls, thinks, searches):
        n, said = len(self.replies), [{"type": "output_text", "text": text, "annotations": []}]
        items = [
            *[{"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": "e" * 90}] * thinks,
            *[{"type": "web_search_call", "id": f"ws_{n}", "status": "completed"}] * searches,
            {"type": "message", "id": f"msg_{n}", "role": "assistant", "content": said},
            *(
                {"type": "function_call", "id": f"fc_{c}", "call_id": c, "name": "look", "arguments": "{}"}
                for c in calls
            ),
        ]
        self.replies |= dict.fromkeys([item["id"] for item in items], tuple(items))
        return items

    def results(self, results):
        return [{"type": "function_call_output", "call_id": c, "output": text} for c, text in results.items()]

    def accept(self, system, items):
        for n, item in enumerate(items):
            if reply := self.replies.get(item.get("id")):
                start = n - [its["id"] for its in reply].index(item["id"])
                ids = [its.get("id") for its in items[start : start + len(reply)]]
                require(ids == [its["id"] for its in reply], "the items of one response parted")
            elif isinstance(item.get("content"), list):
                require(all(block["type"].startswith("input_") for block in item["content"]), "block type")
        calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
        outputs = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
        require(calls == outputs, "call and output parted")
        require(all(setting in items for setting in self.settings), "a setting was lost")


class Gemini(StandIn):
    model = "gemini-3-pro-preview"

    def __init__(self):
        self.system = {"parts": [{"text": "Be brief."}]}

    def user(self, text, image, marked):
        picture = {"inlineData": {"mimeType": "image/png", "data": PIXEL}}
        return [{"role": "user", "parts": [*[picture] * image, {"text": text}]}]

    def reply(self, text, calls, thinks, searches):
        parts = [{"functionCall": {"name": "look", "args": {"q": call}}} for call in calls]
        parts[:1] = [part | {"thoughtSignature": "c2ln"} for part in parts[:1]]
        thought = [{"text": "Secretly, hmm.", "thought": True}] * thinks
        return [{"role": "model", "parts": [*thought, {"text": text}, *parts]}]

    def results(self, results):
        parts = [
            {"functionResponse": {"name": "look", "response": {"ok": 1, "text": t}}} for t in results.values()
        ]
        return [{"role": "user", "parts": parts}]

    def accept(self, system, contents):
        before, waiting = None, 0
        for content in map(gemini.Content.model_validate, contents):
            require(content.role in ("user", "model") and content.parts, "role or parts")
            require(sum(bool(part.function_response) for part in content.parts) == waiting, "responses")
            calls = [part for part in content.parts if part.function_call]
            require(content.role != before, "roles must alternate")
            require(not calls or before == "user", "a call turn must follow a user or response turn")
            require(not calls or calls[0].thought_signature, "a call without its signature")
            before, waiting = content.role, len(calls)
        require(before == "user" and gemini.Content.model_validate(system).parts, "ends with the model")


@cache
def converse_input():
    service = botocore.session.get_session().get_service_model("bedrock-runtime")
    return service.operation_model("Converse").input_shape


class Converse(Anthropic):
    model = "us.anthropic.claude-fable-5-1"

    def __init__(self):
        self.system = [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}]

    def user(self, text, image, marked):
        picture = {"image": {"format": "png", "source": {"bytes": b"\x89PNG"}}}
        return [{"role": "user", "content": [*[picture] * image, {"text": text}, *self.system[1:] * marked]}]

    def instruction(self, text):
        return [{"role": "system", "content": [{"text": text}]}]

    def reply(self, text, calls, thinks, searches):
        thought = {
            "reasoningContent": {"reasoningText": {"text": "Secretly, hmm.", "signature": self.signature}}
        }
        made = [{"toolUse": {"toolUseId": call, "name": "look", "input": {"q": call}}} for call in calls]
        return [{"role": "assistant", "content": [*[thought] * thinks, {"text": text}, *made]}]

    def results(self, results):
        contents = {id_: [{"json": {"text": t}} if len(t) % 2 else {"text": t}] for id_, t in results.items()}
        blocks = [{"toolResult": {"toolUseId": id_, "content": its}} for id_, its in contents.items()]
        return [{"role": "user", "content": blocks}]

    def accept(self, system, messages):
        validate_parameters({"modelId": self.model, "system": system, "messages": messages}, converse_input())
        require(all(a["role"] != b["role"] for a, b in pairwise(messages)), "roles do not alternate")
        for message in messages:
            kinds = {kind for block in message["content"] for kind in block}
            require(not {"text", "toolResult"} <= kinds, "text beside a result")
        chat = [
            {"role": message["role"], "content": self._for_claude(message["content"])} for message in messages
        ]
        super().accept(self._for_claude(system), chat)

    def _for_claude(self, blocks):
        sent = []
        for block in blocks:
            match block:
                case {"cachePoint": _}:
                    require(sent and "cache_control" not in sent[-1], "a cache point with nothing before it")
                    sent[-1]["cache_control"] = MARKER
                case {"reasoningContent": {"reasoningText": reasoning}}:
                    sent.append({"type": "thinking", **reasoning})
                case {"toolUse": call}:
                    sent.append({"type": "tool_use", "id": call["toolUseId"], **call})
                case {"toolResult": result}:
                    sent.append({"type": "tool_result", "tool_use_id": result["toolUseId"], **result})
                case _:
                    sent.append({"type": next(iter(block)), **block})
        return sent


def merged(chat):
    """As the frameworks send a run of results to Anthropic: in one message."""
    sent = []
    for role, blocks in chat:
        if sent and sent[-1]["role"] == role == "user":
            sent[-1]["content"] += blocks
        else:
            sent.append({"role": role, "content": list(blocks)})
    return sent


class LangChain(Anthropic):
    def __init__(self):
        super().__init__()
        self.system = lc.SystemMessage(self.system)

    def user(self, text, image, marked):
        return [lc.HumanMessage(super().user(text, image, marked)[0]["content"])]

    def instruction(self, text):
        return [lc.SystemMessage(text)]

    def reply(self, text, calls, thinks, searches):
        made = [{"id": call, "name": "look", "args": {"q": call}} for call in calls]
        return [lc.AIMessage(super().reply(text, calls, thinks, searches)[0]["content"], tool_calls=made)]

    def results(self, results):
        return [lc.ToolMessage(text, tool_call_id=id_) for id_, text in results.items()]

    def accept(self, system, messages):
        roles = {"human": "user", "ai": "assistant", "system": "system"}
        chat = [
            (
                "user",
                [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}],
            )
            if message.type == "tool"
            else (roles[message.type], blocks_of(message.content))
            for message in messages
        ]
        super().accept(system.content, merged(chat))


class PydanticAI(Anthropic):
    def __init__(self):
        self.system, self.first = None, [pai.SystemPromptPart("Be brief.")]

    def user(self, text, image, marked):
        picture = pai.BinaryContent(b"\x89PNG", media_type="image/png")
        content = [*[picture] * image, text, *[pai.CachePoint()] * marked] if image or marked else text
        parts, self.first = [*self.first, pai.UserPromptPart(content)], []
        return [pai.ModelRequest(parts, instructions="Cite.")]

    def instruction(self, text):
        return []

    def reply(self, text, calls, thinks, searches):
        thought = [pai.ThinkingPart("Secretly, hmm.", signature=self.signature)] * thinks
        made = [pai.ToolCallPart("look", {"q": call}, call) for call in calls]
        return [pai.ModelResponse([*thought, pai.TextPart(text), *made])]

    def results(self, results):
        parts = [pai.ToolReturnPart("look", {"text": text}, id_) for id_, text in results.items()]
        return [pai.ModelRequest(parts, instructions="Cite.")]

    def accept(self, system, messages):
        require(messages[-1].instructions == "Cite.", "the history must end with the newest request")
        adapter = pai.ModelMessagesTypeAdapter
        top, chat = [], []
        for message in adapter.validate_json(adapter.dump_json(list(messages))):
            top += [part.content for part in message.parts if part.part_kind == "system-prompt"]
            if blocks := [block for part in message.parts for block in self._for_claude(part)]:
                chat.append(("user" if message.kind == "request" else "assistant", blocks))
        require(top[:1] == ["Be brief."], "the system prompt was lost")
        super().accept("\n".join(top), merged(chat))

    def _for_claude(self, part):
        match part.part_kind:
            case "thinking":
                return [{"type": "thinking", "signature": part.signature}]
            case "tool-call":
                return [{"type": "tool_use", "id": part.tool_call_id}]
            case "tool-return":
                return [{"type": "tool_result", "tool_use_id": part.tool_call_id, "content": part.content}]
            case "system-prompt":
                return []
        pieces = [part.content] if isinstance(part.content, str) else part.content
        shown = [piece for piece in pieces if not isinstance(piece, pai.CachePoint)]
        return [
            {"type": "text", "text": piece} if isinstance(piece, str) else {"type": "image"}
            for piece in shown
        ]


class VercelAI(Anthropic):
    """Its messages reach Claude as the SDK's Anthropic provider converts them."""

    def __init__(self):
        self.system = "Be brief."

    def user(self, text, image, marked):
        options = {"providerOptions": {"anthropic": {"cacheControl": MARKER}} if marked else {}}
        content = [*[{"type": "image", "image": PIXEL}] * image, {"type": "text", "text": text}]
        return [{"role": "user", "content": content} | options]

    def instruction(self, text):
        return []

    def reply(self, text, calls, thinks, searches):
        signed = {"anthropic": {"signature": self.signature}}
        thought = {"type": "reasoning", "text": "Secretly, hmm.", "providerOptions": signed}
        made = [{"type": "tool-call", "toolCallId": call, "toolName": "look", "input": {}} for call in calls]
        return [
            {"role": "assistant", "content": [*[thought] * thinks, {"type": "text", "text": text}, *made]}
        ]

    def results(self, results):
        outputs = {
            id_: {"type": "json", "value": {"text": t}} if len(t) % 2 else {"type": "text", "value": t}
            for id_, t in results.items()
        }
        blocks = [
            {"type": "tool-result", "toolCallId": id_, "toolName": "look", "output": its}
            for id_, its in outputs.items()
        ]
        return [{"role": "tool", "content": blocks}]

    def accept(self, system, messages):
        chat = [
            (m["role"].replace("tool", "user"), list(map(self._for_claude, blocks_of(m["content"]))))
            for m in messages
        ]
        super().accept(system, merged(chat))

    def _for_claude(self, block):
        match block["type"]:
            case "reasoning":
                return {"type": "thinking", "signature": block["providerOptions"]["anthropic"]["signature"]}
            case "tool-call":
                return {"type": "tool_use", "id": block["toolCallId"]}
            case "tool-result":
                require(
                    isinstance(block["output"]["value"], str) == (block["output"]["type"] == "text"), "output"
                )
                return {
                    "type": "tool_result",
                    "tool_use_id": block["toolCallId"],
                    "content": json.dumps(block["output"]),
                }
        return block


STAND_INS = (Anthropic, Compacted, OpenAIChat, Responses, Gemini, Converse, LangChain, PydanticAI, VercelAI)
