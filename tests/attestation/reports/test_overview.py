from datetime import date, timedelta

import pytest
from bs4 import BeautifulSoup
from django.core.files.uploadedfile import SimpleUploadedFile

from attestation.alerts.models import Budget
from attestation.reports.views import overview
from budgetui.base.teams.models import ApiKey, Team
from budgetui.server.navigation import MENU
from tests.attestation.conversations.chats import NOON, chat
from tests.attestation.logs import ingest, line, log_file
from tests.attestation.reports.conftest import TODAY, csv_rows, link, on, report_in, words

pytestmark = pytest.mark.usefixtures("mid_december")

OVERVIEW = "/t/acme/"
SAME = {"servedModel": "claude-fable-5"}  # $1.50 a call
HAIKU = {"requestedModel": "claude-haiku-4-5", "servedModel": "claude-haiku-4-5"}  # $0.15
UNPRICED = {"requestedModel": "house-model", "servedModel": "house-model"}


def daily(newest, oldest, count=1, today=TODAY, **changes):
    """Calls on each day, from `newest` days ago to `oldest`."""
    days = (today - timedelta(ago) for ago in range(newest, oldest + 1))
    return [line(at=f"{day}T01:00:00Z", **SAME | changes) for day in days for _ in range(count)]


def text_of(page, selector):
    return " ".join(BeautifulSoup(page.text, "html.parser").select_one(selector).get_text(" ").split())


def lead_of(client, path=OVERVIEW):
    """The sentence, and the words of the page that it links to."""
    page = client.get(path)
    lead = page.context["lead"]
    assert text_of(page, "#lead .lead") == f"{lead.text} {lead.action}"
    return lead.text, words(client.get(lead.url))


def test_each_role_is_offered_the_ways_in_that_it_may_take(as_owner, as_editor, as_viewer):
    owner, editor, viewer = (client.get(OVERVIEW) for client in (as_owner, as_editor, as_viewer))
    for offer in ("Drop log files here", "Load demo data"):
        assert [offer in words(page) for page in (owner, editor, viewer)] == [True, True, False]
    assert ["an owner of the team can" in words(page) for page in (owner, editor, viewer)] == [
        False,
        True,
        True,
    ]


def drop(client, file):
    return client.post("/t/acme/uploads/", {"file": file, "then": "overview"}).url


def test_a_dropped_log_opens_the_overview_once_it_is_read(as_editor, run_jobs):
    waiting = drop(as_editor, log_file([*on(12, 3, **SAME), line(inputTokens=-1)], "<b>.jsonl"))
    assert "The overview opens once" in words(as_editor.get(waiting))
    run_jobs()
    page = as_editor.get(waiting, follow=True)
    assert page.redirect_chain == [(OVERVIEW, 302)] and "Not all of <b>.jsonl could be used" in words(page)
    assert "inputTokens" in words(as_editor.get(link(page, "See what is left out")))


def test_a_dropped_file_with_no_calls_says_why(as_editor, run_jobs):
    waiting = drop(as_editor, SimpleUploadedFile("notes.txt", b"Dear diary"))
    run_jobs()
    assert "This file could not be read" in words(as_editor.get(waiting, follow=True))


def test_the_snippets_hold_a_new_key_once_and_its_first_call_opens_the_overview(
    as_owner, as_editor, client, run_jobs
):
    sources, form = link(as_owner.get(OVERVIEW), "Choose a tool"), {"name": "Laptops", "scope": "upload"}
    assert as_editor.post(sources, form).status_code == 403
    assert (
        as_owner.post(sources, form | {"scope": "write"}).status_code == 200 and not ApiKey.objects.exists()
    )
    page = as_owner.post(sources, form, follow=True)
    key = page.context["key"]
    assert f"Bearer {key}" in text_of(page, "#snippet-claude_code") and "YOUR_KEY" not in page.text
    assert key not in as_owner.get(sources).text

    def polls():
        table = as_owner.get(sources, headers={"HX-Target": "sources"})
        welcome = as_owner.get(OVERVIEW, headers={"HX-Trigger": "first-call"})
        return table.get("HX-Redirect"), welcome.get("HX-Refresh")

    assert polls() == (None, None)
    client.post("/api/v1/calls", line(), "application/json", headers={"Authorization": f"Bearer {key}"})
    run_jobs()
    assert polls() == (OVERVIEW, "true")


