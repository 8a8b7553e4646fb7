import errno
from datetime import timedelta

import pytest
from django.utils import timezone

from budgetui.base.celery import app
from budgetui.base.jobs import execution, running, sweep
from budgetui.base.jobs.execution import execute, renew_leases
from budgetui.base.jobs.models import Job, PeriodicTask
from budgetui.base.jobs.running import JobFailed, RetryLater, cancel, enqueue, job
from budgetui.base.teams.models import Team


@pytest.fixture
def define(monkeypatch):
    monkeypatch.setattr(execution, "close_old_connections", lambda: None)
    yield lambda work, **options: job("test.work", **options)(work)
    running.kinds.pop("test.work")


@pytest.fixture
def sent(monkeypatch):
    ids = []
    monkeypatch.setattr(app, "send_task", lambda name, args, **options: ids.extend(args))
    return ids


def now_stored(queued):
    return Job.objects.get(pk=queued.pk)


def execute_now(queued):
    Job.objects.update(not_before=timezone.now())
    execute(queued.pk)
    return now_stored(queued)


def expire_leases():
    Job.objects.update(lease_until=timezone.now() - timedelta(seconds=1))


def raising(error):
    def work(run):
        raise error

    return work


def test_a_repeated_message_runs_the_job_once(team, define):
    seen = []
    queued = enqueue(team, define(lambda run: seen.append(run.args)), title="Work", size=3)
    assert [execute(queued.pk), execute(queued.pk)] == [True, False]
    assert (seen, now_stored(queued).state) == ([{"size": 3}], "done")


def test_a_serial_queue_runs_oldest_first_and_holds_up_no_other_team(team, other_team, define, sent):
    kind = define(lambda run: None, serial_queue="calls")
    first, second, theirs = (enqueue(owner, kind, title="Work") for owner in (team, team, other_team))
    assert [execute(second.pk), execute(theirs.pk), execute(first.pk)] == [False, True, True]
    assert sent == [second.pk]


def test_an_older_job_waits_for_a_newer_one_that_is_already_running(team, define):
    kind = define(lambda run: None, serial_queue="calls")
    first, second = enqueue(team, kind, title="Work"), enqueue(team, kind, title="Work")
    Job.objects.filter(pk=second.pk).update(state="running")
    assert not execute(first.pk)


def test_a_failed_step_saves_neither_its_writes_nor_its_checkpoint(team, define):
    def work(run):
        run.report(checkpoint={"line": 1})
        with run.step(checkpoint={"line": 2}):
            Team.objects.update(name="Half done")
            raise RetryLater(60)

    queued = enqueue(team, define(work), title="Work")
    assert (execute_now(queued).checkpoint, Team.objects.get().name) == ({"line": 1}, "Acme")
    assert not execute(queued.pk)


def test_a_slow_worker_writes_nothing_once_its_lease_has_moved(team, define):
    def work(run):
        expire_leases()
        sweep.sweep()
        with run.step():
            Team.objects.update(name="Written late")

    queued = execute_now(enqueue(team, define(work), title="Work"))
    assert (queued.state, queued.crashes, Team.objects.get().name) == ("queued", 1, "Acme")


def test_a_live_worker_keeps_its_lease_between_steps(team, define):
    def work(run):
        expire_leases()
        renew_leases()
        sweep.sweep()
        run.report(done=1)

    assert execute_now(enqueue(team, define(work), title="Work")).state == "done"


def test_a_cancelled_job_stops_at_its_next_step(team, define):
    def work(run):
        cancel(run.job)
        run.report(done=1)

    queued = execute_now(enqueue(team, define(work), title="Work"))
    assert (queued.state, queued.done) == ("cancelled", 0)


def test_a_failure_is_told_to_the_app_and_shown(team, define, as_viewer):
    told = []
    kind = define(raising(JobFailed("No usable line.")), on_failure=lambda failed: told.append(failed.error))
    queued = execute_now(enqueue(team, kind, title="Work"))
    assert (queued.state, queued.error, told) == ("failed", "No usable line.", ["No usable line."])
    assert as_viewer.get(f"/t/acme/jobs/{queued.pk}/")["HX-Refresh"] == "true"


def test_an_unexpected_error_is_tried_three_times_and_its_text_is_kept_from_the_log(team, define, caplog):
    queued = enqueue(team, define(raising(ValueError("a private prompt"))), title="Work")
    assert [execute_now(queued).state for _ in range(3)] == ["queued", "queued", "failed"]
    assert "ValueError" in caplog.text
    assert "private" not in caplog.text + now_stored(queued).error


def test_a_full_disk_never_fails_a_job(team, define):
    queued = enqueue(team, define(raising(OSError(errno.ENOSPC, "No space left"))), title="Work")
    assert {execute_now(queued).state for _ in range(10)} == {"queued"}


def test_a_job_that_keeps_killing_workers_frees_its_serial_queue(team, define):
    queued = enqueue(team, define(lambda run: None, serial_queue="calls"), title="Work")
    Job.objects.update(crashes=execution.MOST_CRASHES)
    assert "worker died" in execute_now(queued).error


def test_the_sweep_sends_what_the_broker_never_took(team, define, sent):
    in_queue, alone = define(lambda run: None, serial_queue="calls"), define(lambda run: None)
    jobs = [enqueue(team, kind, title="Work") for kind in (in_queue, in_queue, alone, alone)]
    sweep.sweep()
    assert sorted(sent) == [jobs[0].pk, jobs[2].pk, jobs[3].pk]


def test_a_periodic_task_runs_once_in_its_period_and_a_broken_one_stops_no_other(db, monkeypatch):
    runs = []

    def broken():
        raise ValueError

    monkeypatch.setattr(sweep, "periodic_tasks", {broken: 60, lambda: runs.append(1): 60})
    sweep.sweep()
    sweep.sweep()
    assert len(runs) == 1
    PeriodicTask.objects.update(ran_at=timezone.now() - timedelta(seconds=61))
    sweep.sweep()
    assert len(runs) == 2


def test_pages_and_the_health_check_say_when_no_worker_is_alive(as_viewer, client):
    assert "No worker is running" in as_viewer.get("/t/acme/members/").text
    assert client.get("/healthz").json() == {"database": True, "worker": False}
    sweep.note_alive()
    assert "No worker is running" not in as_viewer.get("/t/acme/members/").text
    assert client.get("/healthz").json() == {"database": True, "worker": True}
