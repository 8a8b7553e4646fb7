from datetime import date, timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh

from attestation.months import Month
from attestation.queries.gate import gate
from attestation.queries.snapshot import one_moment
from attestation.queries.totals import day_span
from attestation.reports import headlines
from attestation.reports.charts.drift import drift_chart
from attestation.reports.charts.waterfalls import gap_waterfall
from attestation.reports.hooks import Headline, largest_saving, overview_panels
from attestation.reports.period import Period, logged_span
from attestation.reports.recent import RecentDays
from attestation.reports.selection import Selection
from attestation.reports.summary import drift_summary, gap_sentences
from attestation.reports.views.period_context import period_context
from attestation.storage.serial_queue import CALLS_QUEUE
from budgetui.base.jobs.running import unfinished_jobs
from budgetui.base.teams.access import team_page
from budgetui.base.teams.models import Team
from budgetui.ledger.gate import Gate
from budgetui.ledger.own_costs import own_cost_checks
from budgetui.ledger.sums import rows_by

# With more calls, what reads each of them is fetched after the page has loaded.
MOST_CALLS_AT_ONCE = 100_000
ALSO_URGENT = 2


@team_page()
@one_moment()
def overview(request: HttpRequest, team: Team) -> HttpResponse:
    page, span = Selection.for_report(request, team), logged_span(team)
    asking = request.headers.get("HX-Trigger")
    if asking == "first-call":
        return HttpResponseClientRefresh() if span else HttpResponse(status=204)
    if span is None:
        return render(request, "reports/welcome.html", {"job": unfinished_jobs(team, CALLS_QUEUE).first()})
    recent, verdict, added = RecentDays(page, span), gate(team), overview_panels(team)
    period = recent.period
    context: dict[str, Any] = {"recent": recent, "panels": [each.panel for each in added]}
    if period.rows:
        theirs = [] if page.is_narrowed else [headline for each in added for headline in each.headlines]
        is_whole = asking == "slow-parts" or period.sums.calls <= MOST_CALLS_AT_ONCE
        context |= _lead(recent, [*theirs, *headlines.from_totals(period, verdict)], is_whole)
    if asking == "slow-parts":
        return render(request, "reports/parts/slow_parts.html", context)
    context |= period_context(period)
    if period.rows:
        context |= _drift(period, verdict) | _links(recent, span)
    return render(request, "reports/overview.html", context)


def _lead(recent: RecentDays, found: list[Headline], is_whole: bool) -> dict[str, Any]:
    """Nothing that is slow to find is urgent. So a page without those parts either has its lead, or waits."""
    period, saving = recent.period, None
    if is_whole:
        saving = largest_saving.first(period.selection, (period.first, period.last), recent.span)
        found = [*found, *headlines.from_change(recent), *filter(None, [saving and saving.headline])]
    lead, *others = headlines.most_useful_first(found)
    return {
        "is_whole": is_whole,
        "saving": saving,
        "lead": lead if is_whole or lead.urgency else None,
        "also_urgent": [each for each in others if each.urgency][:ALSO_URGENT],
    }


def _drift(period: Period, verdict: Gate) -> dict[str, Any]:
    context = {
        "gate": verdict,
        "gap_summary": gap_sentences(period.sums, period.gap, period.currency),
        "drift_summary": drift_summary(period.sums),
    }
    if headlines.gap_matters(period) or (not verdict.ok and period.sums.substituted_calls):
        context["gap_chart"] = period.gap.steps and gap_waterfall(period)
        context["drift_chart"] = drift_chart(period, verdict.rule)
    return context


def _month_of_differing_costs(period: Period) -> Month:
    months = rows_by(period.rows, lambda row: Month.of(row.day))
    return max(
        months, key=lambda month: (any(each.differs for each in own_cost_checks(months[month])), month)
    )


def _links(recent: RecentDays, span: tuple[date, date]) -> dict[str, Any]:
    page, tomorrow = recent.page, recent.today + timedelta(1)
    has_future_calls = (day_span(page.team) or span)[1] > tomorrow
    return {
        "forecast_url": recent.this_month.rows and page.month_url(Month.of(recent.today)),
        "own_costs_url": lambda: page.month_url(_month_of_differing_costs(recent.period)),
        "future_url": page.between(tomorrow, None).calls_url if has_future_calls else None,
    }
