"""Figures by tag come from the columnar copy. The ledger in memory, which prices in Python, checks them."""

import os
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import pytest

from attestation.models import Segment
from attestation.queries.calls import all_calls
from attestation.queries.groups import groups, spooled_groups
from attestation.queries.snapshot import one_moment
from attestation.queries.totals import day_span, tag_keys, tag_values, totals
from attestation.queries.unpriced import unpriced_models
from attestation.storage import columns, parquet, rebuilding, uploads
from attestation.storage.recounting import wrong_days
from budgetui.ledger.filters import Filter
from budgetui.ledger.grouping import narrowed
from budgetui.ledger.sums import Sums, report
from budgetui.limits import limits
from tests.attestation.logs import ingest, line
from tests.attestation.test_counting_once import ledger_of

# o3's price fell in June 2025, Sonnet has a long-context tier, and DeepSeek's goes by the clock.
MODELS = ["o3", "claude-sonnet-4-5", "deepseek-chat", "deepseek-v4-flash", "gpt-4o", "acme-7"]
EVERYTHING = Filter()


def varied_lines(count):
    chance = random.Random(1)
    for _ in range(count):
        at = datetime(2025, 5, 1, tzinfo=UTC) + timedelta(minutes=chance.randrange(600 * 24 * 60))
        usage = {
            "input_tokens": chance.choice([900, 32_000, 32_001, 199_000, 250_000]),
            "output_tokens": chance.randrange(999),
            "cache_read_input_tokens": chance.choice([0, 1000, 1001]),
            "server_tool_use": {"web_search_requests": chance.choice([0, 0, 2])},
        }
        tags = {
            "customer": f"c{chance.randrange(9)}",
            "Customer": "x",
            "app": chance.choice(["web", "日本'語"]),
        }
        requested, served = chance.choices(MODELS, k=2)
        some = dict(chance.sample(sorted(tags.items()), chance.randrange(4)))
        yield line(at=at.isoformat(), requestedModel=requested, servedModel=served, usage=usage, tags=some)


@pytest.fixture
def ledger(team):
    team.time_zone = "Australia/Lord_Howe"  # Its clocks move by half an hour.
    team.save()
    lines = list(varied_lines(600))
    ingest(team, lines)
    return ledger_of(team, [(lines, date(2026, 1, 1))])


def test_any_two_dimensions_agree_with_the_ledger(team, ledger):
    pairs = ["tag:customer", "tag:Customer tag:customer", "model tag:app", "provider source", "day tag:app"]
    for by in map(str.split, [*pairs, "week", "month model", "month tag:app", "tag:unknown"]):
        for tags, limit in (((), None), ((("app", "日本'語"),), 4), ((("app", ""),), 0)):
            assert groups(team, Filter(tags=tags), by, limit) == ledger.groups(tags, by, limit), (by, tags)


def test_totals_by_month_agree_with_those_by_day(team, ledger):
    for tags in ((), (("app", "web"),)):
        by_month = totals(team, Filter(tags=tags), by_month=True)
        assert report(by_month) == report(ledger.totals(tags))
    assert len(totals(team, by_month=True)) < len(totals(team))


@pytest.mark.parametrize("by", [["tag:customer", "model"], ["week", "provider"], ["month", "tag:app"]])
def test_each_group_leads_to_its_calls(team, ledger, by):
    where = Filter(first=date(2025, 6, 4), last=date(2026, 2, 10))
    for group in groups(team, where, by, limit=4).groups:
        calls = all_calls(team, narrowed(where, by, group.values))
        assert Sums.of(part for call in calls for part in call.parts) == group.sums


