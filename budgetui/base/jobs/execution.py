"""Claiming a job, running it, and recording how it ended."""

import errno
import logging
import traceback
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.db import IntegrityError, InterfaceError, OperationalError, close_old_connections, transaction
from django.utils import timezone

from budgetui.base.jobs.models import Job, State
from budgetui.base.jobs.running import (
    JobFailed,
    LeaseLost,
    RetryLater,
    Run,
    dispatch,
    kinds,
    lease_end,
    unfinished_jobs,
)
from budgetui.phrases import Phrase, in_columns, message_of, sentence

logger = logging.getLogger(__name__)

MOST_ERRORS = 3
# After this many workers have died on one job without finishing a step, the job is taken to be the cause.
MOST_CRASHES = 20
# PostgreSQL's class of errors for input past its own limits, such as a row too large for an index.
_PAST_DATABASE_LIMIT = "54"

_WAITING = sentence("job.waiting", "Waiting: the disk is full or the database is busy.")
_TRYING_AGAIN = sentence("job.trying_again", "Trying again after an error.")
_UNEXPECTED = sentence("job.unexpected", "An unexpected error stopped this. The server's log says where.")
_KILLS_WORKERS = sentence(
    "job.kills_workers", "The worker died each time it tried this. It may need more memory."
)
_NO_NOTE = in_columns("note", "")

held_leases: set[UUID] = set()


def _claim(job_id: int) -> Job | None:
    due = Job.objects.filter(pk=job_id, state=State.QUEUED, not_before__lte=timezone.now())
    job = due.first()
    if job is None or (job.serial_queue and unfinished_jobs(job.team, job.serial_queue).first() != job):
        return None
    lease = uuid4()
    try:
        with transaction.atomic():
            due.update(state=State.RUNNING, lease=lease, lease_until=lease_end(), **_NO_NOTE)
    except IntegrityError:
        return None
    return Job.objects.select_related("team").filter(pk=job_id, lease=lease).first()


def _finish(run: Run, state: State, error: Phrase | str = "") -> None:
    kind = kinds.get(run.job.kind)
    ending = in_columns("error", error) | _NO_NOTE
    with transaction.atomic():
        if kind and kind.routine and not error:
            run.held().delete()
            return
        ended = run.held().update(state=state, finished_at=timezone.now(), **ending)
        if ended and error and kind and kind.on_failure:
            kind.on_failure(Job.objects.get(pk=run.job.pk))


def _postpone(run: Run, seconds: float, note: Phrase | str, **changes: Any) -> None:
    not_before = timezone.now() + timedelta(seconds=seconds)
    if run.held().update(state=State.QUEUED, not_before=not_before, **in_columns("note", note), **changes):
        dispatch(run.job.pk, seconds)


def _will_pass(error: Exception) -> bool:
    """A full disk or a lost database is no fault of the job, so it waits for as long as that lasts."""
    disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    refused = str(getattr(error.__cause__, "sqlstate", "")).startswith(_PAST_DATABASE_LIMIT)
    return disk_full or (isinstance(error, OperationalError | InterfaceError) and not refused)


def _after_error(run: Run, error: Exception) -> None:
    # An error's own text may quote a prompt or a key, so the log gets its type and place only.
    place = "".join(traceback.format_tb(error.__traceback__))
    logger.error("Job %s (%s) raised %s\n%s", run.job.pk, run.job.kind, type(error).__name__, place)
    if _will_pass(error):
        _postpone(run, settings.SWEEP_SECONDS, _WAITING())
    elif run.job.errors + 1 < MOST_ERRORS:
        _postpone(run, settings.SWEEP_SECONDS, _TRYING_AGAIN(), errors=run.job.errors + 1)
    else:
        _finish(run, State.FAILED, _UNEXPECTED())


def _work(run: Run) -> None:
    try:
        if run.job.crashes >= MOST_CRASHES:
            raise JobFailed(_KILLS_WORKERS())
        kinds[run.job.kind].work(run)
    except LeaseLost:
        pass
    except JobFailed as failure:
        _finish(run, State.FAILED, message_of(failure))
    except RetryLater as wait:
        _postpone(run, wait.seconds, message_of(wait))
    else:
        _finish(run, State.DONE)


def execute(job_id: int, *, catch_errors: bool = True) -> bool:
    """Run the job if it is due and its serial queue is free. A repeated message finds nothing to claim."""
    job = _claim(job_id)
    if job is None or job.lease is None:
        return False
    run = Run(job)
    held_leases.add(job.lease)
    try:
        _work(run)
    except Exception as error:
        if not catch_errors:
            raise
        close_old_connections()
        _after_error(run, error)
    finally:
        held_leases.discard(job.lease)
    if (
        job.serial_queue
        and (following := unfinished_jobs(job.team, job.serial_queue).first())
        and following != job
    ):
        dispatch(following.pk)
    return True


def renew_leases() -> None:
    """Keep this process's jobs from the sweep while they work between steps."""
    for lease in held_leases.copy():
        with transaction.atomic():
            # A job inside a step holds its own row, and renews itself when it commits.
            free = Job.objects.select_for_update(skip_locked=True).filter(lease=lease, state=State.RUNNING)
            Job.objects.filter(pk__in=[job.pk for job in free]).update(lease_until=lease_end())
