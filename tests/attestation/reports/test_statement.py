from decimal import Decimal
from random import Random

import pytest

from attestation.reports.views import statement
from tests.attestation.logs import ingest, line
from tests.attestation.reports.conftest import bill, csv_rows, link, on, report_in, words

pytestmark = pytest.mark.usefixtures("mid_december")

STATEMENT = "/t/acme/months/2026-11/statement/"
SHARED = "?share_untagged=on&share_bill=on"


def lines(client, query=""):
    return csv_rows(client.get(link(client.get(STATEMENT + query), "Export CSV")))


def charged(client, query=""):
    return {row["value"]: row["total"] for row in lines(client, query)}


def test_a_month_with_nobody_to_charge_says_how_calls_get_tags(team, as_viewer):
    ingest(team, on(10, 10, tags={"project": "a"}) + on(11, 10))
    page = as_viewer.get(STATEMENT)
    assert "None of these calls has the tag “project”" in words(page)
    assert "Where else tags come from" in words(as_viewer.get(link(page, "See how calls get tags")))
    ingest(team, on(11, 10, tags={"project": "a"}))
    assert "None of these calls" not in words(as_viewer.get(STATEMENT))


def test_untagged_spend_and_the_bills_difference_are_shown_or_shared_in_proportion(team, as_viewer):
    ingest(team, on(11, 10, 3, tags={"project": "a"}) + on(11, 10, tags={"project": "b"}) + on(11, 10, 4))
    bill(team, "6.80")
    assert charged(as_viewer) == {
        "a": "2.25",
        "b": "0.75",
        "(untagged)": "3.00",
        "The bill’s difference": "0.80",
    }
    assert list(charged(as_viewer, "?share_untagged=on").values()) == ["4.50", "1.50", "0.00", "0.80"]
    assert list(charged(as_viewer, "?share_bill=on").values()) == ["2.55", "0.85", "3.40", "0.00"]
    assert list(charged(as_viewer, SHARED).values()) == ["5.10", "1.70", "0.00", "0.00"]
    page = as_viewer.get(STATEMENT + SHARED)
    assert "November 2026 comes to $6.80" in words(page) and "a 3 $2.25 $2.25 $0.60 $5.10" in words(page)
    assert len(as_viewer.get(link(page, "(untagged)")).context["calls"]) == 4


@pytest.mark.parametrize(
    ("code", "rate", "unit"), [("USD", "1", "0.01"), ("JPY", "149.37", "1"), ("KWD", "0.307", "0.001")]
)
def test_the_lines_add_up_to_the_smallest_coin(team, as_owner, api, monkeypatch, code, rate, unit):
    random, rate, unit = Random(1), Decimal(rate), Decimal(unit)
    tags = [{"project": f"p{random.randrange(60)}"} for _ in range(150)] + [None]
    ingest(team, [line(inputTokens=random.randrange(3000), outputTokens=3, tags=each) for each in tags])
    bill(team, "1.234567")
    report_in(as_owner, code, m11=str(rate))
    groups = api.get("/api/v1/report?by=project&limit=100").json()["groups"]
    exact = {group["values"][0] or "(untagged)": Decimal(group["actual"]) * rate for group in groups}
    monkeypatch.setattr(statement, "LINES", 5)
    for query in ("", SHARED):
        rows = lines(as_owner, query)
        assert sum(Decimal(row["total"]) for row in rows) == (Decimal("1.234567") * rate).quantize(unit)
        assert all(abs(Decimal(row["cost"]) - exact[row["value"]]) < unit for row in rows[:-1])
        shown = as_owner.get(STATEMENT + query).context["statement"]
        assert [each.total for each in shown.lines[:5]] == [Decimal(row["total"]) for row in rows[:5]]
        assert shown.total == sum(Decimal(row["total"]) for row in rows)
        assert sum(each.calls for each in shown.lines) == 151


def test_a_bill_that_covers_every_call_is_the_total_in_any_time_zone(team, as_viewer):
    team.time_zone = "Asia/Tokyo"
    team.save()
    ingest(
        team, [line(at=at, tags={"project": "a"}) for at in ("2026-10-31T16:00:00Z", "2026-11-10T12:00:00Z")]
    )
    bill(team, "0.80")
    assert charged(as_viewer) == {"a": "1.50", "The bill’s difference": "-0.70"}


