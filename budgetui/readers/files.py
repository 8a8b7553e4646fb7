"""Reading log files for a command: in parts for as long as the lines are clean, and the rest as a stream.

Clean lines depend on no other line, so what a part gives follows from its bytes alone. Parts can therefore be
read on several cores, and one whose bytes are the same as at an earlier reading need not be decoded again.
"""

import os
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, NamedTuple

from xxhash import xxh3_128

from budgetui.limits import limits
from budgetui.readers import parallel
from budgetui.readers.clean_lines import count_lines, read_clean_lines
from budgetui.readers.findings import Findings
from budgetui.readers.pieces import AnyPiece, LogPiece, outline, pieces_of

PART_BYTES = 4 * 1024**2
CHUNK_BYTES = 1024**2
# Opening a file and handing on its pieces takes as long as reading this much.
_OPENING_BYTES = 64 * 1024


class LogFile(NamedTuple):
    path: str
    size: int  # 0 for a pipe, which cannot be read again if another process fails
    earlier: Sequence[AnyPiece] = ()  # what it gave before it changed


def read_files(
    files: Sequence[LogFile], attributes: Collection[str] = ()
) -> Generator[Iterable[AnyPiece], None, None]:
    """The pieces of each file in turn. One that would keep a core busy after the others is divided."""
    parallel.tune_memory()
    most = max(parallel.FEWEST_BYTES, sum(file.size for file in files) // (2 * parallel.cores()))
    divided = {file.path for file in files if file.size > most and _begins_clean(file.path)}
    return parallel.read_on_all_cores(
        lambda n: read_log_file(files[n], attributes, files[n].path in divided),
        [file.size + _OPENING_BYTES if file.size and file.path not in divided else 0 for file in files],
    )


def _begins_clean(path: str) -> bool:
    with suppress(OSError), Path(path).open("rb") as file:
        return read_clean_lines(file.readline(CHUNK_BYTES)) is not None
    return False


def read_log_file(log: LogFile, attributes: Collection[str], divide: bool) -> Iterator[AnyPiece]:
    findings, end = Findings(), 0
    with open(log.path, "rb") as file:  # noqa: PTH123 (a Path for each file is slow)
        size = os.fstat(file.fileno()).st_size
        starts = range(0, size if size <= limits.unpacked_bytes and file.seekable() else 0, PART_BYTES)
        with closing(_parts(log, file, starts, divide)) as parts:
            for start, part in zip(starts, parts, strict=True):
                yield part
                read = outline(part)
                findings.add(read.findings)
                end = max(end, read.end)
                if end >= size or end <= start + PART_BYTES:
                    break
        if end < size or not findings.records:
            from budgetui.readers.stream import read_log

            line = _go_to(file, end) if starts else 1
            rest = read_log(file, attributes=attributes, before=findings, first_line=line)
            yield from pieces_of(rest, findings)
        elif len(starts) > 1:
            yield LogPiece([], findings)


def _go_to(file: IO[bytes], position: int) -> int:
    """The number of the line there. Lines are counted only now, since most files are clean to their end."""
    file.seek(0)
    return 1 + sum(map(count_lines, _chunks(file, position)))


def _chunks(file: IO[bytes], size: int) -> Iterator[bytes]:
    return (file.read(min(CHUNK_BYTES, left)) for left in range(size, 0, -CHUNK_BYTES))


def _parts(log: LogFile, file: IO[bytes], starts: range, divide: bool) -> Generator[AnyPiece, None, None]:
    def read(n: int, source: IO[bytes] = file) -> AnyPiece:
        if n < len(log.earlier) and _is_unchanged(source, starts[n], outline(log.earlier[n])):
            return log.earlier[n]
        return _read_part(source, starts[n], starts.stop)

    def read_apart(n: int) -> list[AnyPiece]:
        """Forks share an open file's position, so each opens its own, unless the log was just rotated."""
        with suppress(OSError), Path(log.path).open("rb") as own:
            if os.path.sameopenfile(own.fileno(), file.fileno()):
                return [read(n, own)]
        return [LogPiece([], Findings())]

    if divide:
        with closing(parallel.read_on_all_cores(read_apart, [PART_BYTES] * len(starts))) as found:
            yield from (part for (part,) in found)
    else:
        yield from map(read, range(len(starts)))


def _is_unchanged(file: IO[bytes], start: int, part: LogPiece) -> bool:
    if not part.digest:
        return False
    file.seek(start)
    digest = xxh3_128()
    for chunk in _chunks(file, part.end - start):
        digest.update(chunk)
    return digest.digest() == part.digest


def _read_part(file: IO[bytes], start: int, size: int) -> LogPiece:
    """The clean lines that begin after `start`, up to one that begins at the start of the next part."""
    chunk = most_more = min(CHUNK_BYTES, limits.line_bytes // 2)
    stop = start + PART_BYTES
    file.seek(start)
    passed = file.readline(chunk + most_more) if start else b""
    part, digest = LogPiece([], Findings(), end=start + len(passed)), xxh3_128(passed)
    while part.end <= stop and part.end < size:
        data = file.read(min(chunk, stop - part.end)) + file.readline(most_more)
        if data.isspace() or not (clean := read_clean_lines(data)):
            break
        part.add(clean)
        part.end += len(data)
        if stop < size:
            digest.update(data)
    if stop < min(part.end, size):
        part.digest = digest.digest()
    return part
