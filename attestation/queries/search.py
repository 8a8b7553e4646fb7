"""A filter, worked out for one team: its days, its shapes, and the daily totals that it covers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, date, timedelta
from functools import cached_property

from django.db.models import Case, DateField, F, Min, Q, QuerySet, Sum, Value, When
from django.db.models.functions import Substr

from attestation.models import DayTotal
from attestation.prices.book import book_for
from attestation.storage.dimensions import stored_shapes
from attestation.storage.totals import Counted, as_text, counted, on_utc_days, read_totals
from budgetui.base.teams.models import Team
from budgetui.catalog.book import PriceBook
from budgetui.ledger.costs import Total, pricing_with
from budgetui.ledger.filters import UNPRICED, Filter
from budgetui.ledger.shapes import Shape
from budgetui.ledger.tally import COUNTS
from budgetui.ledger.times import day_start

# Any day may be asked for, but date arithmetic fails at the calendar's ends.
_EARLIEST, _LATEST = date(1900, 1, 1), date(9000, 1, 1)

# The numbers of shapes, by the UTC days on which their price may change, newest first. None is any day.
PricePeriods = dict[tuple[date, ...] | None, list[int]]


class CallSearch:
    def __init__(self, team: Team, where: Filter, book: PriceBook | None = None) -> None:
        self.team, self.where = team, where
        self.pricing = pricing_with(book or book_for(team))
        self.zone = UTC if where.utc else team.zone
        self.first = min(max(where.first or _EARLIEST, _EARLIEST), _LATEST)
        self.last = min(max(where.last or _LATEST, _EARLIEST), _LATEST)
        self._days = range(day_start(self.first, self.zone), day_start(self.last + timedelta(1), self.zone))
        self.times = self._days  # A caller may narrow it.

    @property
    def is_every_call_of_its_days(self) -> bool:
        where = self.where
        return self.times == self._days and where == Filter(first=where.first, last=where.last, utc=where.utc)

    @cached_property
    def shapes(self) -> dict[int, Shape]:
        """All of the team's. Read them after whatever refers to them, or a new one may be missed."""
        return stored_shapes(self.team)

    @cached_property
    def admitted(self) -> dict[int, Shape]:
        route, provider = self.pricing.route, self.pricing.provider
        return {
            pk: shape
            for pk, shape in self.shapes.items()
            if self.where.admits(shape, route(shape.requested, shape.served), provider(shape))
        }

    def price_periods(self, first: date, last: date) -> PricePeriods:
        """Shapes whose price is constant over these UTC days are left out."""
        periods: PricePeriods = defaultdict(list)
        for pk, shape in self.admitted.items():
            if (days := self.pricing.change_days(shape)) is None:
                periods[None].append(pk)
            elif within := sorted((day for day in days if first < day <= last), reverse=True):
                periods[tuple(within)].append(pk)
        return periods

    def priced(self, rows: Iterable[Counted], tag: str = "") -> list[Total]:
        totals = self.pricing.totals(rows, tag)
        return [total for total in totals if not total.priced] if self.where.only == UNPRICED else totals

    def stored_totals(self) -> QuerySet[DayTotal]:
        totals = DayTotal.objects.filter(team=self.team)
        if len(self.admitted) < len(self.shapes):
            totals = totals.filter(shape__in=self.admitted)
        if self.where.utc:
            return on_utc_days(totals, self.first, self.last)
        return totals.filter(day__range=(self.first, self.last))

    def read(self, totals: QuerySet[DayTotal], by_month: bool) -> Iterator[Counted]:
        """`by_month` has the database add up the days of each month that share their prices."""
        if not by_month:
            return read_totals(self.team, totals)
        day = "utc_day" if self.where.utc else "day"
        days = totals.order_by("day").values_list("day", flat=True)
        if not (first := days.first()) or not (last := days.last()):
            return iter(())
        periods = self.price_periods(first - timedelta(1), last + timedelta(1))
        whens = [
            When(Q(shape__in=shapes), then=F("utc_day") if starts is None else _period_in(starts))
            for starts, shapes in periods.items()
        ]
        month = Substr(as_text(day), 1, 7)
        grouped = totals.values(
            "shape_id", "tier", "clock", month=month, period=Case(*whens, output_field=DateField())
        )
        sums = {f"all_{name}": Sum(name) for name in COUNTS}
        firsts = {"first_day": as_text(Min("day")), "first_utc_day": as_text(Min("utc_day"))}
        summed = grouped.annotate(**firsts, **sums)
        rows = summed.values_list("first_day", "first_utc_day", "shape_id", "tier", "clock", *sums)
        return counted(self.team, list(rows))


def _period_in(starts: tuple[date, ...]) -> Case:
    return Case(*(When(utc_day__gte=start, then=Value(start)) for start in starts))