LEADS = {
    "one call": (on(12, 15, **SAME), "1 call to claude-fable-5 cost $1.50.", "1 call cost $1.50"),
    "old calls": (on(3, 1, 2, **SAME), "2 calls to claude-fable-5 cost $3.00.", "2 calls cost $3.00"),
    "undated calls": ([line(at=None, **SAME)], "1 call to claude-fable-5 cost $1.50.", "1 call cost $1.50"),
    "the top spender": (
        on(12, 3, 3, **SAME) + on(12, 3, 10, **HAIKU),
        "claude-fable-5 accounts for $4.50, 75% of the total.",
        "3 calls cost $4.50",
    ),
    "no price": (
        on(12, 3, 2, **UNPRICED) + on(12, 3, **SAME),
        "The spend leaves out 2 calls that no price is known for.",
        "house-model",
    ),
    "no usage": (
        on(12, 3, inputTokens=None, outputTokens=None, **SAME),
        "The spend is too low: 1 call logged no usage, or only part of it.",
        "1 call, at an unknown cost",
    ),
    "a breach": (
        on(12, 14, 2) + on(12, 14, 8, **SAME) + on(12, 3, 5, **UNPRICED),
        "The drift gate is breached: another model answered 2 of the newest 15 calls.",
        "2 of the newest 15 calls drifted",
    ),
    "a gap": (
        on(12, 14, 2) + on(12, 14, 48, **SAME),
        "Some calls cost $1.50 less than the requested models would have.",
        "Cheaper than estimated −$1.50",
    ),
    "a rise": (
        daily(0, 59, tags={"project": "a"}) + daily(0, 29, 2, tags={"project": "a"}, **HAIKU),
        "“project: a” cost $9.00 more than in the 30 days before.",
        "Change +$9.00",
    ),
    "a model that was given up": (
        daily(30, 59) + daily(0, 59, **HAIKU),
        "“claude-fable-5” cost $45.00 less than in the 30 days before.",
        "Actual $45.00",
    ),
}


@pytest.mark.parametrize(("calls", "sentence", "behind"), LEADS.values(), ids=LEADS)
def test_the_lead_is_one_sentence_whose_figure_is_on_the_page_that_it_links_to(
    team, as_viewer, calls, sentence, behind
):
    ingest(team, calls)
    text, linked = lead_of(as_viewer)
    assert text == sentence and behind in linked


def wasteful(days):
    return [call for n in range(days) for call in chat(f"c{n}", NOON - timedelta(n), fault="changed")]


@pytest.mark.parametrize("days", [1, 10])
def test_the_largest_saving_is_the_one_that_what_to_cut_lists_first(team, as_viewer, days):
    ingest(team, wasteful(days))
    _, saving, _ = as_viewer.get("/t/acme/savings/").context["savings"][0]
    money, (text, linked) = f"${saving.monthly:.2f}", lead_of(as_viewer)
    opening = f"save {money} a month" if days == 10 else f"have saved {money} on these calls"
    assert text == f"You could {opening}: “Cache missed: the request’s start changed”."
    assert f"The largest saving is {money}" in linked and money in text_of(as_viewer.get(OVERVIEW), "#saving")


def test_a_used_up_budget_leads_by_its_money_or_if_it_stops_calls(team, as_viewer):
    ingest(team, on(12, 14, 4))
    budget = Budget.objects.create(team=team, name="Ops", cents=250)
    page = as_viewer.get(OVERVIEW)
    assert page.context["lead"].kind == "gate" and "“Ops” is used up" in text_of(page, "#lead .also")
    Budget.objects.filter(pk=budget.pk).update(stop=True)
    text, linked = lead_of(as_viewer)
    assert text == "The budget “Ops” is used up." and "$3.00 of $2.50" in linked
    assert "$3.00 of $2.50 is spent" in text_of(as_viewer.get(OVERVIEW), "#lead .about")
    ingest(team, on(12, 14, 2, tags={"user": "ann"}, **SAME))
    Budget.objects.filter(pk=budget.pk).update(each="user")
    assert lead_of(as_viewer)[0] == "1 value of user has used up the budget “Ops”."
    assert as_viewer.get(f"{OVERVIEW}?model=claude-fable-5").context["lead"].kind == "gap"


@pytest.mark.parametrize("today", [date(2026, 12, 2), date(2026, 11, 30), date(2026, 3, 30)])
def test_the_figures_are_of_30_days_against_30_on_any_day(team, as_viewer, monkeypatch, today):
    monkeypatch.setattr(Team, "today", lambda team: today)
    ingest(team, daily(0, 70, today=today, **HAIKU) + daily(0, 29, today=today, **HAIKU))
    page = as_viewer.get(OVERVIEW)
    assert "Spend in 30 days $9.00 +100% on the 30 days before" in words(page)
    explored = as_viewer.get(link(page, "$9.00"))
    assert "Actual $9.00" in words(explored) and "Change +$4.50 +100%" in words(explored)
    [row] = csv_rows(as_viewer.get(link(explored, "Export CSV")))[:1]
    assert "4.5" in {value.rstrip("0") for value in row.values()}
    expected = f"${page.context['recent'].this_month.forecast.expected:.2f}"
    assert f"≈ {expected}" in words(as_viewer.get(link(page, f"≈ {expected}")))


