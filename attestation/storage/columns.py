"""The columnar copy of a team's calls, which answers every question about tags.

The copy is a set of segments: Parquet files that are kept in SQL and committed with the calls that they
describe, so it is never behind them. A segment never changes. A call that changes or goes is cancelled by a
row with a negative `count`, and the two meet when their partition's segments are merged.

A row is one call, or one piece of its extra work. It holds nothing that depends on prices or the time zone.
"""

import errno
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from hashlib import blake2b
from typing import Any, NamedTuple

import duckdb
from django.db import transaction
from django.db.models import QuerySet

from attestation.models import Segment
from attestation.storage import bulk, parquet
from attestation.storage.packing import PackedCalls
from budgetui.base.teams.models import Team
from budgetui.ledger.shapes import Shape
from budgetui.ledger.tally import COUNTS

# Calls with this many consecutive numbers share a partition, and segments are only merged within one.
PARTITION_SIZE = 1 << 18
MOST_SEGMENTS_A_PARTITION = 16

KEYS = ("id", "at", "fingerprint", "shape")
# With small row groups, written in any order, a merge never holds a whole partition in memory.
_FORMAT = (
    "FORMAT parquet, COMPRESSION lz4, WRITE_BLOOM_FILTER false, USE_TMP_FILE false, "
    "ROW_GROUP_SIZE 32768, DICTIONARY_SIZE_LIMIT 16384, PRESERVE_ORDER false"
)


class Rows(NamedTuple):
    """Calls to count in, or with a sign of -1 out."""

    sign: int
    pks: Sequence[int]
    calls: PackedCalls


def tag_column(key: str) -> str:
    """Keys are users' text, and may differ only in letter case, which a column's name may not."""
    return "tag_" + blake2b(key.encode(), digest_size=10).hexdigest()


def segments_of(team: Team) -> QuerySet[Segment]:
    return Segment.objects.filter(team=team).defer("data").order_by("pk")


def tag_keys_of(team: Team) -> set[str]:
    return set().union(*segments_of(team).values_list("tags", flat=True))


class Draft:
    """A segment that is being put together. Only `finish` is slow, and it lets other threads run."""

    def __init__(self, team: Team, partition: int) -> None:
        self._segment = Segment(team=team, partition=partition)
        self._columns: dict[str, list[Any]] = {}
        self._tags: dict[str, list[str | None]] = {}

    def add(self, numbers: Mapping[str, Sequence[int]], tags: Mapping[str, Sequence[str | None]]) -> None:
        _extend(self._columns, numbers, self._segment.rows)
        _extend(self._tags, tags, self._segment.rows)
        self._segment.rows += len(numbers["count"])
        self._segment.cancelling += len(numbers["count"]) * (numbers["count"][0] < 0)

    def finish(self) -> Segment:
        segment, times = self._segment, self._columns["at"]
        segment.first_at, segment.last_at = min(times), max(times)
        segment.counts, segment.tags = [n for n in COUNTS if n in self._columns], sorted(self._tags)
        numbers = {name: ("BIGINT", values) for name, values in self._columns.items()}
        tags = {tag_column(key): ("VARCHAR", values) for key, values in self._tags.items()}
        with parquet.duck() as duck:
            return written(segment, duck, *parquet.table_of(numbers | tags))


def _extend(columns: dict[str, list[Any]], more: Mapping[str, Sequence[Any]], rows: int) -> None:
    for name, values in more.items():
        column = columns.setdefault(name, [])
        column += [None] * (rows - len(column))
        column += values


def drafts_of(team: Team, changes: Iterable[Rows], numbers: Mapping[Shape, int]) -> list[Draft]:
    """One draft for each partition that the changes touch."""
    drafts: dict[int, Draft] = {}
    for sign, pks, calls in changes:
        own, tags, extras_of = calls.columns
        ids = [*pks, *map(pks.__getitem__, extras_of)]
        shapes = list(map([numbers[shape] for shape in calls.shapes].__getitem__, own["shape"]))
        own = {"id": ids, **own, "shape": shapes, "count": [sign] * len(ids)}
        for partition, places in _by_partition(ids).items():
            taken = (own, tags) if len(places) == len(ids) else (_at(places, own), _at(places, tags))
            drafts.setdefault(partition, Draft(team, partition)).add(*taken)
    return list(drafts.values())


