"""Budgets sized to the demo's calls, so that one is comfortable, one nearly spent and one overspent."""

from decimal import Decimal
from math import ceil

from attestation.alerts.budgets import standing
from attestation.alerts.checking import check
from attestation.alerts.models import Alert, Budget
from budgetui.jobs.running import Run
from budgetui.teams.models import User

# Each budget's project, and the share of it that is spent.
BUDGETS = {
    "Demo: whole team": ("", None),
    "Demo: support": ("support", Decimal("0.86")),
    "Demo: research": ("research", Decimal("1.08")),
}
HEADROOM = Decimal("1.35")


def load(run: Run, user: User) -> None:
    for name, (project, share) in BUDGETS.items():
        tag = {"tag_key": "project", "tag_value": project} if project else {}
        now = standing(Budget(team=run.team, **tag))
        amount = (
            now.spent / share if share else HEADROOM * (now.forecast.expected if now.forecast else now.spent)
        )
        cents = 100 * max(ceil(amount), 1)
        with run.step():
            Budget.objects.get_or_create(
                team=run.team, name=name, defaults={**tag, "cents": cents, "demo": True}
            )
    run.team.refresh_from_db()
    check(run.team, demo=True)


def remove(run: Run) -> None:
    with run.step():
        Budget.objects.filter(team=run.team, demo=True).delete()
        Alert.objects.filter(team=run.team, demo=True).delete()
