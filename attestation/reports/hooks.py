from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import IntEnum
from typing import NamedTuple

from django.http import HttpRequest

from attestation.months import Month
from attestation.reports.coverage import BillCoverage
from attestation.reports.selection import Selection
from budgetui.base.hooks import Hook, Panel
from budgetui.base.teams.models import Team


@dataclass(frozen=True, order=True)
class ChartMarker:
    """An event to mark on the charts."""

    day: date
    label: str
    url: str = ""


class Urgency(IntEnum):
    NONE = 0
    TOTAL_IN_DOUBT = 1
    NOW = 2
    CALLS_STOPPED = 3


@dataclass(frozen=True)
class Headline:
    """One sentence that could lead the overview. The most urgent wins, and then the most money."""

    kind: str
    text: str
    action: str  # the text of its link
    url: str
    at_stake: Decimal  # in dollars
    urgency: Urgency = Urgency.NONE
    # Asked only of the one that leads, and on a large team's page only once that has loaded.
    detail: Callable[[], object] = str


class OverviewPanel(NamedTuple):
    panel: Panel
    headlines: list[Headline]


class LargestSaving(NamedTuple):
    figure: str
    note: str
    url: str
    per: str = ""  # such as "a month"
    headline: Headline | None = None


# By provider, as exact text with its currency's sign. A review keeps these, and they are compared as text.
BilledAmounts = dict[str, str]

billed_amounts: Hook[[Team, Month], BilledAmounts] = Hook()
bill_coverage: Hook[[Team, Month], BillCoverage | None] = Hook()
# The two days are the first and the last, both included.
markers: Hook[[Team, date, date], Iterable[ChartMarker]] = Hook()
month_panels: Hook[[HttpRequest, Team, date, date], Panel] = Hook()
overview_panels: Hook[[Team], OverviewPanel] = Hook()
# Among the chosen calls, for those days and the team's first and newest day.
largest_saving: Hook[[Selection, tuple[date, date], tuple[date, date]], LargestSaving] = Hook()
