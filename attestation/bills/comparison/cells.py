"""Pair what was billed with what was logged, for each provider, model and UTC day."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal

from attestation.bills.comparison.overlap import BillDay
from attestation.bills.readers.statement import ANY_CLAUDE, WEB_SEARCH, end_of_month
from budgetui.catalog.names import display_name, model_key, provider_of

ZERO = Decimal(0)
ALL_MODELS = "All models"
# A smaller difference comes from a provider's floats, or from dividing by an exchange rate.
_NOISE = Decimal("1e-9")

Span = tuple[date, date] | None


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
    by_marketplace: bool = False
    """Anthropic ran them, and a cloud bills them in one line for all models."""


@dataclass
class BillCell:
    """A model's day or month, another item's, or that of a bill that is not broken down."""

    provider: str
    day: date
    label: str
    is_item: bool = False
    logged: list[Logged] = field(default_factory=list)
    billed: Decimal = ZERO
    rounded_coins: Decimal = ZERO
    """The smallest coin of each of the bill's rows that was rounded to one."""
    unfinished: bool = False
    whole_month: bool = False
    partly_logged: bool = False
    """It is a month's, and the logs begin or end within that month."""
    exchanged: bool = False
    charged_in_logs: bool = False
    """Some of `billed` is what the calls' own logs say was charged."""

    @property
    def last_day(self) -> date:
        return end_of_month(self.day) if self.whole_month else self.day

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
    cells: list[BillCell]
    without_logs: list[BillDay]
    """Billed days before the first logged call or after the last."""
    without_bill: list[Logged]
    could_match: list[BillCell]
    """A seller's charges for a model whose calls on that day are logged under its maker, with no bill."""


def pair(
    bill_days: Sequence[BillDay],
    logged: Sequence[Logged],
    logged_span: Span,
    resolve: Callable[[str], str],
    *,
    matched: Collection[str] = (),
    wanted: Callable[[date], bool] = lambda day: True,
) -> Pairing:
    """`resolve` turns a team's own name for a model into the model's.

    The bills of `matched` sellers take calls that are logged under the model's maker. A provider's month that
    is billed as one total is compared whole, under its first day, whichever of its days are `wanted`.
    """
    months = {day.month for day in bill_days if day.whole_month}

    def period(provider: str, day: date) -> tuple[str, date]:
        month = provider, day.replace(day=1)
        return month if month in months else (provider, day)

    bills = [replace(day, day=period(day.provider, day.day)[1]) for day in bill_days]
    bills = [day for day in bills if wanted(day.day) or day.month in months]
    names = _Names(bills, logged, resolve)
    billed = {(day.provider, day.day) for day in bills}
    sellers = sorted({day.provider for day in bills})
    cells = _Cells(names, months, logged_span)

    def resold(row: Logged) -> list[BillCell]:
        if period(row.provider, row.day) in billed or row.provider != provider_of(names.key(row.model)):
            return []
        return [cell for seller in sellers if (cell := cells.naming(row, *period(seller, row.day)))]

    pairing = Pairing([], [day for day in bills if not cells.add_bill(day)], [], [])
    # Offers are found first, since adding calls makes cells that no bill has.
    rows = [(row, resold(row)) for row in map(names.with_provider, logged)]
    for row, offers in rows:
        seller = next((cell.provider for cell in offers if cell.provider in matched), row.provider)
        if (found := period(seller, row.day)) in billed:
            cells.add_billed_calls(replace(row, provider=seller, day=found[1]))
        elif wanted(row.day) and row.charge is not None:
            cells.add_charged_calls(row, row.charge)
        elif wanted(row.day):
            pairing.without_bill.append(row)
            pairing.could_match.extend(offers)
    return replace(pairing, cells=cells.in_order())


def _within(day: date, span: Span) -> bool:
    return span is not None and span[0] <= day <= span[1]


