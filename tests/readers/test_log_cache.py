"""A report that uses the cache always says what a full read would."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from budgetui.cli import log_cache
from budgetui.limits import limits
from budgetui.readers import files, parallel
from tests.readers.lines import attested, chat, jsonl, message, one_of_each, turn, user_turn
from tests.readers.test_commands import PRICES, report, run

SECRET = "the plan for the merger"


def settle():
    time.sleep(log_cache.TICK_SECONDS + 0.01)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BUDGETUI_LOG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def logs(tmp_path, cache):
    (folder := tmp_path / "logs").mkdir()
    undated = {key: value for key, value in chat(3).items() if key != "created"}
    texts = {
        "a.jsonl": jsonl(attested(1), attested(51, inputTokens=1000), attested(52, servedModel="acme-1")),
        "b.jsonl": jsonl(user_turn(SECRET), turn(message(7)), turn(message(7)), attested(1, inputTokens=5)),
        "c.jsonl": jsonl(*one_of_each(), undated, attested(4, inputTokens=-1)) + SECRET,
        "d.jsonl": jsonl(*[attested(5, requestId=None)] * 2),
        "empty.log": "\n",
        "notes.log": SECRET,
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    settle()
    return folder


@pytest.fixture
def opened(monkeypatch):
    names, read = [], files.read_log_file
    monkeypatch.setattr(
        files, "read_log_file", lambda log, *rest: names.append(log.path.split("/")[-1]) or read(log, *rest)
    )
    return names


def in_full(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BUDGETUI_LOG_CACHE", "off")
        return report(*arguments)


def rewrite(path, target=None):
    """With the same size and the same time of modification."""
    before, target = path.stat(), target or path
    target.write_text(path.read_text().replace("1000", "9000"))
    os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))
    return target


CHANGES = {
    "appended to": lambda path: path.write_text(path.read_text() + jsonl(attested(99))),
    "rewritten": rewrite,
    "truncated": lambda path: os.truncate(path, 30),
    "replaced": lambda path: rewrite(path, path.with_suffix(".new")).replace(path),
    "moved": lambda path: path.with_name("c.jsonl").rename(path.with_name("z.jsonl")),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_a_changed_file_is_read_again(change, logs, opened):
    first = report(logs)
    CHANGES[change](logs / "a.jsonl")
    opened.clear()
    at_once = report(logs)
    assert len(opened) <= 1
    settle()
    assert first != at_once == report(logs) == in_full(logs)
    opened.clear()
    assert report(logs) == at_once
    assert not opened


LONG = jsonl(*(line for n in range(60) for line in [turn(message(n))] * 2))
MIDDLE = LONG.index("\n", len(LONG) // 2) + 1
EDITS = {
    "grown": LONG + jsonl(turn(message(99))),
    "grown by half a line": LONG + '{"type": "assi',
    "rewritten in its middle": LONG[:MIDDLE] + LONG[MIDDLE:].replace("claude-", "claudx-", 2),
    "given a line in its middle": LONG[:MIDDLE] + jsonl(turn(message(99))) + LONG[MIDDLE:],
    "damaged in its middle": LONG[:MIDDLE] + "?" + LONG[MIDDLE + 1 :],
    "cut": LONG[:MIDDLE],
}


@pytest.mark.parametrize("divided", [True, False])
@pytest.mark.parametrize("edit", EDITS)
def test_a_large_file_that_changed_gives_what_a_full_read_does(edit, divided, tmp_path, cache, monkeypatch):
    monkeypatch.setattr(files, "PART_BYTES", 2000)
    monkeypatch.setattr(parallel, "RUN_BYTES", 1)
    monkeypatch.setattr(parallel, "FEWEST_BYTES", 0 if divided else len(LONG) * 2)
    (log := tmp_path / "log.jsonl").write_text(LONG)
    first = report(log)
    log.write_text(EDITS[edit])
    assert first != report(log) == in_full(log)
    log.write_text(LONG)
    assert report(log) == first


def test_only_the_end_of_a_grown_file_is_decoded_again(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(files, "PART_BYTES", 2000)
    (log := tmp_path / "log.jsonl").write_text(LONG)
    report(log)
    log.write_text(EDITS["grown"])
    sizes, read = [], files.read_clean_lines
    monkeypatch.setattr(files, "read_clean_lines", lambda data: sizes.append(len(data)) or read(data))
    assert report(log)["calls"] == 61
    assert sum(sizes) < 2 * files.PART_BYTES


def test_a_small_change_is_read_again_instead_of_saved(logs, cache, monkeypatch):
    monkeypatch.setattr(log_cache, "LEAST_NEW_SHARE", 0.5)
    first = report(logs)
    (file,) = cache.iterdir()
    saved = file.read_bytes()
    rewrite(logs / "a.jsonl")
    settle()
    assert first != report(logs) == report(logs) == in_full(logs)
    assert file.read_bytes() == saved
    (logs / "a.jsonl").unlink()
    report(logs)
    assert b"acme-1" in saved
    assert b"acme-1" not in file.read_bytes()


def test_options_apply_to_what_was_cached(logs, tmp_path, opened):
    (prices := tmp_path / "prices.csv").write_text(PRICES)
    first = report(logs, "--date", "2026-01-05")
    for options in (
        ("--date", "2026-03-05"),
        ("--prices", prices),
        ("--tz", "Pacific/Kiritimati", "--by", "day"),
        ("--tag", "project=none"),
    ):
        opened.clear()
        cached = report(logs, *options)
        assert not opened
        assert first != cached == in_full(logs, *options)


def test_other_attributes_limits_or_code_read_everything_again(logs, opened, monkeypatch):
    report(logs)
    report(logs, "--attribute", "tenant")
    monkeypatch.setattr(limits, "nesting", 50)
    report(logs)
    monkeypatch.setattr(log_cache, "_code", lambda: ["another version"])
    report(logs)
    assert opened.count("a.jsonl") == 4


def test_a_file_that_changed_within_a_tick_is_not_cached(logs, opened, monkeypatch):
    monkeypatch.setattr(log_cache, "TICK_SECONDS", 1000)
    assert report(logs) == report(logs)
    assert opened.count("a.jsonl") == 2


def test_a_refusal_is_repeated(logs):
    report(logs)
    assert "No usable line" in run("report", logs, logs / "notes.log", status=2).output


def test_a_file_refused_after_its_clean_start_is_not_passed_over(logs, monkeypatch):
    monkeypatch.setattr(files, "PART_BYTES", 2000)
    (logs / "e.jsonl").write_text(LONG + ("[" * 300 + "\nx\n") * 200)
    assert "Reading stopped" in run("report", logs, status=2).output


def test_it_is_private_and_holds_no_prompt(logs, cache):
    report(logs)
    (file,) = cache.iterdir()
    assert (cache.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    assert b"merger" not in file.read_bytes()
    file.unlink()
    cache.chmod(0o777)
    report(logs)
    assert not list(cache.iterdir())


def test_it_is_bounded(logs, cache, monkeypatch):
    monkeypatch.setattr(log_cache, "MOST_BYTES", 1500)
    monkeypatch.setattr(log_cache, "MOST_FILES", 2)
    for name in ("a", "b", "d"):
        report(logs / f"{name}.jsonl")
    assert report(logs) == report(logs) == in_full(logs)
    sizes = [file.stat().st_size for file in cache.iterdir()]
    assert len(sizes) == 2
    assert max(sizes) < 1600


def test_a_damaged_or_unwritable_cache_is_skipped(logs, cache):
    first = report(logs)
    (file,) = cache.iterdir()
    whole = file.read_bytes()
    for damaged in (b"", whole[:-9], whole.replace(b"acme-1", b"acme-2")):
        file.write_bytes(damaged)
        assert report(logs) == first
    file.unlink()
    file.mkdir()
    assert report(logs) == first
    shutil.rmtree(cache)
    cache.write_text("")
    assert report(logs) == first


def test_reports_at_once_agree(logs, cache):
    command = [sys.executable, "-c", "from budgetui.cli import main; main()", "report", "--json", logs]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    answers = [json.loads(each.communicate()[0]) for each in running]
    assert answers == [in_full(logs)] * 3 == [report(logs)] * 3
    assert len(list(cache.iterdir())) == 1


def refuse(*_):
    raise BlockingIOError


@pytest.mark.parametrize("broken", [None, (os, "fork"), (parallel, "_send")])
def test_many_files_read_in_other_processes_give_the_same(broken, logs, opened, monkeypatch):
    alone = in_full(logs)
    monkeypatch.setattr(parallel, "RUN_BYTES", 100)
    monkeypatch.setattr(parallel, "cores", lambda: 4)
    if broken:
        monkeypatch.setattr(*broken, refuse)
    opened.clear()
    assert report(logs) == report(logs) == alone
    assert len(opened) == 6 or not broken
