"""Alerts are checked after whatever changes a team's figures, and as time passes."""

from django.urls import reverse
from django.utils.translation import gettext, ngettext

from attestation.alerts import digest, spikes  # noqa: F401
from attestation.alerts.budgets import BudgetStatus, most_spent_first
from attestation.alerts.checking import check, check_in_a_moment, check_soon, note_deletion
from attestation.alerts.erasure import erase_value
from attestation.alerts.leaving import destinations_held
from attestation.alerts.models import Alert
from attestation.alerts.wording import about_budget
from attestation.hooks import calls_arrived, deletion_began, figures_changed, tag_erased
from attestation.reports.hooks import Headline, OverviewPanel, Urgency, overview_panels
from attestation.storage.serial_queue import CALLS_QUEUE
from budgetui.base.hooks import Panel
from budgetui.base.jobs.running import periodic, unfinished_jobs
from budgetui.base.teams.hooks import still_held
from budgetui.base.teams.models import Team
from budgetui.figures import number

figures_changed.add(check_soon)
deletion_began.add(note_deletion)
calls_arrived.add(check_in_a_moment)
still_held.add(destinations_held)
tag_erased.add(erase_value)


@periodic(seconds=600)
def check_idle_teams() -> None:
    """Logs stop and months end without any upload."""
    for team in Team.objects.all():
        if not unfinished_jobs(team, CALLS_QUEUE).exists():
            check(team)


@overview_panels.add
def budget_summary(team: Team) -> OverviewPanel:
    statuses, open_alerts = most_spent_first(team), Alert.objects.filter(team=team, ended_at=None)
    panel = Panel("alerts/summary.html", {"statuses": statuses, "open_alerts": open_alerts})
    return OverviewPanel(panel, [_used_up(status) for status in statuses if status.is_spent])


def _used_up(status: BudgetStatus) -> Headline:
    budget, count = status.budget, len(status.used_up)
    text = gettext("The budget “%(name)s” is used up.")
    if budget.each:
        text = ngettext(
            "%(count)s value of %(key)s has used up the budget “%(name)s”.",
            "%(count)s values of %(key)s have used up the budget “%(name)s”.",
            count,
        )
    return Headline(
        "budget",
        text % {"name": budget.name, "key": budget.each, "count": number(count)},
        gettext("See the budgets"),
        reverse("alerts:budgets", args=[budget.team.slug]),
        -status.left / status.rate,
        Urgency.CALLS_STOPPED if budget.stop else Urgency.NOW,
        lambda: about_budget(status),
    )
