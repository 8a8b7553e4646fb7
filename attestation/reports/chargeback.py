"""A month's cost, charged back to the values of one tag so that the lines add up to the cent."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import Literal

from django.utils.translation import gettext

from attestation.currency.currencies import Currency
from attestation.currency.exchange import Exchange, RateTable
from attestation.months import Month
from attestation.reports.coverage import BillCoverage, KeptOut
from attestation.reports.dimensions import value_name
from attestation.reports.divisions import TagDivision, ValueCost
from attestation.reports.selection import Selection
from attestation.reports.spending import calls_of
from attestation.reports.wording import other_values
from budgetui.ledger.costs import ZERO
from budgetui.ledger.grouping import tag_dimension

LineKind = Literal["tagged", "erased", "others", "untagged", "bill_difference", "total"]


@dataclass(slots=True)
class ChargebackLine:
    kind: LineKind
    name: str
    exact: Decimal
    calls: int = 0
    unpriced_calls: int = 0
    value: str | None = None
    chosen: Selection | None = None
    # These are rounded. A line that is shared out has its own amount, negated, as its share.
    cost: Decimal = ZERO
    untagged_share: Decimal = ZERO
    bill_share: Decimal = ZERO

    @property
    def total(self) -> Decimal:
        return self.cost + self.untagged_share + self.bill_share


@dataclass(frozen=True)
class Chargeback:
    month: Month
    key: str
    lines: list[ChargebackLine]
    exchange: Exchange
    bill: BillCoverage
    shares_untagged: bool
    shares_bill: bool

    @property
    def total(self) -> Decimal:
        return sum((line.total for line in self.lines), ZERO)

    @property
    def footing(self) -> ChargebackLine:
        """Each column of shares adds up to nothing."""
        calls = sum(line.calls for line in self.lines)
        return ChargebackLine("total", gettext("Total"), self.total, calls, cost=self.total)

    @property
    def has_others(self) -> bool:
        return any(line.kind == "others" for line in self.lines)

    @property
    def is_all_untagged(self) -> bool:
        return {line.kind for line in self.lines} - {"bill_difference"} == {"untagged"}

    @property
    def has_bill(self) -> bool:
        return self.bill.billed is not None

    @property
    def kept_out(self) -> list[tuple[KeptOut, str]]:
        rates = RateTable(self.exchange.currency, self.exchange.rates)
        return [(each, each.text(rates)) for each in self.bill.kept_out]

    def link_to(self, chosen: Selection) -> None:
        for line in self.lines:
            line.chosen = calls_of(chosen, [tag_dimension(self.key)], (line.value,))


def chargeback(
    month: Month,
    key: str,
    division: TagDivision,
    exchange: Exchange,
    bill: BillCoverage,
    *,
    share_untagged: bool,
    share_bill: bool,
) -> Chargeback:
    """Cutting the division short changes none of the lines before the cut.

    Signed statements are worked out here too, so a change to the rounding would change what was signed.
    """
    currency, rate = exchange.currency, exchange.rate(month.first)
    untagged, tagged = _exact_lines(division, key, rate)
    payers = [untagged, *tagged]
    for line, cost in zip(payers, _rounded([line.exact for line in payers], currency), strict=True):
        line.cost = cost
    lines = [*tagged, untagged] if untagged.calls or untagged.exact else tagged

    if share_untagged := share_untagged and any(line.exact for line in tagged):
        untagged.untagged_share = -untagged.cost
        for line, share in zip(tagged, _shares(untagged.cost, tagged, currency), strict=True):
            line.untagged_share = share
        payers = tagged

    actual = ValueCost.of(None, [division.untagged, *division.tagged, division.rest]).actual
    dollars = bill.difference(actual)
    share_bill = share_bill and dollars is not None and any(line.exact for line in payers)
    if dollars is not None:
        cost = currency.round((actual + dollars) * rate) - sum(line.cost for line in lines)
        difference = ChargebackLine(
            "bill_difference", gettext("The bill’s difference"), dollars * rate, cost=cost
        )
        lines = [*lines, difference]
        if share_bill:
            difference.bill_share = -cost
            for line, share in zip(payers, _shares(cost, payers, currency), strict=True):
                line.bill_share = share
    return Chargeback(month, key, lines, exchange, bill, share_untagged, share_bill)


def _exact_lines(
    division: TagDivision, key: str, rate: Decimal
) -> tuple[ChargebackLine, list[ChargebackLine]]:
    """The untagged line, and the others, most expensive first."""
    by = tag_dimension(key)

    def line(kind: LineKind, name: str, cost: ValueCost) -> ChargebackLine:
        return ChargebackLine(kind, name, cost.actual * rate, cost.calls, cost.unpriced_calls, cost.value)

    tagged = [
        line("tagged", value_name(by, cost.value), cost)
        if cost.value
        else line("erased", gettext("(erased)"), cost)
        for cost in division.tagged
    ]
    if division.unlisted:
        tagged.append(line("others", other_values(division.unlisted), division.rest))
    return line("untagged", value_name(by, division.untagged.value), division.untagged), tagged


def _shares(amount: Decimal, lines: Sequence[ChargebackLine], currency: Currency) -> list[Decimal]:
    """`amount` in proportion to the lines' exact costs."""
    running = list(accumulate((line.exact for line in lines), initial=ZERO))
    return _steps([amount * so_far / running[-1] for so_far in running], currency)


def _rounded(amounts: Sequence[Decimal], currency: Currency) -> list[Decimal]:
    return _steps(list(accumulate(amounts, initial=ZERO)), currency)


def _steps(running: Sequence[Decimal], currency: Currency) -> list[Decimal]:
    """Rounding the running total, and not each line, keeps every line within a cent and loses none."""
    return [after - before for before, after in pairwise(map(currency.round, running))]
