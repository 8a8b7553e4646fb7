"""The sweep finds work that a dead worker or a lost message left behind, and runs periodic tasks."""

import logging
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db.models import F, Min
from django.utils import timezone

from budgetui.base.jobs.models import UNFINISHED, Job, PeriodicTask, State
from budgetui.base.jobs.running import dispatch, periodic_tasks

logger = logging.getLogger(__name__)

SWEEP = "sweep"


def sweep() -> None:
    note_alive()
    release_stale()
    _dispatch_waiting()
    for task, seconds in periodic_tasks.items():
        _run_if_due(task, seconds)


def release_stale() -> None:
    stale = Job.objects.filter(state=State.RUNNING, lease_until__lt=timezone.now())
    stale.update(state=State.QUEUED, lease=None, crashes=F("crashes") + 1)


def _dispatch_waiting() -> None:
    due = Job.objects.filter(state=State.QUEUED, not_before__lte=timezone.now())
    heads = Job.objects.filter(state__in=UNFINISHED).values("team", "serial_queue").annotate(head=Min("pk"))
    for job_id in (due.filter(serial_queue="") | due.filter(pk__in=heads.values("head"))).values_list(
        "pk", flat=True
    ):
        dispatch(job_id)


def _run_if_due(task: Callable[[], None], seconds: float) -> None:
    name, now = f"{task.__module__}.{task.__name__}", timezone.now()
    _, new = PeriodicTask.objects.get_or_create(name=name, defaults={"ran_at": now})
    # Of the sweeps on several hosts, the one whose update lands runs the task.
    if new or PeriodicTask.objects.filter(name=name, ran_at__lte=now - timedelta(seconds=seconds)).update(
        ran_at=now
    ):
        try:
            task()
        except Exception:
            logger.exception("The periodic task %s failed.", name)


def note_alive() -> None:
    PeriodicTask.objects.update_or_create(name=SWEEP, defaults={"ran_at": timezone.now()})


def worker_is_alive() -> bool:
    """A recent sweep shows that beat, the broker and a worker all work. A busy worker shows in its leases."""
    now = timezone.now()
    recently = now - timedelta(seconds=max(2 * settings.LEASE_SECONDS, 10))
    return (
        PeriodicTask.objects.filter(name=SWEEP, ran_at__gt=recently).exists()
        or Job.objects.filter(state=State.RUNNING, lease_until__gt=now).exists()
    )
