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

# Each monthly budget, as a share of the forecast. What is spent so far is next to nothing early in a month.
OF_THE_TEAM, OF_SUPPORT, OF_A_CUSTOMER = Decimal("1.35"), Decimal("0.85"), Decimal("0.4")
# The daily budget, as a share of what is spent today. So one is used up on any day of the month.
OF_TODAY = Decimal("0.92")
LEAST_CENTS = 100


def load(run: Run, user: User) -> None:
    budgets = _budgets(run.team)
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


def _budgets(team: Team) -> list[Budget]:
    whole = Budget(team=team, name=gettext("Demo: whole team"), demo=True)
    each = Budget(team=team, name=gettext("Demo: each customer"), each="customer", demo=True)
    support, research = _of_project(team, "support"), _of_project(team, "research")
    research.period = Budget.Period.DAY
    expected = _expected(whole)
    whole.cents = _round_cents(OF_THE_TEAM * expected)
    each.cents = _round_cents(OF_A_CUSTOMER * expected)
    support.cents = _round_cents(OF_SUPPORT * _expected(support))
    research.cents = _round_cents(OF_TODAY * status_of(research).spent)
    return [whole, support, research, each]


def _of_project(team: Team, project: str) -> Budget:
    name = gettext("Demo: %(name)s") % {"name": project}
    return Budget(team=team, name=name, tag_key="project", tag_value=project, demo=True)


def _expected(budget: Budget) -> Decimal:
    now = status_of(budget)
    return now.forecast.expected if now.forecast else now.spent


def _round_cents(dollars: Decimal) -> int:
    return max(int(Context(prec=2).multiply(dollars, 100)), LEAST_CENTS)


def _evening(team: Team, day: date) -> datetime:
    return min(datetime.combine(day, time(23, 59), team.zone), timezone.now())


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
        alert = spike_alert(team, Filter(), spike, _evening(team, spike.day))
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
        evening = _evening(team, day)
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
