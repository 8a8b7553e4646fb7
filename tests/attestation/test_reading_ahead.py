"""A second process reads and packs a large file. Here every file is large."""

import random
import subprocess
from datetime import date
from itertools import count

import pytest

from attestation.queries.groups import groups
from attestation.queries.totals import tag_keys, totals
from attestation.storage import columns, erasure, expiry, uploads
from attestation.storage.recounting import wrong_days
from attestation.storage.writer import Writer
from budgetui.base.jobs.running import RetryLater
from budgetui.base.teams.models import Team
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import report
from budgetui.limits import limits
from budgetui.readers import parallel
from tests.attestation.logs import ingest, line, log_file
from tests.attestation.test_counting_once import assert_agrees, files_of


@pytest.fixture(autouse=True)
def readers(monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(parallel, "FEWEST_BYTES", 0)
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1])
    return started


def calls_by(team, key):
    return {group.values[0]: group.sums.calls for group in groups(team, Filter(), [f"tag:{key}"]).groups}


def test_logs_that_overlap_give_the_ledgers_figures(team, readers, monkeypatch):
    monkeypatch.setattr(columns, "PARTITION_SIZE", 8)
    advice = {"type": "advisor_message", "model": "claude-opus-4-8", "input_tokens": 70, "output_tokens": 9}
    usage = {"input_tokens": 5, "output_tokens": 6, "iterations": [advice]}
    whole = [line(tags={"project": f"日本\n{n % 3}"}, usage=usage if n % 4 else None) for n in range(20)]
    fuller = [each | {"outputTokens": 20_000} for each in whole[8:]]
    day = date(2026, 11, 1)
    files = [(whole[:12], day), *files_of(random.Random(0))[:2], (whole[:8] + fuller, day)]
    added = [ingest(team, lines, day=day).added for lines, day in files]
    assert (added[0], added[-1], len(readers)) == (12, 8, 4)
    assert_agrees(team, files)


def test_a_log_that_is_sent_again_holds_its_calls_too(team, run_jobs):
    lines = [line() for _ in range(5)]
    first, second = ingest(team, lines[:4]), ingest(team, lines[1:])
    assert (second.added, second.duplicates) == (1, 3)
    uploads.delete(first)
    run_jobs()
    assert (report(totals(team))["calls"], wrong_days(team)) == (4, [])


def test_the_uploads_tags_are_added_and_keys_with_no_room_left_out(team, run_jobs, monkeypatch):
    monkeypatch.setattr(limits, "tag_keys", 2)
    uploads.accept(team, log_file([line(), line(requestId=None), line(tags={"app": "a"})]), tags={"app": "b"})
    run_jobs()
    upload = ingest(team, [line(tags={"env": "prod", "user": "u1"})])
    assert (calls_by(team, "app"), upload.left_out_keys) == ({"a": 1, "b": 2, "": 1}, ["user"])
    assert (set(tag_keys(team)), wrong_days(team)) == ({"app", "env"}, [])


def test_what_was_erased_or_has_expired_does_not_come_back(team, run_jobs, monkeypatch):
    monkeypatch.setattr(Team, "today", lambda team: date(2026, 12, 15))
    old, recent = line(at="2026-01-05T00:00:00Z"), {"at": "2026-12-01T00:00:00Z", "tags": {"user": "ann"}}
    ingest(team, [old, line(**recent)])
    expiry.keep_for(team, 1, "A test")
    run_jobs()
    assert ingest(team, [old, line()]).added == 1
    erasure.erase_value(team, "user", "ann", "A test")
    run_jobs()
    assert ingest(team, [line(**recent)]).added == 1
    assert "ann" not in calls_by(team, "user")


def test_reading_goes_on_when_the_process_is_killed(team, readers, monkeypatch):
    save = Writer.save_totals
    monkeypatch.setattr(Writer, "save_totals", lambda *given: (readers[0].kill(), save(*given)))
    upload = ingest(team, [line(inputTokens=-1), *(line() for _ in range(45_000))])
    assert (upload.added, upload.duplicates, upload.rejected, len(upload.problems)) == (45_000, 0, 1, 1)


def test_a_job_that_is_interrupted_resumes_after_its_last_batch(team, readers, monkeypatch):
    save, saves = Writer.save_totals, count()

    def save_or_stop(*given):
        if next(saves) == 1:
            raise RetryLater(0)
        save(*given)

    monkeypatch.setattr(Writer, "save_totals", save_or_stop)
    tags = dict.fromkeys("abcdefghijklmnopqr", "x")
    lines = [line(tags=tags) if number % 1000 else line(inputTokens=-1) for number in range(9000)]
    upload = ingest(team, lines)
    assert (upload.added, upload.duplicates, len(upload.problems), len(readers)) == (8991, 0, 9, 2)
    assert wrong_days(team) == []


def test_a_file_that_is_no_log_is_refused_in_the_same_words(team):
    assert "No usable line" in ingest(team, ["Dear diary"]).error
