import gzip
import json
import os
import signal

import pytest

from budgetui.readers import Findings, files, parallel
from budgetui.readers.pieces import LogPiece, decoded
from tests.readers.lines import Read, attested, jsonl, message, one_of_each, turn, user_turn

CALLS = jsonl(*(attested(n, requestId=None) for n in range(60)))
TURNS = jsonl(*(line for n in range(30) for line in (user_turn("x" * 70 * n), turn(message(n)), "")))
LOGS = {
    "clean calls": CALLS,
    "a transcript with lines longer than a part": TURNS,
    "a bad last line": CALLS + '{"at": "20',
    "bad lines in the middle": TURNS + "\0\0\0\0\n" + CALLS + "bad\n",
    "other formats later": CALLS + jsonl(*one_of_each()) + CALLS,
    "an array": json.dumps(list(map(attested, range(60))), indent=1),
    "gzip": gzip.compress(CALLS.encode(), 0),
    "UTF-16": CALLS.encode("utf-16"),
}
LINE = len(CALLS.splitlines()[0]) + 1


@pytest.fixture(autouse=True)
def small_runs(monkeypatch):
    monkeypatch.setattr(parallel, "RUN_BYTES", 1)
    monkeypatch.setattr(parallel, "cores", lambda: 3)


def pieces_in(path, divide=True):
    return map(decoded, files.read_log_file(files.LogFile(path, path.stat().st_size), (), divide))


def assert_same(pieces, whole):
    records = [record for piece in pieces for record in piece.records]
    assert sorted(map(repr, records)) == sorted(map(repr, whole.records))
    assert [problem for piece in pieces for problem in piece.problems] == whole.problems
    assert pieces[-1].findings == whole.findings


@pytest.mark.parametrize("divide", [True, False])
@pytest.mark.parametrize("part_bytes", [3 * LINE - 1, 3 * LINE, 2000])
@pytest.mark.parametrize("log", LOGS)
def test_reading_in_parts_gives_what_the_stream_gives(log, part_bytes, divide, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PART_BYTES", part_bytes)
    path = tmp_path / "log"
    path.write_bytes(LOGS[log].encode() if isinstance(LOGS[log], str) else LOGS[log])
    pieces = list(pieces_in(path, divide))
    assert len(pieces) > 1
    assert_same(pieces, Read(path.read_bytes()))


def test_a_log_that_is_rotated_while_it_is_read_is_read_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PART_BYTES", 2000)
    monkeypatch.setattr(parallel, "cores", lambda: 1)
    (path := tmp_path / "log").write_text(CALLS)
    first = next(pieces := pieces_in(path))
    path.rename(tmp_path / "log.1")
    path.write_text(TURNS)
    assert_same([first, *pieces], Read(CALLS))


def numbers_from(read, count):
    found = parallel.read_on_all_cores(read, [1] * count)
    return (decoded(piece).end for pieces in found for piece in pieces)


def numbered(n, size=0):
    return [LogPiece([], Findings(), refusal="x" * size, end=n)]


@pytest.mark.parametrize(("count", "size"), [(50_000, 0), (40, 300_000)])
def test_items_come_in_their_order_though_they_overfill_a_pipe(count, size):
    assert list(numbers_from(lambda n: numbered(n, size), count)) == list(range(count))


def test_what_a_killed_fork_had_taken_is_read_here():
    here, (taken, say) = os.getpid(), os.pipe()

    def read(n):
        if os.getpid() != here:
            os.write(say, b"." * 20)
            os.kill(os.getpid(), signal.SIGKILL)
        os.read(taken, 1)
        return numbered(n)

    assert list(numbers_from(read, 20)) == list(range(20))
    os.close(taken)
    os.close(say)


def test_an_error_comes_in_its_turn():
    def read(n):
        if n >= 500:
            raise FileNotFoundError(n)
        return numbered(n)

    found = []
    with pytest.raises(FileNotFoundError, match="500"):
        found.extend(numbers_from(read, 1000))
    assert found == list(range(500))
