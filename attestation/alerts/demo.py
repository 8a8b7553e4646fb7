"""Budgets sized to the demo's calls, and the alerts that those calls would have raised."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal

from django.utils import timezone
from django.utils.translation import gettext

from attestation.alerts.budgets import status_of
from attestation.alerts.checking import check
from attestation.alerts.models import Alert, AlertKind, Budget
from attestation.alerts.spikes import new_spikes, runaway_alert, spike_alert
from attestation.alerts.states import new_alert
from attestation.alerts.wording import about_gate
from attestation.queries.conversations import Conversations
from attestation.queries.misses import Study, study
from attestation.queries.totals import totals
from budgetui.base.jobs.running import Run
from budgetui.base.teams.demo import changed_by_people
from budgetui.base.teams.models import Team, Topic, User
from budgetui.ledger.filters import Filter
from budgetui.ledger.gate import Gate, GateRule
from budgetui.ledger.routes import Route

# The share of each project's budget that is spent.
SPENT = {"support": Decimal("0.86"), "research": Decimal("1.08")}
HEADROOM = Decimal("1.35")


def load(run: Run, user: User) -> None:
    budgets = list(_budgets(run.team))
    past = [*_past_breaches(run.team), *_past_runaway(run.team), *_past_spikes(run.team)]
    for alert in past:
        alert.quiet = alert.demo = True
    with run.step():
        taken = set(Budget.objects.filter(team=run.team).values_list("name", flat=True))
        Budget.objects.bulk_create(budget for budget in budgets if budget.name not in taken)
        Alert.objects.filter(team=run.team, demo=True).delete()
        Alert.objects.bulk_create(past)
    run.team.refresh_from_db()
    check(run.team, demo=True)


def adopted(team: Team) -> list[Budget]:
    return changed_by_people(team, Topic.BUDGETS, Budget.objects.filter(team=team, demo=True))


def remove(run: Run) -> None:
    with run.step():
        Budget.objects.filter(team=run.team, demo=True).delete()
        Alert.objects.filter(team=run.team, demo=True).delete()


def _budgets(team: Team) -> Iterator[Budget]:
    whole = Budget(team=team, name=gettext("Demo: whole team"), demo=True)
    now = status_of(whole)
    whole.cents = _round_cents(HEADROOM * (now.forecast.expected if now.forecast else now.spent))
    yield whole
    for project, share in SPENT.items():
        name = gettext("Demo: %(name)s") % {"name": project}
        budget = Budget(team=team, name=name, tag_key="project", tag_value=project, demo=True)
        budget.cents = _round_cents(status_of(budget).spent / share)
        yield budget
    each = Budget(team=team, name=gettext("Demo: each customer"), each="customer", cents=1, demo=True)
    each.cents = _round_cents(HEADROOM * status_of(each).spent)
    yield each


def _round_cents(dollars: Decimal) -> int:
    return max(int(Context(prec=2).multiply(dollars, 100)), 1)


def _past_runaway(team: Team) -> list[Alert]:
    def read(found: Study) -> list[Alert]:
        conversations = Conversations(found)
        loops, usual = conversations.ranked(1), conversations.spread()
        alerts = [runaway_alert(team, loop, usual, loop.last) for loop in loops]
        for alert in alerts:
            alert.ended_at = alert.raised_at + timedelta(1)
        return alerts

    return study(team, Filter(tags=(("feature", "coding"),)), read, [])


def _past_spikes(team: Team) -> Iterator[Alert]:
    for spike in new_spikes(team, Filter()):
        evening = datetime.combine(spike.day, time(23, 59), team.zone)
        alert = spike_alert(team, Filter(), spike, min(evening, timezone.now()))
        alert.ended_at = alert.raised_at
        yield alert


def _past_breaches(team: Team) -> Iterator[Alert]:
    """The gate as it stood each evening, over two days' calls: about a window of the demo's."""
    routes: dict[date, Counter[Route]] = defaultdict(Counter)
    for total in totals(team):
        if total.route.verified:
            routes[total.day][total.route] += total.calls
    breach = None
    for day in sorted(routes)[:-1]:
        gate = Gate(GateRule(), routes[day] + routes[day - timedelta(days=1)], None, None)
        evening = datetime.combine(day, time(23, 59), team.zone)
        if not gate.ok:
            breach = breach or _gate_alert(team, gate, evening)
        elif breach:
            recovery = _gate_alert(team, gate, evening)
            breach.ended_at = recovery.ended_at = evening
            yield from (breach, recovery)
            breach = None


def _gate_alert(team: Team, gate: Gate, at: datetime) -> Alert:
    kind = AlertKind.GATE_RECOVERED if gate.ok else AlertKind.GATE_BREACHED
    return new_alert(team, kind, about_gate(gate), at)
