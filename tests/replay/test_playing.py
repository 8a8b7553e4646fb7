from dataclasses import replace
from datetime import date
from decimal import Decimal

import pytest

from budgetui import AllocationError, allocate
from budgetui.catalog.book import PriceBook
from budgetui.context.profile import Profile
from budgetui.context.progress import Progress
from budgetui.context.request import parse_request
from budgetui.prompts.profiles.agent_run import generated
from budgetui.replay import fitting, wording
from budgetui.replay.conversation import Conversation
from budgetui.replay.fixes import find_fix, why_costs_more
from budgetui.replay.playing import Player
from budgetui.replay.prompts import Prompter
from budgetui.replay.results import InputPricing
from tests.context.making import assistant, exchange, item, user
from tests.replay.made import output, run

MEDIUM = Profile()


def player(body, caching=True, **options):
    return Player(
        Conversation.from_json(body), InputPricing(PriceBook(), date(2026, 11, 3), caching), **options
    )


def test_each_step_reads_the_one_before_and_writes_the_rest():
    replay = player(run(5)).under(MEDIUM)
    sizes = [step.fitted.charge.tokens for step in replay.steps]
    assert [step.fitted.charge.read for step in replay.steps] == [0, *sizes[:-1]]
    # $3.75 a million to write, and $0.30 to read.
    assert replay.cost == (sizes[-1] * Decimal("3.75") + sum(sizes[:-1]) * Decimal("0.3")) / 10**6
    assert (replay.saving, replay.cuts) == (0, 0)
    assert "saves nothing" in str(wording.headline(replay, caching=True))


def test_a_step_sends_what_allocate_would():
    body = run()
    replay = player(body, window=16_000).under(MEDIUM)
    for step in replay.steps[:21:5]:
        sent = allocate(model=body["model"], messages=body["messages"][: 2 * step.number], window=16_000)
        assert step.fitted.charge.tokens == sent.used_tokens
    assert replay.cuts and replay.steps_past_window


def test_slow_steps_and_no_caching_cost_more():
    quick, slow = (player(run(5, seconds=seconds)).under(MEDIUM) for seconds in (10, 400))
    plain = player(run(5), caching=False).under(MEDIUM)
    assert plain.cost == Decimal(3) * plain.charge.tokens / 10**6
    assert quick.cost < plain.cost and slow.cost == plain.cost * Decimal("1.25")


def test_entries_last_an_hour_where_the_log_shows_that_they_did():
    body = run(5, seconds=400)
    body["usage"][1]["cache_write_1h_tokens"] = 100
    first, second, *_ = player(body).under(MEDIUM).steps
    assert second.fitted.charge.read and first.fitted.cost == Decimal(6) * first.fitted.charge.tokens / 10**6


def test_a_step_that_uses_what_was_cut_is_counted():
    body = run() | {"must_survive": [output(1).splitlines()[3], output(22).splitlines()[3]]}
    replay = player(body, window=16_000).under(MEDIUM.changed(history_method="truncate"))
    assert [(step.number, step.missed) for step in replay.steps_missing] == [(21, ("handler_0_7",))]
    assert (replay.steps_using, replay.steps_seeing, replay.lost) == (23, 22, body["must_survive"][:1])


def test_the_first_usage_gives_the_size_of_what_a_log_lacks_and_the_error():
    body = run(2)
    body["usage"][0] |= {"prompt_tokens": 20_000, "cache_write_tokens": 20_000}
    replay = player(body).under(MEDIUM)
    assert replay.steps[0].unfitted.charge.tokens == pytest.approx(20_000, rel=0.005)
    assert replay.cost_logged == Decimal("0.075") and abs(replay.error) < 0.005
    assert player(body, model="gpt-4o").under(MEDIUM).error is None


def test_one_request_is_priced_without_a_cache_and_says_so():
    items = [{"id": str(n), "slot": "retrieval", "text": output(n)} for n in range(9)]
    played = player({"model": "claude-sonnet-4-6", "messages": run(0)["messages"], "items": items})
    replay = played.under(MEDIUM)
    assert replay.cost == Decimal(3) * replay.charge.tokens / 10**6
    assert "if no prompt cache is used" in str(wording.headline(replay, caching=played.caching))


def test_retrieval_before_history_costs_more_and_the_layout_fixes_it():
    messages = [{"role": ("user", "assistant")[n % 2], "content": output(n)} for n in range(17)]
    items = [{"id": "a", "slot": "retrieval", "text": "Totals are rounded once."}]
    played = player({"model": "claude-sonnet-4-6", "messages": messages, "items": items})
    first = MEDIUM.changed(prompt_cache=False)
    replay = played.under(first)
    assert replay.ratio > 2 and why_costs_more(replay, first, retrieves=True).code == "replay.why.layout"
    assert find_fix(first, played.under, retrieves=True).profile == first.changed(layout="cache")