def test_each_month_has_its_own_exchange_rate_as_in_explore(team, as_owner):
    ingest(team, daily(0, 59, tags={"project": "a"}) + daily(0, 9, tags={"project": "a"}))
    report_in(as_owner, "JPY", m10="100", m11="200", m12="300")
    page = as_owner.get(OVERVIEW)
    assert "Spend in 30 days ¥15,750 +133%" in words(page) and "+¥9,000 project: a" in words(page)
    assert "Change +¥9,000 +133%" in words(as_owner.get(link(page, "+¥9,000")))


@pytest.mark.parametrize(
    ("calls", "reason"),
    [
        (daily(0, 58), "The logs begin on 18 Oct"),
        (daily(0, 39) + daily(55, 70), "Days with calls: 30, against 15 before"),
        (daily(0, 29) + daily(30, 59, **UNPRICED), "The cost of one period is unknown"),
    ],
)
def test_a_partial_earlier_period_does_not_read_as_a_rise(team, as_viewer, calls, reason):
    ingest(team, calls)
    seen = words(as_viewer.get(OVERVIEW))
    assert f"Moved most Cannot tell {reason}" in seen and "30 days before" not in seen


@pytest.mark.parametrize(("newest", "is_old"), [(1, False), (2, True), (400, True)])
def test_an_old_log_is_said_to_be_old(team, as_viewer, newest, is_old):
    ingest(team, daily(newest, newest + 29))
    seen, last = words(as_viewer.get(OVERVIEW)), TODAY - timedelta(newest)
    assert (f"Your logs end on {last.day} {last:%b %Y}, so" in seen) == is_old
    assert ("The last 30 days" in seen) != is_old and "All time" not in seen


def test_calls_before_the_30_days_are_a_click_away(team, as_viewer):
    ingest(team, daily(0, 30))
    page = as_viewer.get(OVERVIEW)
    assert "30 days $45.00" in words(page) and "Actual $46.50" in words(as_viewer.get(link(page, "All time")))


def test_a_tag_that_came_into_use_is_no_move(team, as_viewer):
    ingest(team, daily(30, 59) + daily(0, 29, tags={"project": "a"}))
    assert text_of(as_viewer.get(OVERVIEW), "#mover") == "Moved most No change"


def test_what_the_logs_cannot_tell_is_not_said_to_be_none(team, as_viewer):
    ingest(team, on(12, 3, requestedModel=None))
    seen = words(as_viewer.get(OVERVIEW))
    assert "Cache hit rate Unknown" in seen and "Largest saving Cannot tell" in seen
    assert "Drift is unknown" in seen and "None found" not in seen


def test_drift_is_one_line_until_it_matters(team, as_viewer):
    ingest(team, on(12, 14, 20, **SAME))
    quiet = "None of 20 checked calls was answered by another model. See the drift"
    assert text_of(as_viewer.get(OVERVIEW), "#gap") == quiet
    ingest(team, on(12, 14))
    shown = text_of(as_viewer.get(OVERVIEW), "#gap")
    assert "Estimated $31.50" in shown and "Gap −$0.75" in shown and "Drift rate by day" in shown


def test_a_large_teams_slow_parts_come_later_and_never_replace_a_lead(team, as_viewer, monkeypatch):
    ingest(team, wasteful(10))
    whole = as_viewer.get(OVERVIEW)
    monkeypatch.setattr(overview, "MOST_CALLS_AT_ONCE", 0)

    def parts():
        page, later = as_viewer.get(OVERVIEW), as_viewer.get(OVERVIEW, headers={"HX-Trigger": "slow-parts"})
        swapped = BeautifulSoup(page.text, "html.parser").select_one("#slow-parts")["hx-select-oob"]
        return text_of(page, "#lead .lead"), {each: text_of(later, each) for each in swapped.split(",")}

    assert parts() == (
        "Looking through the calls…",
        {each: text_of(whole, each) for each in ("#mover", "#saving", "#lead")},
    )
    ingest(team, on(11, 10, 20, **UNPRICED))
    lead, later = parts()
    assert lead.startswith("The spend leaves out 20 calls") and "#lead" not in later
    assert "Add a price for house-model" in later["#about-unpriced"]


def test_the_menu_stays_short():
    assert sum(map(len, MENU.values())) <= 13
