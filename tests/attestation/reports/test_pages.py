import re
from datetime import date
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from attestation.models import Call
from attestation.reports import comparison, hooks
from attestation.reports.hooks import ChartMarker
from budgetui.base.teams.models import Team
from budgetui.figures import exact_money
from tests.attestation.logs import ingest, line
from tests.attestation.reports.conftest import figures, link, on, words

pytestmark = pytest.mark.usefixtures("mid_december")

OVERVIEW, DRIFT, MONTHS, CALLS = "/t/acme/", "/t/acme/drift/", "/t/acme/months/", "/t/acme/calls/"
NOVEMBER, DECEMBER = "/t/acme/months/2026-11/", "/t/acme/months/2026-12/"
EXPLORE = "/t/acme/explore/"
PAGES = [OVERVIEW, DRIFT, MONTHS, NOVEMBER, CALLS, EXPLORE]
SAME = {"servedModel": "claude-fable-5"}
UNPRICED = {"requestedModel": "house-model", "servedModel": "house-model"}


def test_an_empty_team_is_offered_an_upload_and_the_demo_if_it_may_edit(as_editor, as_viewer):
    for path in (DRIFT, MONTHS, CALLS, EXPLORE):
        assert "Get started Load demo data" in words(as_editor.get(path))
        assert "Load demo data" not in words(as_viewer.get(path))
    assert "No calls in November 2026" in words(as_viewer.get(NOVEMBER))


def test_the_month_opens_with_a_sentence_that_names_the_cause(team, as_viewer):
    ingest(team, on(11, 10, 4) + on(11, 11, 2, **SAME))
    seen = words(as_viewer.get(NOVEMBER))
    assert (
        "November cost $6.00. The cost is $3.00 less than estimated from the requested models’ prices. "
        "All of that is 4 calls to claude-fable-5 that claude-opus-4-8 answered."
    ) in seen
    assert "a saving that nobody asked for" in seen


def test_more_expensive_and_cheaper_gaps_do_not_cancel_unseen(team, as_viewer):
    ingest(team, on(11, 10) + on(11, 10, requestedModel="claude-opus-4-8", **SAME))
    assert "Gap $0.00 +$0.75 higher −$0.75 lower" in words(as_viewer.get(NOVEMBER))


def test_the_open_month_has_a_forecast_and_is_held_against_the_same_days(team, as_viewer):
    ingest(team, [call for day in range(1, 31) for call in on(11, day, **SAME)])
    ingest(team, [call for day in range(1, 16) for call in on(12, day, **SAME)])
    seen = words(as_viewer.get(DECEMBER))
    assert "December has cost $22.50 so far" in seen
    assert "Forecast for December ≈ $46.50" in seen
    assert "1–14 Nov 1–14 Dec Difference Actual $21.00 $21.00 $0.00" in seen
    assert "All of November cost $45.00" in seen


@pytest.mark.parametrize("path", PAGES)
def test_unpriced_calls_are_named_wherever_a_sum_leaves_them_out(team, as_viewer, path):
    ingest(team, on(11, 10) + on(11, 10, 2, **UNPRICED))
    page = as_viewer.get(path)
    assert "These sums leave out 2 unpriced calls. No price is known for house-model." in words(page)
    assert len(as_viewer.get(link(page, "2 unpriced calls")).context["calls"]) == 2


def test_days_whose_log_has_not_come_do_not_read_as_a_fall(team, as_viewer):
    ingest(team, [call for day in range(1, 21) for call in on(11, day)] + on(12, 1) + on(12, 2))
    seen = words(as_viewer.get(DECEMBER))
    assert "1–2 Nov 1–2 Dec Difference Actual $1.50 $1.50 $0.00" in seen
    assert "The newest call is from 2 Dec" in seen


def test_a_month_of_unpriced_calls_never_costs_nothing(team, as_viewer):
    ingest(team, on(11, 10, 2, **UNPRICED))
    for path in PAGES:
        assert "$0.00" not in words(as_viewer.get(path)), path


