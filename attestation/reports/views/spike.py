from datetime import date, timedelta
from decimal import Decimal

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext

from attestation.currency.exchange import Exchange, exchange_for
from attestation.queries.hours import cost_by_hour, waste_by_hour
from attestation.queries.snapshot import one_moment
from attestation.reports.analysis.spikes import FEWEST_DAYS
from attestation.reports.charts.timeline import money_axis
from attestation.reports.selection import Selection
from attestation.reports.spikes import CACHE, SpikeCause, causes_of, size_of, spikes_of, told
from attestation.reports.views.filtering import ranged_context
from budgetui.base.pages.charts import Chart
from budgetui.base.teams.access import team_page
from budgetui.base.teams.models import Team
from budgetui.ledger.costs import ZERO
from budgetui.ledger.grouping import tag_dimension
from budgetui.ledger.tags import CONVERSATION
from budgetui.ledger.times import MINUTE, day_start, moment


@team_page()
@one_moment()
def spike_list(request: HttpRequest, team: Team) -> HttpResponse:
    context, chosen = ranged_context(request, team, ("from", "to", "model"))
    if chosen:
        context["chosen"], context["fewest_days"] = chosen, FEWEST_DAYS
        context["spikes"] = [
            {"day": spike.day, "url": chosen.spike_url(spike.day), **size_of(team, spike)}
            for spike in reversed(spikes_of(team, chosen.where))
        ]
    return render(request, "reports/spikes.html", context)


@team_page()
@one_moment()
def spike_page(request: HttpRequest, team: Team) -> HttpResponse:
    """The day in `from`. One that a late log has made ordinary still opens, since an alert may lead here."""
    page = Selection.for_report(request, team, with_days=True)
    if (day := page.where.first) is None:
        raise Http404
    page, exchange = page.between(day, day), exchange_for(team, day)
    spike = next(iter(spikes_of(team, page.where)), None)
    causes = causes_of(team, page.where, spike) if spike else []
    context = {
        "page": page,
        "day": day,
        "exchange": exchange,
        "currency": exchange.currency,
        "summary": spike and told(team, spike, causes),
        "causes": [
            (cause, _url(page, cause), *(exchange.convert(each, day) for each in (cause.actual, cause.usual)))
            for cause in causes
        ],
        "hours": _hourly_chart(page, day, exchange, causes[0] if causes else None),
    }
    return render(request, "reports/spike.html", context)


def _url(page: Selection, cause: SpikeCause) -> str:
    if cause.dimension == CACHE:
        return page.savings_url
    if cause.dimension == tag_dimension(CONVERSATION):
        return page.conversation_url(cause.value)
    return page.at(cause.calls(page.where)).explore_url()


def _hours_of(page: Selection, cause: SpikeCause) -> dict[int, Decimal]:
    if cause.dimension != CACHE:
        return cost_by_hour(page.team, cause.calls(page.where))
    waste = waste_by_hour(page.team, page.where)
    return {hour: amount for (own, hour), amount in waste.items() if own == cause.value}


def _hourly_chart(page: Selection, day: date, exchange: Exchange, cause: SpikeCause | None) -> Chart:
    zone, money = page.team.zone, exchange.currency.money
    starts = range(day_start(day, zone), day_start(day + timedelta(1), zone), 60 * MINUTE)
    labels = [f"{moment(start).astimezone(zone):%H:%M}" for start in starts]
    whole, own = cost_by_hour(page.team, page.where), _hours_of(page, cause) if cause else {}
    rest = {hour: cost - own.get(hour, ZERO) for hour, cost in whole.items()}
    parts = [(gettext("Cost"), "actual", whole)]
    if cause:
        parts = [(gettext("Everything else"), "estimated", rest), (str(cause.name), "actual", own)]
    amounts = [[exchange.convert(costs.get(n, ZERO), day) for n in range(len(starts))] for *_, costs in parts]
    traces = [
        {
            "type": "bar",
            "name": name,
            "y": costs,
            "marker": {"color": f"var(--{colour})"},
            "hovertext": [
                f"{label} {name}: {money(cost)}" for label, cost in zip(labels, costs, strict=True)
            ],
            "hovertemplate": "%{hovertext}<extra></extra>",
        }
        for (name, colour, _), costs in zip(parts, amounts, strict=True)
    ]
    # Numbered, since the day on which the clocks go back has one hour twice.
    x_axis = {"tickvals": list(range(0, len(labels), 3)), "ticktext": labels[::3]}
    return Chart(
        gettext("Cost by hour"),
        traces,
        [gettext("Hour"), *(name for name, *_ in parts)],
        [[label, *map(money, costs)] for label, *costs in zip(labels, *amounts, strict=True)],
        {"barmode": "stack", "xaxis": x_axis, "yaxis": money_axis(exchange.currency), "showlegend": True},
    )
