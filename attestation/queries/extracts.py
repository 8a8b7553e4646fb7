"""What a host works out once for each full partition, so that a query reads a few rows and not every call.

An extract is what a query's own SQL makes of one partition: its sums by day, or its calls that missed the
cache. A call's rows are all in one partition, so a query can read the extracts of some partitions and the
calls of the others. The file is named after all that went into it: the segments, the question, the time zone,
the prices and the code. So an extract is never out of date, only unused.

It is removed with its partition's first segment. That is soon enough for a value that is erased or expires,
since rows only leave a partition when all its segments are replaced.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, TypeVar

import duckdb
import msgspec
from duckdb import DuckDBPyConnection

from attestation.models import Segment
from attestation.queries.scan import Scan, day_number, runs_of
from attestation.queries.search import CallSearch
from attestation.storage import columns, parquet
from budgetui import catalog, ledger, replay
from budgetui.catalog.book import PriceBook
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import rows_by
from budgetui.ledger.times import MICROSECOND

T = TypeVar("T")

# From a scan, its rows and a partition's number, the SQL for its extract. None if it comes to nothing.
Extracting = Callable[[DuckDBPyConnection, Scan, str, int], str | None]
# The files of extracts, by the partition's number.
Extracted = dict[int, Path]

# A question about less of a partition's time than this does not pay for reading all of it.
LEAST_OVERLAP = 0.25
# An extract with more rows than this share of its partition's, such as sums by a request id, is not kept.
MOST_ROWS = 0.5


def _digest_of_code() -> str:
    """Of the source and not of the version, since a checkout changes with no new number."""
    folders = [
        Path(str(each)).parent for each in (__file__, catalog.__file__, ledger.__file__, replay.__file__)
    ]
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))
    return sha256(b"".join(sources)).hexdigest() + duckdb.__version__


_CODE = _digest_of_code()


@lru_cache(maxsize=32)
def _digest_of_prices(book: PriceBook) -> str:
    return sha256(repr(book.terms).encode() + msgspec.json.encode(book.prices)).hexdigest()


def in_partitions(numbers: Iterable[int]) -> str:
    """The condition that a row is in one of these. As ranges of `id`, it lets DuckDB skip the other files."""
    size = columns.PARTITION_SIZE
    ranges = (f"id BETWEEN {run[0] * size} AND {(run[-1] + 1) * size - 1}" for run in runs_of(numbers))
    return f"({' OR '.join(ranges) or 'false'})"


class _Partition(NamedTuple):
    number: int
    times: range
    rows: int
    sources: list[Segment]  # those that its extract is made from
    path: Path


class Extracts:
    def __init__(
        self, scan: Scan, question: Sequence[str], extracting: Extracting, looks_back: timedelta | None = None
    ) -> None:
        """`question` must differ wherever `extracting` does.

        With `looks_back`, an extract also depends on other partitions' calls, from that long before its own.
        """
        self._scan, self._search, self._question = scan, scan.search, list(question)
        self._extracting, self._looks_back = extracting, looks_back

    def read(self, work: Callable[[Extracted], T]) -> T:
        """Missing ones are made first, unless the scan has a filter and so may be far quicker than that."""
        try:
            if extracted := self._extracted():
                return work(extracted)
        except (duckdb.IOException, duckdb.InvalidInputException, OSError):
            # The disk is full, or a file is damaged or was removed meanwhile. The calls have the answer too.
            parquet.discard_extracts(partition.path for partition in self._partitions)
        return work({})

    @cached_property
    def _partitions(self) -> list[_Partition]:
        """Those that the scan reads, newest first, but not the one that new calls go to."""
        segments = columns.segments_of(self._search.team)
        newest = segments.order_by("-partition").values_list("partition", flat=True).first()
        if not (numbers := {segment.partition for segment in self._scan.segments} - {newest}):
            return []
        every = list(segments if self._looks_back else segments.filter(partition__in=numbers))
        by_partition = rows_by(every, lambda segment: segment.partition)
        return [
            self._partition(by_partition[n], every)
            for n in sorted(numbers & by_partition.keys(), reverse=True)
        ]

    def _partition(self, own: list[Segment], every: list[Segment]) -> _Partition:
        times, sources = range(min(s.first_at for s in own), max(s.last_at for s in own) + 1), own
        if self._looks_back:
            start = times.start - self._looks_back // MICROSECOND
            sources = [each for each in every if each.last_at >= start and each.first_at < times.stop]
        terms = [self._question, str(self._search.zone), _digest_of_prices(self._search.pricing.book), _CODE]
        digest = sha256(repr([terms, [each.name for each in sources]]).encode()).hexdigest()[:32]
        path = parquet.path_of_extract(own[0].name, digest)
        return _Partition(own[0].partition, times, sum(each.rows for each in own), sources, path)

    def _extracted(self) -> Extracted:
        """An empty file says that an extract was too large to keep, and then no older ones are made."""
        extracted, making = {}, self._search.is_every_call_of_its_days
        for partition in self._partitions:
            if making and not partition.path.exists() and self._overlap(partition.times) >= LEAST_OVERLAP:
                self._make(partition)
            if partition.path.exists() and partition.path.stat().st_size:
                extracted[partition.number] = partition.path
            elif partition.path.exists():
                making = False
        return extracted

    def _overlap(self, times: range) -> float:
        asked = self._search.times
        return (min(times.stop, asked.stop) - max(times.start, asked.start)) / len(times)

    def _make(self, partition: _Partition) -> None:
        search = CallSearch(self._search.team, Filter(utc=self._search.where.utc), self._search.pricing.book)
        search.times = range(
            partition.times.start - (self._looks_back or timedelta()) // MICROSECOND, partition.times.stop
        )

        def write(duck: DuckDBPyConnection, rows: str) -> None:
            if select := self._extracting(duck, scan, rows, partition.number):
                parquet.write_extract(duck, select, partition.path, int(MOST_ROWS * partition.rows))

        if not (scan := Scan(search, partition.sources)).empty:
            scan.run(write)


def run_on_sums(
    scan: Scan,
    question: Sequence[str],
    by_day: Extracting,
    work: Callable[[DuckDBPyConnection, Scan, str, str | None], T],
) -> T:
    """For extracts that are sums with a column `day`. They can stand only for every call of their days.

    `work` is given a scan of the other calls, which may be empty, its rows, and any table of those sums.
    """
    search = scan.search

    def read(extracted: Extracted) -> T:
        days = f"day BETWEEN {day_number(search.first)} AND {day_number(search.last)}"
        sums = f"(FROM {parquet.reading(extracted.values())} WHERE {days})" if extracted else None
        if (rest := Scan(search, [each for each in scan.segments if each.partition not in extracted])).empty:
            return parquet.with_room(lambda duck: work(duck, rest, "", sums))
        return rest.run(lambda duck, rows: work(duck, rest, rows, sums))

    return Extracts(scan, question, by_day).read(read) if search.is_every_call_of_its_days else read({})
