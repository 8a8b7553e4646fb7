"""Checking running rollouts in the background: for alerts, and for conversations that keep the control."""

from collections.abc import Collection, Iterator

import msgspec
from django.db.models import QuerySet
from django.utils import timezone

from attestation.alerts.checking import check_in_a_moment
from attestation.alerts.models import Alert, AlertKind
from attestation.alerts.states import new_alert
from budgetui.base.jobs.running import Run, enqueue_once, job
from budgetui.base.teams.models import Team
from budgetui.phrases import sentence
from budgetui.prompts.rollouts import wording
from budgetui.prompts.rollouts.lifecycle import kept_points
from budgetui.prompts.rollouts.models import Rollout, RolloutState
from budgetui.prompts.rollouts.results import result_of, stored_result

# A check reads every conversation, so a large rollout is checked less often.
SOONEST_SECONDS = 3
CONVERSATIONS_A_SECOND = 1000

_CHECKING = sentence("job.check_rollouts", "Checking rollouts")
_TITLES = {
    AlertKind.ROLLOUT_COST: sentence("alert.rollout_cost", "The candidate of %(profile)s is more expensive"),
    AlertKind.ROLLOUT_SUCCESS: sentence(
        "alert.rollout_success", "The candidate of %(profile)s is less successful"
    ),
}


def _running(team: Team) -> QuerySet[Rollout]:
    return Rollout.objects.filter(team=team, state=RolloutState.RUNNING, demo=False).defer("kept")


def check_soon(team: Team) -> None:
    if results := [stored_result(rollout) for rollout in _running(team)]:
        size = sum(result.control.placed + result.candidate.placed for result in results)
        enqueue_once(
            team, _check, title=_CHECKING(), in_seconds=SOONEST_SECONDS + size / CONVERSATIONS_A_SECOND
        )


@job("rollouts.check", serial_queue="rollouts", routine=True)
def _check(run: Run) -> None:
    for rollout in _running(run.team):
        result, kept = msgspec.to_builtins(result_of(rollout)), kept_points(rollout, rollout.share)
        with run.step():
            unchanged = _running(run.team).filter(pk=rollout.pk, share=rollout.share)
            unchanged.update(result=result, kept=kept)
            check_in_a_moment(run.team)


def alerts(team: Team, open_alerts: Collection[tuple[str, str]]) -> Iterator[Alert]:
    """An interval's end wavers, so an alert lasts for as long as the estimate is worse."""
    for rollout in _running(team):
        result = stored_result(rollout)
        cost, success = result.cost_change, result.success_change
        states = {
            AlertKind.ROLLOUT_COST: (result.costs_more, cost and cost.estimate > 0),
            AlertKind.ROLLOUT_SUCCESS: (result.succeeds_less, success and success.estimate < 0),
        }
        for kind, (clearly, seemingly) in states.items():
            if clearly or (seemingly and (kind, rollout.key) in open_alerts):
                title = _TITLES[kind](profile=rollout.profile)
                alert = new_alert(team, kind, wording.headline(result), timezone.now(), title)
                alert.subject, alert.path = rollout.key, rollout.get_absolute_url()
                yield alert
