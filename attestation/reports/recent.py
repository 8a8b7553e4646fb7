"""The 30 days up to the newest call, beside the 30 before. They are the days that Explore opens with."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property

from attestation.months import Month
from attestation.queries.conversations import OF_A_STEP
from attestation.queries.totals import calls_kept_from, tag_keys
from attestation.reports.comparable import ComparedDays, obstacle_between, undated_calls
from attestation.reports.comparison import Move, moves_between
from attestation.reports.dimensions import dimension_name, spelled, usual_key, value_name
from attestation.reports.exploring import DEFAULT_DAYS, CostChange, as_many_before, last_days
from attestation.reports.period import Period
from attestation.reports.selection import Selection
from attestation.reports.spending import Spender, calls_of
from budgetui.ledger.grouping import MODEL, Group, tag_dimension
from budgetui.ledger.sums import usage_of
from budgetui.ledger.tags import CONVERSATION


@dataclass(frozen=True)
class Mover:
    name: str
    change: CostChange
    url: str


class RecentDays:
    def __init__(self, page: Selection, span: tuple[date, date]) -> None:
        self.page, self.span, self.today = page, span, page.team.today()
        first, last = last_days(DEFAULT_DAYS, span[1])
        month = Month.of(self.today)
        read = Period.read(page, first, max(last, month.last))
        self.period, self.this_month = read.nearby(first, last), read.nearby(month.first, month.last)
        earlier = read.nearby(*as_many_before(first, last))
        is_alike = earlier.currency == self.period.currency
        # In one currency, which is dollars if either lacks a rate.
        self.earlier, self.later = (
            each if is_alike else each.in_dollars() for each in (earlier, self.period)
        )

    @property
    def is_current(self) -> bool:
        """Last night's log may not have come yet."""
        return abs((self.today - self.period.last).days) <= 1

    @property
    def is_old(self) -> bool:
        return self.period.last < self.today and not self.is_current

    @property
    def all_time_url(self) -> str:
        """Empty if these days hold every call."""
        return self.page.between(*self.span).explore_url() if self.span[0] < self.period.first else ""

    @property
    def explore_url(self) -> str:
        return self.page.between(None, self.period.last).explore_url()

    @cached_property
    def whole(self) -> Spender:
        """For its share of cached tokens, and not for its money."""
        return Spender(Group((), self.period.sums, usage_of(self.period.joined)))

    @cached_property
    def undated_calls(self) -> int:
        return undated_calls(self.period.joined)

    @cached_property
    def obstacle(self) -> str:
        periods = (self.earlier, self.later)
        return obstacle_between(
            *(ComparedDays(self.page, each.first, each.last, each.sums) for each in periods)
        )

    @property
    def change(self) -> CostChange | None:
        return None if self.obstacle else CostChange(self.earlier.sums.actual, self.later.sums.actual)

    @cached_property
    def mover(self) -> Mover | None:
        """The model, or the value of the tag that names an owner, whose cost changed most."""
        movers = [] if self.obstacle else filter(None, map(self._mover_of, self._dimensions()))
        return max(movers, key=lambda each: abs(each.change.amount), default=None)

    def _dimensions(self) -> list[str]:
        """Calls that have expired took their tags with them."""
        team, narrowed_by = self.page.team, dict(self.page.where.tags)
        keys = [key for key in tag_keys(team) if key not in (CONVERSATION, *OF_A_STEP, *narrowed_by)]
        has_tags = keys and (calls_kept_from(team) or date.min) <= self.earlier.first
        return [tag_dimension(usual_key(keys)), MODEL] if has_tags else [MODEL]

    def _mover_of(self, dimension: str) -> Mover | None:
        moves = moves_between(self.earlier, self.later, dimension)
        # Where a tag came into use or went out of it, its values moved and the spend did not.
        if not moves or not moves[0].value or not moves[0].change or _was_retagged(moves):
            return None
        move, name = moves[0], value_name(dimension, moves[0].value)
        days = self.page.between(None, (self.later if move.after else self.earlier).last)
        return Mover(
            name if dimension == MODEL else f"{dimension_name(dimension)}: {name}",
            CostChange(move.before, move.after),
            (calls_of(days, [dimension], (move.value,)) or days).explore_url(spelled(dimension)),
        )


def _was_retagged(moves: list[Move]) -> bool:
    untagged = sum(move.change for move in moves if not move.value)
    return -untagged / moves[0].change > Decimal("0.5")
