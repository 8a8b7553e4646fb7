"""The rules of allocation, held against seeded random requests in both formats."""

import copy
import json
import random
import subprocess
import sys
from functools import cache

import pytest

from budgetui import AllocationError
from budgetui.context.allocator import explain
from budgetui.context.request import parse_request
from tests.context.making import (
    assistant,
    decisions,
    exchange,
    item,
    prompt,
    recounted,
    slot,
    text_of,
    use,
    user,
)

SEEDS = range(100)
WORDS = [
    "refund",
    "Oslo.",
    "the",
    "INV-204",
    "order",
    "梅雨です。",
    "ฝนตก",
    "👩‍👩‍👧",
    "\n",
    "we decided",
    "é",
    "Why?",
    "  ",
]
IMAGES = {
    False: {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}},
    True: {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
}


def text(chance):
    return "x" + " ".join(chance.choices(WORDS, k=chance.choice([1, 5, 20, 60, 400]))) + "z"


def tool_turn(chance, name, anthropic):
    results = [
        text(chance) if chance.random() < 0.5 else json.dumps({"rows": [text(chance) for _ in range(3)]})
        for _ in range(chance.randint(1, 3))
    ]
    if not anthropic:
        return exchange(*results, name=name)
    calls = [
        {"type": "tool_use", "id": f"{name}{n}", "name": "look", "input": {"q": n}}
        for n in range(len(results))
    ]
    answers = [
        {"type": "tool_result", "tool_use_id": c["id"], "content": r}
        for c, r in zip(calls, results, strict=True)
    ]
    return [
        assistant([{"type": "thinking", "thinking": "Hmm " * 9, "signature": name}, *calls]),
        user(answers),
    ]


def random_chat(chance, anthropic):
    chat = []
    for n in range(chance.randint(1, 9)):
        if n:
            chat.append(assistant(text(chance)))
        if not anthropic and chance.random() < 0.2:
            chat.append({"role": chance.choice(["system", "developer"]), "content": text(chance)[:200]})
        with_image = [IMAGES[anthropic], {"type": "text", "text": text(chance)}]
        chat.append(user(with_image if chance.random() < 0.1 else text(chance)))
        for step in range(chance.choice([0, 0, 1, 4])):
            chat += tool_turn(chance, f"c{n}-{step}-", anthropic)
    return [message | {"n": n} for n, message in enumerate(chat)]


def random_request(seed):
    chance = random.Random(seed)
    anthropic = chance.random() < 0.4
    names = ["system", "user", "retrieval", "memory", "history", "notes"]
    slots = [
        slot(
            name,
            chance.choice([0, 0.05, 0.16]),
            chance.randint(1, 9),
            name != "system" and chance.random() < 0.7,
        )
        for name in names
    ]
    profile = {
        "fill_cap": chance.choice([0.2, 0.55, 1]),
        "history_turns": chance.choice([None, 0, 3, 20]),
        "top_k": chance.choice([None, 2]),
        "min_score": chance.choice([None, 0.5]),
        "lend_spare": chance.random() < 0.6,
        "layout": chance.choice(["attention", "cache"]),
        "history_method": chance.choice(["keywords", "summary", "truncate"]),
        "slots": slots,
    }
    items = [
        item(
            f"i{n}",
            text(chance),
            chance.choice(names),
            title=chance.choice(["", "Oslo"]),
            priority=chance.randint(0, 1),
            pinned=chance.random() < 0.1,
        )
        for n in range(chance.randint(0, 10))
    ]
    return {
        "model": "claude-opus-5" if anthropic else chance.choice(["gpt-4o", "gemini-2.5-pro"]),
        "system": "Be brief." if anthropic else None,
        "tools": chance.choice([None, [{"name": "look"}]]),
        "profile": profile,
        "messages": random_chat(chance, anthropic),
        "items": items,
        "window": chance.choice([600, 2000, 5000, 20_000]),
    }


@cache
def allocated():
    cases = []
    for seed in SEEDS:
        request = random_request(seed)
        try:
            cases.append((seed, request, explain(parse_request(request))))
        except AllocationError as error:
            assert "more than the window" in error.problem
    assert len(cases) > len(SEEDS) * 0.8
    return cases


def blocks(message, kind):
    content = message.get("content")
    return [block for block in content if block["type"] == kind] if isinstance(content, list) else []


def answers(message):
    own = [message["tool_call_id"]] if message["role"] == "tool" else []
    return own + [block["tool_use_id"] for block in blocks(message, "tool_result")]


def task_of(request):
    return next(f"message-{m['n']}" for m in request["messages"] if m["role"] == "user")


def instructions_and_pinned_items_are_never_cut(request, result):
    sent = result.allocation.messages
    assert all(m in sent for m in request["messages"] if m["role"] in ("system", "developer"))
    everything = prompt(result) + (result.allocation.system or "")
    assert all(its["text"] in everything for its in request["items"] if its["pinned"])


