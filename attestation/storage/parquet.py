"""DuckDB, and the Parquet files that it reads. The files only cache the segments' bytes, which are in SQL."""

import json
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from time import time
from typing import Any, TypeVar
from uuid import uuid4

import duckdb
import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models.signals import post_save
from django.dispatch import receiver

from attestation.models import Segment
from budgetui.base.teams.models import Team

# Past its memory DuckDB works on disk, but each of its threads needs some that it cannot give up.
_MOST_THREADS, _MB_A_THREAD = 8, 128
_MB_ALONE = 1024
# A file is written before its segment is committed, so a new one with no segment is kept for this long.
_ABANDONED_AFTER = timedelta(minutes=5)
# No query works for this long without writing to its folder of spilled rows.
_SPILL_ABANDONED_AFTER = timedelta(hours=1)
_EXTRACT, _MOST_EXTRACTS_A_SEGMENT = ".extract", 24

_running_alone = threading.Lock()

T = TypeVar("T")


def folder() -> Path:
    return Path(settings.DATA_DIR) / "columns"


def new_name(team_id: int) -> str:
    return f"{team_id}-{uuid4().hex}"[:32]


def path_of(name: str) -> Path:
    return folder() / f"{name}.parquet"


def path_of_extract(name: str, digest: str) -> Path:
    """For rows that were worked out from this segment, and are removed with it."""
    return folder() / f"{name}.{digest}{_EXTRACT}"


def _new_spill(allowed: Path) -> Path:
    return allowed / f"spill-{uuid4().hex}"


def _open(spill: Path) -> duckdb.DuckDBPyConnection:
    """It loads no extension, and reaches neither the network nor any file outside the folder."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(spill),
        }
    )
    database.execute("SET GLOBAL enable_external_file_cache = false")
    database.execute("SET allowed_directories = ?", [[str(spill.parent)]])
    database.execute("SET enable_external_access = false")
    return database


@lru_cache(maxsize=1)
def _database(allowed: Path, _process: int) -> tuple[duckdb.DuckDBPyConnection, Path]:
    database = _open(spill := _new_spill(allowed))
    [(cores,)] = database.execute("SELECT current_setting('threads')").fetchall()
    threads = min(cores, _MOST_THREADS)
    database.execute(f"SET threads = {threads}; SET memory_limit = '{max(threads, 2) * _MB_A_THREAD}MB'")
    return database, spill


@contextmanager
def duck() -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection for one thread."""
    folder().mkdir(mode=0o700, exist_ok=True)
    database, spill = _database(folder(), os.getpid())
    # DuckDB makes this folder only once, and that of an idle process is removed like that of a dead one.
    with suppress(OSError):
        spill.mkdir(exist_ok=True)
        os.utime(spill)
    with database.cursor() as connection:
        yield connection


def with_room(work: Callable[[duckdb.DuckDBPyConnection], T]) -> T:
    """A process's queries share memory. One that runs out waits its turn, and runs again with its own."""
    with suppress(duckdb.OutOfMemoryException), duck() as connection:
        return work(connection)
    with _running_alone, _open(_new_spill(folder())) as own:
        own.execute(f"SET threads = 1; SET memory_limit = '{_MB_ALONE}MB'")
        try:
            return work(own)
        except duckdb.OutOfMemoryException as error:
            raise MemoryError from error


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def listing(kind: str, values: Iterable[Any]) -> str:
    """A subquery for IN. The values are one string, since DuckDB takes seconds to parse a long list."""
    return f"""(SELECT unnest(from_json({literal(json.dumps(list(values)))}, '["{kind}"]')))"""


def table_of(columns: Mapping[str, tuple[str, Sequence[Any]]]) -> tuple[str, list[str]]:
    """The SQL and its parameters for columns of (type, values). One that is shorter than the others ends in
    NULLs. A string of JSON is the quickest way into DuckDB that needs no further library."""
    lists = ", ".join(f'? AS "{name}"' for name in columns)
    select = [
        f"""unnest(from_json("{name}", '["{kind}"]')) AS "{name}" """ for name, (kind, _) in columns.items()
    ]
    values = [msgspec.json.encode(each).decode() for _, each in columns.values()]
    # Given straight to `from_json`, a parameter is parsed while planning, at a third of the speed.
    return f"SELECT {', '.join(select)} FROM (SELECT {lists})", values


