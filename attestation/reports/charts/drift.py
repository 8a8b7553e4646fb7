"""The share of calls that drifted each day, against the gate's threshold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from django.utils.translation import gettext

from attestation.months import day_name
from attestation.reports.charts.timeline import Trace, event_marks, timeline
from attestation.reports.events import Event
from attestation.reports.period import Period
from attestation.reports.wording import call_count
from budgetui.base.pages.charts import Cell, Chart
from budgetui.catalog.names import Kind
from budgetui.figures import number, percent
from budgetui.ledger.gate import GateRule

SHARE_AXIS = {"tickformat": ".1~%", "rangemode": "tozero", "nticks": 6}


def drift_chart(period: Period, rule: GateRule, events: Sequence[Event] = ()) -> Chart:
    tripping: Counter[date] = Counter()
    expected: Counter[date] = Counter()
    trips = {row.route for row in period.joined if row.route.trips_gate(rule.strict)}
    for row in period.rows:
        if row.route in trips:
            tripping[row.day] += row.calls
        elif row.route.expected:
            expected[row.day] += row.calls
    links = {day: _calls_url(period, day, rule) for day in period.days}
    name = gettext("Any difference in spelling") if rule.strict else gettext("Drift")
    traces = [_line(period, name, tripping, links, "var(--actual)")]
    if expected.total():
        traces.append(_line(period, gettext("Expected fallbacks"), expected, links, "var(--series-2)"))
    traces += [_threshold(period, rule), *_unverified_days(period, links), *event_marks(period.first, events)]
    rows: list[list[str | Cell]] = [
        [
            Cell(day_name(day), links[day]),
            *map(
                number, (sums.verified_calls, sums.calls - sums.verified_calls, expected[day], tripping[day])
            ),
            percent(tripping[day] / sums.verified_calls) if sums.verified_calls else gettext("Unknown"),
        ]
        for day, sums in period.days.items()
    ]
    columns = (
        gettext("Day"),
        gettext("Checked"),
        gettext("Unverified"),
        gettext("Expected fallbacks"),
        name,
        gettext("Drift rate"),
    )
    layout = timeline(period.first, period.last, events, SHARE_AXIS)
    return Chart(gettext("Drift rate by day"), traces, columns, rows, layout)


def _calls_url(period: Period, day: date, rule: GateRule) -> str:
    calls = period.selection.between(day, day)
    if period.days[day].substituted_calls and not rule.strict:
        calls = calls.but(kind=Kind.SUBSTITUTED)
    return calls.calls_url


def _line(period: Period, name: str, drifted: Counter[date], links: Mapping[date, str], colour: str) -> Trace:
    checked = {day: sums.verified_calls for day, sums in period.days.items() if sums.verified_calls}
    # A day with nothing checked breaks the line: joining across it would claim a rate.
    days = sorted({*checked, *(day + timedelta(1) for day in checked)})
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": name,
        "x": days,
        "y": [drifted[day] / checked[day] if day in checked else None for day in days],
        "line": {"color": colour, "width": 2},
        "marker": {"size": 5},
        "hovertext": [f"{drifted[day]:,} / {call_count(checked.get(day, 0))}" for day in days],
        "hovertemplate": "%{x}<br>%{y:.1%}: %{hovertext}<extra></extra>",
        "links": [links.get(day, "") for day in days],
        "cliponaxis": False,
    }


def _threshold(period: Period, rule: GateRule) -> Trace:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": gettext("Threshold, %(share)s") % {"share": percent(rule.threshold, 4)},
        "x": [period.first - timedelta(1), period.last + timedelta(1)],
        "y": [rule.threshold] * 2,
        "line": {"color": "var(--muted)", "width": 1.5, "dash": "dash"},
        "hoverinfo": "skip",
    }


def _unverified_days(period: Period, links: Mapping[date, str]) -> list[Trace]:
    days = [day for day, sums in period.days.items() if not sums.verified_calls]
    trace = {
        "type": "scatter",
        "mode": "markers",
        "name": gettext("Unknown"),
        "x": days,
        "y": [0] * len(days),
        "marker": {"symbol": "x-thin-open", "size": 8, "color": "var(--muted)"},
        "hovertext": gettext("Unknown: no call has both names."),
        "hovertemplate": "%{x}<br>%{hovertext}<extra></extra>",
        "links": [links[day] for day in days],
        "cliponaxis": False,
    }
    return [trace] if days else []
