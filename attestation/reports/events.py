"""What happened in a period: listed under the charts, and marked on them by number."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import chain
from typing import Literal

from django.urls import reverse
from django.utils.translation import gettext

from attestation.months import Month, days_name
from attestation.prices.book import price_changes
from attestation.reports.analysis.incidents import Incident, find_incidents
from attestation.reports.analysis.snapshots import find_snapshot_moves
from attestation.reports.hooks import markers
from attestation.reports.period import Period
from attestation.reports.spikes import about_size
from attestation.reports.wording import at_least, call_count, has_price, route_name
from budgetui.figures import number, percent
from budgetui.ledger.sums import Sums


@dataclass(frozen=True)
class Event:
    first: date
    last: date
    title: str
    url: str
    detail: str = ""
    kind: Literal["event", "incident", "no calls", "spike"] = "event"

    @property
    def days(self) -> str:
        return days_name(self.first, self.last)

    @property
    def warning(self) -> str:
        """The name of its status, where it is one."""
        names = {"incident": gettext("Incident"), "no calls": gettext("No calls"), "spike": gettext("Spike")}
        return names.get(self.kind, "")


def events_of(period: Period) -> list[Event]:
    added = chain(*markers(period.team, period.first, period.last))
    return _in_order(
        period,
        *_spikes(period),
        *drift_events_of(period),
        *_price_changes(period),
        *(Event(marker.day, marker.day, str(marker.label), marker.url) for marker in added),
    )


def drift_events_of(period: Period) -> list[Event]:
    """Those that bear on which model answered."""
    return _in_order(period, *_incidents(period), *_silences(period), *_snapshot_moves(period))


def _in_order(period: Period, *events: Event) -> list[Event]:
    inside = (event for event in events if event.first <= period.last and event.last >= period.first)
    return sorted(inside, key=lambda event: event.first)


def _spikes(period: Period) -> Iterator[Event]:
    for spike in period.spikes(period.first, period.last):
        url, size = period.page.spike_url(spike.day), str(about_size(period.team, spike))
        yield Event(spike.day, spike.day, gettext("An unusually expensive day"), url, size, "spike")


def _incidents(period: Period) -> Iterator[Event]:
    routes = {row.route for row in period.joined}
    for incident in find_incidents(period.around):
        if incident.route in routes:
            calls = period.page.between(incident.first, incident.last).on(incident.route)
            title, detail = route_name(incident.route), " ".join(_sentences_about(incident, period))
            yield Event(incident.first, incident.last, title, calls.calls_url, detail, "incident")


def _sentences_about(incident: Incident, period: Period) -> Iterator[str]:
    exchange = period.rates.over(Month.of(row.day) for row in incident.rows)
    sums, money = Sums.of(exchange.totals(incident.rows)), exchange.currency.money
    shares = {"share": percent(incident.share, 0), "usual": percent(incident.usual_share, 0)}
    text = gettext("%(calls)s, %(share)s of those that asked for it, against the usual %(usual)s.")
    yield text % {"calls": call_count(sums.calls), **shares}
    if not has_price(sums):
        text = gettext("They have no price.")
    elif sums.gap > 0:
        text = gettext("They cost %(cost)s, %(gap)s more than estimated.")
    elif sums.gap < 0:
        text = gettext("They cost %(cost)s, %(gap)s less than estimated.")
    else:
        text = gettext("They cost %(cost)s, the same as at the requested model’s prices.")
    yield text % {"cost": at_least(sums, money(sums.actual)), "gap": money(abs(sums.gap))}
    if incident.route.expected:
        yield gettext("This is an expected fallback.")
    if incident.unfinished:
        yield gettext("It had not ended by then.")
    if incident.first < period.first or incident.last > period.last:
        yield gettext("These figures include its days outside this period.")


def _silences(period: Period) -> Iterator[Event]:
    uploads = reverse("uploads:list", args=[period.team.slug])
    for silence in period.silences:
        detail = gettext("The days around it have about %(calls)s each.") % {
            "calls": call_count(silence.usual_calls)
        }
        yield Event(silence.first, silence.last, gettext("A log may be missing"), uploads, detail, "no calls")


def _snapshot_moves(period: Period) -> Iterator[Event]:
    routes = {row.route for row in period.joined}
    for move in find_snapshot_moves(period.around):
        if move.route in routes:
            names = {"requested": move.route.requested, "served": move.route.served, "earlier": move.earlier}
            title = gettext("%(requested)s began to resolve to %(served)s") % names
            calls = period.page.between(move.day, period.last).on(move.route)
            yield Event(
                move.day, move.day, title, calls.calls_url, gettext("It was %(earlier)s before.") % names
            )


def _price_changes(period: Period) -> Iterator[Event]:
    last_used = {row.model: row.utc_day for row in sorted(period.rows, key=lambda row: row.utc_day)}
    by_day: defaultdict[date, list[str]] = defaultdict(list)
    for change in price_changes(period.team, sorted(last_used), period.first, period.last):
        if change.day <= last_used[change.model]:
            by_day[change.day].append(str(change.text))
    prices = reverse("prices:list", args=[period.team.slug])
    for day, texts in by_day.items():
        title = gettext("The prices of %(count)s models changed") if texts[1:] else gettext("A price changed")
        detail = "; ".join(texts[:2]) + ("; …" if texts[2:] else ".")
        yield Event(day, day, title % {"count": number(len(texts))}, prices, detail)
