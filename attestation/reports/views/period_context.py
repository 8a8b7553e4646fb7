"""What the overview and a month's page both show."""

from datetime import date
from typing import Any

from attestation.months import Month
from attestation.reports.breakdowns import RouteSums, by_model, by_tag
from attestation.reports.charts.spend import daily_chart
from attestation.reports.comparison import MonthComparison
from attestation.reports.events import events_of
from attestation.reports.period import Period
from attestation.reports.selection import Selection
from attestation.reports.summary import cost_sentence, highlights
from budgetui.base.teams.models import Team
from budgetui.ledger.own_costs import own_cost_checks

ROUTES_LISTED = 15


def period_context(period: Period) -> dict[str, Any]:
    context = {
        "page": period.page,
        "period": period,
        "sums": period.sums,
        "chosen": period.selection,
        "exchange": period.exchange,
        "currency": period.currency,
    }
    if not period.rows:
        return context
    events, own_costs = events_of(period), own_cost_checks(period.rows)
    return context | {
        "events": events,
        "daily_chart": daily_chart(period, events),
        "models": by_model(period),
        "tags": by_tag(period),
        "own_cost_calls": sum(check.calls for check in own_costs),
        "own_cost_differences": [
            (check, period.selection.but(answered=check.model, only="own_cost").calls_url)
            for check in own_costs
            if check.differs
        ],
    }


def month_context(period: Period, span: tuple[date, date] | None) -> dict[str, Any]:
    month = Month.of(period.first)
    context = period_context(period) | {"month": month}
    if not period.rows or span is None:
        return context
    comparison = MonthComparison(period, span)
    name = month.name_without_year if month.first.year == period.team.today().year else month.name
    return context | {
        "summary": cost_sentence(name, period.sums, period.currency, is_open=period.is_open),
        "highlights": highlights(period, comparison),
        "comparison": comparison,
        **reach_of_logs(period.team, month, span),
    }


def route_list(page: Selection, routes: list[RouteSums]) -> dict[str, Any]:
    """A company has hundreds of routes, which only a reader who asks should wait for."""
    listed = routes if ("routes", "all") in page.display else routes[:ROUTES_LISTED]
    return {"routes": listed, "unlisted_routes": len(routes) - len(listed)}


def reach_of_logs(team: Team, month: Month, span: tuple[date, date] | None) -> dict[str, date | None]:
    """The days on which the logs begin and end, where they fall inside the month."""
    if span is None:
        return {}
    first, last = span
    return {
        "logs_begin": first if first > month.first else None,
        # Last night's log may not have come yet, so an open month gets a day's grace.
        "logs_end": last if month.first <= last < month.last and (team.today() - last).days > 1 else None,
    }
