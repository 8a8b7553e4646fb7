"""A coding agent's call counts once across its events, spans, own files and a gateway's log."""

import random
from datetime import date
from decimal import Decimal
from itertools import combinations

import pytest
from django.db.models import Q

from attestation.models import Call
from attestation.queries.groups import groups
from attestation.queries.holdings import held_by
from attestation.queries.totals import totals
from attestation.storage import expiry, uploads
from attestation.storage.erasure import erase_value
from budgetui.ledger.filters import Filter
from budgetui.ledger.record import Record, Usage
from budgetui.ledger.sums import report
from budgetui.readers.formats import usage
from tests.attestation.logs import ingest
from tests.attestation.test_counting_once import assert_agrees, ledger_of
from tests.readers import lines
from tests.readers.agents import (
    GPT,
    claude_views,
    codex_views,
    cost_state,
    gemini_views,
    rollout,
    span,
    time_of,
)
from tests.readers.lines import OPUS, codex

DAY = date(2026, 10, 20)
TOOLS = {claude_views: "0.25", codex_views: "0.26", gemini_views: "0.017"}
VIEWS = ("event", "span", "file", "gateway")


def figures(rows):
    answer = report(rows)
    return answer["calls"], Decimal(answer["actual"])


def read(team, *files):
    return ledger_of(team, [(each, DAY) for each in files]).totals()


def both_ways(team, *files):
    """The figures, which the server and the command line agree on."""
    for each in files:
        ingest(team, each, day=DAY)
    assert_agrees(team, [(each, DAY) for each in files])
    return figures(totals(team))


@pytest.mark.parametrize("tool", TOOLS)
def test_any_choice_of_views_gives_each_call_once_even_where_all_are_of_one_size(team, tool):
    for chosen in (some for size in range(1, 5) for some in combinations(VIEWS, size)):
        files = [[line for n in range(1, 40) for line in tool(n)[view]] for view in chosen]
        assert figures(read(team, *files)) == (39, 39 * Decimal(TOOLS[tool])), chosen


@pytest.mark.parametrize("seed", range(4))
def test_the_server_agrees_in_any_order_and_after_each_deletion(team, run_jobs, owner, seed):
    chance = random.Random(seed)
    parts = [
        tool(n, sent, f"{tool.__name__}{n % 2}")[view]
        for tool in TOOLS
        for n in chance.sample(range(1, 90), 4)
        for sent in [chance.choice([40_000, 50_000])]
        for view in chance.sample(VIEWS, 3)
    ]
    parts += [[cost_state(200_000, 10_000, f"claude_views{n}", 1.5)] for n in (0, 1)]
    parts += [
        rollout("a", None, 7, 8),
        rollout("b", "a", 7, 8, 9),
        rollout("c", "a", 7, 8, 9),
        rollout("d", "b", 7, 8, 9, 6),
    ]
    chance.shuffle(parts)
    held = {}
    for start in range(7):
        file = [line for part in parts[start::7] for line in part]
        held[ingest(team, file, day=DAY)] = file, DAY
        assert_agrees(team, held.values())
    for upload in chance.sample(list(held), len(held)):
        uploads.delete(upload, owner)
        run_jobs()
        del held[upload]
        assert_agrees(team, held.values())
    assert not Call.objects.exists()


def test_deleting_a_file_removes_only_the_calls_that_no_other_view_holds(team):
    ingest(team, claude_views(1)["event"])
    upload = ingest(team, claude_views(1)["file"] + claude_views(2)["file"] + claude_views(2)["event"])
    assert held_by(upload) == (2, 1)


def test_the_call_has_what_each_view_knows(team):
    both_ways(team, *claude_views(1).values())
    for key, value in {
        "user": "kim@example.com",
        "tool": "claude-code",
        "team": "a",
        "conversation": "one",
    }.items():
        assert {row.tag for row in totals(team, by_tag=key)} == {value}


@pytest.mark.parametrize(
    "other",
    [
        codex_views(1, session="another")["file"],
        codex_views(1, sent=40_001)["gateway"],
        [codex_views(1)["gateway"][0] | {"at": time_of(1, 90)}],
        [codex_views(1)["gateway"][0] | {"servedModel": "gpt-4o"}],
    ],
    ids=["session", "size", "time", "model"],
)
def test_a_call_that_differs_stays_apart(team, other):
    assert both_ways(team, codex_views(1)["event"], other)[0] == 2


def test_two_ids_of_one_issuer_are_two_calls(team):
    assert (
        both_ways(team, claude_views(1)["file"], claude_views(2)["gateway"], claude_views(3)["event"])[0] == 2
    )


@pytest.mark.parametrize(
    ("files", "calls"),
    [
        ([rollout("c", "b", 7, 8, 9), rollout("b", "a", 7, 8), rollout("a", None, 7)], 3),
        ([rollout("b", "a", 7, 8), rollout("c", "a", 7, 8), rollout("a", None, 7)], 3),
        ([rollout("b", "a", 7, 8), rollout("c", "a", 7, 9)], 3),
    ],
    ids=["a chain", "twins", "no parent"],
)
def test_what_a_codex_fork_copies_counts_once(team, files, calls):
    assert both_ways(team, *files)[0] == calls


def test_a_rollout_that_an_earlier_release_stored_is_completed(team):
    stored = Record(
        "codex-rollout-thread-140000-2000-40000", lines.NOON_MICROS, GPT, usage=Usage(40_000, 2000)
    )
    meta, *rest = codex_views(1)["file"]
    fast = codex("event_msg", type="thread_settings_applied", thread_settings={"service_tier": "priority"})
    assert both_ways(team, [usage.line_of(stored).decode()], [meta, fast, *rest]) == (1, Decimal("0.65"))


