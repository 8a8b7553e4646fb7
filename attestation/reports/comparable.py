"""Whether two runs of days can be compared. Days that were not logged would read as a rise or a fall."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from django.utils.formats import date_format
from django.utils.translation import gettext

from attestation.models import DayTotal
from attestation.months import days_name
from attestation.queries.totals import day_span, totals
from attestation.reports.selection import Selection
from attestation.reports.wording import has_price, lacks_usage
from budgetui.ledger.costs import Total
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import Sums

# Any 30 days hold from 8 to 10 days of weekends.
DAYS_APART, IN_DAYS = 2, 30
MOST_SHARE_APART = 0.25
MOST_UNDATED = 0.05


def undated_calls(rows: Iterable[Total]) -> int:
    return sum(row.calls for row in rows if row.shape.time_assigned)


@dataclass(frozen=True)
class ComparedDays:
    page: Selection
    first: date
    last: date
    sums: Sums

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    def days_logged(self) -> int:
        """Of all the team's calls: a customer that was quiet for a week is no missing log."""
        rows = DayTotal.objects.filter(team=self.page.team, day__range=(self.first, self.last))
        return rows.values("day").distinct().count()

    def lacks_times(self) -> bool:
        team, where = self.page.team, self.page.between(self.first, self.last).where
        # The daily totals are asked first, since a filter by tag reads every call.
        if not totals(team, Filter(first=self.first, last=self.last, only="undated")):
            return False
        return undated_calls(totals(team, where)) > MOST_UNDATED * self.sums.calls


def obstacle_between(earlier: ComparedDays, later: ComparedDays) -> str:
    """Why a change would mislead, or "" if it would not."""
    periods, span = (earlier, later), day_span(later.page.team)
    if span and span[0] > earlier.first:
        return gettext("The logs begin on %(day)s") % {"day": date_format(span[0])}
    if earlier.sums == Sums():
        return gettext("No calls in %(days)s") % {"days": days_name(earlier.first, earlier.last)}
    if any(not has_price(each.sums) or lacks_usage(each.sums) for each in periods):
        return gettext("The cost of one period is unknown")
    if any(each.lacks_times() for each in periods):
        return gettext("Some calls have no logged time")
    before, now = earlier.days_logged(), later.days_logged()
    if abs((earlier.length - before) - (later.length - now)) > _idle_days_allowed(later.length):
        return gettext("Days with calls: %(now)s, against %(before)s before") % {"now": now, "before": before}
    return ""


def _idle_days_allowed(length: int) -> float:
    """How many more days without calls one period may have than the other."""
    return min(DAYS_APART * max(length / IN_DAYS, 1), MOST_SHARE_APART * length)
