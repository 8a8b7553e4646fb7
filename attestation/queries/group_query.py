"""The query behind `groups`.

DuckDB first adds up the tokens of each group by shape, rate class and price period. Every figure is linear in
those counts, so the ledger prices one of each unit, and DuckDB multiplies and sums in whole numbers.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import msgspec
from cachetools import LRUCache, cached
from duckdb import DuckDBPyConnection

from attestation.queries.extracts import run_on_sums
from attestation.queries.scan import KIND, Scan, start_of
from attestation.queries.search import CallSearch
from attestation.queries.spool import Spool
from attestation.storage import parquet
from budgetui.ledger import grouping
from budgetui.ledger.costs import Pricing, Total
from budgetui.ledger.filters import UNPRICED
from budgetui.ledger.grouping import EXPIRED, OF_DAY, OF_SHAPE, Amounts, Figure, Values, tag_key
from budgetui.ledger.shapes import Shape
from budgetui.ledger.tally import COUNTS, Bucket

T = TypeVar("T")
Among = Mapping[str, Collection[str | None]]

_MOST_SEARCHED = 256
_GROUPS_A_FETCH = 5000
_FIGURE = "figure_"
_MONEY = (grouping.ACTUAL, ("estimated", ""))


class _Largest(NamedTuple):
    found: dict[Values, Amounts]
    more: int  # how many groups are past the limit
    rest: Amounts


def _terms(pricing: Pricing, bucket: Bucket, *others: Hashable) -> Hashable:
    """All that decides a bucket's weights. Thousands of days and tiers share a few of these."""
    empty = pricing.total(bucket, [0] * len(COUNTS))
    rates = (
        tariff and (tariff.each, tariff.lacks) for tariff in (empty.estimated_tariff, empty.actual_tariff)
    )
    return pricing, bucket.shape, empty.unpriced_model, *rates, *others


@cached(LRUCache(16384), key=_terms, lock=Lock())
def _weights(
    pricing: Pricing, bucket: Bucket, counts: Sequence[str], only_unpriced: bool, only: Collection[Figure]
) -> dict[tuple[Figure, str], int]:
    """How much one of each count adds to each figure."""
    weights: dict[tuple[Figure, str], int] = {}
    for count in counts:
        one = pricing.totals([(bucket, [int(name == count) for name in COUNTS])])
        amounts = grouping.amounts_of([total for total in one if not (only_unpriced and total.priced)])
        weights |= {(figure, count): n for figure, n in amounts.items() if _is_wanted(figure, only)}
    return weights


def _is_wanted(figure: Figure, only: Collection[Figure]) -> bool:
    return not only or figure in only or (figure[0], "") in only


def _column(figure: Figure) -> str:
    """A figure may name a model, and such names may differ only in letter case, which a column's may not."""
    return _FIGURE + msgspec.json.encode(figure).hex()


def _figures_in(columns: Iterable[str]) -> list[Figure]:
    named = (column.removeprefix(_FIGURE) for column in columns if column.startswith(_FIGURE))
    return [msgspec.json.decode(bytes.fromhex(name), type=Figure) for name in named]


class _Part(NamedTuple):
    """The SQL for some of a query's amounts: v0… are its dimensions, and each figure has its `_column`."""

    select: str
    figures: list[Figure]