def test_calls_with_no_usage_are_not_said_to_be_free(team, as_viewer):
    ingest(team, on(11, 10, inputTokens=None, outputTokens=None))
    assert "no usage for any of them, so its cost is unknown" in words(as_viewer.get(NOVEMBER))
    assert "$" not in words(as_viewer.get(CALLS))
    assert "What this call cost is unknown" in words(as_viewer.get(f"{CALLS}{Call.objects.get().pk}/"))
    ingest(team, on(11, 10))
    assert "November cost at least $0.75" in words(as_viewer.get(NOVEMBER))


def test_a_log_with_one_name_is_never_shown_as_free_of_drift(team, as_viewer):
    ingest(team, on(11, 10, 3, requestedModel=None))
    assert "Drift is unknown: none of 3 calls" in words(as_viewer.get(OVERVIEW))
    for path in (DRIFT, NOVEMBER):
        seen = words(as_viewer.get(path))
        assert "Drift rate Unknown" in seen
        assert "Passing" not in seen and " 0%" not in seen


def test_every_digit_agrees_with_the_api(team, as_viewer, api):
    tiny = {"requestedModel": "gpt-4o", "servedModel": "gpt-4o-mini", "inputTokens": 7, "outputTokens": 3}
    ingest(team, on(10, 3, **tiny) + on(11, 3, **tiny) + on(11, 4))
    report = api.get("/api/v1/report").json()
    seen = words(as_viewer.get(link(as_viewer.get(MONTHS), "Show every digit")))
    for entry in (report, *report["months"]):
        assert " ".join(exact_money(Decimal(entry[name])) for name in ("estimated", "actual", "gap")) in seen


def test_a_point_and_a_step_lead_to_their_calls(team, as_viewer):
    ingest(team, on(10, 3, **SAME) + on(11, 3, 2) + on(11, 4, 3, **SAME))
    daily, running, change, gap, *_ = figures(as_viewer.get(NOVEMBER))

    def calls_behind(figure, point):
        return len(as_viewer.get(figure["data"][0]["links"][point]).context["calls"])

    assert [calls_behind(daily, 2), calls_behind(daily, 3), calls_behind(running, 3)] == [2, 3, 5]
    assert [calls_behind(gap, step) for step in range(3)] == [5, 2, 5]
    assert [calls_behind(change, step) for step in range(3)] == [1, 5, 3]


def test_many_small_routes_are_grouped_by_sign_and_the_waterfall_still_adds_up(team, as_viewer):
    models = ["gpt-4o", "gpt-4o-mini", "gpt-5", "claude-haiku-4-5", "claude-sonnet-4-6"]
    ingest(team, [line(requestedModel=one, servedModel=other) for one in models for other in models[1:]])
    rows = as_viewer.get(NOVEMBER).context["gap_chart"].rows
    start, *steps, end = (Decimal(row[2].replace("$", "").replace("−", "-")) for row in rows)
    assert start + sum(steps) == end
    assert {"Other more expensive routes", "Other cheaper routes"} <= {row[0].text for row in rows}


def test_incidents_silences_and_registered_markers_are_listed_and_marked(team, as_viewer, monkeypatch):
    monkeypatch.setattr(
        hooks.markers, "additions", [lambda team, first, last: [ChartMarker(date(2026, 11, 2), "v2 out")]]
    )
    calm = [call for day in (1, 2, 3, 4, 7) for call in on(11, day, 12, **SAME)]
    ingest(team, calm + on(11, 4, 12))
    page = as_viewer.get(NOVEMBER)
    assert "2 Nov v2 out 4 Nov Incident claude-fable-5 → claude-opus-4-8 12 calls, 50%" in words(page)
    assert "5–6 Nov No calls A log may be missing" in words(page)
    assert figures(page)[0]["data"][-1]["x"] == ["2026-11-02", "2026-11-04", "2026-11-05"]
    assert "12 calls, 50%" in words(as_viewer.get(f"{NOVEMBER}?served=claude-opus-4-8"))
    assert "Incident" not in words(as_viewer.get(f"{NOVEMBER}?served=claude-fable-5"))


