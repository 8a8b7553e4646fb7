from decimal import Decimal

import pytest

from budgetui.figures import exact_money, money, number, percent, signed_money


@pytest.mark.parametrize(
    ("amount", "text"),
    [
        ("0", "$0.00"),
        ("-0", "$0.00"),
        ("1234.565", "$1,234.57"),
        ("-96.4", "−$96.40"),
        ("0.0026667", "$0.00267"),
        ("0.002", "$0.00200"),
        ("0.00000035", "$0.000000350"),
    ],
)
def test_money_never_reads_as_nothing(amount, text):
    assert money(Decimal(amount)) == text


def test_exact_money_keeps_every_digit():
    assert (
        exact_money(Decimal("-1234567890123456789012.000000123450"))
        == "−$1,234,567,890,123,456,789,012.00000012345"
    )
    assert exact_money(Decimal("2E+1")) == "$20.00"


def test_a_gap_shows_its_sign_and_an_unknown_figure_is_not_zero():
    assert [signed_money(amount) for amount in (2, 0, -2, None)] == ["+$2.00", "$0.00", "−$2.00", "–"]
    assert (number(None), number(1234567), percent(None)) == ("–", "1,234,567", "–")


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (0.00001, "<0.1%"), (0.05, "5%"), (0.1234, "12.3%"), (0.9999, ">99.9%"), (1, "100%")],
)
def test_a_percentage_is_none_or_all_only_when_the_share_is(share, text):
    assert percent(share) == text
