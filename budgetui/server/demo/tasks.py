"""Each app makes and removes its own demo data, in its `demo` module.

A module has `load(run, user)` and `remove(run)`. If people can change or build on its rows, it also has
`adopted(team)`, which gives those rows. Removal takes their `demo` mark off first, so they stay as the
team's own.
"""

from collections.abc import Callable, Sequence
from types import ModuleType

from django.db.models import Model
from django.utils import translation

from attestation.alerts import demo as alerts
from attestation.alerts.checking import check_soon
from attestation.bills import demo as bills
from attestation.reports import demo as reports
from attestation.storage.serial_queue import CALLS_QUEUE
from budgetui.base.jobs.running import Run, job
from budgetui.base.teams.models import Team, User
from budgetui.prompts.probes import demo as probes
from budgetui.prompts.profiles import demo as profiles
from budgetui.prompts.rollouts import demo as rollouts
from budgetui.prompts.tuning import demo as tuning

# Later ones build on earlier ones.
APPS = (reports, profiles, rollouts, bills, alerts, tuning, probes)


def adopted(team: Team) -> list[Model]:
    return list(dict.fromkeys(row for app in APPS if hasattr(app, "adopted") for row in app.adopted(team)))


def _each(run: Run, apps: Sequence[ModuleType], act: Callable[[ModuleType], None]) -> None:
    for finished, app in enumerate(apps, 1):
        act(app)
        run.report(done=finished, total=len(apps))


@job("demo.load", serial_queue=CALLS_QUEUE)
def load_demo(run: Run) -> None:
    with run.step():
        Team.objects.filter(pk=run.team.pk).update(has_demo=True)
    user = User.objects.get(pk=run.args["user"])
    # Names and notes are stored, as people's own are, so they take the language of whoever asked.
    with translation.override(run.args.get("language")):
        _each(run, APPS, lambda demo: demo.load(run, user))


@job("demo.remove", serial_queue=CALLS_QUEUE)
def remove_demo(run: Run) -> None:
    with run.step():
        for row in adopted(run.team):
            type(row)._default_manager.filter(pk=row.pk).update(demo=False)
    _each(run, APPS[::-1], lambda demo: demo.remove(run))
    with run.step():
        Team.objects.filter(pk=run.team.pk).update(has_demo=False)
        check_soon(run.team)
