"""Estimated against actual: by day, running through a month, and by month."""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from itertools import accumulate

from django.utils.translation import gettext, gettext_lazy

from attestation.currency.currencies import Currency
from attestation.months import Month, day_name, days_between
from attestation.reports.analysis.forecast import Forecast
from attestation.reports.charts.timeline import Trace, event_marks, money_axis, timeline
from attestation.reports.events import Event
from attestation.reports.period import Period
from attestation.reports.selection import Selection
from attestation.reports.wording import call_count, cost_text, has_price
from budgetui.base.pages.charts import Cell, Chart
from budgetui.figures import number
from budgetui.ledger.sums import Sums

FIGURES = {"estimated": gettext_lazy("Estimated"), "actual": gettext_lazy("Actual")}
VISIBLE_GAP = Decimal("0.02")  # of the tallest bar
HOVER = "%{x}<br>%{hovertext}<extra></extra>"


def _figures_to_draw(groups: Sequence[Sums]) -> list[str]:
    """An estimate that no eye could tell from the actual cost is left to the table."""
    least = VISIBLE_GAP * max((sums.actual for sums in groups), default=0)
    return list(FIGURES) if any(abs(sums.gap) > least for sums in groups) else ["actual"]


def _hover(sums: Sums, currency: Currency) -> str:
    figures = FIGURES if sums.gap else ["actual"]
    parts = [f"{FIGURES[figure]} {cost_text(sums, currency, figure)}" for figure in figures]
    unpriced = [gettext("%(count)s unpriced") % {"count": number(sums.unpriced_calls)}]
    if sums.usage_unknown_calls:
        parts.append(gettext("Calls with usage unknown: %(count)s") % {"count": sums.usage_unknown_calls})
    return " · ".join([*parts, call_count(sums.calls), *(unpriced if sums.unpriced_calls else ())])


def _bars(
    x: Sequence[date | str], groups: Sequence[Sums], links: Sequence[str], currency: Currency
) -> list[Trace]:
    hovers, figures = [_hover(sums, currency) for sums in groups], _figures_to_draw(groups)
    return [
        {
            "type": "bar",
            "name": str(FIGURES[figure]),
            "showlegend": len(figures) > 1,
            "x": x,
            "y": [getattr(sums, figure) if has_price(sums) else None for sums in groups],
            "marker": {"color": f"var(--{figure})"},
            "hovertext": hovers,
            "hovertemplate": HOVER,
            "links": links,
        }
        for figure in figures
    ]


def _columns(first: str) -> list[str]:
    return [first, gettext("Calls"), gettext("Unpriced"), *map(str, FIGURES.values()), gettext("Gap")]


def _row(name: str, url: str, sums: Sums, currency: Currency) -> list[str | Cell]:
    gap = currency.signed_money(sums.gap if has_price(sums) else None)
    costs = (cost_text(sums, currency, figure) for figure in FIGURES)
    return [Cell(name, url), number(sums.calls), number(sums.unpriced_calls), *costs, gap]


def daily_chart(period: Period, events: Sequence[Event]) -> Chart:
    # Plotly sizes bars by the space between them, so the empty days are given too.
    days = {day: period.days.get(day, Sums()) for day in days_between(period.first, period.last)}
    links = {day: period.selection.between(day, day).calls_url for day in days}
    bars = _bars(list(days), list(days.values()), list(links.values()), period.currency)
    return Chart(
        gettext("Estimated and actual cost by day"),
        [*bars, *event_marks(period.first, events)],
        _columns(gettext("Day")),
        [_row(day_name(day), links[day], sums, period.currency) for day, sums in period.days.items()],
        {**timeline(period.first, period.last, events, money_axis(period.currency)), "bargap": 0.25},
    )


def months_chart(page: Selection, months: Mapping[Month, Sums], currency: Currency) -> Chart:
    names, links = [month.short_name for month in months], [page.month_url(month) for month in months]
    return Chart(
        gettext("Estimated and actual cost by month"),
        _bars(names, list(months.values()), links, currency),
        _columns(gettext("Month")),
        [_row(*row, currency) for row in zip(names, links, months.values(), strict=True)],
        {"xaxis": {"type": "category"}, "yaxis": money_axis(currency), "bargap": 0.4, "bargroupgap": 0.06},
    )


def cumulative_chart(period: Period, events: Sequence[Event]) -> Chart:
    currency = period.currency
    days = days_between(period.first, max(period.days) if period.is_open else period.last)
    links = [period.selection.between(period.first, day).calls_url for day in days]
    running = {
        figure: list(accumulate(getattr(period.days.get(day, Sums()), figure) for day in days))
        for figure in FIGURES
    }
    drawn = _figures_to_draw([Sums(estimated=e, actual=a) for e, a in zip(*running.values(), strict=True)])
    traces = [_running_line(figure, days, running[figure], links, currency) for figure in drawn]
    rows: list[list[str | Cell]] = [
        [Cell(day_name(day), link), currency.money(estimated), currency.money(actual)]
        for day, link, estimated, actual in zip(days, links, *running.values(), strict=True)
    ]
    if ahead := period.forecast:
        traces += _forecast_lines(days[-1], period.last, ahead, currency)
        rows.append([gettext("Forecast"), "", _forecast_text(ahead, currency)])
    return Chart(
        gettext("Cost so far, day by day"),
        [*traces, *event_marks(period.first, events)],
        (gettext("Up to"), *map(str, FIGURES.values())),
        rows,
        timeline(period.first, period.last, events, money_axis(currency)),
    )


def _running_line(
    figure: str, days: list[date], amounts: list[Decimal], links: list[str], currency: Currency
) -> Trace:
    name = str(FIGURES[figure])
    return {
        "type": "scatter",
        "mode": "lines" if days[1:] else "markers",
        "name": name,
        "x": days,
        "y": amounts,
        "line": {"color": f"var(--{figure})", "width": 2.5},
        "hovertext": [f"{name} {currency.money(amount)}" for amount in amounts],
        "hovertemplate": HOVER,
        "links": links,
    }


def _forecast_text(ahead: Forecast, currency: Currency) -> str:
    return f"{currency.money(ahead.expected)} ({currency.money(ahead.low)}–{currency.money(ahead.high)})"


def _forecast_lines(start: date, end: date, ahead: Forecast, currency: Currency) -> list[Trace]:
    band = {
        "x": [start, end, end],
        "y": [ahead.spent, ahead.high, ahead.low],
        "fill": "toself",
        "fillcolor": "var(--accent-soft)",
        "line": {"width": 0},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    name = gettext("Forecast")
    middle = {
        "name": name,
        "x": [start, end],
        "y": [ahead.spent, ahead.expected],
        "line": {"color": "var(--actual)", "width": 2, "dash": "dot"},
        "hovertext": [currency.money(ahead.spent), f"{name} {_forecast_text(ahead, currency)}"],
        "hovertemplate": HOVER,
    }
    return [{"type": "scatter", "mode": "lines", **trace} for trace in (band, middle)]
