import gzip
import io
import json
import os
import resource
import subprocess
import sys

import pytest

from budgetui.limits import limits
from budgetui.readers import UnreadableLog, read_log, stream
from tests.readers.lines import Read, attested, jsonl, turn, user_turn

MIB = 1024**2


def nested(levels):
    return json.dumps(turn(extra="HERE")).replace('"HERE"', "[" * (levels - 1) + "]" * (levels - 1))


def test_nesting():
    read = Read(
        jsonl(turn(), nested(limits.nesting), nested(limits.nesting + 1), nested(100_000), "[" * 9999)
    )
    assert len(read.records) == 2
    assert [(p.line, "BUDGETUI_MAX_NESTING" in p.reason) for p in read.problems] == [
        (n, True) for n in (3, 4, 5)
    ]


def test_brackets_in_text_are_no_nesting():
    assert Read(jsonl(turn(), user_turn("[{" * 1000))).problems == []


@pytest.mark.parametrize("length", [1100, 5000, 500_000])
def test_line_length(monkeypatch, length):
    monkeypatch.setattr(limits, "line_bytes", 1000)
    read = Read(jsonl(turn(), user_turn("x" * length), turn()))
    assert len(read.records) == 2
    assert [(p.line, "BUDGETUI_MAX_LINE_BYTES" in p.reason) for p in read.problems] == [(2, True)]


def test_an_array_on_one_line_may_be_longer_than_a_line(monkeypatch):
    monkeypatch.setattr(limits, "line_bytes", 1000)
    assert len(Read(json.dumps([attested(n) for n in range(500)])).records) == 500


def test_unpacked_size(monkeypatch):
    monkeypatch.setattr(limits, "unpacked_bytes", 10_000)
    with pytest.raises(UnreadableLog, match="BUDGETUI_MAX_UNPACKED_BYTES"):
        Read(gzip.compress(jsonl(*[attested()] * 100).encode()))


def test_every_problem_is_counted_but_only_the_first_are_listed():
    read = Read(jsonl(attested(), *["bad"] * 1500))
    assert (read.findings.rejected, len(read.problems)) == (1500, stream.LISTED_PROBLEMS)


def _cap():
    resource.setrlimit(resource.RLIMIT_AS, (600 * MIB, 600 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.parametrize(
    ("start", "repeated", "said"),
    [
        (b'{"a": "', b"x", "BUDGETUI_MAX_LINE_BYTES"),
        (b'{"a": [', b"{},", "BUDGETUI_MAX_LINE_BYTES"),
        (jsonl(attested()).encode(), b'{"a":\n', "BUDGETUI_MAX_NESTING"),
        (b"", b"junk\n", "not a JSON object"),
    ],
)
def test_eight_gigabytes_of_nonsense_under_a_cap_on_memory_and_time(tmp_path, start, repeated, said):
    bomb = tmp_path / "bomb.jsonl.gz"
    bomb.write_bytes(gzip.compress(start) + gzip.compress(repeated * (8 * MIB // len(repeated))) * 1024)
    command = [sys.executable, "-c", "from budgetui.cli import main; main()", "report", bomb]
    settings = os.environ | {"BUDGETUI_MAX_LINE_BYTES": str(8 * MIB)}
    done = subprocess.run(command, preexec_fn=_cap, env=settings, capture_output=True, text=True)
    assert done.returncode == 2
    assert said in done.stderr


@pytest.mark.parametrize(
    ("start", "blank"), [("", b"\n"), *((jsonl(attested(1)), blank) for blank in (b"\n", b"\0", b" "))]
)
def test_endless_blanks_are_refused_long_before_their_end(start, blank):
    packed = io.BytesIO(gzip.compress(start.encode()) + gzip.compress(blank * MIB) * 33 * 1024)
    with pytest.raises(UnreadableLog, match="nothing but blank lines or NULs"):
        list(read_log(packed))
    assert packed.tell() < MIB


def test_a_log_that_was_rotated_by_truncating_is_read_past_its_nuls():
    assert len(Read(gzip.compress(bytes(40 * MIB) + jsonl("", attested(1)).encode(), 1)).records) == 1