def test_a_dated_discount_is_marked_as_a_price_change(team, as_editor, run_jobs):
    ingest(team, on(11, 3) + on(11, 20))
    as_editor.post("/t/acme/prices/discount/", {"percent": "10", "first_day": "2026-11-15"})
    assert "15 Nov A price changed claude-opus-4-8: input $5 → $4.5" in words(as_editor.get(NOVEMBER))


def test_a_tag_groups_a_report_and_its_row_filters_the_page(team, as_viewer):
    ingest(team, on(11, 3, 2, tags={"aws:team": "a:b"}) + on(11, 3, tags={"aws:team": "c"}) + on(11, 3, 4))
    page = as_viewer.get(NOVEMBER)
    assert "(untagged) 4 calls $3.00 a:b 2 calls $1.50 c 1 call $0.75" in words(page)
    assert "November cost $1.50" in words(as_viewer.get(link(page, "a:b")))
    untagged = as_viewer.get(link(page, "(untagged)"))
    assert "November cost $3.00" in words(untagged)
    assert link(untagged, "No aws:team tag ×") == NOVEMBER


def test_one_tag_groups_under_another_and_the_grouping_outlasts_a_click(team, as_viewer):
    ingest(team, [line(tags={"project": project, "user": "u1"}) for project in "aab"])
    page = as_viewer.get(link(as_viewer.get(f"{NOVEMBER}?tag=project:a&by=user"), "u1"))
    assert "November cost $1.50" in words(page)
    assert as_viewer.get(link(page, "claude-opus-4-8")).context["tags"].key == "user"


def test_a_month_leads_with_the_most_money_and_keeps_the_gap(team, as_viewer):
    cheap = {"requestedModel": "claude-haiku-4-5", "servedModel": "claude-haiku-4-5"}
    ingest(team, on(12, 3, 20, **SAME) + on(12, 3) + on(12, 3, 3, **cheap))
    seen = words(as_viewer.get(DECEMBER))
    assert "has cost $31.20 so far. claude-fable-5 accounts for $30.00, 96% of the total." in seen
    assert "The cost is $0.75 less than estimated" in seen
    ingest(team, on(11, 1, 100, **SAME) + [call for day in range(27, 31) for call in on(11, day)])
    assert "so far. Spend is down $118.80 from 1–3 Nov to 1–3 Dec." in words(as_viewer.get(DECEMBER))


def test_bars_are_doubled_only_where_there_is_a_gap_to_see(team, as_viewer):
    def drawn(path):
        traces = [trace for figure in figures(as_viewer.get(path))[:2] for trace in figure["data"]]
        return {trace.get("name") for trace in traces} & {"Estimated", "Actual"}

    ingest(team, on(11, 10, 4, **SAME) + on(10, 1, **SAME))
    assert [drawn(path) for path in (OVERVIEW, NOVEMBER, MONTHS)] == [{"Actual"}] * 3
    assert "The requested model answered every call that could be" in words(as_viewer.get(NOVEMBER))
    ingest(team, on(11, 10))
    assert [drawn(path) for path in (OVERVIEW, NOVEMBER, MONTHS)] == [{"Estimated", "Actual"}] * 3


