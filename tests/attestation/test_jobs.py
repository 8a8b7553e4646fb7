import errno
import os
from datetime import date
from decimal import Decimal

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import OperationalError
from django.db.models import F

from attestation.hooks import figures_changed
from attestation.models import Call, DayTotal, LedgerState, Upload
from attestation.queries.totals import totals
from attestation.storage import files, rebuilding, uploads
from attestation.storage.recounting import wrong_days
from attestation.storage.serial_queue import CALLS_QUEUE
from attestation.storage.writer import Writer
from budgetui.base.jobs.execution import execute
from budgetui.base.jobs.models import Job, State
from budgetui.base.jobs.running import enqueue, job
from budgetui.base.teams.hooks import time_zone_changed
from budgetui.ledger.sums import Sums, report
from budgetui.limits import limits
from tests.attestation.logs import ingest, line, log_file

pytestmark = pytest.mark.usefixtures("small_batches")


def stored_files():
    return default_storage.listdir("logs")[1]


def months(team):
    return {month["month"]: month["calls"] for month in report(totals(team))["months"]}


@pytest.fixture
def interrupt(monkeypatch):
    """Have something happen once, after the totals of a later batch were written but not committed."""

    def arrange(event, batch=2):
        save, saves = Writer.save_totals, iter(range(1, 10**6))

        def saving(writer, tally):
            save(writer, tally)
            if next(saves) == batch:
                event()

        monkeypatch.setattr(Writer, "save_totals", saving)
        monkeypatch.setattr("budgetui.base.jobs.execution.close_old_connections", lambda: None)

    return arrange


def disk_full():
    raise OperationalError("database or disk is full")


@pytest.fixture
def told(monkeypatch):
    teams = []
    monkeypatch.setattr(figures_changed, "additions", [teams.append])
    return teams


def test_a_full_disk_pauses_an_ingest_which_then_counts_every_line_once(team, run_jobs, interrupt):
    lines = [each for _ in range(8) for each in (line(), line(requestId=None), "not JSON")]
    upload = uploads.accept(team, log_file(lines))
    interrupt(disk_full)
    execute(upload.job.pk)
    upload.refresh_from_db()
    assert upload.status == "running"
    assert 0 < upload.added == Sums.of(totals(team)).calls < 16

    run_jobs()
    upload.refresh_from_db()
    assert (upload.status, upload.added, upload.duplicates, upload.rejected) == ("done", 16, 0, 8)
    assert [problem["line"] for problem in upload.problems] == list(range(3, 25, 3))
    assert (Sums.of(totals(team)).actual, wrong_days(team)) == (12, [])


def test_a_full_disk_refuses_an_upload_and_keeps_no_part_of_it(api, monkeypatch):
    save = FileSystemStorage._save

    def save_in_part(storage, name, content):
        save(storage, name, ContentFile(b"{"))
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(FileSystemStorage, "_save", save_in_part)
    assert api.post("/api/v1/uploads", {"file": log_file([line()])}).status_code == 507
    assert (Upload.objects.count(), stored_files()) == (0, [])


def test_a_worker_that_lost_its_lease_writes_nothing_more(team, run_jobs, interrupt):
    upload = uploads.accept(team, log_file([line() for _ in range(20)]))
    interrupt(lambda: Job.objects.filter(state=State.RUNNING).update(state=State.QUEUED, lease=None), batch=1)
    execute(upload.job.pk)
    assert 0 < Call.objects.count() < 20
    run_jobs()
    assert (Call.objects.count(), wrong_days(team)) == (20, [])


def test_an_upload_that_is_deleted_while_it_is_read_leaves_nothing(team, run_jobs, interrupt):
    upload = uploads.accept(team, log_file([line() for _ in range(20)]))
    interrupt(lambda: uploads.delete(upload))
    run_jobs()
    assert (Upload.objects.count(), Call.objects.count(), totals(team), stored_files()) == (0, 0, [], [])


def test_neither_the_file_nor_its_text_is_kept(team):
    content = [{"type": "text", "text": "the launch code"}]
    body = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-opus-4-8"}
    ingest(team, [body | {"content": content, "usage": {"input_tokens": 5, "output_tokens": 5}}])
    assert stored_files() == []
    assert "launch" not in str([*Call.objects.values(), *Upload.objects.values()])
    assert Call.objects.count() == 1


def test_an_upload_whose_file_is_gone_fails_and_says_what_to_do(team, run_jobs):
    upload = uploads.accept(team, log_file([line()]))
    default_storage.delete(upload.file.name)
    run_jobs()
    upload.refresh_from_db()
    assert (upload.status, upload.error[-16:]) == ("failed", "Upload it again.")


