from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render

from attestation.queries.snapshot import one_moment
from attestation.queries.totals import tag_keys
from attestation.reports.charts.stacked import stacked_chart
from attestation.reports.dimensions import dimension_name, spelled
from attestation.reports.exploring import DEFAULT_DAYS, Exploration, days_chosen
from attestation.reports.exports import csv_download, groups_csv
from attestation.reports.forms import MOST_ROWS, GroupingForm
from attestation.reports.period import logged_span
from attestation.reports.query import query_of
from attestation.reports.selection import Selection
from attestation.reports.views.filtering import near_tags, ranged_context
from budgetui.base.teams.access import team_page
from budgetui.base.teams.models import Team

ROWS = 25


@team_page()
@one_moment()
def explore(request: HttpRequest, team: Team) -> HttpResponse:
    context, chosen = ranged_context(request, team, shown=("from", "to", "by"))
    context["grouping"] = grouping = GroupingForm(request.GET, tag_keys(team))
    if grouping.is_valid() and chosen:
        page, (first, last) = context["page"], context["days"]
        explored = Exploration(page, first, last, grouping.by, grouping.cleaned_data["rows"] or ROWS)
        context |= _results(explored) if explored.now.spenders else {"near_tags": near_tags(page)}
        context["explored"] = explored
    return render(request, "reports/explore.html", context)


def _results(explored: Exploration) -> dict[str, Any]:
    return {
        "chosen": explored.chosen,
        "exchange": explored.exchange,
        "currency": explored.exchange.currency,
        "sums": explored.now.whole.sums,
        "columns": [dimension_name(dimension) for dimension in explored.by],
        "stacked_chart": stacked_chart(explored),
        "export_query": query_of(
            explored.page.but(last=explored.last).where, (("by", spelled(each)) for each in explored.by)
        ),
        "more_rows": min(10 * len(explored.groups), MOST_ROWS) if len(explored.groups) < MOST_ROWS else None,
    }


@team_page()
@one_moment()
def export(request: HttpRequest, team: Team) -> HttpResponseBase:
    page, grouping = (
        Selection.for_report(request, team, with_days=True),
        GroupingForm(request.GET, tag_keys(team)),
    )
    if not grouping.is_valid():
        raise BadRequest(" ".join(str(error) for errors in grouping.errors.values() for error in errors))
    first, last = days_chosen(page, logged_span(team) or (team.today(), team.today()), DEFAULT_DAYS)
    explored = Exploration(page, first, last, grouping.by, limit=None)
    return csv_download(f"{team.slug}-{first}-to-{last}", groups_csv(explored))
