"""One call counts once, however its records are shuffled, split into uploads and taken back."""

import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from io import BytesIO

import pytest

from attestation.models import Call, CallShape, DayTotal, Holding, Occurrence, Segment
from attestation.prices.book import book_for
from attestation.queries.gate import gate
from attestation.queries.groups import groups
from attestation.queries.totals import totals
from attestation.storage import columns, holdings, uploads
from attestation.storage.recounting import wrong_days
from budgetui.ledger.filters import Filter
from budgetui.ledger.gate import GateRule
from budgetui.ledger.memory import Ledger
from budgetui.ledger.sums import report, sums_by
from budgetui.readers import read_log
from tests.attestation.logs import ingest, line, log_file

MODELS = ["claude-fable-5", "claude-opus-4-8", "claude-sonnet-4-5", "acme-7"]
RULE = GateRule(window=7)

pytestmark = pytest.mark.usefixtures("small_batches")


def records_of_a_call(chance, number):
    """One call as an attestation log, a growing transcript and a bare response body show it."""
    at = (datetime(2026, 10, 31, tzinfo=UTC) + timedelta(hours=6 * chance.randrange(8))).isoformat()
    response_id, (requested, served) = f"msg_{number:024}", chance.choices(MODELS, k=2)
    usage = {"input_tokens": chance.choice([900, 250_000]), "cache_read_input_tokens": chance.randrange(999)}
    if chance.random() < 0.3:
        advice = {"type": "advisor_message", "model": MODELS[0], "input_tokens": 70, "output_tokens": 9}
        usage["iterations"] = [advice]

    def body(output):
        message = {"id": response_id, "type": "message", "role": "assistant", "model": served, "content": []}
        return message | {"usage": usage | {"output_tokens": output}}

    transcript = {"type": "assistant", "timestamp": at, "sessionId": f"s{number % 3}"}
    tags = chance.choice([None, {"project": "a"}, {"project": "b", "feature": "c"}])
    logged = line(at=at, requestedModel=requested, servedModel=served, tags=tags, inputTokens=900)
    return [
        logged | {"requestId": response_id, "outputTokens": 50},
        logged | {"requestId": f"chatcmpl-{number % 2}"},
        *(transcript | {"message": body(output)} for output in (4, 50)),
        body(50),
    ]


def result(chance):
    counts = {"inputTokens": chance.randrange(600_000), "outputTokens": chance.randrange(500)}
    usage = dict.fromkeys(chance.sample(MODELS, 2), counts)
    return {"type": "result", "session_id": f"s{chance.randrange(3)}", "modelUsage": usage}


def files_of(chance):
    records = [record for number in range(12) for record in records_of_a_call(chance, number)]
    records += [result(chance) for _ in range(5)]
    records += [line(requestId=None)] * 4
    undated = {day: [line(requestId=None, at=None, outputTokens=day)] * 3 for day in (1, 2, 3)}
    days = chance.choices([*undated], k=4)
    return [(chance.choices(records + undated[day], k=30), date(2026, 11, day)) for day in days]


def ledger_of(team, files):
    ledger = Ledger(book_for(team), team.zone)
    for lines, day in files:
        ledger.start_file(day)
        for batch in read_log(BytesIO(log_file(lines).read())):
            assert not batch.problems
            ledger.add(batch.records)
    return ledger


def by_project(rows):
    return sums_by(rows, lambda total: (total.tag, total.day, total.utc_day))


def assert_agrees(team, files):
    ledger = ledger_of(team, files)
    assert report(totals(team)) == report(ledger.totals())
    assert by_project(totals(team, by_tag="project")) == by_project(ledger.totals(by_tag="project"))
    for by in (["tag:project", "tag:feature"], ["model", "tag:project"], ["day", "provider"]):
        assert groups(team, Filter(), by, limit=3) == ledger.groups((), by, limit=3)
    assert gate(team, RULE) == ledger.gate(RULE)
    assert wrong_days(team) == []


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(holdings, "BLOCK", 8)
    monkeypatch.setattr(columns, "PARTITION_SIZE", 32)
    monkeypatch.setattr(columns, "MOST_SEGMENTS_A_PARTITION", 3)


@pytest.mark.parametrize("seed", range(8))
def test_the_order_of_records_and_files_changes_nothing(team, seed):
    chance = random.Random(seed)
    files = files_of(chance)
    shuffled = [(chance.sample(lines, len(lines)), day) for lines, day in reversed(files)]
    one, other = ledger_of(team, files), ledger_of(team, shuffled)
    assert report(one.totals()) == report(other.totals())
    assert (one.gate(RULE), one.duplicates) == (other.gate(RULE), other.duplicates)


@pytest.mark.parametrize("seed", range(4))
def test_stored_calls_are_those_of_the_uploads_that_remain(team, run_jobs, seed):
    team.time_zone = "Asia/Kolkata"
    team.save()
    chance = random.Random(seed)
    files = files_of(chance)
    held = {ingest(team, lines, day=day): (lines, day) for lines, day in files}
    assert_agrees(team, files)
    counts = Counter()
    for upload in held:
        counts.update(calls=upload.added, duplicates=upload.duplicates)
    assert counts == {"calls": report(totals(team))["calls"], "duplicates": ledger_of(team, files).duplicates}

    for upload in chance.sample(list(held), 2):
        held[upload] = (held[upload][0], date(2026, chance.choice([10, 12]), 5))
        uploads.set_date(upload, held[upload][1])
    lines, day = chance.choice(files)
    held[ingest(team, lines, day=day)] = (lines, day)
    assert_agrees(team, held.values())

    for upload in chance.sample(list(held), len(held)):
        del held[upload]
        uploads.delete(upload)
        run_jobs()
        assert_agrees(team, held.values())
    assert not any(
        model.objects.exists() for model in (Call, CallShape, DayTotal, Holding, Occurrence, Segment)
    )