class GroupQuery:
    def __init__(
        self, search: CallSearch, by: Sequence[str], among: Among, only: Collection[Figure] = ()
    ) -> None:
        """`only` names the figures to work out, if not all. An empty unit or model stands for every one."""
        self._search, self._by, self._among, self._only = search, by, among, tuple(only)

    def of_totals(self, rows: list[Total]) -> dict[Values, Amounts]:
        """Daily totals know no tags, so only those of expired calls are ever grouped by one."""
        search = self._search

        def value(dimension: str, total: Total) -> str | None:
            if tag_key(dimension) is not None:
                return EXPIRED
            own = grouping.value_of(dimension, total, search.pricing, search.where.utc)
            return self._folded(dimension, own)

        return grouping.amounts_by((tuple(value(each, row) for each in self._by), row) for row in rows)

    def largest(self, limit: int | None, size: Figure) -> _Largest:
        found = self._run(lambda duck, figures: self._ranked(duck, figures, limit, size))
        return found or _Largest({}, 0, Counter())

    def spooled(self) -> Spool:
        def read(duck: DuckDBPyConnection, figures: list[Figure]) -> Spool:
            spool, width = Spool(), len(self._by)
            duck.execute(self._in_order(figures, grouping.ACTUAL))
            while found := duck.fetchmany(_GROUPS_A_FETCH):
                spool.add(figures, ((row[:width], row[width:]) for row in found))
            return spool

        return self._run(read) or Spool()

    def every(self) -> dict[Values, Mapping[Figure, int]]:
        (figures, found), width = self.selected(lambda _: "FROM priced"), len(self._by)
        return {row[:width]: dict(zip(figures, row[width:], strict=True)) for row in found}

    def selected(self, select: Callable[[list[Figure]], str]) -> tuple[list[Figure], list[Any]]:
        """`select` gives SQL over `priced`: value0… are the dimensions, and f0… the figures."""
        found = self._run(lambda duck, figures: (figures, duck.execute(select(figures)).fetchall()))
        return found or ([], [])

    def _run(self, work: Callable[[DuckDBPyConnection, list[Figure]], T]) -> T | None:
        """`work` reads the table `priced`, and is told its figures. None where there is no figure."""

        def read(duck: DuckDBPyConnection, scan: Scan, rows: str, sums: str | None) -> T | None:
            parts = [] if scan.empty else [self._of_calls(duck, scan, rows)]
            parts += [self._of_sums(duck, sums)] if sums else []
            if not (figures := sorted({figure for part in parts for figure in part.figures})):
                return None
            columns = [f"{self._value(each, f'v{n}')} AS value{n}" for n, each in enumerate(self._by)]
            columns += [f"coalesce(sum({_column(each)}), 0) AS f{n}" for n, each in enumerate(figures)]
            amounts = " UNION ALL BY NAME ".join(f"({part.select})" for part in parts if part.figures)
            priced = f"SELECT {', '.join(columns)} FROM ({amounts}) GROUP BY ALL"
            anything = " OR ".join(f"f{n} <> 0" for n in range(len(figures)))
            duck.execute(f"CREATE TEMPORARY TABLE priced AS FROM ({priced}) WHERE {anything}")
            return work(duck, figures)

        scan = Scan(self._search)
        return None if scan.empty else run_on_sums(scan, ["groups", *self._timeless], self._by_day, read)

    def _of_calls(self, duck: DuckDBPyConnection, scan: Scan, rows: str) -> _Part:
        columns = [f"{self._of_row(scan, by)} AS v{n}" for n, by in enumerate(self._by) if by not in OF_SHAPE]
        columns += [scan.kind(), scan.sums()]
        summed = f'SELECT {", ".join(columns)} {rows} GROUP BY ALL HAVING sum("count") <> 0'
        duck.execute(f"CREATE TEMPORARY TABLE tokens AS {summed}")
        products = self._make_tariffs(duck, scan)
        columns = [f"v{n}" for n in range(len(self._by))]
        columns += [f"{' + '.join(each)} AS {_column(figure)}" for figure, each in products.items()]
        return _Part(f"SELECT {', '.join(columns)} FROM tokens JOIN tariffs USING ({KIND})", list(products))

    def _make_tariffs(self, duck: DuckDBPyConnection, scan: Scan) -> dict[Figure, list[str]]:
        """Make the table `tariffs`, and return the products of a weight and a count that each figure sums."""
        kinds = duck.execute(f"SELECT DISTINCT {KIND} FROM tokens").fetchall()
        buckets = [scan.bucket(day, day, shape, tier, clock) for shape, tier, clock, day in kinds]
        pricing, unpriced = self._search.pricing, self._search.where.only == UNPRICED
        weights = [_weights(pricing, each, tuple(scan.counts), unpriced, self._only) for each in buckets]
        tariffs: dict[str, tuple[str, list[Any]]] = {
            name: ("BIGINT", [kind[n] for kind in kinds]) for n, name in enumerate(KIND.split(", "))
        }
        for n, dimension in enumerate(self._by):
            if dimension in OF_SHAPE:
                tariffs[f"v{n}"] = "VARCHAR", [self._of_shape(dimension, each.shape) for each in buckets]
        products = defaultdict(list)
        for n, (figure, count) in enumerate(sorted(set().union(*weights))):
            own = [each.get((figure, count), 0) for each in weights]
            # Multiplying in 128 bits is slow, and only money needs it.
            counted = set(own) <= {0, 1}
            tariffs[f"w{n}"] = ("TINYINT", own) if counted else ("HUGEINT", list(map(str, own)))
            products[figure].append(f'if(w{n} = 1, "{count}", 0)' if counted else f'w{n} * "{count}"')
        table, values = parquet.table_of(tariffs)
        duck.execute(f"CREATE TEMPORARY TABLE tariffs AS {table}", values)
        return products

    @property
    def _timeless(self) -> list[str]:
        return sorted(dimension for dimension in self._by if dimension not in OF_DAY)

    def _by_day(self, duck: DuckDBPyConnection, scan: Scan, rows: str, _partition: int) -> str | None:
        """Every figure by day and by the `_timeless` dimensions, which are key0…"""
        by = [*self._timeless, grouping.DAY]
        part = GroupQuery(scan.search, by, {})._of_calls(duck, scan, rows)
        columns = [*(f"nullif(v{n}, '') AS key{n}" for n in range(len(by) - 1)), f"v{len(by) - 1} AS day"]
        for figure in part.figures:
            # Parquet has no 128-bit whole number, but it has a decimal of that size.
            kind = "DECIMAL(38)" if figure in _MONEY else "BIGINT"
            columns.append(f"sum({_column(figure)})::{kind} AS {_column(figure)}")
        return f"SELECT {', '.join(columns)} FROM ({part.select}) GROUP BY ALL" if part.figures else None

    def _of_sums(self, duck: DuckDBPyConnection, sums: str) -> _Part:
        figures = [
            each for each in _figures_in(duck.sql(f"FROM {sums}").columns) if _is_wanted(each, self._only)
        ]
        keys = {by: self._folding(by, f"key{n}") for n, by in enumerate(self._timeless)}
        columns = [f"{keys.get(dimension, 'day')} AS v{n}" for n, dimension in enumerate(self._by)]
        columns += [f"sum({column})::HUGEINT AS {column}" for column in map(_column, figures)]
        return _Part(f"SELECT {', '.join(columns)} FROM {sums} GROUP BY ALL", figures)

    def _in_order(self, figures: list[Figure], size: Figure) -> str:
        order = [f"f{figures.index(figure)} DESC" for figure in (size, grouping.CALLS) if figure in figures]
        order += [f"value{n} NULLS FIRST" for n in range(len(self._by))]
        return f"FROM priced ORDER BY {', '.join(order)}"

    def _ranked(
        self, duck: DuckDBPyConnection, figures: list[Figure], limit: int | None, size: Figure
    ) -> _Largest:
        width = len(self._by)
        top = duck.execute(f"{self._in_order(figures, size)} LIMIT ?", [limit]).fetchall()
        sums = ", ".join(f"coalesce(sum(f{n}), 0)" for n in range(len(figures)))
        [(count, *whole)] = duck.execute(f"SELECT count(*), {sums} FROM priced").fetchall()
        found = {row[:width]: Counter(dict(zip(figures, row[width:], strict=True))) for row in top}
        rest = {figure: whole[n] - sum(row[width + n] for row in top) for n, figure in enumerate(figures)}
        return _Largest(found, count - len(top), Counter(rest))

    def _of_row(self, scan: Scan, dimension: str) -> str:
        if (key := tag_key(dimension)) is None:
            return scan.day_of(dimension, self._search.zone)
        return self._folding(dimension, scan.tag(key))

    def _of_shape(self, dimension: str, shape: Shape) -> str | None:
        return self._folded(dimension, OF_SHAPE[dimension](shape, self._search.pricing))

    def _value(self, dimension: str, column: str) -> str:
        if dimension in OF_DAY:
            return self._folding(dimension, f"{start_of(dimension, column)}::DATE::VARCHAR")
        return column if dimension in self._among else f"coalesce({column}, '')"

    def _folded(self, dimension: str, value: str) -> str | None:
        return value if dimension not in self._among or value in self._among[dimension] else None

    def _folding(self, dimension: str, value: str) -> str:
        """`value` is NULL for no tag, which is kept as an empty text."""
        if dimension not in self._among:
            return value
        kept = [each for each in self._among[dimension] if each is not None]
        if len(kept) > _MOST_SEARCHED:
            text = f"coalesce({value}, '')"
            return f"CASE WHEN {text} IN {parquet.listing('VARCHAR', kept)} THEN {text} END"
        texts = ", ".join(map(parquet.literal, kept))
        # DuckDB applies a function once to each distinct value of a column, and IN to every row.
        sought = ", ".join(parquet.literal(each) if each else "NULL" for each in kept)
        return f"([{texts}]::VARCHAR[])[list_position([{sought}]::VARCHAR[], {value})]"
