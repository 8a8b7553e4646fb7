"""A full partition's extracts stand for its calls: every figure is the same with them and without."""

import json
import os
import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from attestation.models import Segment
from attestation.prices.models import StoredTerm
from attestation.queries import extracts
from attestation.queries.conversations import concentrations, each_miss
from attestation.queries.groups import costs_by, groups
from attestation.queries.marks import tag_marks
from attestation.queries.misses import MissCause, study
from attestation.queries.search import CallSearch
from attestation.storage import columns, erasure, parquet, uploads
from budgetui.ledger.filters import Filter
from tests.attestation.logs import ingest, line
from tests.attestation.test_groups import varied_lines

SOME_DAYS = Filter(first=date(2025, 6, 4), last=date(2026, 2, 10))


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    parquet.discard_extracts(files())
    monkeypatch.setattr(columns, "PARTITION_SIZE", 128)
    monkeypatch.setattr(extracts, "MOST_ROWS", 1)
    monkeypatch.setattr(parquet, "_MOST_EXTRACTS_A_SEGMENT", 100)


def files():
    return set(parquet.folder().glob("*.extract"))


def both_ways(read):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extracts.Extracts, "read", lambda _, work: work({}))
        slow = read()
    # An extract that could not be read would be passed over unseen.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "discard_extracts", lambda paths: list(paths) and pytest.fail("Discarded"))
        assert read() == slow
    return slow


def figures(team):
    found = [groups(team, Filter(first=date(2025, 7, 1), utc=True), ["day", "tag:app"])]
    for where in (Filter(), SOME_DAYS):
        for by in ("tag:app model", "day tag:app", "tag:app month", "week"):
            found.append(groups(team, where, by.split(), limit=5))
        among = {"tag:app": ["web", ""], "source": [""]}
        found.append(groups(team, where, ["source", "tag:app"], among=among))
        found += [costs_by(team, where, "tag:app"), tag_marks(CallSearch(team, where), ["app", "rare"])]
    return found


def test_sums_are_those_of_the_calls_whatever_changes(team, run_jobs):
    team.time_zone = "Australia/Lord_Howe"
    team.save()
    gone = ingest(team, [line(servedModel="acme-9", tags={"app": "gone", "rare": "x"})])
    lines = sorted(varied_lines(300), key=lambda each: each["at"])
    ingest(team, lines)
    seen = [both_ways(lambda: figures(team))]
    assert files()

    def is_new():
        seen.append(both_ways(lambda: figures(team)))
        return seen[-1] != seen[-2]

    ingest(team, [each | {"usage": each["usage"] | {"output_tokens": 5000}} for each in lines[::50]])
    uploads.delete(gone)
    run_jobs()
    assert is_new()
    StoredTerm.objects.create(team=team, kind="discount", content=json.dumps({"percent": "10"}))
    assert is_new()
    team.time_zone = "America/Chicago"
    team.save()
    assert is_new()


def steps(count):
    """Of conversations that cross partitions, pause for long, and arrive somewhat out of order."""
    chance, at, found = random.Random(1), datetime(2026, 1, 1, tzinfo=UTC), []
    for number in range(count):
        at += timedelta(minutes=chance.choice([1, 2, 3, 1500]), days=40 * (number == 200))
        name, prompt = f"talk{number // 30 + chance.choice([0, 0, 1, 3])}", 5000 + 100 * number
        read = chance.choice([0, 3000, prompt - 100])
        fresh = chance.choice(["input_tokens", "cache_creation_input_tokens"])
        usage = {"input_tokens": 0, "output_tokens": 9, "cache_read_input_tokens": read, fresh: prompt - read}
        if number % 7 == 0:
            advice = {"type": "advisor_message", "model": "o3", "input_tokens": 70, "output_tokens": 9}
            usage["iterations"] = [advice]
        tags = {"conversation": name, "app": chance.choice("aaab"), **({"late": "x"} if number > 390 else {})}
        found.append(line(at=at.isoformat(), usage=usage, tags=tags, inputTokens=None, outputTokens=None))
    return [found.pop(min(chance.randrange(20), len(found) - 1)) for _ in range(count)]


def waste(team):
    def read(found):
        sums = Counter()
        for each in found.waste.misses:
            own = {
                "calls": each.calls,
                "opening": each.opening,
                "paid": each.paid.actual,
                "hit": each.hit.actual,
            }
            sums.update({(each.cause, each.paid.day, name): amount for name, amount in own.items()})
        return each_miss(found), sums, concentrations(found)

    wheres = (
        Filter(),
        Filter(first=date(2026, 2, 20)),
        Filter(tags=(("app", "b"),)),
        Filter(tags=(("late", "x"),)),
    )
    return [study(team, where, read, None) for where in wheres]


def test_misses_are_those_of_the_calls_also_when_an_earlier_step_arrives_late(team):
    lines = steps(430)
    late = [lines.pop(n) for n in range(300, 0, -15)]
    ingest(team, lines)
    before = both_ways(lambda: waste(team))
    assert len(files()) == 3
    assert sum(n for (_, _, name), n in before[0][1].items() if name == "calls") == len(before[0][0])
    assert {miss.cause for miss in before[0][0].values()} == {
        MissCause.OFF,
        MissCause.EXPIRED,
        MissCause.CHANGED,
    }
    ingest(team, [*late, lines[5] | {"usage": lines[5]["usage"] | {"output_tokens": 99}}])
    assert both_ways(lambda: waste(team)) != before


def by_customer(team):
    return costs_by(team, Filter(), "tag:customer")


@pytest.fixture
def two_customers(team):
    ingest(
        team,
        [line(tags={"customer": name, "id": f"{name}{n}"}) for name in ("Kürbis", "b") for n in range(100)],
    )
    assert by_customer(team) == {"Kürbis": 75, "b": 75}
    [path] = files()
    return path


def test_new_calls_leave_a_full_partitions_extract_in_use(team, two_customers, monkeypatch):
    ingest(team, [line(tags={"customer": "b"})])
    monkeypatch.delattr(parquet, "write_extract")
    assert (by_customer(team)["b"], files()) == (Decimal("75.75"), {two_customers})


def test_an_erased_value_leaves_the_extracts(team, two_customers, run_jobs):
    data = two_customers.read_bytes()
    erasure.erase_value(team, "customer", "Kürbis", "A test")
    run_jobs()
    assert not files()
    # As a reader that began earlier would, or another host.
    two_customers.write_bytes(data)
    assert by_customer(team) == {"": 75, "b": 75}
    parquet.discard_abandoned()
    assert len(files()) == 1 and two_customers not in files()


def test_a_damaged_extract_is_made_again(team, two_customers):
    two_customers.write_bytes(b"damaged")
    for _ in range(2):
        assert by_customer(team) == {"Kürbis": 75, "b": 75}
    assert two_customers.stat().st_size > 100


def test_figures_need_no_room_for_an_extract(team, two_customers, monkeypatch):
    monkeypatch.setattr(parquet, "path_of_extract", lambda name, _: parquet.folder() / "missing" / name)
    assert by_customer(team) == {"Kürbis": 75, "b": 75}


def test_extracts_take_little_room(team, two_customers, monkeypatch):
    monkeypatch.setattr(extracts, "MOST_ROWS", 0.5)
    monkeypatch.setattr(parquet, "_MOST_EXTRACTS_A_SEGMENT", 1)
    os.utime(two_customers, (0, 0))
    assert groups(team, Filter(), ["tag:id"], limit=1).count == 200
    assert [path.stat().st_size for path in files()] == [0]
    parquet.discard(Segment.objects.values_list("name", flat=True))
    assert not files()
