"""From one month's actual cost to the next's, one cause at a time.

Token spend is a product down a tree: calls × each model's share × tokens a call × the cached share ×
each rate class's share × the rate. Each step moves one more of those factors from its earlier value to
its later one, so the first level is the earlier cost, the last is the later cost, and nothing is left over.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction

from budgetui.catalog.names import model_key
from budgetui.catalog.units import UNITS
from budgetui.ledger.costs import ZERO, Total
from budgetui.ledger.money import dollars


class ChangeCause(StrEnum):
    """The values are written to CSV."""

    VOLUME = "Volume"
    MIX = "Model mix"
    TOKENS = "Tokens a call"
    CACHE = "Cache use"
    RATE_CLASS = "Batch, speed and tier"
    PRICE = "Price changes"
    ATTEMPTS = "Billed fallback attempts"
    EXTRAS = "Searches and extra work"
    EXCHANGE = "Exchange rate"  # only in another currency than dollars


FACTORS = (
    ChangeCause.VOLUME,
    ChangeCause.MIX,
    ChangeCause.TOKENS,
    ChangeCause.CACHE,
    ChangeCause.RATE_CLASS,
    ChangeCause.PRICE,
)
CHARGES = (ChangeCause.ATTEMPTS, ChangeCause.EXTRAS)

# Units in one group stand in for each other as caching changes.
TOKEN_GROUPS = {unit.name: unit.cached or unit.name for unit in UNITS if unit.side != "fee"}


@dataclass(frozen=True)
class ChangeStep:
    cause: ChangeCause
    by_model: dict[str, Decimal]  # keyed by `model_key`, largest first

    @property
    def amount(self) -> Decimal:
        return sum(self.by_model.values(), ZERO)

    def times(self, rate: Decimal) -> "ChangeStep":
        return ChangeStep(self.cause, {model: amount * rate for model, amount in self.by_model.items()})


@dataclass
class _Node:
    quantity: int = 0
    attos: int = 0
    children: dict[Hashable, "_Node"] = field(default_factory=dict)

    def child(self, key: Hashable) -> "_Node":
        if key not in self.children:
            self.children[key] = _Node()
        return self.children[key]


class _Spend:
    """One period's priced calls: a tree of token spend for each model, and the charges beside it."""

    def __init__(self, rows: Iterable[Total]) -> None:
        self.models: defaultdict[str, _Node] = defaultdict(_Node)
        self.other: defaultdict[tuple[ChangeCause, str], int] = defaultdict(int)
        for row in rows:
            if row.priced:
                self._add(row)
        self.calls = sum(model.quantity for model in self.models.values())

    def _add(self, row: Total) -> None:
        name = model_key(row.shape.call_model)
        model = self.models[name]
        model.quantity += row.calls
        rate_class = (row.route, row.shape.provider, row.rate_class)
        for unit, quantity, each in row.charged(row.actual_tariff) if row.actual_tariff else ():
            attos = quantity * each
            if row.part != "call" or unit not in TOKEN_GROUPS:
                cause = ChangeCause.ATTEMPTS if row.part == "declined" else ChangeCause.EXTRAS
                self.other[cause, name] += attos
                continue
            node = model
            node.attos += attos
            for key in (TOKEN_GROUPS[unit], unit, rate_class):
                node = node.child(key)
                node.quantity += quantity
                node.attos += attos


def explain_change(earlier: Iterable[Total], later: Iterable[Total]) -> list[ChangeStep]:
    """A step for every cause. Together they are the later actual cost minus the earlier."""
    before, after = _Spend(earlier), _Spend(later)
    amounts: dict[ChangeCause, dict[str, int]] = {cause: {} for cause in (*FACTORS, *CHARGES)}
    for name in sorted(before.models.keys() | after.models.keys()):
        levels = _levels(before, after, name)
        for cause, start, end in zip(FACTORS, levels[:-1], levels[1:], strict=True):
            amounts[cause][name] = end - start
        for cause in CHARGES:
            amounts[cause][name] = after.other[cause, name] - before.other[cause, name]
    return [ChangeStep(cause, _largest_first(by_model)) for cause, by_model in amounts.items()]


def _levels(before: _Spend, after: _Spend, name: str) -> list[int]:
    """One model's token spend at the start, and after each factor has moved."""
    old, new = before.models[name], after.models[name]
    grown = Fraction(old.attos * after.calls, before.calls) if before.calls else new.attos
    deeper = [_cost(old, new, moved) for moved in range(len(FACTORS) - 1)]
    return [old.attos, round(grown), *map(round, deeper)]


def _cost(old: _Node | None, new: _Node, moved: int) -> Fraction:
    """What `new` would cost with only its top `moved` factors at their later values."""
    # What did not exist before has no earlier factors, so all of its cost belongs to its arrival.
    if old is None or not old.quantity:
        return Fraction(new.attos)
    if moved == 0:
        return Fraction(old.attos * new.quantity, old.quantity)
    if not new.children:
        return Fraction(new.attos)
    costs = (_cost(old.children.get(key), child, moved - 1) for key, child in new.children.items())
    return sum(costs, Fraction(0))


def _largest_first(attos: dict[str, int]) -> dict[str, Decimal]:
    ranked = sorted(attos.items(), key=lambda item: -abs(item[1]))
    return {name: dollars(amount) for name, amount in ranked if amount}