def test_part_of_today_is_not_passed_off_as_a_fall(team, as_viewer):
    days = [(11, day) for day in range(1, 31)] + [(12, day) for day in range(1, 15)]
    ingest(team, [call for day in days for call in on(*day, 4)] + on(12, 15))
    assert "Spend is" not in words(as_viewer.get(DECEMBER))
    seen = words(as_viewer.get(DECEMBER))
    assert "December has cost $42.75 so far" in seen
    assert "1–14 Nov 1–14 Dec Difference Actual $42.00 $42.00" in seen
    assert "compared,1–14 Dec,56," in as_viewer.get("/t/acme/months/2026-12/summary.csv").getvalue().decode()
    assert "though today is not over" in words(
        as_viewer.get("/t/acme/explore/?from=2026-12-01&to=2026-12-15")
    )
    assert "today is not over" not in words(as_viewer.get("/t/acme/explore/?from=2026-12-01&to=2026-12-14"))


def test_a_month_is_not_compared_on_its_first_day(team, as_viewer, monkeypatch):
    monkeypatch.setattr(Team, "today", lambda team: date(2026, 12, 1))
    ingest(team, [call for day in range(1, 31) for call in on(11, day, 4)] + on(12, 1))
    assert "Spend is" not in words(as_viewer.get(DECEMBER))
    assert "once it has a whole day of calls" in words(as_viewer.get(DECEMBER))


def test_a_call_dated_next_year_changes_little(team, as_viewer):
    ingest(team, on(11, 1) + on(11, 20, 5) + on(12, 1) + [line(at="2027-06-01T00:00:00Z")])
    seen = words(as_viewer.get(OVERVIEW))
    assert "Spend in 30 days $4.50" in seen and "dated in the future" in seen
    assert "1 Nov 1 Dec Difference Actual $0.75 $0.75" in words(as_viewer.get(DECEMBER))
    assert "December 2026 has cost" in words(as_viewer.get(MONTHS))


def test_a_hole_in_last_months_log_is_not_passed_off_as_growth(team, as_viewer):
    october = [call for day in (1, 2, 3, 4, 5, 6, 7, 20, 21, 22) for call in on(10, day, 10)]
    ingest(team, october + on(11, 1, 200))
    seen = words(as_viewer.get(NOVEMBER))
    assert "No calls are logged for 8–19 Oct" in seen and "Spend is up" not in seen


def test_the_change_can_be_read_by_tag_and_adds_up(team, as_viewer, monkeypatch):
    monkeypatch.setattr(comparison, "MOVES_LISTED", 2)
    small = [call for n in range(5) for call in on(11, 3, tags={"customer": f"c{n}"})]
    ingest(team, on(10, 1, 4, tags={"customer": "gone"}) + on(11, 3, 6, tags={"customer": "new"}) + small)
    page = as_viewer.get(f"{NOVEMBER}?change=customer")
    assert (
        "new $0.00 $4.50 +$4.50 gone $3.00 $0.00 −$3.00 (all others) $0.00 $3.75 +$3.75 "
        "Total $3.00 $8.25 +$5.25"
    ) in words(page)
    assert len(as_viewer.get(link(page, "gone")).context["calls"]) == 4


def test_the_largest_change_is_found_among_values_that_cost_little(team, as_viewer):
    steady = [
        call for n in range(120) for month in (10, 11) for call in on(month, 3, 2, tags={"customer": f"c{n}"})
    ]
    ingest(team, steady + on(11, 3, tags={"customer": "small"}))
    _, first = as_viewer.get(f"{NOVEMBER}?change=customer").context["moves"][0]
    assert (first.value, first.change) == ("small", Decimal("0.75"))


def test_every_jump_on_a_month_has_a_place_to_land(team, as_viewer):
    ingest(team, on(11, 3))
    page = as_viewer.get(NOVEMBER).text
    jumps = re.findall(r'href="#([\w-]+)"', page)
    assert len(jumps) > 6 and all(f'id="{jump}"' in page for jump in jumps)


