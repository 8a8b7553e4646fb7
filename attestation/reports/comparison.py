"""A month beside the one before it."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from django.utils.translation import gettext

from attestation.currency.exchange import Exchange
from attestation.months import Month, day_name, days_name
from attestation.queries.groups import costs_by
from attestation.reports.analysis.change import ChangeCause, ChangeStep, explain_change
from attestation.reports.period import Period
from attestation.reports.reviews import ReportFigures
from attestation.reports.wording import has_price
from budgetui.ledger.costs import ZERO
from budgetui.ledger.grouping import MODEL

MOVES_LISTED = 8


class Move(NamedTuple):
    value: str | None  # None stands for all the values that are not listed
    before: Decimal
    after: Decimal
    has_price: bool = True

    @property
    def change(self) -> Decimal:
        return self.after - self.before


def _costs(period: Period, dimension: str) -> dict[str, Decimal | None]:
    """In the period's currency. None is a value with no price."""
    if dimension == MODEL:
        return {model: sums.actual if has_price(sums) else None for model, sums in period.models.items()}
    costs: dict[str, Decimal | None] = {}
    for first, last, rate in period.exchange.runs(period.first, period.last):
        for value, cost in costs_by(period.team, period.page.between(first, last).where, dimension).items():
            costs[value] = costs.get(value) if cost is None else (costs.get(value) or ZERO) + cost * rate
    return costs


def _move(value: str, before: Decimal | None, after: Decimal | None) -> Move:
    return Move(value, before or ZERO, after or ZERO, bool(before or after) or None not in (before, after))


def moves_between(earlier: Period, later: Period, dimension: str) -> list[Move]:
    """Largest first."""
    before, after = (_costs(period, dimension) for period in (earlier, later))
    moves = [_move(value, before.get(value, ZERO), after.get(value, ZERO)) for value in before | after]
    return sorted(moves, key=lambda each: (-abs(each.change), -each.after, each.value))


@dataclass(frozen=True)
class MonthComparison:
    """Both months are in one currency, which is dollars if either has no exchange rate."""

    period: Period
    span: tuple[date, date]  # of the team's calls

    @property
    def month(self) -> Month:
        return Month.of(self.period.first).previous

    @cached_property
    def later(self) -> Period:
        period = self.period.in_dollars() if self.exchange.missing else self.period
        return period.nearby(period.first, self.until) if self.is_partial else period

    @cached_property
    def exchange(self) -> Exchange:
        return self.period.rates.over([self.month, self.month.next])

    @cached_property
    def whole(self) -> Period:
        return self.later.nearby(self.month.first, self.month.last)

    @cached_property
    def until(self) -> date:
        """The last day that is compared. The rest of today, or days not yet logged, would read as a fall."""
        yesterday = self.period.team.today() - timedelta(1)
        return min(self.span[1], yesterday) if self.period.is_open else self.period.last

    @property
    def is_partial(self) -> bool:
        return self.period.first <= self.until < self.period.last

    @property
    def is_too_early(self) -> bool:
        return self.until < self.period.first

    @cached_property
    def earlier(self) -> Period:
        """An open month is held against the same days."""
        if self.is_partial and self.until.day < self.month.last.day:
            return self.later.nearby(self.month.first, self.month.first.replace(day=self.until.day))
        return self.whole

    @property
    def earlier_name(self) -> str:
        return days_name(self.earlier.first, self.earlier.last) if self.is_partial else self.month.name

    @property
    def later_name(self) -> str:
        return days_name(self.period.first, self.until) if self.is_partial else self.month.next.name

    @cached_property
    def is_possible(self) -> bool:
        periods = (self.earlier, self.later)
        return not self.is_too_early and all(period.rows and has_price(period.sums) for period in periods)

    @property
    def difference(self) -> ReportFigures:
        return ReportFigures.of(self.later.sums.figures()) - ReportFigures.of(self.earlier.sums.figures())

    @cached_property
    def caveats(self) -> list[str]:
        """Where days that were not logged would read as a change in spend."""
        caveats = []
        if self.span[0] > self.month.first:
            text = gettext(
                "The logs begin on %(day)s, so volume has grown partly because more days are logged."
            )
            caveats.append(text % {"day": day_name(self.span[0])})
        text = gettext(
            "No calls are logged for %(days)s. If a log is missing, the change in volume is misleading."
        )
        for silence in self.period.silences:
            if any(
                silence.first <= days.last and silence.last >= days.first
                for days in (self.earlier, self.later)
            ):
                caveats.append(text % {"days": days_name(silence.first, silence.last)})
        return caveats

    @cached_property
    def dollar_steps(self) -> list[ChangeStep]:
        return (
            explain_change(self.earlier.dollars_joined, self.later.dollars_joined) if self.is_possible else []
        )

    @cached_property
    def steps(self) -> list[ChangeStep]:
        """At this month's exchange rate, after a step for what that rate does to last month's cost."""
        before, after = (self.exchange.rate(period.first) for period in (self.earlier, self.later))
        steps = [step.times(after) for step in self.dollar_steps]
        if steps and before != after:
            moved = sum((row.actual for row in self.earlier.dollar_rows), Decimal(0)) * (after - before)
            steps.insert(0, ChangeStep(ChangeCause.EXCHANGE, {"": moved}))
        return steps

    def moves(self, dimension: str) -> list[Move]:
        """Largest first, and then all the others as one, so that the changes add up to the whole."""
        moves = moves_between(self.earlier, self.later, dimension)
        if others := moves[MOVES_LISTED:]:
            sums = sum((each.before for each in others), ZERO), sum((each.after for each in others), ZERO)
            moves[MOVES_LISTED:] = [Move(None, *sums)]
        return moves
