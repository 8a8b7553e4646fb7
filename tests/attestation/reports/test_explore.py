from datetime import date
from decimal import Decimal

import pytest

from attestation.reports.exploring import days_before
from budgetui.figures import exact_money
from tests.attestation.logs import ingest, line
from tests.attestation.reports.conftest import csv_rows, figures, link, on, report_in, words

pytestmark = pytest.mark.usefixtures("mid_december")

EXPLORE, NOVEMBER = "/t/acme/explore/", "/t/acme/months/2026-11/"
IN_NOVEMBER = f"{EXPLORE}?from=2026-11-01&to=2026-11-30"


def of(customer, month=11, count=1, day=10, **tags):
    return on(month, day, count, tags={"customer": customer, **tags})


def test_a_late_customer_is_first_to_the_last_digit_everywhere(team, as_viewer, api):
    early = [call for n in range(600) for call in on(11, 1, inputTokens=n + 1, tags={"customer": f"c{n}"})]
    gpt = {"requestedModel": "gpt-4o", "servedModel": "gpt-4o", "outputTokens": 7}
    sizes = [100_003, 70_001, 99_991]
    ingest(team, early)
    ingest(team, [on(11, 20, inputTokens=size, tags={"customer": "late"}, **gpt)[0] for size in sizes])
    cost = (sum(sizes) * Decimal("2.5") + 21 * 10) / 10**6

    for path in (NOVEMBER + "?", NOVEMBER + "statement/?", EXPLORE + "?"):
        assert words(as_viewer.get(f"{path}by=customer")).partition(" c599")[0].count("late") >= 1
    assert f"late 3 calls {exact_money(cost)} c599" in words(as_viewer.get(f"{NOVEMBER}?exact=1"))
    assert f"rate late {exact_money(cost)}" in words(as_viewer.get(f"{EXPLORE}?by=customer&exact=1"))
    summary = [row for row in csv_rows(as_viewer.get(f"{NOVEMBER}summary.csv")) if "tag" in row["section"]]
    explored = csv_rows(as_viewer.get(link(as_viewer.get(f"{EXPLORE}?by=customer"), "Export CSV")))
    assert (len(summary), summary[0]["item"], Decimal(summary[0]["actual_usd"])) == (601, "late", cost)
    assert (len(explored), explored[0]["customer"], Decimal(explored[0]["actual_usd"])) == (601, "late", cost)
    assert Decimal(api.get("/api/v1/report?by=customer").json()["groups"][0]["actual"]) == cost


def each_day(month, days, **changes):
    return [call for day in days for call in on(month, day, tags={"customer": "a"}, **changes)]


OCTOBER_DAYS, NOVEMBER_DAYS = each_day(10, range(1, 32)), each_day(11, range(1, 31))
OBSTACLES = {
    "The logs begin on 20 Oct 2026": each_day(10, range(20, 32)),
    "No calls in 1–31 Oct": each_day(9, [30]),
    "Days with calls: 30, against 10 before": each_day(10, range(1, 11)),
    "The cost of one period is unknown": each_day(10, range(1, 32), inputTokens=None, outputTokens=None),
}


def change_in(client, query):
    """On the page, and what the CSV says that the first group cost before."""
    seen = words(client.get(f"{EXPLORE}?{query}")).partition("Change ")[2].partition(" Calls")[0]
    return seen, csv_rows(client.get(f"{EXPLORE}export.csv?{query}"))[0]["actual_before_usd"]


@pytest.mark.parametrize("by", ["model", "customer"])
@pytest.mark.parametrize(("reason", "earlier"), OBSTACLES.items(), ids=OBSTACLES)
def test_days_that_cannot_be_compared_have_no_change_on_the_page_or_in_the_csv(
    team, as_viewer, reason, earlier, by
):
    ingest(team, earlier + NOVEMBER_DAYS)
    assert change_in(as_viewer, f"from=2026-11-01&to=2026-11-30&by={by}") == (f"Cannot tell {reason}", "")
    assert "+$" not in words(as_viewer.get(f"{IN_NOVEMBER}&by={by}"))


def test_calls_that_were_given_their_day_are_no_rise(team, as_viewer):
    undated = [line(at=None, tags={"customer": "b"}) for _ in range(2)]
    ingest(team, OCTOBER_DAYS + NOVEMBER_DAYS + of("b", 10))
    ingest(team, undated, day=date(2026, 11, 5))
    november = "from=2026-11-01&to=2026-11-30"
    assert change_in(as_viewer, november) == ("Cannot tell Some calls have no logged time", "")
    assert change_in(as_viewer, f"{november}&tag=customer:a")[1] == "23.25"