def the_input_is_served_first_and_keeps_its_ends(request, result):
    question = [m for m in request["messages"] if m["role"] == "user" and not answers(m)][-1]
    [sent] = [m for m in result.allocation.messages if m.get("n") == question["n"]]
    assert text_of(sent).endswith("z")
    assert "x" in text_of(sent)[:18]
    if sent != question:
        whole = sum(d.tokens_before for d in result.allocation.decisions if d.slot == "user" and "-" in d.id)
        pinned = {its["id"] for its in request["items"] if its["pinned"]}
        uncut = [
            d
            for d in result.allocation.decisions
            if d.id in pinned or (d.slot == "system" and d.id[0] != "i")
        ]
        assert whole + sum(d.tokens_before + 5 for d in uncut) + 3 > result.allocation.budget


def slots_keep_to_their_allowance_and_history_loses_its_oldest(request, result):
    for its in result.slots:
        assert its.used <= its.allowance
        if not request["profile"]["lend_spare"] and its.name not in ("system", "user"):
            pinned = any(i["pinned"] for i in request["items"] if i["slot"] == its.name)
            task = decisions(result)[task_of(request)].tokens_after if its.name == "history" else 0
            assert its.used <= max(its.share, task) or pinned
    kept = [m["n"] for m in result.allocation.messages if "n" in m]
    assert kept == sorted(kept)
    history = [d for d in result.allocation.decisions if d.slot == "history" and d.id[0] == "m"]
    # A cut in a tool loop keeps that loop's question and the turn that opened it, until the next cut.
    asked = [m["n"] for m in request["messages"] if m["role"] == "user" and not answers(m)]
    spared = {f"message-{n + k}" for n in asked for k in range(3 if request["system"] else 1)}
    history = [decision for decision in history if decision.id not in spared]
    stays = [int(d.id.removeprefix("message-")) in kept for d in history]
    assert stays == sorted(stays)


def calls_stay_whole_and_with_their_results(request, result):
    waiting = []
    for message in result.allocation.messages:
        if answered := answers(message):
            assert waiting[: len(answered)] == answered
            waiting = waiting[len(answered) :]
        else:
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls", []) + blocks(message, "tool_use")]
            assert not waiting or message == request["messages"][message["n"]]
    assert not waiting
    assert result.allocation.messages[-1]["n"] == request["messages"][-1]["n"]


def added_text_is_the_users_and_the_caller_keeps_its_objects(request, result):
    has_system_items = any(its["slot"] == "system" for its in request["items"])
    added = {message["role"] for message in result.allocation.messages if "n" not in message}
    assert added <= ({"user", "system"} if has_system_items and not request["system"] else {"user"})
    before = copy.deepcopy(request)
    for message in explain(parse_request(request)).allocation.messages:
        for block in [*blocks(message, "text"), message]:
            block["changed"] = True
    assert request == before


def used_tokens_is_the_finished_request_and_within_budget(request, result):
    allocation = result.allocation
    again = recounted(allocation.messages, request["model"], system=allocation.system, tools=request["tools"])
    assert allocation.used_tokens == again == sum(its.used for its in result.slots)
    assert allocation.used_tokens <= request["window"]
    assert allocation.over_budget == (allocation.used_tokens > allocation.budget)
    if allocation.over_budget:
        pinned = {its["id"] for its in request["items"] if its["pinned"]}
        assert all(d.id in pinned for d in allocation.decisions if d.id[0] == "i" and d.tokens_after)
        assert not any(d.tokens_after for d in allocation.decisions if d.slot == "history" and d.id[0] == "m")


def kept_spans_are_in_the_request(request, result):
    for entry in result.entries:
        assert "".join(text for text, _ in entry.segments()) == entry.text
        if entry.decision.id[0] == "i":
            assert result.lost(text for text, kept in entry.segments() if kept) == []
    assert use(result, "user").offered >= use(result, "user").used


@pytest.mark.parametrize(
    "rule",
    [
        instructions_and_pinned_items_are_never_cut,
        the_input_is_served_first_and_keeps_its_ends,
        slots_keep_to_their_allowance_and_history_loses_its_oldest,
        calls_stay_whole_and_with_their_results,
        added_text_is_the_users_and_the_caller_keeps_its_objects,
        used_tokens_is_the_finished_request_and_within_budget,
        kept_spans_are_in_the_request,
    ],
)
def test_rule(rule):
    for seed, request, result in allocated():
        try:
            rule(request, result)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise


def test_the_same_request_gives_the_same_result_in_another_process():
    cases = allocated()[:15]
    code = (
        "import json, sys, budgetui;"
        "print(json.dumps([budgetui.allocate(**r).to_json() for r in json.load(sys.stdin)]))"
    )
    requests = json.dumps([request for _, request, _ in reversed(cases)])
    other = subprocess.run(
        [sys.executable, "-c", code], input=requests, capture_output=True, text=True, check=True
    )
    assert json.loads(other.stdout)[::-1] == [result.allocation.to_json() for _, _, result in cases]
