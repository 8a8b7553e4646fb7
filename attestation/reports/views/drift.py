from dataclasses import asdict
from datetime import date
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext

from attestation.hooks import figures_changed
from attestation.models import GateSettings
from attestation.queries.gate import gate, gate_settings
from attestation.queries.snapshot import one_moment
from attestation.reports.breakdowns import by_route, by_tag
from attestation.reports.charts.drift import drift_chart
from attestation.reports.events import drift_events_of
from attestation.reports.exploring import days_chosen, last_days
from attestation.reports.forms import MOST_NEWEST, GateForm
from attestation.reports.period import Period, logged_span
from attestation.reports.selection import Selection
from attestation.reports.summary import drift_summary
from attestation.reports.views.period_context import route_list
from budgetui.base.teams import audit
from budgetui.base.teams.access import team_page, user_of
from budgetui.base.teams.models import Team, Topic
from budgetui.catalog.names import Kind
from budgetui.figures import percent
from budgetui.ledger.filters import Filter
from budgetui.ledger.gate import Gate, GateRule
from budgetui.ledger.times import moment
from budgetui.phrases import sentence

DEFAULT_DAYS = 90
GATE_ROUTES_LISTED = 5

GATE_SET = sentence("gate.set", "Set the gate to %(share)s of %(window)s calls")
STRICT_GATE_SET = sentence("gate.set_strict", "Set the gate to %(share)s of %(window)s calls, strict")


@team_page()
def drift(request: HttpRequest, team: Team) -> HttpResponse:
    page = Selection.for_report(request, team, with_days=True)
    form = GateForm(request.POST if request.method == "POST" else None, gate_settings(team).rule)
    if form.is_valid():
        _save(request, team, form.rule())
        return redirect(page.here)
    with one_moment():
        verdict = gate(team)
        context = {"page": page, "form": form, **_gate_context(page, verdict)}
        if span := logged_span(team):
            context |= _period_context(page, span, verdict.rule)
        return render(request, "reports/drift.html", context)


@transaction.atomic
def _save(request: HttpRequest, team: Team, rule: GateRule) -> None:
    GateSettings.objects.update_or_create(team=team, defaults=asdict(rule))
    figures_changed(team)
    done = (STRICT_GATE_SET if rule.strict else GATE_SET)(
        share=percent(rule.threshold, 4), window=rule.window
    )
    audit.record(team, user_of(request), Topic.SETTINGS, done)
    messages.success(request, gettext("The gate’s settings are saved."))


def _gate_context(page: Selection, verdict: Gate) -> dict[str, Any]:
    if verdict.first_at is None or verdict.last_at is None:
        return {"gate": verdict}
    times = moment(verdict.first_at), moment(verdict.last_at)
    first, last = (time.astimezone(page.team.zone).date() for time in times)
    window = Selection(page.team, Filter(first=first, last=last), page.path)
    routes = [
        (route, calls, window.on(route).calls_url + (f"&newest={calls}" if calls <= MOST_NEWEST else ""))
        for route, calls in verdict.routes.most_common()
        if route.expected or route.trips_gate(verdict.rule.strict)
    ]
    return {
        "gate": verdict,
        "gate_times": times,
        "gate_url": window.here,
        "gate_routes": routes[:GATE_ROUTES_LISTED],
        "gate_unlisted": len(routes[GATE_ROUTES_LISTED:]),
    }


def _period_context(page: Selection, span: tuple[date, date], rule: GateRule) -> dict[str, Any]:
    days = days_chosen(page, span, DEFAULT_DAYS)
    period = Period.read(page, *days)
    events, routes = drift_events_of(period), by_route(period.selection, period.joined)
    lengths = {gettext("30 days"): 30, gettext("90 days"): DEFAULT_DAYS, gettext("12 months"): 365}
    ranges = {name: last_days(length, span[1]) for name, length in lengths.items()}
    by_kind = {kind.value: [each for each in routes if each.route.kind is kind] for kind in Kind}
    return {
        "period": period,
        "chosen": period.selection,
        "sums": period.sums,
        "exchange": period.exchange,
        "currency": period.currency,
        "ranges": [(name, page.between(*own).here, own == days) for name, own in ranges.items()],
        "summary": drift_summary(period.sums),
        "events": events,
        "incidents": sum(event.kind == "incident" for event in events),
        "drift_chart": drift_chart(period, rule, events),
        "kinds": by_kind,
        **route_list(page, by_kind[Kind.SUBSTITUTED]),
        "tags": by_tag(period, by_drift=True),
    }