def reading(paths: Iterable[Path]) -> str:
    """The SQL for these files as one table. A column that a file lacks is NULL in its rows."""
    patterns = (str(path).translate({ord(sign): f"[{sign}]" for sign in "[*?"}) for path in paths)
    files = ", ".join(map(literal, patterns))
    return f"read_parquet([{files}], union_by_name = true, hive_partitioning = false)"


def _end_grace(path: Path) -> None:
    """Date the file back, so that it goes as soon as its segment does. It may hold a value being erased."""
    with suppress(FileNotFoundError):
        os.utime(path, (0, 0))


@receiver(post_save, sender=Segment)
def _on_saved(instance: Segment, **_: Any) -> None:
    transaction.on_commit(partial(_end_grace, path_of(instance.name)))


def fetched(segments: Iterable[Segment], *, again: bool = False) -> list[Path]:
    """Each segment's file, taken from the database where it is missing or cut short.

    `again` is for a reader whose files went while it read. Those that it fetches now stay for a while.
    """
    paths = []
    for segment in segments:
        paths.append(path := path_of(segment.name))
        with suppress(FileNotFoundError):
            if path.stat().st_size == segment.size:
                continue
        data = Segment.objects.values_list("data", flat=True).get(pk=segment.pk)
        folder().mkdir(mode=0o700, exist_ok=True)
        with NamedTemporaryFile(dir=folder(), delete=False) as draft:
            draft.write(data)
        Path(draft.name).replace(path)
        if not again:
            _end_grace(path)
    return paths


def write_extract(duck: duckdb.DuckDBPyConnection, select: str, path: Path, most_rows: int) -> None:
    """The file is left empty if there are more rows. A segment's oldest extract makes room for it."""
    draft = path.with_name(f"draft-{uuid4().hex}")
    options = "FORMAT parquet, COMPRESSION lz4, WRITE_BLOOM_FILTER false, USE_TMP_FILE false"
    try:
        [(rows,)] = duck.execute(f"COPY ({select}) TO {literal(str(draft))} ({options})").fetchall()
        if rows > most_rows:
            draft.write_bytes(b"")
        draft.replace(path)
    except duckdb.IOException as error:
        # As DuckDB's own error, a full disk would pass for damaged segments, and have them fetched again.
        raise OSError("The extract could not be written.") from error
    finally:
        draft.unlink(missing_ok=True)
    others = sorted(folder().glob(f"{_segment_of(path)}.*{_EXTRACT}"), key=_written_at, reverse=True)
    discard_extracts(others[_MOST_EXTRACTS_A_SEGMENT:])


def discard_extracts(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def discard(names: Iterable[str]) -> None:
    gone = set(names)
    for name in gone:
        path_of(name).unlink(missing_ok=True)
    discard_extracts(path for path in folder().glob(f"*{_EXTRACT}") if _segment_of(path) in gone)


def discard_replaced(team: Team) -> None:
    """For the team's only writer. A reader that began earlier may have fetched a replaced segment again."""
    _discard_unused(folder().glob(f"{team.pk}-*"))


def discard_abandoned() -> None:
    """Remove what another host's writes, a crash or a restore left behind. Every host does so for itself."""
    paths, now = list(folder().glob("*")), time()
    old = now - _ABANDONED_AFTER.total_seconds()
    _discard_unused(p for p in paths if p.suffix == _EXTRACT or (p.is_file() and _written_at(p) < old))
    for spill in folder().glob("spill-*"):
        if max(map(_written_at, [spill, *spill.glob("*")])) < now - _SPILL_ABANDONED_AFTER.total_seconds():
            shutil.rmtree(spill, ignore_errors=True)


def _discard_unused(paths: Iterable[Path]) -> None:
    listed = list(paths)  # Before the names are read, or a new segment's file could pass for unused.
    used = set(Segment.objects.values_list("name", flat=True))
    for path in listed:
        if _segment_of(path) not in used:
            path.unlink(missing_ok=True)


def _segment_of(path: Path) -> str:
    return path.name.partition(".")[0]


def _written_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return time()
