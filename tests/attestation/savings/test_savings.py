"""Each expected amount is worked out here from the provider's published rates."""

from datetime import date
from decimal import Decimal as D

import pytest

from attestation.price_pages.editing import change_terms
from attestation.storage import expiry
from budgetui.catalog.terms import Discount
from budgetui.prompts.profiles.models import TeamProfile
from tests.attestation.conversations.chats import NOON, chat
from tests.attestation.logs import ingest, line
from tests.attestation.reports.conftest import link, report_in, words
from tests.attestation.savings.calls import claude

PAGE = "/t/acme/savings/"


def found(client, query="", kind=None):
    page = client.get(PAGE + query)
    return [saving for own, saving, _ in page.context["savings"] if kind in (None, own.key)]


def substituted(tokens):
    """Sonnet answers for Haiku, at $2 a million more."""
    return {"requested": "claude-haiku-4-5", "uncached": tokens, "output": 0}


CASES = {
    # 1,000 tokens in and 100 out. GPT-5: $1.25 and $10, doubled. Opus 4.8: $5 and $25, doubled.
    "priority": ("priority", {"model": "gpt-5", "service_tier": "priority"}, D("0.00225"), True),
    "fast": ("fast", {"model": "claude-opus-4-8", "speed": "fast"}, D("0.0075"), True),
    "a pinned region": ("regional", {"inference_geo": "us"}, D("0.00045"), True),
    "Bedrock's region": (
        "regional",
        {"model": "us.anthropic.claude-sonnet-4-5-20250929-v1:0"},
        D("0.00045"),
        True,
    ),
    "Azure's region": ("regional", {"model": "azure/eu/gpt-4o"}, D("0.00035"), True),
    # Sonnet 4.5 above 200,000: $6, $0.60 and $22.50. Cut to it: the 150,000 reads and 50,000 of the input.
    "tier": (
        "tier",
        {"model": "claude-sonnet-4-5", "uncached": 100_000, "read": 150_000},
        D("0.69225") - D("0.1965"),
        False,
    ),
    "substitution": ("substitutions", {"requested": "claude-haiku-4-5"}, D("0.003"), True),
    # Fable 5: $10 and $50.
    "attempt": ("attempts", {"model": "claude-opus-4-8", "declined": "claude-fable-5"}, D("0.015"), True),
}


@pytest.mark.parametrize(("kind", "call", "each", "exact"), CASES.values(), ids=CASES)
def test_a_saving_has_its_amount_its_arithmetic_and_its_calls(team, as_owner, kind, call, each, exact):
    plain = claude(
        15, model=call.get("model", "claude-sonnet-4-6").split("/")[-1].removeprefix("us.anthropic.")
    )
    ingest(team, [claude(1, **call), claude(2, **call), claude(30, **call), plain])
    [saving] = found(as_owner)
    assert found(as_owner, kind=kind)
    assert (saving.monthly, saving.calls, saving.is_exact) == (3 * each, 3, exact)
    paid, instead = saving.difference.paid_lines, saving.difference.instead_lines
    assert (
        sum(x.quantity * x.rate / x.per for x in paid) - sum(x.quantity * x.rate / x.per for x in instead)
        == 3 * each
    )
    page = as_owner.get(PAGE)
    assert ("Exact" if exact else "Upper bound") in words(page) and "Assumes" in words(page)
    calls = as_owner.get(link(page, "3 calls"))
    assert len(calls.context["calls"]) == calls.context["sums"].calls == 3


def test_what_could_not_be_looked_for_is_not_none_found(team, as_owner, api):
    ingest(team, [line(requestedModel=None)])
    text = words(as_owner.get(PAGE))
    assert (text.count("Cannot tell"), text.count("None found")) == (9, 1)
    assert "nothing to cut" not in text and "No call names its conversation." in text
    assert len(api.get("/api/v1/savings").json()["cannot_tell"]) == 8


def test_a_saving_is_listed_once(team, as_owner):
    ingest(team, chat("a", NOON, fault="changed"))
    above, _, others = words(as_owner.get(PAGE)).partition("Other kinds of saving")
    assert (
        "start changed" in above and "start changed" not in others and "Caching is off None found" in others
    )