@pytest.mark.parametrize("tool", TOOLS)
def test_a_call_that_an_earlier_release_stored_pairs_with_every_view(team, tool):
    views, own = tool(1), lines.record(*tool(1)["file"])
    named = own.aliases[0] if tool is codex_views else own.id
    stored = Record(
        named, own.at, own.requested, own.served, own.usage, session="one" if tool is claude_views else None
    )
    assert both_ways(team, [usage.line_of(stored).decode()], *views.values()) == (1, Decimal(TOOLS[tool]))


def test_a_transcripts_total_adds_its_compaction_unless_another_log_has_it(team):
    transcript = [*claude_views(1)["file"], cost_state(90_000, 4000, cost=0.55)]
    compaction = claude_views(2, 50_000)
    gateway = claude_views(1)["gateway"] + compaction["gateway"]
    assert figures(read(team, transcript)) == (1, Decimal("0.55"))
    assert figures(read(team, transcript, compaction["event"])) == (2, Decimal("0.55"))
    assert both_ways(team, transcript, gateway) == (2, Decimal("0.55"))


def spend_by_project(team, *files):
    """Which the server and the command line agree on."""
    found = [
        {group.values[0]: group.sums.actual for group in grouping.groups}
        for grouping in (
            groups(team, Filter(), ["tag:project"]),
            ledger_of(team, [(each, DAY) for each in files]).groups((), ["tag:project"]),
        )
    ]
    assert found[0] == found[1]
    return {project: str(cost.normalize()) for project, cost in found[0].items()}


def test_a_totals_excess_is_charged_to_the_project_that_all_its_calls_have(team, run_jobs, owner):
    shop, blog = (
        [claude_views(n)["file"][0] | {"cwd": f"/srv/{name}"}] for n, name in enumerate(("shop", "blog"))
    )
    total = [cost_state(100_000, 6000)]
    both_ways(team, total, shop)
    assert spend_by_project(team, total, shop) == {"shop": "0.65"}
    second = ingest(team, blog)
    assert spend_by_project(team, total, shop, blog) == {"shop": "0.25", "blog": "0.25", "": "0.15"}
    uploads.delete(second, owner)
    run_jobs()
    assert spend_by_project(team, total, shop) == {"shop": "0.65"}
    erase_value(team, "project", "shop", owner)
    run_jobs()
    assert not Call.objects.filter(Q(record__contains="shop") | Q(records__contains="shop")).exists()


def test_a_forks_total_does_not_repeat_its_parents(team):
    (own,) = claude_views(1)["file"]
    fork = [own | {"sessionId": "two", "requestSessionId": "one"}, *claude_views(2, session="two")["file"]]
    files = [own, cost_state(40_000, 2000)], [*fork, cost_state(80_000, 4000, "two")]
    assert both_ways(team, *files) == (2, Decimal("0.5"))


def test_a_total_goes_by_the_requested_model(team):
    swapped = claude_views(1)["file"][0] | {"requestedModel": lines.FABLE}
    log = [
        swapped,
        *claude_views(2)["file"],
        cost_state(40_000, 2000),
        cost_state(40_000, 2000, model=lines.FABLE),
    ]
    assert both_ways(team, log) == (2, Decimal("0.5"))


@pytest.mark.parametrize(("stated", "differs"), [(0.55, False), (0.7, True)])
def test_a_totals_own_cost_is_set_against_the_whole_session(team, stated, differs):
    both_ways(team, claude_views(1)["file"], [cost_state(90_000, 4000, cost=stated)])
    (check,) = report(totals(team))["own_costs"]
    assert (check["model"], float(check["logged"]), check["differs"]) == (
        OPUS,
        pytest.approx(stated),
        differs,
    )


def test_langchains_span_and_the_sdks_in_another_trace(team):
    reply = f'{{"generations": [[{{"message": {{"kwargs": {{"id": "{lines.call_id()}"}}}}}}]]}}'
    counted = {
        "llm__token_count__prompt": 40_000,
        "llm__token_count__completion": 2000,
        "llm__model_name": OPUS,
    }
    outer = lines.export(span("ChatAnthropic", 1, 1, output__value=reply, **counted))
    assert both_ways(team, [outer], [lines.export(lines.span("a", response__id=lines.call_id()))])[0] == 1


def test_a_sum_of_requests_has_no_long_context_rate(team):
    agent = lines.span("a", None, 1_000_000, 10_000, operation__name="invoke_agent", request__model="gpt-5.4")
    assert both_ways(team, [lines.export(agent)]) == (1, Decimal("2.65"))


def test_expiry_leaves_repeats_as_they_are_and_remembers_aliases(team, run_jobs, owner, monkeypatch):
    monkeypatch.setattr(expiry, "CALLS_A_STEP", 1)
    monkeypatch.setattr(expiry, "first_day_kept", lambda *_: date(2026, 11, 1))
    late = codex_views(1)["gateway"][0] | {"at": time_of(1, 4)}
    both_ways(team, codex_views(1)["event"], [late])
    expiry.keep_for(team, 1, owner)
    run_jobs()
    assert not Call.objects.exists()
    ingest(team, codex_views(1)["file"])
    assert figures(totals(team)) == (1, Decimal("0.26"))
