"""`allocate` takes up its work on a chat's last request. The result is that of starting afresh."""

import os
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from budgetui import allocate
from budgetui.context.allocator import explain
from budgetui.context.errors import AllocationError
from budgetui.context.history import cutting, transcript
from budgetui.context.messages import recent
from budgetui.context.messages.chat_format import ChatFormat
from budgetui.context.request import parse_request
from tests.context.formats.stand_ins import STAND_INS, LangChain, PydanticAI
from tests.context.formats.test_growing_chats import requests, settings
from tests.context.making import assistant, exchange, filler, item, user

SEEDS = range(int(os.environ.get("BUDGETUI_TEST_SEEDS", "2")))
SMALL = {"model": "gpt-4o", "window": 6000}


def same_as_afresh(**request):
    result, afresh = allocate(**request), explain(parse_request(request)).allocation
    assert repr(result.to_json()) == repr(afresh.to_json())
    assert result.messages.origin == afresh.messages.origin
    return result


def agent_chat(steps, task="Tidy the reports."):
    return [user(task), *(m for n in range(steps) for m in exchange(filler(20, f"r{n}"), name=f"s{n}"))]


def scribble_on(value):
    for key, inner in list(value.items() if isinstance(value, dict) else enumerate(value)):
        if isinstance(inner, dict | list):
            scribble_on(inner)
        else:
            value[key] = "scribble"


@pytest.mark.parametrize("kind", [kind for kind in STAND_INS if kind not in (LangChain, PydanticAI)])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_chat_that_grows_and_goes_back(seed, kind):
    random, provider, chat, ends = Random(f"{seed} {kind.__name__}"), kind(), [], []
    options = settings(random) | {"model": provider.model, "system": provider.system}
    if seed % 2:
        options |= {"window": 200_000, "profile": options["profile"] | {"history_tokens": 2000}}
    for added, _ in requests(provider, random):
        ends.append(len(chat := [*chat, *added]))
        same_as_afresh(messages=chat, **options)
        match random.randrange(8):
            case 0:
                same_as_afresh(messages=chat[: random.choice(ends)], **options)
            case 1:
                same_as_afresh(messages=chat, items=[item("a", filler(30))], **options)
            case 2:
                same_as_afresh(messages=chat, **options | {"profile": "high"})
            case 3 if len(ends) > 2:
                gone = random.randrange(len(ends) - 2)
                same_as_afresh(messages=chat[: ends[gone]] + chat[ends[gone + 1] :], **options)


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "claude-fable-5-1"])
@pytest.mark.parametrize("seed", SEEDS)
def test_items_whose_size_moves_the_upper_limits(seed, model):
    random, chat = Random(seed), [user("Tidy the reports.")]
    options = {"model": model, "window": 20_000, "profile": {"history_tokens": 4000, "compress_at": 0.5}}
    for n in range(60):
        chat += exchange(filler(random.choice([20, 20, 90]), f"r{n}"), name=f"s{n}")
        if n % 4 == 0:
            chat += [assistant("Done."), user(f"Now report {n}.")]
        same_as_afresh(messages=chat, items=[item("a", filler(random.choice([5, 40, 400])))], **options)


def test_new_items_do_not_have_the_earlier_cuts_worked_out_again(monkeypatch):
    chat, tried, keep = agent_chat(200, "Count the cuts."), [], cutting.kept_to_save_money
    options = {"model": "claude-sonnet-4-6", "profile": {"history_tokens": 4000}}
    monkeypatch.setattr(cutting, "kept_to_save_money", lambda *given: tried.append(given) or keep(*given))
    allocate(messages=chat[:-2], items=[item("a", filler(5))], **options)
    assert (at_first := len(tried)) > 5
    allocate(messages=chat, items=[item("a", filler(50))], **options)
    assert len(tried) - at_first <= 2


def test_a_cut_reads_only_the_messages_that_it_drops(monkeypatch):
    chat, read, passages = agent_chat(200, "Count the passages."), [], transcript._passages
    allocate(messages=chat[:-40], **SMALL)
    monkeypatch.setattr(transcript, "_passages", lambda message: read.append(message) or passages(message))
    allocate(messages=chat, **SMALL)
    assert 20 < len(read) < 80


def test_a_talk_that_turns_into_tool_use_in_words():
    chat = [user("Hello.")]
    for n in range(50):
        acts = n > 25 and n % 3
        chat.append(assistant(f"```sh\ncat notes_{n}.md\n```" if acts else filler(8, f"t{n}")))
        same_as_afresh(messages=chat, **SMALL)
        chat.append(user("Observation: " * bool(acts) + filler(30, f"o{n}")))
        same_as_afresh(messages=chat, **SMALL)


@pytest.mark.parametrize("place", [0, 20, 78, 80])
def test_a_message_that_was_changed_in_place_is_read_again(place):
    chat = agent_chat(40)
    allocate(messages=chat, **SMALL)
    chat[place]["content"] = "We agreed on invoice INV-90210."
    same_as_afresh(messages=chat, **SMALL)
    chat[place]["content"] = 7
    with pytest.raises(AllocationError, match=rf"messages\[{place}\]"):
        allocate(messages=chat, **SMALL)


def test_values_that_python_holds_equal_are_told_apart():
    call = {"type": "tool_use", "id": "a", "name": "set", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Done."}
    chat = [user("Go."), assistant("Yes.")] * 10 + [user("Set it."), assistant([call]), user([result])]
    for arguments in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"b": 2, "a": True}, {"b": 2.0, "a": True}):
        call["input"] = arguments
        sent = allocate(model="claude-sonnet-4-6", messages=chat).messages
        assert repr(sent[-2]["content"][0]["input"]) == repr(arguments)


@pytest.mark.parametrize("changed", ["the result", "the chat"])
def test_the_callers_changes_never_reach_what_is_kept(changed):
    chat = agent_chat(20)
    result = allocate(messages=chat, **SMALL)
    scribble_on(result.messages if changed == "the result" else chat)
    same_as_afresh(messages=agent_chat(20), **SMALL)


def test_threads_share_a_chat():
    chat = agent_chat(40)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda end: same_as_afresh(messages=chat[:end], **SMALL), [*range(17, 82, 4)] * 2))


def test_only_what_is_new_is_read(monkeypatch):
    chat, read, message = agent_chat(100, "Count the reads."), [], ChatFormat.message
    allocate(messages=chat[:-2], **SMALL)
    monkeypatch.setattr(ChatFormat, "message", lambda *given: read.append(given) or message(*given))
    allocate(messages=chat, **SMALL)
    assert 2 <= len(read) < 2 * recent.BATCH


def test_old_chats_make_way():
    for n in range(12):
        allocate(messages=[{**its, "metadata": str(n) * 400_000} for its in agent_chat(10)], **SMALL)
    held = sum(len(its) for chat in recent._chats.values() for its in chat.packed)
    recent._chats.clear()
    assert recent.MOST_BYTES / 4 < held <= recent.MOST_BYTES / 2
