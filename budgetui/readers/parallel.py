"""Reading in other processes. Whatever stops one, reading goes on in this one."""

import gc
import os
import select
import signal
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedReader, FileIO
from queue import Queue
from threading import Thread
from typing import IO, NoReturn

import msgspec

from budgetui.readers.pieces import AnyPiece, encoded

# A smaller file is read before a process would have started.
FEWEST_BYTES = 8 * 1024**2
# A process takes about this much at a time.
RUN_BYTES = 4 * 1024**2
# One process merges what they all read, and cannot keep up with more.
MOST_PROCESSES = 4

# Their numbers, of two bytes each, fit the smallest pipe.
_MOST_RUNS = 2000
_MOST_UNSENT_RUNS = 64

_Read = Callable[[int], Iterable[AnyPiece]]
# The pieces of each item of a run, or None for an item that is left until its turn.
_Run = Sequence[Sequence[AnyPiece] | None]
_decode_run = msgspec.msgpack.Decoder(tuple[int, list[list[memoryview] | None]]).decode


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else MOST_PROCESSES
    return min(os.cpu_count() or 1, allowed, MOST_PROCESSES)


def tune_memory() -> None:
    """glibc gives each chunk's memory back to the system, and taking it again costs a third of the reading.

    Once a block this large has been freed, it keeps twice as much: see M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(8 * 1024**2)
    gc.set_threshold(100_000)


def read_on_all_cores(read: _Read, sizes: Sequence[int]) -> Generator[Iterable[AnyPiece], None, None]:
    """`read(n)` for each item in turn. One whose size is 0 is read only by this process, in its turn.

    The items are grouped into runs, whose numbers wait in a pipe. Each fork takes the next number when it is
    free, and so does this process whenever the run that it needs has not come. So all end together, however
    the files differ and however long the caller takes over each. It is for a command: forks and threads
    do not mix.
    """
    runs = _runs(sizes)
    count = min(cores(), len(runs)) - 1 if hasattr(os, "fork") else 0
    if count < 1:
        yield from map(read, range(len(sizes)))
        return

    def read_run(number: int) -> _Run:
        return [_read_early(read, n) if sizes[n] else None for n in runs[number]]

    with _Forks(read_run, len(runs)).running(count) as forks:
        for number, run in enumerate(runs):
            for n, pieces in zip(run, forks.result(number) or [None] * len(run), strict=True):
                yield read(n) if pieces is None else pieces


def _runs(sizes: Sequence[int]) -> list[range]:
    fewest = max(RUN_BYTES, sum(sizes) // _MOST_RUNS)
    runs, first, size = [], 0, 0
    for end, more in enumerate(sizes, 1):
        size += more
        if size >= fewest or end == len(sizes):
            runs.append(range(first, end))
            first, size = end, 0
    return runs


def _read_early(read: _Read, n: int) -> list[AnyPiece] | None:
    """An error is left to happen again in the item's turn."""
    try:
        return list(read(n))
    except OSError:
        return None


class _Forks:
    def __init__(self, read_run: Callable[[int], _Run], runs: int) -> None:
        self._read_run = read_run
        self._numbers = b"".join(number.to_bytes(2) for number in range(runs))
        self._pipes: list[IO[bytes]] = []
        self._results: dict[int, _Run] = {}

    @contextmanager
    def running(self, count: int) -> Iterator["_Forks"]:
        with ExitStack() as stack:
            self._waiting, entry = _pipe()
            stack.enter_context(self._waiting)
            with entry:
                entry.write(self._numbers)
            with suppress(OSError):
                for _ in range(count):
                    self._fork(stack)
            yield self

    def result(self, wanted: int) -> _Run | None:
        """None if nobody has read that run."""
        while wanted not in self._results:
            if self._receive(wait=False):
                continue
            number = self._take()
            if number == wanted or (number is None and not self._receive(wait=True)):
                return None
            if number is not None:
                self._results[number] = self._read_run(number)
        return self._results.pop(wanted)

    def _take(self) -> int | None:
        number = os.read(self._waiting.fileno(), 2)
        return int.from_bytes(number) if number else None

    def _receive(self, wait: bool) -> bool:
        ready = select.select(self._pipes, (), (), None if wait else 0)[0] if self._pipes else []
        for pipe in ready:
            try:
                number, run = _decode_run(pipe.read(int.from_bytes(pipe.read(8))))
                self._results[number] = run
            except msgspec.DecodeError:  # The fork has ended.
                self._pipes.remove(pipe)
        return bool(ready)

    def _fork(self, stack: ExitStack) -> None:
        pipe, entry = _pipe()
        stack.enter_context(pipe)
        with entry:
            if not (process := os.fork()):
                pipe.close()
                self._serve(entry)
        stack.callback(_end, process)
        self._pipes.append(pipe)

    def _serve(self, pipe: IO[bytes]) -> NoReturn:
        """A thread sends, so that reading goes on while the pipe is full."""
        try:
            unsent: Queue[bytes] = Queue(_MOST_UNSENT_RUNS)
            sender = Thread(target=_send, args=(unsent, pipe))
            sender.start()
            for number in iter(self._take, None):
                run = [pieces and list(map(encoded, pieces)) for pieces in self._read_run(number)]
                unsent.put(msgspec.msgpack.encode((number, run)))
            unsent.put(b"")
            sender.join()
        finally:
            os._exit(0)


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    """With a buffer of one byte, a read is whole, yet takes nothing that `select` or a fork should see."""
    outlet, entry = os.pipe()
    return BufferedReader(FileIO(outlet), 1), os.fdopen(entry, "wb")


def _send(unsent: Queue[bytes], pipe: IO[bytes]) -> NoReturn:
    try:
        for message in iter(unsent.get, b""):
            pipe.write(len(message).to_bytes(8) + message)
            pipe.flush()
    finally:
        os._exit(0)


def _end(process: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)