@pytest.mark.parametrize("absent", [0, 50_000])
def test_values_that_are_not_asked_for_are_folded_together(team, ledger, absent):
    apart = {group.values: group.sums.actual for group in groups(team, EVERYTHING, ["tag:customer"]).groups}
    among = {"tag:customer": ["c1", "", "\0'\\", *map(str, range(absent))]}
    folded = groups(team, EVERYTHING, ["tag:customer"], among=among)
    kept = {values: apart.pop(values) for values in [("c1",), ("",)]}
    assert {group.values: group.sums.actual for group in folded.groups} == kept | {
        (None,): sum(apart.values())
    }


def test_groups_can_be_ranked_by_drift(team, ledger):
    every = groups(team, EVERYTHING, ["tag:customer"]).groups
    top = groups(team, EVERYTHING, ["tag:customer"], limit=3, by_drift=True).groups
    drifted = sorted((group.sums.substituted_calls for group in every), reverse=True)
    assert [group.sums.substituted_calls for group in top] == drifted[:3]


def test_figures_are_right_while_the_totals_move_to_a_new_zone(team):
    ingest(team, [line(at="2026-10-31T20:00:00Z")])
    team.time_zone = "Asia/Tokyo"
    team.save()
    assert [total.day for total in totals(team)] == [date(2026, 11, 1)]
    assert day_span(team) == (date(2026, 11, 1), date(2026, 11, 1))


def test_a_value_that_first_appears_late_is_first(team):
    ingest(team, [line(tags={"customer": f"c{number}"}) for number in range(700)])
    ingest(team, [line(tags={"customer": "late"}) for _ in range(2)])
    found = groups(team, EVERYTHING, ["tag:customer"], limit=1)
    assert [(group.values, group.sums.actual) for group in found.groups] == [(("late",), Decimal("1.5"))]
    assert (found.count, found.rest.sums.calls) == (701, 700)
    assert tag_values(team, "customer", limit=2) == ["late", "c0"]
    assert tag_values(team, "customer", "C699") == ["c699"]


def test_a_key_past_the_limit_is_left_out_and_a_deletion_makes_room(team, run_jobs, monkeypatch):
    monkeypatch.setattr(limits, "tag_keys", 2)
    lines = [line(requestId=None, tags={key: "v"}) for key in "abc"]
    first, again = ingest(team, lines), ingest(team, lines)
    assert (first.status, first.added, again.added, tag_keys(team)) == ("done", 3, 0, ["a", "b"])
    uploads.delete(first)
    uploads.delete(again)
    ingest(team, [line(tags={"c": "v"})])
    assert (tag_keys(team), wrong_days(team)) == (["c"], [])


def test_the_longest_key_and_value_are_stored(team):
    chance = random.Random(1)
    key, value = ("".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(n)) for n in (200, 500))
    assert ingest(team, [line(tags={key: value})]).added == 1
    assert tag_values(team, key) == [value]


def test_small_batches_are_merged(team, monkeypatch):
    monkeypatch.setattr(columns, "MOST_SEGMENTS_A_PARTITION", 4)
    for number in range(20):
        ingest(team, [line(tags={f"k{number % 3}": "v"})])
        assert Segment.objects.count() <= 4
    assert Sums.of(totals(team, Filter(tags=(("k0", "v"),)))).calls == 7


@pytest.mark.parametrize("harm", [lambda data: b"", lambda data: bytes(len(data)), None])
def test_a_lost_or_damaged_file_is_fetched_from_the_database(team, harm):
    ingest(team, [line(tags={"app": "web"})])
    path = parquet.path_of(Segment.objects.get().name)
    path.write_bytes(harm(path.read_bytes())) if harm else path.unlink()
    assert tag_values(team, "app") == ["web"]


def test_a_wrong_copy_is_found_and_rebuilt(team, other_team, run_jobs):
    ingest(team, [line(tags={"app": "web"})])
    ingest(team, [line(at="2026-11-12T00:00:00Z")])
    Segment.objects.order_by("pk").last().delete()
    assert wrong_days(team) == [date(2026, 11, 12)]
    rebuilding.rebuild(team)
    run_jobs()
    assert (wrong_days(team), groups(team, EVERYTHING, ["tag:app"]).count) == ([], 2)
    assert groups(other_team, EVERYTHING, ["tag:app"]).count == 0


