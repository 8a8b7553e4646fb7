"""A run of days under one filter, read once from the totals."""

from collections import Counter, defaultdict
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from operator import attrgetter

from attestation.currency.currencies import Currency
from attestation.currency.exchange import Exchange, RateTable, rate_table
from attestation.models import DayTotal
from attestation.months import Month
from attestation.queries.totals import day_span, totals
from attestation.reports.analysis.forecast import Forecast, forecast
from attestation.reports.analysis.gap import Gap, explain_gap
from attestation.reports.analysis.missing_days import Silence, find_silences
from attestation.reports.analysis.spikes import Spike, find_spikes
from attestation.reports.selection import Selection
from budgetui.base.teams.models import Team
from budgetui.ledger.costs import Total
from budgetui.ledger.sums import Sums, across_days, sums_by

# Enough for the month before, the forecast's sample and the usual drift ahead of an incident.
DAYS_BEFORE = 45
DAYS_AFTER = 14


def logged_span(team: Team) -> tuple[date, date] | None:
    """The first and the newest day with calls. One dated in the future does not count as the newest."""
    span, today = day_span(team), team.today()
    if span is None or span[1] <= today:
        return span
    past = DayTotal.objects.filter(team=team, day__lte=today).order_by("day")
    return span[0], past.values_list("day", flat=True).last() or span[0]


class Period:
    """Its money is in `currency`, apart from `around`, `dollar_rows` and `dollars_joined`."""

    def __init__(
        self, page: Selection, first: date, last: date, around: list[Total], rates: RateTable
    ) -> None:
        self.page, self.team, self.first, self.last = page, page.team, first, last
        self.selection = page.between(first, last)
        # Every route, also on the days nearby: an incident or a silence shows only against those.
        self.around = around
        self.rates = rates

    @classmethod
    def read(cls, page: Selection, first: date, last: date) -> "Period":
        nearby = page.between(first - timedelta(DAYS_BEFORE), last + timedelta(DAYS_AFTER))
        every_route = nearby.but(model=None, requested=None, served=None, answered=None, kind=None)
        return cls(page, first, last, totals(page.team, every_route.where), rate_table(page.team))

    @classmethod
    def of_month(cls, page: Selection, month: Month) -> "Period":
        return cls.read(page, month.first, month.last)

    def nearby(self, first: date, last: date) -> "Period":
        return Period(self.page, first, last, self.around, self.rates)

    def in_dollars(self) -> "Period":
        return Period(self.page, self.first, self.last, self.around, RateTable())

    def _admitted(self, rows: list[Total]) -> list[Total]:
        if not self.page.is_narrowed:
            return rows
        where = self.page.where  # `around` already has only its provider
        return [row for row in rows if where.admits(row.shape, row.route, where.provider or "")]

    @cached_property
    def dollar_rows(self) -> list[Total]:
        first, last = self.first, self.last
        return self._admitted([row for row in self.around if first <= row.day <= last])

    @cached_property
    def exchange(self) -> Exchange:
        days = {row.day for row in self.dollar_rows} or {self.first}
        return self.rates.over(map(Month.of, days))

    @property
    def currency(self) -> Currency:
        return self.exchange.currency

    @cached_property
    def rows(self) -> list[Total]:
        return self.exchange.totals(self.dollar_rows)

    @cached_property
    def dollars_joined(self) -> list[Total]:
        return across_days(self.dollar_rows)

    @cached_property
    def joined(self) -> list[Total]:
        """Far fewer than `rows`, for whatever does not go by day."""
        return across_days(self.rows) if self.exchange.rates else self.dollars_joined

    @cached_property
    def sums(self) -> Sums:
        return Sums.of(self.joined)

    @cached_property
    def days(self) -> dict[date, Sums]:
        return dict(sorted(sums_by(self.rows, attrgetter("day")).items()))

    @cached_property
    def models(self) -> dict[str, Sums]:
        """By the model that answered, most expensive first."""
        models = sums_by(self.joined, attrgetter("shape.model_group")).items()
        return dict(sorted(models, key=lambda item: (-item[1].actual, -item[1].calls, item[0])))

    @cached_property
    def gap(self) -> Gap:
        return explain_gap(self.joined)

    @cached_property
    def silences(self) -> list[Silence]:
        """On these days and those nearby."""
        calls: Counter[date] = Counter()
        for row in self.around:
            calls[row.day] += row.calls
        return find_silences(calls)

    def spikes(self, first: date, last: date) -> list[Spike]:
        """These days may begin up to two weeks before the period."""
        return find_spikes(self._admitted(self.around), first, last)

    @property
    def is_open(self) -> bool:
        return self.first <= self.team.today() <= self.last

    @cached_property
    def forecast(self) -> Forecast | None:
        if not self.is_open:
            return None
        spend: defaultdict[date, Decimal] = defaultdict(Decimal)
        for row in self._admitted(self.around):
            if row.priced:
                spend[row.day] += row.actual
        rate = self.exchange.rate(self.first)
        return forecast({day: dollars * rate for day, dollars in spend.items()}, self.team.today())