def test_days_that_no_bill_covers_are_charged_as_logged(team, as_viewer):
    ingest(team, on(11, 10, tags={"project": "a"}) + on(11, 20, tags={"project": "a"}))
    bill(team, "0.80")
    assert charged(as_viewer) == {"a": "1.50", "The bill’s difference": "0.05"}
    assert "only some of this month’s providers or days" in words(as_viewer.get(STATEMENT))


def test_nothing_is_lost_where_there_is_nobody_to_share_with(team, as_viewer):
    ingest(team, on(11, 10) + on(11, 10, servedModel="house-model", tags={"project": "a"}))
    assert charged(as_viewer, SHARED) == {"a": "0.00", "(untagged)": "0.75"}
    seen = words(as_viewer.get(STATEMENT + SHARED))
    assert "cannot be shared out" in seen and "a 1 unpriced" in seen


def kept_out(client):
    """The warning, which must head both the page and its file."""
    note = lines(client)[0]
    seen = words(client.get(STATEMENT))
    assert note["line"] == "kept_out" and seen.index(note["note"]) < seen.index("comes to")
    assert note["note"] in words(client.get("/t/acme/bills/"))
    return note["note"]


def total(client):
    return sum(Decimal(row["total"]) for row in lines(client))


def test_a_bill_that_may_be_for_calls_with_no_bill_is_kept_out_until_it_is_matched(team, as_editor):
    ingest(team, on(11, 10, 2, tags={"project": "a"}) + on(11, 10, provider="azure"))
    bill(team, "2.40", provider="azure")
    assert total(as_editor) == Decimal("2.25") and "Azure billed $2.40" in kept_out(as_editor)
    as_editor.post("/t/acme/bills/match/", {"provider": "azure"})
    assert charged(as_editor) == {"a": "1.50", "(untagged)": "0.75", "The bill’s difference": "0.15"}


def test_a_bill_that_meets_no_call_is_kept_out_until_the_calls_have_their_own(team, as_viewer):
    ingest(team, on(11, 10, tags={"project": "a"}, requestedModel="gpt-4o", servedModel="gpt-4o"))
    bill(team, "2", provider="aws")
    assert total(as_viewer) == Decimal("0.35") and "AWS Bedrock billed $2.00" in kept_out(as_viewer)
    bill(team, "0.35", provider="openai")
    assert total(as_viewer) == Decimal("2.35")


def test_a_platforms_bill_that_its_own_calls_explain_counts(team, as_viewer):
    ingest(team, on(11, 10, tags={"project": "a"}) + on(11, 10, provider="azure"))
    bill(team, "0.70", provider="azure")
    assert charged(as_viewer) == {"a": "0.75", "(untagged)": "0.75", "The bill’s difference": "-0.05"}


def test_one_bill_under_two_account_names_is_charged_once(team, as_viewer):
    ingest(team, on(11, 10, tags={"project": "a"}))
    for account in ("", "Main"):
        bill(team, "0.80", account=account)
    assert total(as_viewer) == Decimal("0.80") and "$0.80" in kept_out(as_viewer)


def test_a_bill_with_no_exchange_rate_is_said_to_be_left_out(team, as_owner):
    ingest(team, on(11, 10, tags={"project": "a"}))
    report_in(as_owner, "JPY", m10="150")
    bill(team, "120", currency="JPY")
    assert "¥120 on 10 Nov 2026 is left out until" in kept_out(as_owner)
    assert total(as_owner) == Decimal("0.75") and "The bill’s difference" not in charged(as_owner)


def test_a_conversation_is_nobody_to_charge(team, as_viewer):
    ingest(team, [line(tags={"conversation": "c1"})])
    assert "No call has a tag yet" in words(as_viewer.get(STATEMENT))


def test_a_missing_tag_is_explained(team, as_viewer):
    ingest(team, [line()])
    assert "No call has a tag yet" in words(as_viewer.get(STATEMENT))
    ingest(team, [line(tags={"project": "a"})])
    assert "No call has the tag “projet”" in words(as_viewer.get(f"{STATEMENT}?by=projet"))
