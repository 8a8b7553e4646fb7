"""Raise an alert when a state begins and end it when the state does, so that each change is told once."""

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from attestation.alerts.delivery import announce
from attestation.alerts.models import Alert, Watch
from attestation.alerts.states import Inspection
from attestation.alerts.stops import replace_stops, stops_of
from attestation.storage.serial_queue import CALLS_QUEUE
from budgetui.base.jobs.running import Run, enqueue_once, job
from budgetui.base.teams.models import Team
from budgetui.phrases import sentence

LIVE_CHECK_SECONDS = 3
_CHECKING = sentence("job.check_alerts", "Checking for alerts")
_KEPT_CURRENT = ("title", "title_phrase", "detail", "detail_phrase", "model_names")


def watch_of(team: Team) -> Watch:
    return Watch.objects.get_or_create(team=team)[0]


def note_deletion(team: Team) -> None:
    Watch.objects.update_or_create(team=team, defaults={"after_deletion": True})


def check_soon(team: Team) -> None:
    """The check waits behind the uploads that are queued, so a batch of files is judged once, as a whole."""
    enqueue_once(team, _check_after_uploads, title=_CHECKING())


def check_in_a_moment(team: Team) -> None:
    """For live calls: one check for all that arrive within a few seconds, which no upload holds up."""
    enqueue_once(team, _check_live_calls, title=_CHECKING(), in_seconds=LIVE_CHECK_SECONDS)


@job("alerts.check", serial_queue=CALLS_QUEUE, routine=True)
def _check_after_uploads(run: Run) -> None:
    check(run.team)
    Watch.objects.filter(team=run.team, after_deletion=True).update(after_deletion=False)


@job("alerts.check_live", serial_queue="alerts", routine=True)
def _check_live_calls(run: Run) -> None:
    if run.team.has_demo:
        check_soon(run.team)  # Demo data that is half loaded must not be taken for news.
    else:
        check(run.team)


def check(team: Team, *, demo: bool = False) -> None:
    """`demo` marks whatever is new as caused by demo data."""
    while True:
        watch = watch_of(team)
        open_alerts = list(Alert.objects.filter(team=team, ended_at=None))
        inspection = Inspection(team, watch, open_alerts, timezone.now())
        states, stops = inspection.states(), stops_of(inspection.budgets)
        with transaction.atomic():
            # Figures are read outside the transaction, so another check may have finished meanwhile.
            unchanged = Watch.objects.filter(pk=watch.pk, checks=watch.checks)
            if unchanged.update(checks=F("checks") + 1, heard_at=inspection.heard_at):
                _apply(inspection, states, demo)
                replace_stops(team, stops)
                return


def _apply(inspection: Inspection, states: list[Alert], demo: bool) -> None:
    lasting = {(state.kind, state.subject): state for state in states}
    news = [state for key, state in lasting.items() if key not in inspection.open]
    for key, alert in inspection.open.items():
        if inspection.is_hidden_by_demo(alert):
            continue
        if state := lasting.get(key):
            current = {name: getattr(state, name) for name in _KEPT_CURRENT}
            if any(getattr(alert, name) != value for name, value in current.items()):
                Alert.objects.filter(pk=alert.pk).update(**current)
            continue
        Alert.objects.filter(pk=alert.pk).update(ended_at=inspection.now)
        if not (alert.quiet or demo) and (recovery := inspection.recovery(alert)):
            recovery.ended_at = inspection.now
            news.append(recovery)
    for alert in news:
        alert.demo, alert.quiet = alert.demo or demo, alert.quiet or demo
        alert.save()
        if not alert.quiet:
            announce(alert)