def test_unpriced_models_come_with_their_last_day(team):
    ingest(team, [line(), *(line(servedModel="acme-7", at=f"2026-11-0{day}T12:00:00Z") for day in (1, 4))])
    assert unpriced_models(team) == {"acme-7": date(2026, 11, 4)}


def test_duckdb_fetches_no_extension_and_keeps_to_its_folder(tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    names = "'autoinstall_known_extensions', 'autoload_known_extensions', 'enable_external_access'"
    with parquet.duck() as duck:
        settings = duck.execute(f"SELECT value FROM duckdb_settings() WHERE name IN ({names})").fetchall()
        assert settings == [("false",)] * 3
        with pytest.raises(duckdb.PermissionException):
            duck.execute("FROM read_csv(?)", [str(tmp_path / "other.csv")])


@pytest.mark.parametrize("by", [["tag:app"], ["tag:app", "model"]])
def test_groups_on_disk_are_those_in_memory(team, by, monkeypatch):
    monkeypatch.setattr("attestation.queries.group_query._GROUPS_A_FETCH", 3)
    ingest(team, varied_lines(200))
    spool, found = spooled_groups(team, EVERYTHING, by), groups(team, EVERYTHING, by)
    assert (list(spool.values()), spool.whole, len(spool)) == (found.groups, found.whole, found.count)


@pytest.fixture
def new_duckdb():
    parquet._database.cache_clear()
    yield
    parquet._database.cache_clear()


def test_a_large_host_gives_each_of_duckdbs_threads_its_memory(new_duckdb, monkeypatch):
    connect = duckdb.connect
    monkeypatch.setattr(duckdb, "connect", lambda config: connect(config=config | {"threads": 32}))
    with parquet.duck() as duck:
        used = duck.execute("SELECT current_setting('threads'), current_setting('memory_limit')").fetchall()
    assert used == [(8, "976.5 MiB")]


def test_a_query_that_runs_out_of_memory_runs_again_alone_or_says_so(team, api, new_duckdb, monkeypatch):
    ingest(team, [line(tags={"app": "web"})])
    with parquet.duck() as duck:
        duck.execute("SET memory_limit = '100KB'")
    assert api.get("/api/v1/report?by=app").json()["groups"][0]["actual"] == "0.75"
    monkeypatch.setattr(parquet, "_MB_ALONE", 0.1)
    api.raise_request_exception = False
    refused = api.get("/api/v1/report?by=app")
    assert (refused.status_code, "too little memory" in refused.json()["detail"]) == (503, True)


def test_what_a_dead_process_spilled_is_removed_and_an_idle_one_can_still_spill(db, new_duckdb):
    with parquet.duck() as duck:
        duck.execute("SET threads = 1; SET memory_limit = '20MB'")
    for name in ("spill-dead", "spill-busy"):
        (parquet.folder() / name).mkdir()
        (parquet.folder() / name / "duckdb_temp_storage-0.tmp").touch()
    for path in [*parquet.folder().glob("spill-*"), *parquet.folder().glob("spill-dead/*")]:
        os.utime(path, (0, 0))
    parquet.discard_abandoned()
    assert [path.name for path in parquet.folder().glob("spill-*")] == ["spill-busy"]
    with parquet.duck() as duck:
        duck.execute("CREATE TEMPORARY TABLE large AS SELECT hash(range) FROM range(4000000)")
        assert duck.execute("FROM duckdb_temporary_files()").fetchall()


def test_a_moment_reads_the_same_totals_once(transactional_db, team):
    ingest(team, [line()])
    with one_moment():
        first = totals(team)
        assert totals(team)[0] is first[0]
        assert totals(team, Filter(model="other")) == []
    ingest(team, [line()])
    assert Sums.of(totals(team)).calls == 2