class _Names:
    """One label for all the spellings and snapshots of a model, in bills and logs."""

    def __init__(
        self, bill_days: Iterable[BillDay], logged: Iterable[Logged], resolve: Callable[[str], str]
    ) -> None:
        self._resolve = resolve
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for row in logged:
            self._spellings[self.key(row.model)].add(row.model)
        self._sellers: dict[str, str] = {}
        for line in (line for bill_day in bill_days for line in bill_day.lines if line.model):
            self._spellings.setdefault(self.key(line.model), {line.model})
            self._sellers[self.key(line.model)] = line.provider

    def label(self, model: str) -> str:
        first, *others = sorted(self._spellings[self.key(model)])
        return display_name(self._resolve(first)) if others else first

    def with_provider(self, row: Logged) -> Logged:
        """A model whose name shows no provider belongs to the one that billed it."""
        return row if row.provider else replace(row, provider=self._sellers.get(self.key(row.model), ""))

    def key(self, model: str) -> str:
        key = model_key(self._resolve(model))
        if not key.startswith("gemini-"):
            return key
        # Google's bills leave out a model's release stage, and order its words in their own way.
        words = set(key.replace("native-audio", "live").split("-")) - {"gemini", "preview", "exp"}
        return "-".join(["gemini", *sorted(words)])


class _Cells:
    def __init__(self, names: _Names, months: Collection[tuple[str, date]], logged_span: Span) -> None:
        self._names, self._months, self._logged_span = names, months, logged_span
        self._cells: dict[tuple[str, date, bool, str], BillCell] = {}
        self._unfinished: set[tuple[str, date]] = set()

    def add_bill(self, bill_day: BillDay) -> bool:
        """False, and nothing is added, if the logs cover none of its days."""
        last = end_of_month(bill_day.day) if bill_day.month in self._months else bill_day.day
        if not self._logged_span or last < self._logged_span[0] or bill_day.day > self._logged_span[1]:
            return False
        if bill_day.unfinished:
            self._unfinished.add((bill_day.provider, bill_day.day))
        for line in bill_day.lines:
            if not (line.amount or line.model):
                continue
            label = self._names.label(line.model) if line.model else line.item or ALL_MODELS
            cell = self._cell(line.provider, bill_day.day, label, is_item=bool(line.item))
            cell.billed += line.amount
            cell.rounded_coins += line.rounded_rows * bill_day.coin
            cell.exchanged |= bill_day.currency != "USD"
        return True

    def add_billed_calls(self, row: Logged) -> None:
        searches = self._cells.get((row.provider, row.day, True, WEB_SEARCH))
        if searches and row.searches:
            cost = row.searches
            searches.logged.append(
                Logged(day=row.day, provider=row.provider, model=row.model, estimated=cost, actual=cost)
            )
            row = replace(row, estimated=row.estimated - cost, actual=row.actual - cost)
        lumped = self._cells.get((row.provider, row.day, False, ALL_MODELS))
        (self.naming(row, row.provider, row.day) or lumped or self._model_cell(row)).logged.append(row)

    def naming(self, row: Logged, seller: str, day: date) -> BillCell | None:
        """The seller's cell for the row's model, or for its family."""
        labels = [self._names.label(row.model)]
        if self._names.key(row.model).startswith("claude"):
            labels.insert(0 if row.by_marketplace else 1, ANY_CLAUDE)
        return next(filter(None, (self._cells.get((seller, day, False, label)) for label in labels)), None)

    def add_charged_calls(self, row: Logged, charge: Decimal) -> None:
        cell = self._model_cell(row)
        cell.logged.append(row)
        cell.billed += charge
        cell.charged_in_logs = True

    def in_order(self) -> list[BillCell]:
        for cell in self._cells.values():
            if abs(cell.difference) < _NOISE:
                cell.billed = cell.actual
        return [cell for _, cell in sorted(self._cells.items())]

    def _model_cell(self, row: Logged) -> BillCell:
        return self._cell(row.provider, row.day, self._names.label(row.model), is_item=False)

    def _cell(self, provider: str, day: date, label: str, *, is_item: bool) -> BillCell:
        new = BillCell(provider, day, label, is_item, unfinished=(provider, day) in self._unfinished)
        if (provider, day) in self._months:
            new.whole_month = True
            new.partly_logged = not (
                _within(day, self._logged_span) and _within(new.last_day, self._logged_span)
            )
        return self._cells.setdefault((provider, day, is_item, label), new)
