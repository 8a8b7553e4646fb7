from dataclasses import dataclass
from datetime import date
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render

from attestation.currency.exchange import Exchange, RateTable, rate_table, rate_text
from attestation.months import Month
from attestation.queries.snapshot import one_moment
from attestation.queries.totals import day_span, totals
from attestation.reports.analysis.gap import Gap, explain_gap
from attestation.reports.breakdowns import by_route
from attestation.reports.charts.spend import cumulative_chart, months_chart
from attestation.reports.charts.waterfalls import change_waterfall, gap_waterfall
from attestation.reports.comparison import MonthComparison
from attestation.reports.dimensions import dimension_name, spelled, usual_key, value_name
from attestation.reports.divisions import NO_KEY, chargeback_keys
from attestation.reports.exports import csv_download
from attestation.reports.forms import MonthNoteForm
from attestation.reports.hooks import month_panels
from attestation.reports.models import Note, Review
from attestation.reports.month_exports import daily_csv, summary_csv
from attestation.reports.period import Period, logged_span
from attestation.reports.reviews import current_state
from attestation.reports.selection import Selection
from attestation.reports.since_review import SinceReview
from attestation.reports.spending import calls_of
from attestation.reports.summary import cost_sentence, gap_sentences
from attestation.reports.views.period_context import month_context, route_list
from attestation.reports.wording import has_price, lacks_usage
from budgetui.base.pages.charts import Cell
from budgetui.base.teams.access import team_page
from budgetui.base.teams.models import Team
from budgetui.ledger.costs import Total
from budgetui.ledger.grouping import MODEL, tag_dimension
from budgetui.ledger.sums import Sums, across_days, rows_by


@dataclass(frozen=True)
class ListedMonth:
    """In the team's currency if the month has a rate."""

    month: Month
    url: str
    exchange: Exchange
    sums: Sums
    gap: Gap
    since: SinceReview | None
    is_open: bool

    @property
    def rate_text(self) -> str:
        return rate_text(self.exchange.currency, self.exchange.rate(self.month.first))


@team_page()
@one_moment()
def month_list(request: HttpRequest, team: Team) -> HttpResponse:
    page, rates = Selection.for_report(request, team), rate_table(team)
    explore = page.between(*(day_span(team) or (None, None)))
    by_month = rows_by(totals(team, page.where, by_month=True), lambda row: row.day.replace(day=1))
    months = {Month(first): across_days(rows) for first, rows in by_month.items()}
    listed = _listed_months(page, months, rates)
    context: dict[str, Any] = {"page": page, "chosen": page, "entries": listed[::-1], "rates": rates}
    if months:
        exchange = rates.over(months)
        converted = {month: exchange.totals(months[month]) for month in sorted(months)}
        rows = [row for own in converted.values() for row in own]
        with_calls = [each for each in listed if each.month in months]
        newest = [each for each in with_calls if each.month.first <= team.today()] or with_calls
        context |= {
            "summary": _summary(newest[-1]),
            "exchange": exchange,
            "currency": exchange.currency,
            "sums": Sums.of(rows),
            "gap": Gap([step for own in converted.values() for step in explain_gap(own).steps]),
            "months_chart": months_chart(
                page, {m: Sums.of(own) for m, own in converted.items()}, exchange.currency
            ),
            "explore_url": explore.explore_url(),
        }
    return render(request, "reports/months.html", context)


def _summary(newest: ListedMonth) -> str:
    sums, currency = newest.sums, newest.exchange.currency
    cost = cost_sentence(newest.month.name, sums, currency, is_open=newest.is_open)
    return (
        f"{cost} {gap_sentences(sums, newest.gap, currency)}"
        if has_price(sums) and not lacks_usage(sums)
        else cost
    )