@pytest.mark.parametrize(
    ("query", "before"),
    [
        ("from=2026-03-01&to=2026-03-31", "21"),  # three days longer than February
        ("from=2026-03-01&to=2026-03-31&tag=customer:seldom", "0.75"),
        ("from=2026-03-29&to=2026-04-04", ""),  # four of seven days are not logged
        ("from=2026-03-31&to=2026-04-01", ""),
    ],
)
def test_only_the_days_on_which_the_team_logged_nothing_count_as_missing(team, as_viewer, query, before):
    seldom = [call for day in range(1, 9) for call in of("seldom", 3, day=day)] + of("seldom", 2)
    ingest(team, each_day(2, range(1, 29)) + each_day(3, range(1, 32)) + seldom)
    assert change_in(as_viewer, f"{query}&by=customer")[1] == before


def test_two_groupings_are_crossed_and_each_row_leads_to_its_calls(team, as_viewer):
    ingest(team, of("a", count=3, env="prod") + of("a", count=2) + of("b", env="prod"))
    ingest(team, of("a", 10, 6, day=1, env="prod"))
    page = as_viewer.get(f"{IN_NOVEMBER}&by=customer&by=env")
    assert "“a · prod” cost the most, with 50% of the total." in words(page)
    assert (
        "a prod $2.25 50% −$2.25 −50% 3 300,000 30,000 Unknown a (untagged) $1.50 33.3% +$1.50 new"
        in words(page)
    )
    for group in page.context["explored"].groups:
        assert as_viewer.get(group.calls_url).context["sums"] == group.spender.sums
    narrowed = as_viewer.get(link(page, "prod")).context
    assert (narrowed["explored"].by, narrowed["sums"].calls) == (["tag:customer", "tag:env"], 4)


@pytest.mark.parametrize("by", ["model", "provider", "source", "customer"])
def test_the_chart_and_the_rows_each_add_up_to_the_whole(team, as_viewer, by):
    ingest(team, [call for n in range(9) for call in of(f"c{n}", count=n + 1, day=n + 1)])
    ingest(team, [call for n in range(9) for call in of("old", 10, day=n + 1)])
    page = as_viewer.get(f"{IN_NOVEMBER}&by={by}&rows=7")
    traces, rows = figures(page)[0]["data"], page.context["explored"].groups_and_rest
    assert (
        sum(y or 0 for trace in traces for y in trace["y"])
        == sum(row.spender.actual for row in rows)
        == 33.75
    )
    assert sum(row.change.amount for row in rows) == 27
    assert as_viewer.get(traces[0]["links"][-1]).context["sums"].calls == 9


def test_the_cache_hit_rate_is_a_share_of_all_input(team, as_viewer):
    usage = {
        "input_tokens": 100,
        "output_tokens": 1,
        "cache_read_input_tokens": 600,
        "cache_creation_input_tokens": 300,
    }
    ingest(team, on(11, 3, usage=usage))
    assert "Cache hit rate 60%" in words(as_viewer.get(EXPLORE))
    ingest(team, on(11, 3, inputTokens=1000))
    assert "Cache hit rate ≥ 30%" in words(as_viewer.get(EXPLORE))


@pytest.mark.parametrize(
    ("days", "before"),
    [
        ("03-01 03-31", "02-01 02-28"),
        ("04-01 06-30", "01-01 03-31"),
        ("03-01 03-30", "02-01 02-28"),
        ("11-01 11-15", "10-01 10-15"),
        ("11-08 11-14", "11-01 11-07"),
    ],
)
def test_the_period_before(days, before):
    def dates(text):
        return tuple(date.fromisoformat(f"2026-{day}") for day in text.split())

    assert days_before(*dates(days)) == dates(before)


@pytest.mark.parametrize(
    "query", ["by=nothing", "by=model&by=source&by=provider", "rows=0", "kind=odd", "tag=x"]
)
def test_a_bad_choice_is_named_and_never_ignored(team, as_viewer, query):
    ingest(team, of("a"))
    page = as_viewer.get(f"{EXPLORE}?{query}")
    assert "errorlist" in page.text and "$" not in words(page)
    assert as_viewer.get(f"{EXPLORE}export.csv?{query}").status_code == 400