def _by_partition(ids: list[int]) -> Mapping[int, Sequence[int]]:
    """The positions of each partition's rows."""
    if ids and (partition := min(ids) // PARTITION_SIZE) == max(ids) // PARTITION_SIZE:
        return {partition: range(len(ids))}
    partitions = defaultdict(list)
    for place, pk in enumerate(ids):
        partitions[pk // PARTITION_SIZE].append(place)
    return partitions


def _at(places: Sequence[int], columns: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """These rows, without the tags that none of them has."""
    taken = {name: list(map(values.__getitem__, places)) for name, values in columns.items()}
    return {name: values for name, values in taken.items() if values.count(None) < len(values)}


def written(
    segment: Segment, duck: duckdb.DuckDBPyConnection, select: str, values: Sequence[str] = ()
) -> Segment:
    """The segment with these rows as its data."""
    segment.name = parquet.new_name(segment.team_id)
    path = parquet.path_of(segment.name)
    try:
        copy = duck.execute(f"COPY ({select}) TO {parquet.literal(str(path))} ({_FORMAT})", values)
        [(segment.rows,)] = copy.fetchall()
    except duckdb.IOException as error:
        parquet.discard([segment.name])
        if "No space left" in str(error) or "quota" in str(error):
            raise OSError(errno.ENOSPC, "The disk is full.") from error
        raise
    segment.data = path.read_bytes()
    segment.size = len(segment.data)
    return segment


def netted(segments: Sequence[Segment]) -> str:
    """The SQL for these segments' rows, without those that cancel one another."""
    counts = [name for name in COUNTS[1:] if any(name in segment.counts for segment in segments)]
    columns = [
        *(f'"{name}"' for name in KEYS),
        *(f'coalesce("{name}", 0) AS "{name}"' for name in counts),
        *map(tag_column, sorted({key for segment in segments for key in segment.tags})),
    ]
    return (
        f'SELECT {", ".join(columns)}, sum("count")::BIGINT AS "count" '
        f'FROM {parquet.reading(parquet.fetched(segments))} GROUP BY ALL HAVING sum("count") <> 0'
    )


def merged(segments: Sequence[Segment], *, whole: bool) -> Segment:
    """These segments as one. Only a whole partition is sure to hold what its negative rows cancel."""
    segment = Segment(
        team_id=segments[0].team_id,
        partition=segments[0].partition,
        cancelling=sum(each.cancelling for each in segments),
        first_at=min(each.first_at for each in segments),
        last_at=max(each.last_at for each in segments),
        counts=[name for name in COUNTS if any(name in each.counts for each in segments)],
        tags=sorted({key for each in segments for key in each.tags}),
    )
    used = "".join(f", count({tag_column(key)})" for key in segment.tags)
    with parquet.duck() as duck:
        if not (whole and segment.cancelling):
            return written(segment, duck, f"SELECT * FROM {parquet.reading(parquet.fetched(segments))}")
        written(segment, duck, f'{netted(segments)} ORDER BY "at", id')
        rows = parquet.reading([parquet.path_of(segment.name)])
        [(first, last, *uses)] = duck.execute(f'SELECT min("at"), max("at"){used} FROM {rows}').fetchall()
    segment.cancelling, segment.first_at, segment.last_at = 0, first, last
    segment.tags = [key for key, count in zip(segment.tags, uses, strict=True) if count]
    return segment


def replace(old: Sequence[Segment], new: Segment | None) -> None:
    """Inside a transaction."""
    Segment.objects.filter(pk__in=[segment.pk for segment in old]).only("pk").delete()
    unused = [segment.name for segment in old]
    if new and new.rows:
        bulk.save_with_bytes(new, "data")
    elif new:
        unused.append(new.name)
    transaction.on_commit(partial(parquet.discard, unused))


def save_segment(segment: Segment, *, filled: bool) -> None:
    """Save a new segment, and keep its partition quick to read. `filled` says that this one fills it."""
    bulk.save_with_bytes(segment, "data")
    segments = list(segments_of(segment.team).filter(partition=segment.partition))
    wasteful = 4 * sum(each.cancelling for each in segments) >= sum(each.rows for each in segments)
    if len(segments) > 1 and (filled or wasteful):
        replace(segments, merged(segments, whole=True))
    elif len(segments) > MOST_SEGMENTS_A_PARTITION:
        newest = _newest_of_a_size(segments)
        replace(newest, merged(newest, whole=len(newest) == len(segments)))


def _newest_of_a_size(segments: list[Segment]) -> list[Segment]:
    """A large segment waits until those after it are as large, so that a row is seldom rewritten."""
    count = len(segments) // 2
    while count < len(segments) and segments[-count - 1].rows <= sum(s.rows for s in segments[-count:]):
        count += 1
    return segments[-count:]
