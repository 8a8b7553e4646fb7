"""Any run of days, grouped in one or two ways, beside the days before."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property

from django.utils.translation import gettext

from attestation.currency.exchange import Exchange
from attestation.months import Month, days_name, months_between
from attestation.reports.comparable import ComparedDays, obstacle_between
from attestation.reports.dimensions import value_name
from attestation.reports.selection import Selection
from attestation.reports.spending import Spender, Spending, calls_of, exchange_of, spending, spooled_spending
from attestation.reports.wording import has_price, other_values
from budgetui.ledger.costs import ZERO
from budgetui.ledger.grouping import Values, tag_key
from budgetui.ledger.times import FIRST_DAY

DEFAULT_DAYS = 30
# A longer list of values is slower to look up than all of them are to read.
MOST_NAMED = 2000


def last_days(count: int, last: date) -> tuple[date, date]:
    return max(last - timedelta(count - 1), FIRST_DAY), last


def days_chosen(page: Selection, span: tuple[date, date], default_days: int) -> tuple[date, date]:
    """The days in the address, or else those up to the newest call."""
    first, last = page.where.first, page.where.last
    last = last or max(span[1], first or span[1])
    return first or last_days(default_days, last)[0], last


def usual_ranges(span: tuple[date, date], today: date) -> dict[str, tuple[date, date]]:
    this_month = Month.of(today)
    return {
        gettext("30 days"): last_days(DEFAULT_DAYS, span[1]),
        gettext("90 days"): last_days(90, span[1]),
        gettext("This month"): (this_month.first, max(span[1], this_month.first)),
        gettext("Last month"): (this_month.previous.first, this_month.previous.last),
        gettext("All time"): span,
    }


def days_before(first: date, last: date) -> tuple[date, date]:
    """As many whole months, the same days of the month before, or else as many days."""
    months, eve = months_between(first, last), first - timedelta(1)
    if first.day == 1 and last == months[-1].last:
        start = months[0]
        for _ in months:
            start = start.previous
        return start.first, eve
    if first.day == 1 and len(months) == 1:
        return eve.replace(day=1), eve.replace(day=min(last.day, eve.day))
    return as_many_before(first, last)


def as_many_before(first: date, last: date) -> tuple[date, date]:
    eve = first - timedelta(1)
    return eve - (last - first), eve


@dataclass(frozen=True)
class CostChange:
    before: Decimal
    after: Decimal

    @property
    def amount(self) -> Decimal:
        return self.after - self.before

    @property
    def share(self) -> Decimal | None:
        return self.amount / self.before if self.before else None


@dataclass(frozen=True)
class GroupName:
    text: str
    page: Selection | None = None  # the same page, for this value alone

    @cached_property
    def url(self) -> str:
        return self.page.here if self.page else ""


@dataclass(frozen=True)
class ExploredGroup:
    names: list[GroupName]
    spender: Spender
    change: CostChange | None  # None where the periods cannot be compared, or its cost in one is unknown
    share: Decimal | None  # of the whole cost
    chosen: Selection | None = None

    @cached_property
    def calls_url(self) -> str:
        return self.chosen.calls_url if self.chosen else ""

    @property
    def label(self) -> str:
        return " · ".join(name.text for name in self.names)


class Exploration:
    def __init__(self, page: Selection, first: date, last: date, by: list[str], limit: int | None) -> None:
        """With no `limit`, a tag's groups are kept on disk. Read them from `now`, and not as `groups`."""
        self.page, self.first, self.last, self.by = page, first, last, by
        self.chosen = page.between(first, last)
        # The last 30 days are no calendar month, even when they begin on the 1st.
        self._earlier_days = earlier = (days_before if page.where.first else as_many_before)(first, last)
        self.earlier, self.earlier_name = page.between(*earlier), days_name(*earlier)
        self.is_by_tag = any(map(tag_key, by))
        self.exchange = exchange_of(self.chosen)
        self._is_spooled = self.is_by_tag and limit is None
        self.now = (
            spooled_spending(self.chosen, by, self.exchange)
            if self._is_spooled
            else spending(self.chosen, by, self.exchange, limit)
        )

    @property
    def holds_today(self) -> bool:
        """Then its change compares part of a day with whole days."""
        return self.first <= self.page.team.today() <= self.last

    @cached_property
    def change_exchange(self) -> Exchange:
        """The earlier days' own, or dollars if either period lacks a rate."""
        return exchange_of(self.earlier) if self.exchange.rates else Exchange()

    @cached_property
    def before(self) -> Spending:
        if self._is_spooled:
            return spooled_spending(self.earlier, self.by, self.change_exchange)
        return spending(
            self.earlier,
            self.by,
            self.change_exchange,
            among=self.now.listed if len(self.now.spenders) <= MOST_NAMED else None,
        )

    @cached_property
    def obstacle(self) -> str:
        """With one, no group has a change."""
        return obstacle_between(
            ComparedDays(self.page, *self._earlier_days, self.before.whole.group.sums),
            ComparedDays(self.page, self.first, self.last, self.now.whole.group.sums),
        )

    @cached_property
    def groups(self) -> list[ExploredGroup]:
        return [self._group(values, spender) for values, spender in self.now.spenders.items()]

    @cached_property
    def rest(self) -> ExploredGroup | None:
        """With the groups that had spend only before, so that the changes add up to the whole."""
        if (rest := self.now.rest) is None:
            return None
        listed = (self.before.spenders.get(values) for values in self.now.spenders)
        before = self.before.whole.actual - sum(spender.actual for spender in listed if spender)
        names = [GroupName(other_values(self.now.unlisted)), GroupName("")][: len(self.by)]
        return ExploredGroup(names, rest, self._change(before, rest), self._share(rest))

    @property
    def groups_and_rest(self) -> list[ExploredGroup]:
        return [*self.groups, self.rest] if self.rest else self.groups

    @cached_property
    def ended(self) -> Decimal:
        """What the groups that have no calls on these days cost before, where `rest` does not hold them."""
        gone = (
            spender for values, spender in self.before.spenders.items() if values not in self.now.spenders
        )
        return ZERO if self.now.rest or self.obstacle else sum((spender.actual for spender in gone), ZERO)

    @cached_property
    def whole(self) -> ExploredGroup:
        whole = self.now.whole
        change = self._change(self.before.whole.actual, whole)
        return ExploredGroup([], whole, change, self._share(whole), self.chosen)

    def change_of(self, values: Values, spender: Spender) -> CostChange | None:
        earlier = self.before.spenders.get(values)
        is_known = earlier is None or has_price(earlier.group.sums)
        return self._change(earlier.actual if earlier else ZERO, spender) if is_known else None

    def _group(self, values: Values, spender: Spender) -> ExploredGroup:
        change = self.change_of(values, spender)
        names = [self._name(*pair) for pair in zip(self.by, values, strict=True)]
        return ExploredGroup(
            names, spender, change, self._share(spender), calls_of(self.chosen, self.by, values)
        )

    def _name(self, dimension: str, value: str | None) -> GroupName:
        return GroupName(value_name(dimension, value), calls_of(self.page, [dimension], (value,)))

    def _change(self, before: Decimal, now: Spender) -> CostChange | None:
        if self.obstacle or not has_price(now.group.sums):
            return None
        is_converted = self.change_exchange.currency == self.exchange.currency
        return CostChange(before, now.actual if is_converted else now.group.sums.actual)

    def _share(self, spender: Spender) -> Decimal | None:
        whole = self.now.whole.actual
        return spender.actual / whole if whole and has_price(spender.group.sums) else None