def test_each_month_is_converted_at_its_own_rate(team, as_owner, api):
    ingest(team, of("a", 10, 5) + of("b", 11, 4) + of("c", 10) + of("c", 11))
    report_in(as_owner, "JPY", m10="100", m11="200")
    both = f"{EXPLORE}?from=2026-10-01&to=2026-11-30&by=customer"
    seen = words(as_owner.get(f"{both}&rows=2"))
    assert "Actual ¥1,200" in seen and "Oct 2026: $1 = ¥100, Nov 2026: $1 = ¥200" in seen
    assert "b ¥600 50% – 4 400,000 40,000 Unknown a ¥375" in seen and "(1 other value) ¥225" in seen
    rows = csv_rows(as_owner.get(both.replace("?", "export.csv?")))
    assert [(row["actual_usd"], row["actual_jpy"]) for row in rows] == [
        ("3", "600"),
        ("3.75", "375"),
        ("1.5", "225"),
    ]
    assert "11 calls cost ¥1,200" in words(as_owner.get("/t/acme/calls/"))
    assert "All months ¥2,400 ¥1,200" in words(as_owner.get("/t/acme/months/"))
    assert api.get("/api/v1/report").json()["actual"] == "8.25"

    month = as_owner.get(NOVEMBER)
    assert "November cost ¥750. " in words(month) and "In JPY, at $1 = ¥200." in words(month)
    steps = [(row[0].text, row[2]) for row in month.context["change_chart"].rows]
    assert steps[:3] == [("October 2026", "¥450"), ("Exchange rate", "¥450"), ("Volume", "−¥150")]
    assert steps[-1] == ("November 2026", "¥750")
    assert csv_rows(as_owner.get(f"{NOVEMBER}summary.csv"))[0]["actual_jpy"] == "750"


def test_a_month_with_no_rate_stays_in_dollars_and_says_so(team, as_owner):
    ingest(team, of("a", 10, 2, day=1) + of("a", 11, 4))
    report_in(as_owner, "JPY", m11="200")
    missing = "In US dollars, since no JPY rate is set for October 2026."
    for path in (
        "months/2026-10/",
        "months/2026-10/statement/",
        "explore/?from=2026-10-01",
        "drift/",
        "calls/",
    ):
        seen = words(as_owner.get(f"/t/acme/{path}"))
        assert missing in seen and "¥" not in seen, path
    seen = words(as_owner.get("/t/acme/months/"))
    assert (
        "November 2026 ¥1,200 ¥600" in seen
        and "October 2026 $3.00 $1.50" in seen
        and "All months $9.00" in seen
    )
    seen = words(as_owner.get(NOVEMBER))
    assert "November cost ¥600" in seen and missing in seen and "Total $1.50 $3.00 +$1.50" in seen
    assert "a ¥600 100% +$1.50 +100%" in words(as_owner.get(f"{IN_NOVEMBER}&by=customer"))


def test_spellings_that_differ_only_in_case_are_one_model(team, as_viewer):
    ingest(
        team, [line(requestedModel=name, servedModel=name, tags={"a": "b"}) for name in ("GPT-4o", "gpt-4o")]
    )
    for query in ("", "?tag=a:b"):
        page = as_viewer.get(f"/t/acme/explore/{query}")
        assert [each.spender.sums.calls for each in page.context["explored"].groups] == [2]
    assert len(as_viewer.get("/t/acme/calls/?answered=gpt-4o").context["calls"]) == 2


def test_the_csv_streams_every_value_with_what_it_cost_before(team, as_viewer, monkeypatch):
    monkeypatch.setattr("attestation.queries.group_query._GROUPS_A_FETCH", 2)
    ingest(team, [call for n in range(1, 6) for call in of(f"c{n}", 11, n)] + on(11, 3))
    ingest(team, of("c2", 10, 4, day=1))
    answer = as_viewer.get(
        f"{IN_NOVEMBER.replace('?', 'export.csv?')}&by=customer", HTTP_ACCEPT_LANGUAGE="ja"
    )
    assert answer.streaming
    assert [(row["customer"], row["actual_usd"], row["actual_before_usd"]) for row in csv_rows(answer)] == [
        ("c5", "3.75", "0"),
        ("c4", "3", "0"),
        ("c3", "2.25", "0"),
        ("c2", "1.5", "3"),
        ("（タグなし）", "0.75", "0"),
        ("c1", "0.75", "0"),
    ]
