from datetime import date
from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from attestation.bills.models import Bill
from attestation.currency.models import MonthRate, TeamCurrency
from tests.attestation.logs import ingest, line
from tests.bills.files import bill
from tests.bills.test_pages import BILLS, upload

RIGHT = dict.fromkeys(range(10, 14), "0.75")


def table(text):
    return SimpleUploadedFile("bill.csv", text.encode())


def check(api, **days):
    figures = api.get("/api/v1/bills/check", days).json()
    return Decimal(figures["billed"]), Decimal(figures["actual"])


@pytest.fixture
def yen(team):
    TeamCurrency.objects.create(team=team, code="JPY")
    return MonthRate.objects.create(team=team, code="JPY", month=date(2025, 11, 1), rate="1500")


def test_the_bill_sent_last_counts_even_if_it_was_sent_before(as_editor, api, logs):
    for amounts in (RIGHT, dict.fromkeys(RIGHT, 9), RIGHT):
        upload(as_editor, bill(amounts))
    assert check(api) == (3, 3)
    assert "Nothing changed" in upload(as_editor, bill(RIGHT))


def listed(client):
    page = client.get(BILLS).context["listed"]
    return [(each.name, standing.counts, *standing.reasons) for each, standing in page]


def test_the_list_shows_which_bill_counts(as_editor, logs):
    for name, amounts in (("right", RIGHT), ("wrong", dict.fromkeys(RIGHT, 9)), ("right", RIGHT)):
        upload(as_editor, bill(amounts, name=name))
    assert listed(as_editor) == [("right", True), ("wrong", False, "replaced")]
    page = upload(as_editor, bill({10: 1}, name="one day"))
    assert listed(as_editor)[:2] == [("one day", True), ("right", True, "replaced")]
    assert "Counted in part" in page and "Not counted" in page


@pytest.mark.parametrize(
    ("amounts", "choices", "billed"),
    [
        (RIGHT, {"account": "Main"}, 3),
        (RIGHT | {13: 1}, {"account": "Main"}, Decimal("3.25")),
        ({15: 3}, {"account": "Main", "covers": "month"}, 3),
        (RIGHT, {"provider": "azure"}, 3),
    ],
)
def test_one_bill_under_two_names_counts_once(as_editor, api, logs, amounts, choices, billed):
    upload(as_editor, bill(RIGHT))
    assert "repeats one under another account name" in upload(as_editor, bill(amounts), **choices)
    assert check(api)[0] == billed


def test_two_accounts_that_agree_by_chance_add_up(as_editor, api, logs):
    upload(as_editor, bill(RIGHT))
    upload(as_editor, bill({10: "0.75", 11: 1, 12: 2}), account="One day alike")
    page = upload(as_editor, bill(RIGHT, model="claude-haiku-4-5"), account="Another model")
    assert check(api)[0] == Decimal("9.75") and "repeats" not in page


def test_poor_coverage_comes_before_agreement(as_editor, logs):
    page = as_editor.post(BILLS, {"file": bill(dict.fromkeys(range(10, 22), "0.75"))}, follow=True)
    assert page.context["headline"].startswith("The logs cover only $3.00 of the $9.00 that was billed")


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"date,model,amount\n{when},claude-opus-4-8,3"
            for when in ("2025-11", "Nov 2025", "2025-11-01", "2025-11-30")
        ),
        "month,model,amount\n2025-11-15,claude-opus-4-8,3",
        "請求月,モデル,金額\n2025年11月,claude-opus-4-8,3\n合計,,3",
    ],
)
def test_a_months_total_is_checked_against_the_month(as_editor, api, logs, text):
    page = upload(as_editor, table(text))
    assert "the bill of $3.00 agrees with the logs exactly" in page
    assert "is one total, so the whole month is compared" in page
    assert check(api) == check(api, **{"from": "2025-11-11", "to": "2025-11-12"}) == (3, 3)


def test_a_first_day_that_costs_what_a_day_does_stays_a_day(team, as_editor, api, logs):
    usage = {"input_tokens": 100_000, "output_tokens": 10_000}
    ingest(team, [line(at="2025-11-01T12:00:00Z", usage=usage)])
    upload(as_editor, bill({1: "0.80"}))
    assert check(api) == (Decimal("0.8"), Decimal("0.75"))


def test_a_months_total_and_daily_bills_replace_each_other(as_editor, api, logs):
    upload(as_editor, bill(RIGHT))
    upload(as_editor, bill({15: 4}), covers="month")
    assert check(api) == (4, 3)
    upload(as_editor, bill(dict.fromkeys(RIGHT, 2)))
    assert check(api) == (8, 3)


