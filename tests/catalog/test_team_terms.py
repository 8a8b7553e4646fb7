from datetime import date
from decimal import Decimal

import pytest

from budgetui.catalog.book import PriceBook
from budgetui.catalog.rates import RateClass
from budgetui.catalog.terms import Alias, Discount, ExpectedRoute, OwnRate

DAY = date(2026, 11, 10)


def rate(model, input, output=10, **more):
    return OwnRate(model=model, input=Decimal(input), output=Decimal(output), **more)


def test_a_rate_holds_between_its_days_and_the_list_outside_them():
    book = PriceBook([rate("gpt-4o", 2, first_day=date(2026, 11, 10), last_day=date(2026, 11, 11))])
    assert [book.rates("gpt-4o", date(2026, 11, d)).input for d in (9, 10, 11, 12)] == [2.5, 2, 2, 2.5]
    assert [change.day.day for change in book.changes("gpt-4o")] == [10, 12]
    assert book.rates("gpt-4o", DAY).source == "Your rate for gpt-4o from 2026-11-10"


def test_the_latest_rate_wins_in_any_order_and_spelling():
    terms = [rate("ACME-7", 1), rate("acme-7", 2, first_day=DAY)]
    assert PriceBook(terms).rates("acme-7", DAY).input == 2
    assert PriceBook(terms[::-1]).rates("acme-7", DAY).input == 2


def test_a_rate_covers_snapshots_but_not_other_models():
    book = PriceBook([rate("gpt-4o", 2), rate("gpt-4o-2024-05-13", 4)])
    names = ["gpt-4o-2024-08-06", "azure/gpt-4o", "gpt-4o-2024-05-13", "gpt-4o-mini"]
    assert [float(book.rates(name, DAY).input) for name in names] == [2, 2, 4, 0.15]


def test_a_rate_for_one_provider():
    book = PriceBook([rate("gpt-4o", 2, provider="azure")])
    assert book.rates("gpt-4o", DAY, provider="Azure").input == 2
    assert book.rates("gpt-4o", DAY).input == 2.5


def test_blank_charges_keep_the_lists_proportions():
    book = PriceBook([rate("gpt-4o", 2), rate("claude-opus-9", 4), rate("acme-7", 3)])
    assert book.rates("gpt-4o", DAY).cache_read == 1
    assert book.rates("claude-opus-9", DAY).cache_write_1h == 8
    assert book.rates("acme-7", DAY).cache_read == 3


def test_services_and_tiers_over_a_teams_rate():
    book = PriceBook(
        [rate("gpt-4o", 2), rate("gpt-4o", 6, above_tokens=100_000), rate("gpt-4o", 3, service="priority")]
    )
    classes = [RateClass(service="batch"), RateClass(tier=100_000), RateClass(service="priority")]
    assert [book.rates("gpt-4o", DAY, rate_class).input for rate_class in classes] == [1, 6, 3]


def test_discounts_do_not_stack_and_leave_a_teams_rates_alone():
    book = PriceBook(
        [
            Discount(percent=Decimal(10)),
            Discount(percent=Decimal(20), provider="anthropic", first_day=DAY),
            rate("acme-7", 1),
        ]
    )
    assert book.rates("claude-opus-4-8", DAY).input == 4
    assert book.rates("claude-opus-4-8", date(2026, 11, 9)).input == 4.5
    assert book.rates("us.anthropic.claude-opus-4-8", DAY).input == Decimal("4.95")
    assert book.rates("acme-7", DAY).input == 1


def test_an_alias_prices_a_name_as_its_model():
    book = PriceBook([Alias(name="Prod", model="gpt-4o")])
    estimated, actual = book.route_rates("prod", "gpt-4o-mini", DAY)
    assert (estimated.input, actual.input) == (2.5, Decimal("0.15"))


@pytest.mark.parametrize("priced", ["gpt-4o", "gpt-4o-2024-08-06", "prod"])
def test_a_teams_rate_makes_no_gap_between_aliases(priced):
    book = PriceBook([Alias(name="prod", model="gpt-4o"), rate(priced, 2)])
    assert [rates.input for rates in book.route_rates("prod", "gpt-4o-2024-08-06", DAY)] == [2, 2]


def test_a_rate_at_bedrock_covers_its_plain_answers():
    book = PriceBook([rate("claude-opus-4-8", 4, provider="aws")])
    both = book.route_rates("us.anthropic.claude-opus-4-8", "claude-opus-4-8", DAY)
    assert [rates.input for rates in both] == [4, 4]
    assert book.rates("claude-opus-4-8", DAY).input == 5


def test_an_expected_route_covers_snapshots_in_one_direction():
    book = PriceBook([ExpectedRoute(requested="gpt-4o", served="gpt-4o-mini")])
    assert book.is_expected("GPT-4o", "gpt-4o-mini-2024-07-18")
    assert not book.is_expected("gpt-4o-mini", "gpt-4o")
    assert not book.is_expected("gpt-4o", "gpt-4.1-mini")
    assert not book.is_expected(None, "gpt-4o-mini")