def test_a_window_that_slides_never_reads_the_cache_past_its_instructions():
    body = run()
    replay = player(body).sending(lambda request: [*request.messages[:2], *request.messages[2:][-16:]])
    assert replay.charge.tokens < replay.charge_unfitted.tokens and replay.costs_more and replay.cuts == 15


def test_an_unpriced_model_is_never_free():
    replay = player(run(3, model="acme-7b"), window=8000).under(MEDIUM)
    assert (replay.cost, replay.saving, replay.ratio) == (None, None, None)


@pytest.mark.parametrize(
    ("usage", "why"),
    [([{}], "Expected 3 entries"), ([{"prompt_tokens": "x"}] * 3, r"usage\[0\].prompt_tokens")],
)
def test_bad_usage_says_why(usage, why):
    with pytest.raises(AllocationError, match=why):
        Conversation.from_json(run(3) | {"usage": usage})


@pytest.mark.parametrize(
    ("place", "extra"),
    [
        (3, {}),
        (1, {"prompt_tokens": 0}),
        (1, {"prompt_tokens": 2000, "output_tokens": 4}),
        (2, {"prompt_tokens": 7}),
    ],
)
def test_the_usage_of_an_aborted_request_is_left_out(place, extra):
    usage = [{"prompt_tokens": 1000 * n, "output_tokens": 50} for n in (1, 2, 3)]
    usage.insert(place, extra)
    calls = Conversation.from_json(run(3) | {"usage": usage}).calls
    assert [(c.logged.prompt_tokens, c.logged.output_tokens) for c in calls] == [
        (1000, 50),
        (2000, 50),
        (3000, 50),
    ]


def test_the_saving_is_also_given_against_the_whole_bill_where_output_is_logged():
    body = run(60) | {"window": 40_000}
    assert player(body).under(MEDIUM).ratio_with_output is None
    body["usage"] = [logged | {"output_tokens": 1000} for logged in body["usage"]]
    replay = player(body).under(MEDIUM)
    assert replay.cost_output == Decimal("0.9")  # $15 a million
    assert 1 - replay.ratio_with_output == pytest.approx(
        float(replay.saving / (replay.cost_unfitted + Decimal("0.9")))
    )
    assert "With the $0.90 of output" in str(wording.whole_bill(replay))
    body["usage"][:30] = run(30)["usage"]
    assert player(body).under(MEDIUM).ratio_with_output is None


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "claude-fable-5-1", "gpt-5"])
@pytest.mark.parametrize("window", [9000, 30_000, None])
def test_fitting_only_the_last_request_before_each_cut_changes_no_figure(model, window, monkeypatch):
    played = player(generated(70), model=model, window=window)
    profile, asked, explain = MEDIUM.changed(history_tokens=15_000), [], fitting.explain
    monkeypatch.setattr(fitting, "explain", lambda request: asked.append(1) or explain(request))
    quick = played.under(profile)
    assert window or len(asked) < 35
    monkeypatch.setattr(fitting, "LOOK_AHEAD", 0)
    assert played.under(profile).steps == quick.steps


@pytest.mark.parametrize("slots", [["retrieval"], ["system"], ["system", "memory", "retrieval"]])
@pytest.mark.parametrize("system", [None, "Be brief."])
def test_the_unfitted_requests_are_those_that_each_step_would_build_alone(slots, system):
    chat = [
        *run(3)["messages"],
        assistant("Done."),
        user("And the refunds?"),
        *exchange("None."),
        user("Why?"),
    ]
    items = [item(slot, f"A note for {slot}.", slot) for slot in slots]
    whole = parse_request({"model": "gpt-4o", "messages": chat, "system": system, "items": items})
    prompter, ends = Prompter(whole), range(2, len(chat) + 1)
    alone = [prompter.everything(replace(whole, messages=whole.messages[:end])).segments for end in ends]
    assert list(prompter.every_request(whole, ends)) == alone


@pytest.mark.parametrize("profile", [MEDIUM, Profile(history_search=0.3)])
def test_taking_up_the_step_before_changes_no_figure(profile, monkeypatch):
    body = generated(40) | {"items": [item("a", output(1)), item("b", output(2))]}
    quick = player(body, window=30_000).under(profile)
    monkeypatch.setattr(fitting, "Progress", lambda keeps: Progress())
    assert quick.cuts and quick.steps == player(body, window=30_000).under(profile).steps