def test_a_logs_own_cost_is_shown_where_it_differs(team, as_viewer):
    def routed(model, cost):
        usage = {"prompt_tokens": 1_000_000, "completion_tokens": 0, "cost": cost}
        return line(requestedModel=model, servedModel=model, usage=usage, provider="openrouter")

    ingest(team, [routed("openai/gpt-4o", 2.5)])
    assert "it agrees with ours for every model" in words(as_viewer.get(NOVEMBER))
    ingest(team, [routed("openai/gpt-4o-mini", 0.3)])
    assert "openai/gpt-4o-mini 1 $0.30 $0.15 −$0.15" in words(as_viewer.get(NOVEMBER))
    assert "differs from ours for 1 model" in words(as_viewer.get(OVERVIEW))


def test_days_and_months_are_the_teams(team, as_viewer):
    team.time_zone = "Asia/Tokyo"
    team.save()
    ingest(team, [line(at="2026-10-31T16:00:00Z")])
    assert "November cost $0.75" in words(as_viewer.get(NOVEMBER))
    assert "1 Nov 2026, 01:00" in words(as_viewer.get(CALLS))


@pytest.mark.parametrize("path", [MONTHS, NOVEMBER, f"{NOVEMBER}summary.csv", f"{NOVEMBER}?tag=project:a"])
def test_months_read_no_single_call(team, as_viewer, path):
    ingest(team, on(11, 3, tags={"project": "a"}))
    with CaptureQueriesContext(connection) as queries:
        assert as_viewer.get(path).status_code == 200
    assert not [query for query in queries if f'"{Call._meta.db_table}"' in query["sql"]]


def test_hostile_names_stay_text(team, as_editor):
    name = '<img src=x onerror=alert(1)>"&#'
    ingest(team, on(10, 3, **SAME) + on(11, 3, **SAME) + on(11, 4, 12, servedModel=name, tags={name: name}))
    for path in [*PAGES, f"{CALLS}{Call.objects.latest('at').pk}/"]:
        page = as_editor.get(path)
        assert name in words(page) and "<img src=x" not in page.text
        texts = [trace.get("hovertext") for figure in figures(page) for trace in figure["data"]]
        assert "<img" not in str(texts)


@pytest.mark.parametrize(
    "query",
    [
        "from=0001-01-01",
        "to=9999-12-31",
        "from=03/04/2026",
        "from=2026-11-05&to=2026-11-01",
        "kind=odd",
        "tag=project",
        "upload=99999999999999999999999",
    ],
)
def test_a_bad_filter_is_refused_and_never_ignored(team, as_viewer, query):
    ingest(team, on(11, 3))
    assert as_viewer.get(f"{DRIFT}?{query}").status_code == 400
    page = as_viewer.get(f"{CALLS}?{query}")
    assert "errorlist" in page.text and "calls" not in page.context


@pytest.mark.parametrize(
    "path",
    [
        "/t/acme/months/2000-01/",
        "/t/acme/months/2199-12/",
        "/t/acme/months/2199-12/summary.csv",
        f"{DRIFT}?from=2000-01-01&to=2199-12-31",
        f"{DRIFT}?to=2000-01-01",
        f"{DRIFT}?from=2199-12-31",
        f"{CALLS}?older=x&tag=a%2500:b&upload=77",
        f"{MONTHS}?model=nothing",
        f"{EXPLORE}?from=2000-01-01&to=2199-12-31&by=a&by=provider",
        f"{EXPLORE}?to=2000-01-01",
        f"{EXPLORE}?from=2199-12-31",
        f"{EXPLORE}export.csv?to=2000-01-02",
        "/t/acme/months/2000-01/statement/",
    ],
)
def test_the_ends_of_the_calendar_and_odd_addresses_are_pages(team, as_viewer, path):
    ingest(team, [line(at="2000-01-01T00:00:00Z", tags={"a": "b"}), line(at="2199-12-31T23:00:00Z")])
    assert as_viewer.get(path).status_code == 200


@pytest.mark.parametrize("path", ["months/2026-13/", "months/0001-01/", "calls/99999999999999999999999/"])
def test_what_cannot_exist_is_not_found(as_viewer, path):
    assert as_viewer.get(f"/t/acme/{path}").status_code == 404