def _listed_months(page: Selection, months: dict[Month, list[Total]], rates: RateTable) -> list[ListedMonth]:
    """A reviewed month stays listed when its calls are deleted."""
    team = page.team
    reviews = (
        {} if page.is_narrowed else {Month(each.month): each for each in Review.objects.filter(team=team)}
    )
    listed = []
    for month in sorted({*months, *reviews}):
        dollars, exchange, since = months.get(month, []), rates.over([month]), None
        if review := reviews.get(month):
            since = SinceReview(review, current_state(team, month))
        rows = exchange.totals(dollars)
        figures = Sums.of(rows), explain_gap(rows)
        listed.append(
            ListedMonth(month, page.month_url(month), exchange, *figures, since, team.today() in month)
        )
    return listed


@team_page()
def month_page(request: HttpRequest, team: Team, month: Month) -> HttpResponse:
    return render_month(request, team, month, MonthNoteForm())


@one_moment()
def render_month(request: HttpRequest, team: Team, month: Month, note_form: MonthNoteForm) -> HttpResponse:
    period, span = Period.of_month(Selection.for_report(request, team), month), logged_span(team)
    context = month_context(period, span) | _neighbours(period, span)
    if period.rows and span:
        context |= _change(context["comparison"], request.GET.get("change")) | {
            "cumulative_chart": cumulative_chart(period, context["events"]),
            "gap_chart": gap_waterfall(period) if period.gap.steps else None,
            **route_list(period.page, by_route(period.selection, period.joined)),
        }
    if not period.page.is_narrowed:
        context |= _sign_off(period) | {"note_form": note_form}
        context["panels"] = month_panels(request, team, month.first, month.last)
    return render(request, "reports/month.html", context)


def _neighbours(period: Period, span: tuple[date, date] | None) -> dict[str, Any]:
    month, page = Month.of(period.first), period.page
    return {
        name: Cell(other.name_without_year, page.month_url(other))
        for name, other in {"previous": month.previous, "next": month.next}.items()
        if span and Month.of(span[0]) <= other <= Month.of(span[1])
    }


def _change(comparison: MonthComparison, by: str | None) -> dict[str, Any]:
    if not comparison.is_possible:
        return {}
    offered = {
        spelled(each): each for each in (MODEL, *map(tag_dimension, chargeback_keys(comparison.period.team)))
    }
    dimension = offered.get(by or MODEL, MODEL)
    moves = []
    for move in comparison.moves(dimension):
        period = comparison.later if move.after else comparison.earlier
        calls = calls_of(period.selection, [dimension], (move.value,))
        moves.append((Cell(value_name(dimension, move.value), calls.calls_url if calls else ""), move))
    return {
        "change_chart": change_waterfall(comparison),
        "change_by": dimension_name(dimension),
        "change_options": [(text, dimension_name(each), each == dimension) for text, each in offered.items()],
        "moves": moves,
    }


def _sign_off(period: Period) -> dict[str, Any]:
    team, month = period.team, Month.of(period.first)
    state = current_state(team, month)
    reviews = [SinceReview(review, state) for review in Review.objects.filter(team=team, month=month.first)]
    since = reviews.pop() if reviews else None
    keys = since and (since.changed_keys or sorted(since.reviewed.marks.keys() - {NO_KEY}))
    return {
        "since": since,
        "moved": since.moved_lines(usual_key(keys)) if since and keys else None,
        "earlier_reviews": reviews[::-1],
        "fingerprint": state.fingerprint,
        "notes": Note.objects.filter(team=team, month=month.first),
    }


@team_page()
@one_moment()
def summary_export(request: HttpRequest, team: Team, month: Month) -> HttpResponseBase:
    period = Period.of_month(Selection.for_report(request, team), month)
    return csv_download(
        f"{team.slug}-{month}", summary_csv(period, logged_span(team) or (month.first, month.last))
    )


@team_page()
@one_moment()
def daily_export(request: HttpRequest, team: Team, month: Month) -> HttpResponseBase:
    period = Period.of_month(Selection.for_report(request, team), month)
    return csv_download(f"{team.slug}-{month}-days", daily_csv(period))
