"""The one set of sums behind the pages, the API, the exports and the command line."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from operator import attrgetter
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from budgetui.catalog.names import Kind
from budgetui.catalog.units import CHARGED, Usage
from budgetui.ledger.costs import ZERO, Total
from budgetui.ledger.money import as_text
from budgetui.ledger.own_costs import own_cost_checks
from budgetui.ledger.tally import summed
from budgetui.phrases import Phrase

K = TypeVar("K", bound=Hashable)
R = TypeVar("R")

# Looking a member up on its enum costs as much as the rest of adding a row.
_UNVERIFIED, _SUBSTITUTED = Kind.UNVERIFIED, Kind.SUBSTITUTED
_ADDED = ("count", "estimated_tokens", "charge", "estimated", "actual")


@dataclass(slots=True)
class Sums:
    calls: int = 0
    unpriced_calls: int = 0
    estimated: Decimal = ZERO
    actual: Decimal = ZERO
    verified_calls: int = 0
    substituted_calls: int = 0
    cache_unknown_calls: int = 0
    usage_unknown_calls: int = 0
    # Charges with no rate, of models that have a price: how many of each unit.
    unpriced_units: dict[str, int] = field(default_factory=dict)
    # Also names an advisor or a helper model with no price, though no call is unpriced for it.
    unpriced_models: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, totals: Iterable[Total]) -> "Sums":
        sums = cls()
        for total in totals:
            sums.add(total)
        return sums

    def add(self, total: Total) -> None:
        calls, shape, kind = total.calls, total.shape, total.route.kind
        self.calls += calls
        self.estimated += total.estimated
        self.actual += total.actual
        if kind is not _UNVERIFIED:
            self.verified_calls += calls
        if kind is _SUBSTITUTED:
            self.substituted_calls += calls
        if shape.cache_unknown:
            self.cache_unknown_calls += calls
        if shape.usage_unknown:
            self.usage_unknown_calls += calls
        for unit, count in total.unpriced_units.items():
            self.unpriced_units[unit] = self.unpriced_units.get(unit, 0) + count
        if total.unpriced_model is not None:
            self.unpriced_calls += calls
            self.unpriced_models.add(total.unpriced_model)

    @property
    def gap(self) -> Decimal:
        return self.actual - self.estimated

    @property
    def unpriced_searches(self) -> int:
        return self.unpriced_units.get("web_searches", 0)

    @property
    def unpriced_charges(self) -> list[tuple[Phrase, int]]:
        """`unpriced_units` with each unit's label."""
        return [(CHARGED[unit].label(), count) for unit, count in sorted(self.unpriced_units.items())]

    @property
    def incomplete(self) -> bool:
        """Whether the money leaves out something that has no price."""
        return bool(self.unpriced_models or self.unpriced_units)

    @property
    def is_lower_bound(self) -> bool:
        """Whether the money leaves out anything: what has no price, or tokens that were not logged."""
        return self.incomplete or self.usage_unknown_calls > 0

    def figures(self) -> dict[str, Any]:
        money = {name: as_text(getattr(self, name)) for name in ("estimated", "actual", "gap")}
        counts = {name: getattr(self, name) for name in ("calls", "unpriced_calls", "usage_unknown_calls")}
        return counts | money


def rows_by(rows: Iterable[R], key: Callable[[R], K]) -> dict[K, list[R]]:
    groups: defaultdict[K, list[R]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def sums_by(totals: Iterable[Total], key: Callable[[Total], K]) -> dict[K, Sums]:
    groups: defaultdict[K, Sums] = defaultdict(Sums)
    for total in totals:
        groups[key(total)].add(total)
    return dict(groups)


def across_days(totals: Iterable[Total]) -> list[Total]:
    """Rows that differ only in their day, added up under the first one's."""

    def terms(row: Total) -> Hashable:
        return row.shape, row.rate_class, row.tag, id(row.actual_tariff), id(row.estimated_tariff), row.priced

    def joined(rows: list[Total]) -> Total:
        sums = {name: sum(map(attrgetter(name), rows)) for name in _ADDED}
        return replace(rows[0], usage=usage_of(rows), **sums)

    return [joined(rows) if rows[1:] else rows[0] for rows in rows_by(totals, terms).values()]


def usage_of(totals: Iterable[Total]) -> Usage:
    return Usage(*summed(total.usage for total in totals))


def report(totals: list[Total]) -> dict[str, Any]:
    """The JSON of `GET /report` and `budgetui report`."""
    whole = Sums.of(totals)
    months = sums_by(totals, lambda total: (total.day.year, total.day.month))
    routes = sorted(
        sums_by(totals, lambda total: total.route).items(),
        key=lambda item: (-item[1].actual, -item[1].calls, item[0].requested or "", item[0].served or ""),
    )
    return {
        **whole.figures(),
        "usage": asdict(usage_of(totals)),
        "unpriced_models": sorted(whole.unpriced_models),
        "unpriced_searches": whole.unpriced_searches,
        "unpriced_units": whole.unpriced_units,
        "own_costs": [check.as_json() for check in own_cost_checks(totals)],
        "months": [
            {"month": f"{year}-{month:02}", **months[year, month].figures()} for year, month in sorted(months)
        ],
        "routes": [
            {"requested": route.requested, "served": route.served, "kind": route.kind.value, **sums.figures()}
            for route, sums in routes
        ],
    }
