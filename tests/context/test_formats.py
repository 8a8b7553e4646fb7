import base64
import json
import random

import pytest
from anthropic.types import Message
from openai.types.chat import ChatCompletionMessage

from budgetui import AllocationError
from tests.context.making import (
    assistant,
    decisions,
    exchange,
    filler,
    item,
    prompt,
    recounted,
    run,
    small_talk,
    system,
    user,
)

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 50_000}}
CACHED = {"cache_control": {"type": "ephemeral"}}
FAMILY = "👨‍👩‍👧‍👦"


def test_an_anthropic_loop_keeps_its_format_thinking_and_unknown_keys():
    call = assistant(
        [
            {"type": "thinking", "thinking": filler(5, "thought"), "signature": "c2ln"},
            {"type": "tool_use", "id": "t1", "name": "look", "input": {"q": filler(3), "page": None}},
        ]
    )
    answer = {"type": "tool_result", "tool_use_id": "t1", "content": filler(900), "is_error": False, **CACHED}
    rules = [{"type": "text", "text": "Be brief.", **CACHED}]
    result = run(
        [*small_talk(20), user("Look it up") | {"trace": 7}, call, user([answer])],
        model="claude-opus-4-7",
        system=rules,
        tools=[{"name": "look", "input_schema": {"type": "object"}}],
        items=[item("s", "Cite.", "system", pinned=True)],
    )
    asked, called, answered = result.allocation.messages[-3:]
    assert (asked["trace"], called) == (7, call)
    assert answered["content"][0] | {"content": ""} == answer | {"content": ""}
    assert "…" in answered["content"][0]["content"]
    assert result.allocation.system == [*rules, {"type": "text", "text": "Cite."}]
    assert result.allocation.estimated
    assert decisions(result)["tools"].slot == "system"


def test_sdk_objects_become_dicts_that_can_be_sent():
    call, answer = exchange("42")
    sent = run([user("?"), ChatCompletionMessage.model_validate(call), answer]).allocation.messages
    assert sent[1] == {"role": "assistant", "tool_calls": call["tool_calls"]}
    blocks = [{"type": "text", "text": "Hi"}]
    usage = {"input_tokens": 1, "output_tokens": 1}
    reply = Message(
        id="m", type="message", role="assistant", model="claude-opus-5", content=blocks, usage=usage
    )
    assert (
        run([user("?"), reply, assistant(reply.content)]).allocation.messages[1:] == [assistant(blocks)] * 2
    )


def test_an_image_is_estimated_and_stays_or_goes_whole():
    chat = [user([IMAGE, {"type": "text", "text": "What is this?"}])]
    roomy, tight = run(chat, 2000).allocation, run(chat, 500).allocation
    assert (roomy.messages, roomy.estimated) == (chat, True)
    assert [block["text"] for block in tight.messages[0]["content"]] == ["[image left out]", "What is this?"]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_result_still_parses_and_small_ones_stay_whole(indent):
    rows = [{"id": n, "note": "é" + filler(2), "price": 1.5} for n in range(500)]
    data = json.dumps({"rows": rows, "log": filler(500), "status": "ok"}, indent=indent)
    result = run([user("List them"), *exchange(data, "fine")], 600)
    *_, large, small = result.allocation.messages
    kept = json.loads(large["content"])
    assert (kept["status"], kept["rows"][0], small["content"]) == ("ok", rows[0], "fine")
    assert kept["rows"][-1] == f"… {501 - len(kept['rows'])} more"
    assert result.allocation.used_tokens > 500


def test_an_oversized_result_in_history_is_shortened_to_spare_the_turns_before_it():
    result = run([user("My code is blue."), *exchange(filler(2000)), assistant("Done."), user("My code?")])
    assert result.allocation.messages[0] == user("My code is blue.")
    assert decisions(result)["message-2"].outcome == "truncated"


def test_a_long_tool_loop_keeps_the_question_and_the_newest_exchange():
    loop = [message for n in range(40) for message in exchange(filler(8), filler(8), name=f"c{n}-")]
    chat = [system("Rules."), user("Fix it."), *loop]
    sent = run(chat, 1200, items=[item("a", "A hint.")], profile={"layout": "cache"}).allocation.messages
    start = sent.index(user("Fix it."))
    assert sent[start - 1] == user("A hint.")
    assert sent[start + 1]["content"].startswith("Summary of earlier turns:")
    assert sent[start + 2]["tool_calls"]
    assert sent[-3:] == loop[-3:]


def test_half_an_exchange_is_left_out_with_a_warning():
    call, answer = exchange("42")
    result = run([answer, user("One"), call, user("Two")])
    assert result.allocation.messages == [user("One"), user("Two")]
    assert "2 messages" in result.allocation.warnings[0]


def test_an_input_too_large_keeps_its_start_and_end():
    result = run([user(f"Translate this. {filler(2000)} Answer in French.")], 300)
    assert prompt(result).startswith("Translate this.")
    assert prompt(result).endswith("Answer in French.")
    assert 280 < result.allocation.used_tokens <= 300


def test_what_cannot_be_cut_passes_the_budget_but_never_the_window():
    chat = [
        system(filler(100)),
        *small_talk(2),
        user("Where is my order from last week, and can I change it?"),
    ]
    over = run(chat, 1000, profile={"fill_cap": 0.3}).allocation
    assert (over.over_budget, over.messages) == (True, [chat[0], chat[-1]])
    size = recounted([chat[0], user("Hi")])
    with pytest.raises(AllocationError, match=f"{size - 500} more than the window"):
        run([chat[0], user("Hi")], 500)


HOSTILE = {
    "special": "<|endoftext|>" * 5000,
    "spaces": "a" + " " * 1_000_000 + "b",
    "base64": base64.b64encode(random.Random(0).randbytes(200_000)).decode(),
    "dots": "." * 200_000,
    "kanji": "𠮷𩸽龘" * 5000,
    "emoji": FAMILY * 3000,
    "flags": "🇯🇵🇧🇷" * 3000,
    "broken": "\ud83d\x00 1." * 3000,
    "nested": "[" * 20_000 + "]" * 20_000,
}


@pytest.mark.parametrize("place", ["input", "result", "history", "item"])
@pytest.mark.parametrize("name", HOSTILE)
def test_awkward_text_fits_and_is_never_cut_inside_a_character(name, place):
    text = HOSTILE[name]
    chats = {
        "input": [user(text)],
        "result": [user("Go"), *exchange(text)],
        "history": [user(text), assistant("Ok"), user("Go")],
    }
    result = run(chats.get(place, [user("Go")]), 500, items=[item("a", text)] if place == "item" else [])
    assert recounted(result.allocation.messages) <= 500
    rest = prompt(result).replace(FAMILY, "").replace("🇯🇵", "").replace("🇧🇷", "")
    assert not set(rest) & set(FAMILY + "🇯🇵🇧🇷\ufffd")
