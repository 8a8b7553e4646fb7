"""What the charts over time share: their axes, and the marks for events."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from django.utils.translation import pgettext

from attestation.currency.currencies import Currency
from attestation.reports.events import Event
from budgetui.base.pages.charts import day_ticks

Trace = dict[str, Any]

DAY_MS = 86_400_000


def money_axis(currency: Currency) -> dict[str, Any]:
    return {
        "tickprefix": currency.symbol,
        "tickformat": ",.8~f",
        "tickformatstops": [{"dtickrange": [0.01, 0.5], "value": ",.2f"}],  # $0.10, not $0.1
        "rangemode": "tozero",
        "nticks": 6,
    }


def _start_of(day: date) -> str:
    """A bar is centred on its day's midnight, so the day begins at the noon before."""
    return f"{day - timedelta(1)} 12:00"


def timeline(first: date, last: date, events: Sequence[Event], y_axis: dict[str, Any]) -> dict[str, Any]:
    """A layout with a strip above the plot, for the marks that `event_marks` draws."""
    x_axis = {
        "type": "date",
        "range": [_start_of(first), _start_of(last + timedelta(1))],
        "tickformat": day_ticks(),
        "hoverformat": pgettext("d3 time format", "%a %-d %b %Y"),
        "nticks": 7,
        "ticklabelstandoff": 5,
        **({"dtick": DAY_MS} if (last - first).days < 7 else {}),
    }
    return {
        "xaxis": x_axis,
        "yaxis": {**y_axis, "domain": [0, 0.9 if events else 1]},
        "yaxis2": {"domain": [0.9, 1], "range": [-1, 1], "visible": False, "anchor": "x"},
        "shapes": [_shape(event) for event in events],
        "showlegend": True,
    }


def _shape(event: Event) -> dict[str, Any]:
    span = {"yref": "paper", "y0": 0, "y1": 0.95, "layer": "below"}
    if event.warning:
        ends = {"x0": _start_of(event.first), "x1": _start_of(event.last + timedelta(1))}
        return {**span, **ends, "type": "rect", "fillcolor": "var(--warn-soft)", "line": {"width": 0}}
    line = {"color": "var(--border-strong)", "width": 1, "dash": "dot"}
    return {**span, "type": "line", "x0": event.first, "x1": event.first, "line": line}


def event_marks(first: date, events: Sequence[Event]) -> list[Trace]:
    """Each event's number in the list under the chart. Those of one day share a mark."""
    by_day: defaultdict[date, list[int]] = defaultdict(list)
    for index, event in enumerate(events):
        by_day[max(event.first, first)].append(index)
    marks = {
        "type": "scatter",
        "mode": "markers+text",
        "yaxis": "y2",
        "x": list(by_day),
        "y": [0] * len(by_day),
        "text": [f"{own[0] + 1}{'+' if own[1:] else ''}" for own in by_day.values()],
        "hovertext": ["; ".join(events[index].title for index in own) for own in by_day.values()],
        "hovertemplate": "%{x}<br>%{hovertext}<extra></extra>",
        "links": [events[own[0]].url for own in by_day.values()],
        "marker": {"size": 19, "color": "var(--surface)", "line": {"color": "var(--muted)", "width": 1}},
        "textfont": {"size": 10, "color": "var(--text)"},
        "cliponaxis": False,
        "showlegend": False,
    }
    return [marks] if events else []