def test_calls_that_waste_nothing_show_nothing(team, as_owner):
    calls = [
        *chat("a", NOON),
        claude(5, requested="claude-opus-4-8"),
        claude(6, service_tier="priority"),
        claude(7, model="house-tuned", uncached=300_000, speed="fast"),
        claude(8, model="claude-sonnet-4-5", uncached=1_000, read=199_000),
    ]
    ingest(team, calls)
    text = words(as_owner.get(PAGE))
    assert "These calls show nothing to cut." in text and text.count("None found") == 10
    assert "1 unpriced call" in text and "Cannot tell about the cache for 4 calls" in text


def test_overlapping_savings_are_ranked_and_never_added_up_and_small_ones_fold_away(team, as_owner):
    call = {"model": "claude-opus-4-8", "uncached": 1_000_000, "output": 0, "speed": "fast"}
    ingest(team, [claude(day, inference_geo="us", **call) for day in (1, 30)])
    ingest(team, [claude(2, **substituted(1_000))])
    assert [saving.monthly for saving in found(as_owner)] == [11, 2]
    page = as_owner.get(PAGE)
    assert "do not add them up" in words(page) and "$13" not in words(page)
    assert [kind.key for kind, *_ in page.context["folded"]] == ["substitutions"]
    assert [saving.monthly for saving in found(as_owner, "?saving=fast")] == [11]


@pytest.mark.parametrize(
    ("last", "query", "monthly", "said"),
    [
        (10, "", D("0.12"), "× 30 ÷ 10 days"),
        (10, "?from=2026-01-01&to=2026-12-31", D("0.12"), "× 30 ÷ 10 days"),
        (6, "", D("0.04"), "for these days and not for a month"),
        (61, "?from=2026-11-01&to=2026-12-31", D("0.02"), "÷ 2 months"),
    ],
)
def test_the_logged_days_become_a_month(team, as_owner, monkeypatch, last, query, monthly, said):
    monkeypatch.setattr(type(team), "today", lambda _: date(2027, 1, 5))
    ingest(team, [claude(1, **substituted(10_000)), claude(last, **substituted(10_000))])
    assert found(as_owner, query)[0].monthly == monthly
    assert said in words(as_owner.get(PAGE + query))


def test_days_whose_calls_have_expired_do_not_thin_the_month(team, as_owner, run_jobs, monkeypatch):
    monkeypatch.setattr(type(team), "today", lambda _: date(2026, 12, 15))
    ingest(team, [claude(day, **substituted(10_000)) for day in (-30, 0, 1, 30)])
    expiry.keep_for(team, 1, "A test")
    run_jobs()
    [saving] = found(as_owner, "?from=2026-10-01&to=2026-11-30")
    assert (saving.monthly, saving.calls) == (D("0.04"), 2)


def test_a_saving_takes_the_teams_discount_and_each_months_exchange_rate(team, as_owner):
    ingest(team, [claude(2, **substituted(1_000_000)), claude(31, **substituted(1_000_000))])
    change_terms(team, "A test", add=[Discount(percent=D(10))])
    report_in(as_owner, "JPY", m11="100", m12="200")
    assert found(as_owner)[0].monthly == D("1.8") * 300
    assert "¥540" in words(as_owner.get(PAGE))


def test_long_calls_link_to_their_own_profile_with_a_cap_or_to_the_nearest(team, as_owner):
    long = {"uncached": 1_000, "read": 400_000}
    ingest(
        team,
        [
            claude(1, model="gpt-5.4", **long) | {"profile": "low"},
            claude(1, model="claude-sonnet-4-5", **long),
        ],
    )
    links = {saving.subject: saving.facts[-1] for saving in found(as_owner, kind="tier")}
    low = TeamProfile.named(team, "low")
    assert links["gpt-5.4"].url == f"/t/acme/profiles/{low.pk}/?model=gpt-5.4&max_tokens=272000"
    assert links["claude-sonnet-4-5"].text == "Open the profile “high” with a cap of 180,000 tokens"
    assert all(as_owner.get(cell.url).status_code == 200 for cell in links.values())


def test_a_mistake_in_the_filter_is_named_and_no_calls_offer_the_next_step(team, as_owner):
    assert "No calls yet" in words(as_owner.get(PAGE))
    ingest(team, [claude(1, tags={"project": "search"})])
    assert "before the first day" in words(as_owner.get(PAGE + "?from=2026-11-09&to=2026-11-01"))
    assert "project: search" in words(as_owner.get(PAGE + "?tag=project:Search"))
    assert "No calls on these days" in words(as_owner.get(PAGE + "?from=2025-01-01&to=2025-01-31"))
    assert "unit:least-most" in words(as_owner.get("/t/acme/calls/?usage=__class__:1-"))
