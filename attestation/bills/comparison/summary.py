"""The comparison added up: in all, by provider, by model, by day and by cause."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import TypeVar

from attestation.bills.comparison.causes import Cause, Share
from attestation.bills.comparison.cells import ZERO, Cell
from attestation.bills.comparison.ratios import SteadyRatio

Key = TypeVar("Key")


@dataclass(frozen=True)
class Reason:
    """All the shares of one cause."""

    cause: Cause
    steady: SteadyRatio | None
    shares: list[Share]

    @property
    def amount(self) -> Decimal:
        return self.above - self.below

    @property
    def size(self) -> Decimal:
        """What is billed above and below the logs, without cancelling."""
        return self.above + self.below

    @cached_property
    def above(self) -> Decimal:
        return sum((share.amount for share in self.shares if share.amount > 0), ZERO)

    @cached_property
    def below(self) -> Decimal:
        return -sum((share.amount for share in self.shares if share.amount < 0), ZERO)

    @property
    def labels(self) -> list[str]:
        """The models and items, largest first."""
        sizes: dict[str, Decimal] = defaultdict(Decimal)
        for share in self.shares:
            sizes[share.cell.label] += abs(share.amount)
        return sorted(sizes, key=sizes.__getitem__, reverse=True)

    @property
    def days(self) -> list[date]:
        return sorted({share.cell.day for share in self.shares})


@dataclass(frozen=True)
class Sums:
    explained: Sequence[tuple[Cell, list[Share]]]

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for cell, _ in self.explained]

    @cached_property
    def estimated(self) -> Decimal:
        return sum((cell.estimated for cell in self.cells), ZERO)

    @cached_property
    def actual(self) -> Decimal:
        return sum((cell.actual for cell in self.cells), ZERO)

    @cached_property
    def billed(self) -> Decimal:
        return sum((cell.billed for cell in self.cells), ZERO)

    @property
    def difference(self) -> Decimal:
        return self.billed - self.actual

    @property
    def calls(self) -> int:
        return sum(cell.calls for cell in self.cells)

    @property
    def unpriced_calls(self) -> int:
        return sum(cell.unpriced_calls for cell in self.cells)

    @property
    def has_no_price(self) -> bool:
        """Nothing here is priced, so the sums are unknown and not $0."""
        return bool(self.unpriced_calls) and not self.actual

    @property
    def days(self) -> list[date]:
        return sorted({cell.day for cell in self.cells})

    @cached_property
    def reasons(self) -> list[Reason]:
        groups: dict[tuple[Cause, SteadyRatio | None], list[Share]] = defaultdict(list)
        for _, shares in self.explained:
            for share in shares:
                groups[share.cause, share.steady].append(share)
        reasons = [Reason(cause, steady, shares) for (cause, steady), shares in groups.items()]
        return sorted(reasons, key=lambda reason: reason.size, reverse=True)

    @property
    def unexplained(self) -> Reason:
        found = (reason for reason in self.reasons if reason.cause is Cause.UNEXPLAINED)
        return next(found, Reason(Cause.UNEXPLAINED, None, []))

    def by(self, key: Callable[[Cell], Key]) -> dict[Key, "Sums"]:
        groups = defaultdict(list)
        for cell, shares in self.explained:
            groups[key(cell)].append((cell, shares))
        return {value: Sums(group) for value, group in groups.items()}


@dataclass(frozen=True)
class LeftOut:
    """A provider's days that only one side covers."""

    provider: str
    days: list[date]
    amount: Decimal


def left_out(amounts: Iterable[tuple[str, date, Decimal]]) -> list[LeftOut]:
    by_day: dict[str, dict[date, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for provider, day, amount in amounts:
        if amount:
            by_day[provider][day] += amount
    return [
        LeftOut(provider, sorted(days), sum(days.values(), ZERO)) for provider, days in sorted(by_day.items())
    ]
