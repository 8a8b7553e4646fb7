"""The same calls at other terms, and the arithmetic of the difference."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import astuple, replace

from attestation.currency.exchange import Exchange
from budgetui.catalog.rates import TIER_BOUNDS, Rates
from budgetui.ledger.costs import ZERO, Line, Pricing, Total
from budgetui.ledger.record import Usage
from budgetui.ledger.sums import across_days
from budgetui.ledger.tally import COUNTS, Bucket


def repriced(
    pricing: Pricing, row: Total, usage: Usage | None = None, tier: int | None = None, **shape: Any
) -> Total:
    """The row at its own day's prices, with another usage, tier or fields of its shape."""
    tier = row.rate_class.tier if tier is None else tier
    bucket = Bucket(row.day, row.utc_day, replace(row.shape, **shape), tier, row.rate_class.clock)
    counts = [row.count, *astuple(row.usage if usage is None else usage)]
    return pricing.total(bucket, counts + [0] * (len(COUNTS) - len(counts)))


def rates_of(row: Total) -> Rates | None:
    return row.actual_tariff and row.actual_tariff.rates


def price_steps(pricing: Pricing, row: Total, most: Decimal | int, **shape: Any) -> list[int]:
    """The sizes of prompt, up to `most`, above which the row's rates change. Smallest first."""
    tiers = [tier for tier in TIER_BOUNDS if tier <= most]
    if len(tiers) < 2:
        return []
    tariffs = [repriced(pricing, row, tier=tier, **shape).actual_tariff for tier in tiers]
    rates = [tariff and tariff.each for tariff in tariffs]
    return [tier for n, tier in enumerate(tiers) if n and rates[n] != rates[n - 1]]


class Swap(NamedTuple):
    """Spend as it was, and as it would be. None is nothing at all."""

    paid: Total
    instead: Total | None


@dataclass
class Difference:
    """Its lines are in dollars, as rates are, and its other money is in the exchange's currency."""

    exchange: Exchange
    swaps: list[Swap] = field(default_factory=list)

    @cached_property
    def paid(self) -> Decimal:
        return self._converted(swap.paid for swap in self.swaps)

    @cached_property
    def instead(self) -> Decimal:
        return self._converted(swap.instead for swap in self.swaps if swap.instead)

    @property
    def saved(self) -> Decimal:
        return self.paid - self.instead

    @property
    def change(self) -> Decimal:
        return self.instead - self.paid

    @property
    def paid_dollars(self) -> Decimal:
        return sum((swap.paid.actual for swap in self.swaps), ZERO)

    @property
    def instead_dollars(self) -> Decimal:
        return sum((swap.instead.actual for swap in self.swaps if swap.instead), ZERO)

    @property
    def saved_dollars(self) -> Decimal:
        return self.paid_dollars - self.instead_dollars

    @property
    def paid_lines(self) -> list[Line]:
        return _joined(swap.paid for swap in self.swaps)

    @property
    def instead_lines(self) -> list[Line]:
        return _joined(swap.instead for swap in self.swaps if swap.instead)

    def _converted(self, rows: Iterable[Total]) -> Decimal:
        return sum((self.exchange.convert(row.actual, row.day) for row in rows), ZERO)


def _joined(rows: Iterable[Total]) -> list[Line]:
    """One line for each unit at each rate."""
    joined: dict[Line, Line] = {}
    for line in (line for row in across_days(rows) for line in row.actual_lines()):
        blank = line._replace(quantity=0, dollars=ZERO)
        known = joined.get(blank, blank)
        joined[blank] = line._replace(
            quantity=known.quantity + line.quantity, dollars=known.dollars + line.dollars
        )
    kept = (line for line in joined.values() if line.quantity)
    return sorted(kept, key=lambda line: (line.part != "call", line.part, line.model, line.source))
