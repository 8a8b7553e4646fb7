"""A filter as DuckDB's SQL over the columnar copy. The rules for tiers, clocks and days are `Tally`'s."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta, tzinfo
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from typing import Any, TypeVar

import duckdb

from attestation.models import Call, Holding, Segment, Upload
from attestation.models.totals import NO_CLOCK
from attestation.queries.search import CallSearch
from attestation.queries.snapshot import one_moment
from attestation.storage import holdings, parquet
from attestation.storage.columns import segments_of, tag_column
from attestation.storage.parquet import listing, literal
from attestation.storage.stored_calls import decode_call
from attestation.storage.timeline import Place
from attestation.storage.totals import Counted
from budgetui.catalog.rates import CLOCK_BOUNDS, TIER_BOUNDS
from budgetui.catalog.units import UNITS
from budgetui.ledger.grouping import OF_DAY
from budgetui.ledger.identity import fingerprint, short_id_fingerprints
from budgetui.ledger.shapes import Shape
from budgetui.ledger.tags import UNTAGGED
from budgetui.ledger.tally import COUNTS, Bucket
from budgetui.ledger.times import DAY, EPOCH, MICROSECOND, MINUTE, day_start, moment

T = TypeVar("T")

_AT = '"at"'
UTC_DAY = f"{_AT} // {DAY}"
# Rows that agree in these columns have the same rates.
KIND = "shape, tier, clock, price_day"
_FIRST_ORDINAL = EPOCH.toordinal()
_TRIES = 3
_MOST_COMPARED = 8
_MOST_STEPS = 128


def day_numbered(number: int) -> date:
    """In SQL, a day is the number of days since 1970."""
    return date.fromordinal(_FIRST_ORDINAL + number)


def day_number(day: date) -> int:
    return day.toordinal() - _FIRST_ORDINAL


def start_of(period: str, day: str) -> str:
    """The SQL for the start of the day, week or month that a numbered day is in."""
    return f"date_trunc('{period}', DATE '1970-01-01' + {day}::INT)"


def runs_of(numbers: Iterable[int]) -> list[list[int]]:
    """The numbers in order, split wherever one is missing."""
    placed = enumerate(sorted(numbers))
    return [[n for _, n in run] for _, run in groupby(placed, lambda pair: pair[1] - pair[0])]


def among(column: str, numbers: Iterable[int]) -> str:
    """DuckDB makes a join of a list, which costs more than a few comparisons."""
    runs = runs_of(numbers)
    if len(runs) > _MOST_COMPARED:
        return f"{column} IN ({', '.join(str(n) for run in runs for n in run)})"
    return "(" + (" OR ".join(f"{column} BETWEEN {run[0]} AND {run[-1]}" for run in runs) or "false") + ")"


def _case(branches: Iterable[tuple[str, object]], otherwise: object) -> str:
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
    return f"CASE {whens} ELSE {otherwise} END" if whens else f"({otherwise})::BIGINT"


def _stepped(column: str, first: int, steps: Sequence[tuple[int, int]]) -> str:
    """`first`, or the value of the last (start, value) that the column has reached, found by halving."""
    if not steps:
        return f"({first})::BIGINT"
    middle = len(steps) // 2
    start, value = steps[middle]
    before, after = _stepped(column, first, steps[:middle]), _stepped(column, value, steps[middle + 1 :])
    return f"CASE WHEN {column} < {start} THEN {before} ELSE {after} END"


class Scan:
    """Use it inside `one_moment`, so that the segments, the shapes and the holdings agree."""

    def __init__(self, search: CallSearch, segments: list[Segment] | None = None) -> None:
        """It reads these segments, or else all those that have calls of the search's days."""
        self.search = search
        times = search.times
        during = segments_of(search.team).filter(last_at__gte=times.start, first_at__lt=times.stop)
        # Newest first, so that a search for the newest calls can skip the older segments.
        self.segments = list(during.order_by("-last_at")) if segments is None else segments
        self.counts = [name for name in COUNTS if any(name in each.counts for each in self.segments)]
        self.keys = {key for segment in self.segments for key in segment.tags}
        first = min((segment.first_at for segment in self.segments), default=0)
        last = max((segment.last_at for segment in self.segments), default=0)
        self._span = range(max(first, times.start), min(last + 1, times.stop))
        self.empty = not (self.segments and self._span and search.admitted)

    def run(self, work: Callable[[duckdb.DuckDBPyConnection, str], T]) -> T:
        """`work` is given the SQL for the matching rows, from FROM to the end of WHERE."""
        for tries_left in reversed(range(_TRIES)):
            files = parquet.fetched(self.segments, again=tries_left < _TRIES - 1)
            rows = f"FROM {parquet.reading(files)} WHERE {self.conditions}"
            try:
                return parquet.with_room(lambda duck: work(duck, rows))  # noqa: B023
            except (duckdb.IOException, duckdb.InvalidInputException):
                # A merge removed a file meanwhile, or one is damaged. This moment's rows still have them.
                if not tries_left:
                    raise
                if tries_left == 1:
                    parquet.discard(segment.name for segment in self.segments)
        raise AssertionError

    @cached_property
    def conditions(self) -> str:
        return " AND ".join(self._conditions())

    def standing(self, columns: str, rows: str) -> str:
        """A query for `id`, these columns and `count`, without the rows that cancel one another.

        Sums need none of this, but an order, a minimum or a maximum does.
        """
        every = f'SELECT id, {columns}, "count" {rows}'
        if not any(segment.cancelling for segment in self.segments):
            return every
        changed = f'(SELECT id {rows} AND "count" < 0)'
        return f"""{every} AND id NOT IN {changed} UNION ALL
            SELECT * EXCLUDE ("count"), sum("count")::BIGINT FROM ({every} AND id IN {changed})
            GROUP BY ALL HAVING sum("count") > 0"""

    def shapes(self, wanted: Callable[[Shape], object]) -> str:
        """The condition that a row's shape is one of these."""
        return among("shape", (pk for pk, shape in self.search.admitted.items() if wanted(shape)))

    def kind(self) -> str:
        """The columns of `KIND`."""
        return f"{self.rate_class()}, {self.price_day()} AS price_day"

    def tag(self, key: str) -> str:
        """NULL where a row has none. Rows are grouped far quicker by the column than by an expression."""
        return tag_column(key) if key in self.keys else "NULL::VARCHAR"

    def local_day(self, zone: tzinfo) -> str:
        span = self._span
        days = range(span.start // DAY, span[-1] // DAY + 1)
        shifts = [(at, _offset(at, zone)) for at in _offset_changes(days, zone)]
        return f"({_AT} + {_stepped(_AT, _offset(days.start * DAY, zone), shifts)}) // {DAY}"

    def day_of(self, period: str, zone: tzinfo) -> str:
        """A day of the row's own local day, week or month: for few enough of them, the first."""
        first, last = (moment(at).astimezone(zone).date() for at in (self._span.start, self._span[-1]))
        starts = sorted({OF_DAY[period](first + timedelta(n)) for n in range((last - first).days + 1)})
        if len(starts) > _MOST_STEPS:
            return self.local_day(zone)
        steps = [(day_start(day, zone), day_number(day)) for day in starts]
        return _stepped(_AT, steps[0][1], steps[1:])

    def price_day(self, utc_day: str | None = None) -> str:
        """One UTC day that stands for all those on which the row's shape has the same prices."""
        periods = self.search.price_periods(moment(self._span.start).date(), moment(self._span[-1]).date())
        changes = sorted({day_start(day) for starts in periods for day in starts or ()})
        steps = [(at // DAY if utc_day else at, at // DAY) for at in changes]
        period = _stepped(utc_day or _AT, self._span.start // DAY, steps)
        return _case([(among("shape", periods.get(None, ())), utc_day or UTC_DAY)], period)

    def rate_class(self) -> str:
        """The columns `shape`, `tier` and `clock`."""
        shapes, size = self.search.admitted, self.count("prompt_tokens")
        sums = [pk for pk, shape in shapes.items() if shape.adds_up_requests]
        tiers = [(f"{size} <= {above}", tier) for tier, above in pairwise(TIER_BOUNDS)]
        tier = _case([tiers[0], (among("shape", sums), 0), *tiers[1:]], TIER_BOUNDS[-1])
        clock = _stepped(f"{_AT} % {DAY}", 0, [(minute * MINUTE, minute) for minute in CLOCK_BOUNDS[1:]])
        by_clock = among("shape", (pk for pk, shape in shapes.items() if shape.by_clock))
        return f"shape, {tier} AS tier, {_case([(by_clock, clock)], NO_CLOCK)} AS clock"

    def sums(self, counts: Sequence[str] = ()) -> str:
        """A column for each of these counts, or else of the scan's. The first is `count`."""
        others = (f'coalesce(sum("count" * "{name}"), 0) AS "{name}"' for name in (counts or self.counts)[1:])
        return ", ".join(['sum("count") AS "count"', *others])

    def bucket(self, day: int, utc_day: int, shape: int, tier: int, clock: int) -> Bucket:
        shaped = self.search.admitted[shape]
        return Bucket(
            day_numbered(day), day_numbered(utc_day), shaped, tier, None if clock == NO_CLOCK else clock
        )

    def count(self, name: str) -> str:
        units = [unit.name for unit in UNITS if unit.side == "prompt"] if name == "prompt_tokens" else [name]
        return (
            "(" + (" + ".join(f'coalesce("{unit}", 0)' for unit in units if unit in self.counts) or "0") + ")"
        )

    def _conditions(self) -> Iterator[str]:
        search, where = self.search, self.search.where
        yield f'"at" >= {self._span.start} AND "at" < {self._span.stop}'
        # Cancelled rows may have a shape that has since been forgotten. Their sums are zero.
        if len(search.admitted) < len(search.shapes):
            yield among("shape", search.admitted)
        for key, value in where.tags:
            tag = f"coalesce({self.tag(key)}, '')" if value == UNTAGGED else self.tag(key)
            yield f"{tag} = {literal(value)}"
        for name, allowed in where.usage:
            yield f"{self.count(name)} >= {allowed.start} AND {self.count(name)} < {allowed.stop}"
        if where.id is not None:
            yield among("id", _numbers_with_id(search, where.id.strip()))
        if where.upload is not None:
            yield _held_by(search, upload=where.upload)
        if where.without_demo:
            yield f"NOT ({_held_by(search, upload__source=Upload.Source.DEMO)})"


def _numbers_with_id(search: CallSearch, name: str) -> list[int]:
    calls, reused = Call.objects.filter(team=search.team), short_id_fingerprints(name)
    unique = calls.filter(fingerprint=fingerprint(name)).values_list("pk", "record")
    short = calls.filter(fingerprint__range=(reused.start, reused.stop - 1)).values_list("pk", "record")
    return [pk for pk, record in unique.union(short) if decode_call(record).id == name]


def _held_by(search: CallSearch, **uploads: object) -> str:
    held = Holding.objects.filter(upload__team=search.team, **uploads)
    blocks, size = holdings.by_block(holdings.united(held)), holdings.BLOCK
    if not blocks:
        return "false"
    whole = {block for block, bits in blocks.items() if bits.bit_count() == size}
    some = [pk for block in blocks.keys() - whole for pk in holdings.members(block, blocks[block])]
    return (
        f"id >= {min(blocks) * size} AND id < {(max(blocks) + 1) * size} AND "
        f"(id // {size} IN {listing('BIGINT', whole)} OR id IN {listing('BIGINT', some)})"
    )


def _offset(at: int, zone: tzinfo) -> int:
    return (moment(at).astimezone(zone).utcoffset() or 0 * MICROSECOND) // MICROSECOND


@lru_cache(maxsize=256)
def _offset_changes(days: range, zone: tzinfo) -> list[int]:
    """The moments of these UTC days at which the zone's clocks are put forward or back."""
    changes = []
    for start in range(days.start * DAY, days.stop * DAY, DAY):
        if (before := _offset(start, zone)) != _offset(start + DAY, zone):
            minutes = range(start, start + DAY + 1, MINUTE)
            changes.append(next(at for at in minutes if _offset(at, zone) != before))
    return changes


@one_moment()
def scanned_counts(search: CallSearch, by_tag: str | None, by_month: bool) -> dict[str, list[Counted]]:
    """What the daily totals would hold if they were kept for this filter and tag."""
    scan = Scan(search)
    if scan.empty:
        return {}
    day = scan.local_day(search.team.zone)
    keys = f"{scan.tag(by_tag or '')} AS tag, {day} AS day, {UTC_DAY} AS utc_day, {scan.rate_class()}"

    def read(duck: duckdb.DuckDBPyConnection, rows: str) -> list[Any]:
        daily = f'SELECT {keys}, {scan.sums()} {rows} GROUP BY ALL HAVING sum("count") <> 0'
        if by_month:
            month = start_of("month", "utc_day" if search.where.utc else "day")
            sums = ", ".join(f'sum("{name}")' for name in scan.counts)
            daily = (
                f"SELECT tag, min(day), min(utc_day), shape, tier, clock, {sums} FROM ({daily}) "
                f"GROUP BY tag, {month}, {scan.price_day('utc_day')}, shape, tier, clock"
            )
        return duck.execute(f"{daily} ORDER BY 2, 3, 4, 5, 6").fetchall()

    places = [scan.counts.index(name) + 6 if name in scan.counts else None for name in COUNTS]
    found: dict[str, list[Counted]] = {}
    for row in scan.run(read):
        counts = [0 if place is None else row[place] for place in places]
        found.setdefault(row[0] or UNTAGGED, []).append((scan.bucket(*row[1:6]), counts))
    return found


@one_moment()
def scanned_places(
    search: CallSearch, shapes: list[int] | None, after: Place | None, forward: bool, size: int
) -> list[Place]:
    """The places of the next calls that match, or that matched before they last changed."""
    scan = Scan(search)
    if scan.empty:
        return []
    beyond, order = (">", "ASC") if forward else ("<", "DESC")
    rest = f' AND "at" {beyond}= {after[0]} AND ("at", fingerprint, id) {beyond} {after}' if after else ""
    rest += "" if shapes is None else f" AND {among('shape', shapes)}"
    ordered = f'AND "count" > 0{rest} ORDER BY "at" {order}, fingerprint {order}, id {order} LIMIT {size}'
    return scan.run(
        lambda duck, rows: duck.execute(f'SELECT "at", fingerprint, id {rows} {ordered}').fetchall()
    )