def test_a_bill_for_one_day_leaves_the_months_total_counting(as_editor, api, logs):
    upload(as_editor, bill({15: 3}, name="month"), covers="month")
    assert "a bill for the whole month already covers it" in upload(as_editor, bill({10: "0.75"}, name="day"))
    assert check(api) == (3, 3)
    assert listed(as_editor) == [("day", False, "in_total"), ("month", True)]
    upload(as_editor, bill(dict.fromkeys(range(1, 31), "0.01")))
    assert check(api)[0] == Decimal("0.04")


def test_a_day_after_a_running_total_was_uploaded_adds_to_it(as_editor, api, logs):
    upload(as_editor, bill({11: "1.50"}), covers="month")
    Bill.objects.update(uploaded_at="2025-11-11T23:50:00Z")
    upload(as_editor, bill({12: "0.75", 13: "0.75"}))
    assert check(api) == (3, 3)


def test_a_platforms_bill_can_be_matched_to_plain_names_and_back(as_editor, api, logs):
    assert "Match them" in upload(as_editor, bill(RIGHT), provider="azure")
    assert check(api) == (3, 0)
    assert (
        "agrees with the logs exactly"
        in as_editor.post(f"{BILLS}match/", {"provider": "azure"}, follow=True).text
    )
    upload(as_editor, bill({10: "0.75"}))
    assert check(api) == (Decimal("3.75"), 3)
    as_editor.post(f"{BILLS}match/", {"provider": "azure", "undo": ""})
    assert check(api) == (Decimal("3.75"), Decimal("0.75"))


def test_a_display_name_with_a_date_meets_its_snapshot(team, as_editor):
    model = "claude-3-5-sonnet-20241022"
    ingest(team, [line(at="2025-11-10T12:00:00Z", requestedModel=model, servedModel=model)])
    assert "Unlogged traffic" not in upload(as_editor, bill({10: 1}, model="Claude 3.5 Sonnet 2024-10-22"))


@pytest.mark.parametrize(
    ("heading", "amount", "stated"),
    [
        ("amount", '"¥1,125"', "USD"),
        ("amount", "1125円", "USD"),
        ("amount (JPY)", "1125", "USD"),
        ("amount,currency", "1125,jpy", "USD"),
        ("amount", '"1,125"', "JPY"),
    ],
)
def test_a_bill_in_the_teams_currency_is_checked_in_it(as_editor, api, logs, yen, heading, amount, stated):
    page = upload(
        as_editor, table(f"date,model,{heading}\n2025-11-10,claude-opus-4-8,{amount}"), currency=stated
    )
    assert "the bill of ¥1,125 agrees with the logs exactly" in page
    assert "$1 = ¥1,500" in page
    assert check(api) == (Decimal("0.75"), Decimal("0.75"))
    [listed] = api.get("/api/v1/bills").json()
    assert (listed["total"], listed["currency"], listed["total_in_currency"]) == ("0.75", "JPY", "1125")


@pytest.mark.parametrize(("amount", "currency"), [("0.750035", "USD"), (None, "JPY")])
def test_a_bill_that_agrees_differs_by_nothing_at_any_rate(team, as_editor, yen, amount, currency):
    MonthRate.objects.update(rate="149.372047")
    ingest(team, [line(at="2025-11-10T12:00:00Z", inputTokens=100_007)])
    amount = amount or round(Decimal("0.750035") * Decimal("149.372047"), 8)
    page = as_editor.post(BILLS, {"file": bill({10: amount}), "currency": currency}, follow=True)
    assert page.context["sums"].difference == 0 and "agrees with the logs exactly" in page.text


def test_a_month_that_is_not_compared_needs_no_rate(team, as_editor, logs, yen):
    ingest(team, [line(at="2025-12-05T12:00:00Z")])
    upload(as_editor, bill(RIGHT), currency="USD")
    page = as_editor.get(BILLS).text
    assert "the bill of ¥4,500 agrees" in page and "No bill covers $0.75 of Anthropic calls" in page


def test_a_slightly_different_rate_is_not_taken_for_a_discount(as_editor, logs, yen):
    page = upload(as_editor, bill(dict.fromkeys(RIGHT, 1100)), currency="JPY")
    assert "Another exchange rate" in page
    assert "discount" not in page


def test_a_month_with_no_rate_leaves_its_bill_out_and_says_so(as_editor, api, logs, yen):
    yen.delete()
    assert "is left out until that month has an exchange rate" in upload(
        as_editor, bill({10: 1125}), currency="JPY"
    )
    assert (check(api), api.get("/api/v1/bills").json()[0]["total"]) == ((0, 0), None)


def test_two_currencies_in_one_bill_are_refused(as_editor, yen):
    page = upload(as_editor, table("date,model,amount\n2025-11-10,a,¥5\n2025-11-11,a,$5"), currency="JPY")
    assert "in both JPY and USD" in page
    assert not Bill.objects.exists()
