import base64
import zlib

import pytest
from google.genai import types as gemini
from langchain_core import messages as lc
from langchain_core.tools import tool
from openai.types.responses import ResponseFunctionToolCall, ResponseReasoningItem
from pydantic_ai import messages as pai

from budgetui import AllocationError, allocate
from budgetui.catalog.attachments import IMAGE_TOKENS
from budgetui.context.messages.media import PAGE_TOKENS
from tests.context.making import assistant, filler, item, small_talk, system, user

CLAUDE = "claude-opus-5"


def pdf(pages, size, packed=False):
    objects = b"".join(b"<< /Type /Page /Parent 1 0 R >>\n" for _ in range(pages))
    if packed:
        objects = (
            b"<< /Type /ObjStm /Filter /FlateDecode >>\nstream\n" + zlib.compress(objects) + b"endstream"
        )
    return base64.b64encode(b"%PDF-1.7\n<< /Type /Pages >>\n" + objects + bytes(size)).decode()


def document(data):
    return {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "block",
    [
        document,
        lambda data: {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{data}"}},
        lambda data: {"type": "input_file", "file_data": f"data:application/pdf;base64,{data}"},
        lambda data: {
            "document": {"format": "pdf", "name": "a", "source": {"bytes": base64.b64decode(data)}}
        },
    ],
)
def test_a_scanned_pdf_is_counted_by_its_pages(block, packed):
    chat = [user([block(pdf(4, 6_000_000, packed))])]
    result = allocate(model=CLAUDE, messages=chat, window=200_000)
    assert (result.messages, result.warnings) == (chat, [])
    assert result.used_tokens == pytest.approx(4 * PAGE_TOKENS, abs=20)


def test_a_pdf_by_its_address_is_said_to_be_unknown():
    block = {"type": "document", "source": {"type": "url", "url": "https://example.com/a.pdf"}}
    assert "unknown" in allocate(model=CLAUDE, messages=[user([block])]).warnings[0]


def test_a_fetched_pdf_is_counted_as_a_document():
    fetched = {"type": "web_fetch_result", "url": "https://example.com", "content": document(pdf(3, 300_000))}
    reply = [
        {"type": "server_tool_use", "id": "s1", "name": "web_fetch", "input": {}},
        {"type": "web_fetch_tool_result", "tool_use_id": "s1", "content": fetched},
    ]
    result = allocate(model=CLAUDE, messages=[user("Read it."), assistant(reply)], window=200_000)
    assert result.used_tokens == pytest.approx(3 * PAGE_TOKENS, abs=150)


def test_a_deferred_tool_is_counted_only_where_it_is_referred_to():
    tools = [{"name": f"t{n}", "description": filler(20), "defer_loading": True} for n in range(1200)]
    found = {
        "type": "tool_result",
        "tool_use_id": "a",
        "content": [{"type": "tool_reference", "tool_name": "t7"}],
    }
    chat = [
        user("Hi"),
        assistant([{"type": "tool_use", "id": "a", "name": "find", "input": {}}]),
        user([found]),
    ]
    before, after = (
        allocate(model=CLAUDE, messages=its, tools=tools).used_tokens for its in (chat[:1], chat)
    )
    assert before < 400 < after - before + 200 < 800


@pytest.mark.parametrize(
    "asked",
    [
        lambda text: user([{"type": "input_text", "text": text}]),
        lambda text: {"role": "user", "parts": [{"text": text}]},
        lambda text: user([{"text": text}]),
        lambda text: lc.HumanMessage([text]),
        lambda text: pai.ModelRequest([pai.SystemPromptPart("Parcels matter."), pai.UserPromptPart(text)]),
    ],
)
def test_the_question_is_seen_in_every_format(asked):
    items = [item("post", "Parcels ship daily."), item("refund", "Refunds take five days in all cases.")]
    result = allocate(
        model="gpt-4o", profile={"top_k": 1}, messages=[asked("Are refunds slow?")], items=items
    )
    assert [d.id for d in result.decisions if d.slot == "retrieval" and d.outcome == "admitted"] == ["refund"]


@pytest.mark.parametrize(
    ("messages", "field"),
    [
        ([user("Hi"), assistant([{"type": "tool-invocation", "id": "a"}])], "messages[1].content[0]"),
        ([{"role": "user", "parts": [{"type": "text", "text": "Hi"}]}], "messages[0].parts[0]"),
        ([{"kind": "request", "parts": [{"part_kind": "user-prompt"}]}], "messages[0].parts[0]"),
        ([{"type": "human", "data": {"content": "Hi"}}], "messages[0].type"),
        ([user("Hi"), {"role": "assistant", "text": "Hello"}], "messages[1].content"),
        ([user("Hi"), {"role": "model", "parts": [{"text": "Hello"}]}], "messages[0].parts"),
        ([user([{"text": "Hi"}]), assistant([{"type": "text", "text": "Hello"}])], "messages[1].content[0]"),
        ([{"type": "reasoning"}, assistant("Hi") | {"tool_calls": [{"id": "a"}]}], "messages[1].tool_calls"),
        ([pai.ModelRequest([pai.UserPromptPart("Hi")]), user("Hi")], "messages[1]"),
        ([lc.RemoveMessage("a")], "messages[0].type"),
        ([user("Hi"), assistant("") | {"toolCalls": [{"id": "a"}]}], "messages[1].toolCalls"),
        ([user("Hi"), assistant("") | {"toolInvocations": [{"result": 1}]}], "messages[1].toolInvocations"),
        ([user("Hi") | {"parts": [{"type": "file", "data": "AAAA"}]}], "messages[0].parts"),
        ([{"from": "human", "value": "Hi"}], "messages[0].role"),
    ],
)
def test_a_format_that_is_not_understood_is_an_error(messages, field):
    with pytest.raises(AllocationError) as raised:
        allocate(model="gpt-4o", messages=messages)
    assert raised.value.field == field


@pytest.mark.parametrize("model", ["gpt-4o", CLAUDE])
def test_images_and_thinking_beside_the_content_are_counted(model):
    def tokens(asked, replied):
        chat = [user("What is it?") | asked, assistant("A cat.") | replied, user("Sure?")]
        return allocate(model=model, messages=chat).used_tokens

    plain = tokens({"images": [], "attachments": None}, {})
    assert tokens({"images": ["AAAA", "BBBB"]}, {}) - plain == pytest.approx(2 * IMAGE_TOKENS, abs=10)
    assert tokens({}, {"reasoning": filler(30)}) > plain + 200


def test_a_new_kind_of_block_is_kept_with_a_warning():
    chat = [user([{"type": "hologram", "scene": "a harbour"}])]
    result = allocate(model="gpt-4o", messages=chat)
    assert (result.messages, "hologram" in result.warnings[0]) == (chat, True)


@pytest.mark.parametrize("method", ["truncate", "keywords"])
def test_a_system_message_in_mid_chat_still_follows_a_user_turn_after_a_cut(method):
    chat = [*small_talk(5), system("Be formal."), *small_talk(61)[1:]]
    result = allocate(model=CLAUDE, profile={"history_method": method}, messages=chat, window=2000)
    roles = [message["role"] for message in result.messages]
    at = roles.index("system")
    assert (at > 0, roles[at - 1], roles[at + 1 : at + 2] in ([], ["assistant"])) == (True, "user", True)


def test_items_go_after_a_compaction_in_mid_chat_where_the_model_reads_them():
    compacted = assistant([{"type": "compaction", "content": "So far."}, {"type": "text", "text": "Done."}])
    chat = [user("Start."), compacted, user("And now?")]
    sent = allocate(model=CLAUDE, messages=chat, items=[item("a", "A hint.")]).messages
    assert sent == [*chat[:2], user("A hint."), chat[2]]


def test_outputs_for_calls_that_the_provider_holds_are_all_sent():
    outputs = [{"type": "function_call_output", "call_id": id_, "output": "42"} for id_ in "abc"]
    assert allocate(model="gpt-5", messages=[*outputs, user("Go on.")]).messages == [*outputs, user("Go on.")]


def test_the_output_of_compact_is_passed_on_whole():
    compacted = [user("One."), user("Two."), {"type": "compaction", "encrypted_content": "e" * 400}]
    assert (
        allocate(model="gpt-5", messages=[*compacted, *small_talk(61)], window=2000).messages[:3] == compacted
    )


def test_the_sdks_own_objects_come_back_as_dicts_that_they_take():
    call = gemini.Part(function_call=gemini.FunctionCall(name="look", args={}), thought_signature=b"\xff\xfe")
    answer = gemini.Part.from_function_response(name="look", response={"found": 1})
    contents = [gemini.UserContent("Hi"), gemini.ModelContent([call]), gemini.UserContent([answer])]
    sent = allocate(model="gemini-2.5-pro", messages=contents, tools=[filler]).messages
    assert [gemini.Content.model_validate(its).parts for its in sent] == [its.parts for its in contents]

    items = [
        ResponseReasoningItem(type="reasoning", id="rs_1", summary=[]),
        ResponseFunctionToolCall(type="function_call", call_id="a", name="look", arguments="{}"),
    ]
    sent = allocate(model="gpt-5", messages=[user("Hi"), *items]).messages
    assert sent[1:] == [its.model_dump(exclude_none=True) for its in items]


def test_a_frameworks_tools_and_instructions_are_counted():
    @tool
    def look(query: str) -> str:
        """Look something up in the archive of all reports."""

    chat = [lc.HumanMessage("Hi"), ("ai", "Hello"), user("Go")]
    bare, equipped = (allocate(model="gpt-4o", messages=chat, tools=tools) for tools in ([], [look]))
    assert equipped.used_tokens > bare.used_tokens + 30
    assert [message.type for message in bare.messages] == ["human", "ai", "human"]

    chat = [pai.ModelRequest([pai.UserPromptPart("Hi")], instructions=filler(50))]
    result = allocate(model="gpt-4o", messages=chat)
    assert (result.messages, result.used_tokens > 400) == (chat, True)
    assert [decision.id for decision in result.decisions] == ["instructions", "message-0"]