def test_files_that_a_crash_abandoned_are_removed(team):
    waiting = uploads.accept(team, log_file([line()])).file.name
    abandoned, just_saved = (default_storage.save(f"logs/{name}", ContentFile(b"")) for name in "ab")
    for name in (waiting, abandoned):
        os.utime(default_storage.path(name), (0, 0))
    files.discard_abandoned()
    assert {f"logs/{name}" for name in stored_files()} == {waiting, just_saved}


def test_past_a_limit_the_upload_fails_and_deleting_it_makes_room(team, monkeypatch):
    monkeypatch.setattr(limits, "models", 8)
    upload = ingest(team, [line(servedModel=f"m{number}") for number in range(30)])
    assert upload.status == "failed"
    assert "BUDGETUI_MAX_MODELS" in upload.error
    assert f"The {Call.objects.count()} records before that point are kept" in upload.error
    assert wrong_days(team) == []

    uploads.delete(upload)
    assert ingest(team, [line(servedModel=f"m{number}") for number in range(100, 107)]).status == "done"


def test_two_ids_with_one_fingerprint_are_two_calls(team, monkeypatch):
    monkeypatch.setattr("budgetui.ledger.identity.crc32", lambda text: 7)
    lines = [line() for _ in range(12)]
    assert (ingest(team, lines[:8]).added, ingest(team, lines).added) == (8, 4)


def test_giving_a_date_moves_only_records_with_no_time(team, run_jobs, told):
    upload = ingest(team, [line(), line(at=None), line(at=None, requestId=None)], day=date(2026, 12, 1))
    uploads.set_date(upload, date(2026, 9, 9))
    run_jobs()
    assert (months(team), told) == ({"2026-09": 2, "2026-11": 1}, [team, team])


def test_a_new_time_zone_moves_the_days_even_if_its_job_is_interrupted(team, run_jobs, interrupt):
    ingest(team, [line(at=f"2026-{month}-30T16:00:00Z", tags={"a": "b"}) for month in ("06", "09", "11")])
    team.time_zone = "Asia/Tokyo"
    team.save()
    time_zone_changed(team)
    interrupt(disk_full)
    execute(Job.objects.filter(state=State.QUEUED).earliest("pk").pk)
    assert months(team) == {"2026-07": 1, "2026-10": 1, "2026-12": 1}
    run_jobs()
    assert (months(team), wrong_days(team)) == ({"2026-07": 1, "2026-10": 1, "2026-12": 1}, [])


def test_totals_kept_in_other_rate_classes_are_rebuilt_unasked(team, run_jobs):
    ingest(team, [line()])
    DayTotal.objects.update(tier=7)
    LedgerState.objects.update(basis="those of an earlier release")
    rebuilding.rebuild_stale()
    run_jobs()
    assert wrong_days(team) == []


def test_wrong_totals_are_found_and_rebuilt(team, run_jobs):
    ingest(team, [line(at=f"2026-11-0{day}T12:00:00Z") for day in (1, 2, 3, 4)])
    DayTotal.objects.filter(day="2026-11-01").update(output=F("output") + 1)
    DayTotal.objects.filter(day="2026-11-02").update(day="2026-11-09", utc_day="2026-11-09")
    assert [day.day for day in wrong_days(team)] == [1, 2, 9]
    rebuilding.rebuild(team)
    run_jobs()
    assert (wrong_days(team), Sums.of(totals(team)).actual) == ([], 3)


def test_repricing_goes_through_the_months_and_then_tells_who_listens(team, run_jobs, told):
    ingest(team, [line(), line(at="2026-12-01T00:00:00Z", servedModel="acme-7")])
    queued = rebuilding.reprice(team)
    assert rebuilding.reprice(team) == queued
    run_jobs()
    queued.refresh_from_db()
    assert (queued.done, queued.total, queued.checkpoint) == (2, 2, {"calls": 2, "unpriced": 1})
    assert told[-1] == team


def test_the_products_own_calls_share_one_upload(team, run_jobs):
    for _ in range(2):
        uploads.record_lines(team, log_file([line(requestId=None)]).read())
    run_jobs()
    assert [(upload.source, upload.added) for upload in Upload.objects.all()] == [("product", 2)]


@job("tests.load_a_log", serial_queue=CALLS_QUEUE)
def load_a_log(run):
    uploads.ingest_now(run, "demo.jsonl", log_file([line(requestId=None)] * 12).read())


def test_a_log_read_inside_another_job_counts_once_however_often_that_runs(team, run_jobs, interrupt):
    interrupt(disk_full)
    execute(enqueue(team, load_a_log, title="Loading").pk)
    enqueue(team, load_a_log, title="Loading again")
    run_jobs()
    assert (Upload.objects.count(), Sums.of(totals(team)).actual) == (1, Decimal(9))
