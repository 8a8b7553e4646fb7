"""What an app needs to define background work and to ask for it."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from budgetui.base.celery import app
from budgetui.base.jobs.models import UNFINISHED, Job, State
from budgetui.base.teams.models import Team
from budgetui.phrases import Phrase, in_columns

logger = logging.getLogger(__name__)

stopping = threading.Event()


class JobFailed(Exception):
    """Ends the job for good. Raise it with a phrase, which users read."""


class RetryLater(Exception):
    """Frees the worker, and runs the job again from its checkpoint."""

    def __init__(self, seconds: float, note: Phrase | str = "") -> None:
        super().__init__(note)
        self.seconds = seconds


class LeaseLost(Exception):
    """The job was cancelled, or given to another worker. This one must write nothing more."""


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


class Run:
    """One worker's hold on a job."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.team: Team = job.team
        self.args: dict[str, Any] = job.args

    @property
    def checkpoint(self) -> dict[str, Any]:
        """What the last finished step saved. Empty on a first run."""
        saved: dict[str, Any] = self.job.checkpoint
        return saved

    def held(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, lease=self.job.lease, state=State.RUNNING)

    @contextmanager
    def step(self, **progress: Any) -> Iterator[None]:
        """One transaction, which also saves any of `checkpoint`, `done`, `total` and `note`.

        Updating the job's row first locks it, so the lease cannot move before the commit.
        """
        if "note" in progress:
            progress |= in_columns("note", progress["note"])
        with transaction.atomic():
            if not self.held().update(crashes=0, **progress):
                raise LeaseLost
            yield
            self.held().update(lease_until=lease_end())
        for name, value in progress.items():
            setattr(self.job, name, value)
        if stopping.is_set():
            raise RetryLater(0)

    def report(self, **progress: Any) -> None:
        """A step with nothing else to write."""
        with self.step(**progress):
            pass


Work = Callable[[Run], None]


@dataclass(frozen=True)
class JobKind:
    name: str
    work: Work
    serial_queue: str
    on_failure: Callable[[Job], None] | None
    routine: bool


kinds: dict[str, JobKind] = {}
periodic_tasks: dict[Callable[[], None], float] = {}


def job(
    name: str,
    *,
    serial_queue: str = "",
    on_failure: Callable[[Job], None] | None = None,
    routine: bool = False,
) -> Callable[[Work], JobKind]:
    """Define a kind of job. It must be safe to repeat from its checkpoint, and its name is stored.

    A team's jobs in one serial queue run one at a time, oldest first. A `routine` job is one that no page
    follows and that may run every second, so its row is deleted once it is done.
    """

    def register(work: Work) -> JobKind:
        kinds[name] = JobKind(name, work, serial_queue, on_failure, routine)
        return kinds[name]

    return register


def periodic(*, seconds: float) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Have the sweep call a quick function about this often."""

    def register(task: Callable[[], None]) -> Callable[[], None]:
        periodic_tasks[task] = seconds
        return task

    return register


def enqueue(team: Team, kind: JobKind, /, *, title: Phrase | str, in_seconds: float = 0, **args: Any) -> Job:
    queued = Job(
        team=team, kind=kind.name, serial_queue=kind.serial_queue, args=args, **in_columns("title", title)
    )
    queued.title, queued.not_before = queued.title[:300], timezone.now() + timedelta(seconds=in_seconds)
    queued.save()
    transaction.on_commit(partial(dispatch, queued.pk, in_seconds))
    return queued


def enqueue_once(team: Team, kind: JobKind, /, *, title: Phrase, in_seconds: float = 0) -> None:
    """Queue a job that takes no arguments, unless one like it has yet to start."""
    if not Job.objects.filter(
        state=State.QUEUED, team=team, serial_queue=kind.serial_queue, kind=kind.name
    ).exists():
        enqueue(team, kind, title=title, in_seconds=in_seconds)


def dispatch(job_id: int, delay: float = 0) -> None:
    try:
        app.send_task("budgetui.run_job", [job_id], countdown=delay or None)
    except Exception as error:
        logger.warning(
            "The broker is unreachable (%s). Job %s waits for the sweep.", type(error).__name__, job_id
        )


def cancel(job: Job) -> None:
    """A running job stops at its next step."""
    unfinished = Job.objects.filter(pk=job.pk, state__in=UNFINISHED)
    unfinished.update(state=State.CANCELLED, finished_at=timezone.now())


def unfinished_jobs(team: Team, serial_queue: str) -> QuerySet[Job]:
    return Job.objects.filter(team=team, serial_queue=serial_queue, state__in=UNFINISHED).order_by("pk")
