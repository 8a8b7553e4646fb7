"""Pair what was billed with what was logged, for each provider, model and UTC day."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal

from attestation.bills.comparison.overlap import BillDay
from attestation.bills.readers.statement import WEB_SEARCH
from budgetui.catalog.names import display_name, model_key

ZERO = Decimal(0)
ALL_MODELS = "All models"


@dataclass(frozen=True, kw_only=True)
class Logged:
    """Logged spend on one model on one UTC day."""

    day: date
    provider: str
    model: str
    calls: int = 0
    unpriced: bool = False
    vague_calls: int = 0
    """Priced calls whose log leaves out the cache, or all usage."""
    undated_calls: int = 0
    estimated: Decimal = ZERO
    actual: Decimal = ZERO
    searches: Decimal = ZERO
    """The part of both sums that is web searches."""
    charge: Decimal | None = None
    """The provider's own figure for these calls, where the log has it."""


@dataclass
class Cell:
    """A model's day, another item's day, or a whole day of a bill that is not broken down."""

    provider: str
    day: date
    label: str
    is_item: bool = False
    logged: list[Logged] = field(default_factory=list)
    billed: Decimal = ZERO
    rounded_rows: int = 0
    unfinished: bool = False

    @property
    def calls(self) -> int:
        return sum(row.calls for row in self.logged)

    @property
    def estimated(self) -> Decimal:
        return sum((row.estimated for row in self.logged), ZERO)

    @property
    def actual(self) -> Decimal:
        return sum((row.actual for row in self.logged), ZERO)

    @property
    def difference(self) -> Decimal:
        return self.billed - self.actual

    @property
    def unpriced_calls(self) -> int:
        return sum(row.calls for row in self.logged if row.unpriced)

    @property
    def incomplete(self) -> bool:
        """Whether `actual` leaves out work that has no price, an advisor's included."""
        return any(row.unpriced for row in self.logged)


@dataclass(frozen=True)
class Pairing:
    cells: list[Cell]
    without_logs: list[BillDay]
    """Billed days before the first logged call or after the last."""
    without_bill: list[Logged]


def pair(
    bill_days: Sequence[BillDay],
    logged: Sequence[Logged],
    logged_span: tuple[date, date] | None,
    resolve: Callable[[str], str],
) -> Pairing:
    """`resolve` turns a team's own name for a model into the model's."""
    names = _Names(bill_days, logged, resolve)
    cells = _Cells(names)
    without_logs = []
    for bill_day in bill_days:
        if logged_span and logged_span[0] <= bill_day.day <= logged_span[1]:
            cells.add_bill(bill_day)
        else:
            without_logs.append(bill_day)
    billed_days = {(bill_day.provider, bill_day.day) for bill_day in bill_days}
    without_bill = []
    for row in map(names.with_provider, logged):
        if (row.provider, row.day) in billed_days:
            cells.add_billed_calls(row)
        elif row.charge is not None:
            cells.add_charged_calls(row, row.charge)
        else:
            without_bill.append(row)
    return Pairing(cells.in_order(), without_logs, without_bill)


class _Names:
    """One label for all the spellings and snapshots of a model, in bills and logs."""

    def __init__(
        self, bill_days: Iterable[BillDay], logged: Iterable[Logged], resolve: Callable[[str], str]
    ) -> None:
        self._resolve = resolve
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for row in logged:
            self._spellings[self._key(row.model)].add(row.model)
        self._sellers: dict[str, str] = {}
        for line in (line for bill_day in bill_days for line in bill_day.lines if line.model):
            self._spellings.setdefault(self._key(line.model), {line.model})
            self._sellers[self._key(line.model)] = line.provider

    def label(self, model: str) -> str:
        first, *others = sorted(self._spellings[self._key(model)])
        return display_name(self._resolve(first)) if others else first

    def with_provider(self, row: Logged) -> Logged:
        """A model whose name shows no provider belongs to the one that billed it."""
        return row if row.provider else replace(row, provider=self._sellers.get(self._key(row.model), ""))

    def _key(self, model: str) -> str:
        return model_key(self._resolve(model))


class _Cells:
    def __init__(self, names: _Names) -> None:
        self._names = names
        self._cells: dict[tuple[str, date, bool, str], Cell] = {}
        self._unfinished: set[tuple[str, date]] = set()

    def add_bill(self, bill_day: BillDay) -> None:
        if bill_day.unfinished:
            self._unfinished.add((bill_day.provider, bill_day.day))
        for line in bill_day.lines:
            if not (line.amount or line.model):
                continue
            label = self._names.label(line.model) if line.model else line.item or ALL_MODELS
            cell = self._cell(line.provider, line.day, label, is_item=bool(line.item))
            cell.billed += line.amount
            cell.rounded_rows += line.rounded_rows

    def add_billed_calls(self, row: Logged) -> None:
        searches = self._cells.get((row.provider, row.day, True, WEB_SEARCH))
        if searches and row.searches:
            cost = row.searches
            searches.logged.append(
                Logged(day=row.day, provider=row.provider, model=row.model, estimated=cost, actual=cost)
            )
            row = replace(row, estimated=row.estimated - cost, actual=row.actual - cost)
        named = self._cells.get((row.provider, row.day, False, self._names.label(row.model)))
        lumped = self._cells.get((row.provider, row.day, False, ALL_MODELS))
        (named or lumped or self._model_cell(row)).logged.append(row)

    def add_charged_calls(self, row: Logged, charge: Decimal) -> None:
        cell = self._model_cell(row)
        cell.logged.append(row)
        cell.billed += charge

    def in_order(self) -> list[Cell]:
        return [cell for _, cell in sorted(self._cells.items())]

    def _model_cell(self, row: Logged) -> Cell:
        return self._cell(row.provider, row.day, self._names.label(row.model), is_item=False)

    def _cell(self, provider: str, day: date, label: str, *, is_item: bool) -> Cell:
        new = Cell(provider, day, label, is_item, unfinished=(provider, day) in self._unfinished)
        return self._cells.setdefault((provider, day, is_item, label), new)
