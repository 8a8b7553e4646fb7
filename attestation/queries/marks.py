"""For each tag, a number that changes whenever a call gains, loses or changes its value."""

from collections.abc import Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from attestation.queries.extracts import run_on_sums
from attestation.queries.scan import Scan
from attestation.queries.search import CallSearch
from attestation.queries.snapshot import one_moment


@one_moment()
def tag_marks(search: CallSearch, keys: Sequence[str]) -> dict[str, int]:
    """Each call's number is hashed with its value. Rows that cancel each other add nothing to the sum."""

    def marks(scan: Scan) -> str:
        sums = (
            f'sum("count" * (hash(hash(id, {tag})) >> 24)::BIGINT) FILTER ({tag} IS NOT NULL)'
            for tag in map(scan.tag, keys)
        )
        return ", ".join(f"{each}::DECIMAL(38) AS m{n}" for n, each in enumerate(sums))

    def by_day(_duck: DuckDBPyConnection, scan: Scan, rows: str, _partition: int) -> str:
        return f"SELECT {scan.local_day(search.zone)} AS day, {marks(scan)} {rows} GROUP BY ALL"

    def read(duck: DuckDBPyConnection, scan: Scan, rows: str, sums: str | None) -> tuple[Any, ...]:
        parts = [] if scan.empty else [f"SELECT {marks(scan)} {rows}"]
        parts += [f"FROM {sums}"] if sums else []
        whole = ", ".join(f"sum(m{n})::HUGEINT" for n in range(len(keys)))
        return duck.execute(f"SELECT {whole} FROM ({' UNION ALL BY NAME '.join(parts)})").fetchall()[0]

    if not keys or (scan := Scan(search)).empty:
        return {}
    found = run_on_sums(scan, ["marks", *keys], by_day, read)
    return {key: mark for key, mark in zip(keys, found, strict=True) if mark}
