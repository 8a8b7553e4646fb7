"""Reading and writing tens of thousands of rows at once, which the ORM does at a quarter of the speed."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, repeat
from typing import Any, Literal

import msgspec
from django.db import connection
from django.db.models import Model

Row = Sequence[Any]

# Other threads run only while SQLite works on a statement, so statements are long. Each value takes memory.
_MOST_VALUES = 12_000
_SQLITE_CACHE_KIB = 40 * 1024
_SQLITE_LOG_PAGES = 15_000


def tune_for_writing() -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            # Identities fall all over their index, so by default each page would be written many times.
            cursor.execute(f"PRAGMA cache_size = -{_SQLITE_CACHE_KIB}")
            cursor.execute(f"PRAGMA wal_autocheckpoint = {_SQLITE_LOG_PAGES}")
        else:
            # Segments are compressed already, and PostgreSQL's usual method is slow to find that out.
            cursor.execute(
                "SELECT set_config(name, 'lz4', false) FROM pg_settings "
                "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
            )


def refresh_statistics(model: type[Model]) -> None:
    """Until autovacuum comes round, PostgreSQL would sort all of a team's new rows to find the newest few."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {model._meta.db_table}")


def insert(model: type[Model], columns: Sequence[str], rows: Iterable[Row]) -> None:
    if connection.vendor == "sqlite":
        _insert_values(_into(model, columns), ("?",) * len(columns), list(chain.from_iterable(rows)))
    else:
        _copy(_into(model, columns), rows)


def insert_columns(
    model: type[Model], columns: Mapping[str, Sequence[Any]], same: Mapping[str, int | Literal[""]]
) -> None:
    """From columns of one length, and the values that are the `same` in every row."""
    into = _into(model, [*columns, *same])
    if connection.vendor != "sqlite":
        _copy(into, zip(*columns.values(), *map(repeat, same.values()), strict=False))
        return
    values: list[Any] = [None] * sum(map(len, columns.values()))
    for place, column in enumerate(columns.values()):
        values[place :: len(columns)] = column
    _insert_values(into, ("?",) * len(columns) + tuple(map(repr, same.values())), values)


def save_with_bytes(row: Model, column: str) -> None:
    """Save a new row that has megabytes in one column, of which `save` would make several copies."""
    data, table = getattr(row, column), row._meta.db_table
    setattr(row, column, b"")
    row.save()
    with connection.wrap_database_errors:
        database = connection.connection
        if connection.vendor == "sqlite":
            database.execute(f'UPDATE {table} SET "{column}" = zeroblob(?) WHERE id = ?', (len(data), row.pk))
            with database.blobopen(table, column, row.pk) as blob:
                blob.write(data)
        else:
            from psycopg import Cursor  # Django's own cursor would send the bytes as text.

            with Cursor(database) as cursor:
                cursor.execute(f'UPDATE {table} SET "{column}" = %b WHERE id = %s', (data, row.pk))


def add_to(
    model: type[Model],
    key: Sequence[str],
    counts: Sequence[str],
    rows: Iterable[Row],
    also: Sequence[str] = (),
) -> None:
    """Insert rows of key, `also` and counts, or add the counts to those of the row with the same key."""
    table, columns = model._meta.db_table, [*key, *also, *counts]
    sums = ", ".join(f'"{name}" = {table}."{name}" + excluded."{name}"' for name in counts)
    conflict = f" ON CONFLICT ({_names(key)}) DO UPDATE SET {sums}"
    if connection.vendor == "sqlite":
        _insert_values(
            _into(model, columns), ("?",) * len(columns), list(chain.from_iterable(rows)), conflict
        )
        return
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE incoming AS SELECT {_names(columns)} FROM {table} LIMIT 0")
        _copy("incoming", rows)
        cursor.execute(f"INSERT INTO {_into(model, columns)} SELECT * FROM incoming{conflict}")
        cursor.execute("DROP TABLE incoming")


def find(
    model: type[Model], columns: Sequence[str], owner: tuple[str, int], column: str, among: Iterable[Any]
) -> list[Any]:
    """One owner's rows whose `column` is among the given distinct values, all numbers or all text."""
    wanted = sorted(among)
    if not wanted:
        return []
    table = model._meta.db_table
    select = "SELECT " + ", ".join(f'{table}."{name}"' for name in columns)
    match = f'{table}."{owner[0]}" = %s AND {table}."{column}" = wanted.value'
    if connection.vendor == "sqlite":
        query = f"{select} FROM json_each(%s) wanted CROSS JOIN {table} WHERE {match}"
    else:
        # OFFSET keeps the planner to the index: its statistics lag behind a table that is being filled.
        kind = "bigint" if isinstance(wanted[0], int) else "text"
        query = (
            f"SELECT found.* FROM (SELECT json_array_elements_text(%s::json)::{kind} AS value) wanted, "
            f"LATERAL ({select} FROM {table} WHERE {match} OFFSET 0) found"
        )
    with connection.cursor() as cursor:
        cursor.execute(query, [msgspec.json.encode(wanted).decode(), owner[1]])
        return list(cursor.fetchall())


def _names(columns: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)


def _into(model: type[Model], columns: Sequence[str]) -> str:
    return f"{model._meta.db_table} ({_names(columns)})"


@lru_cache(maxsize=64)
def _statement(into: str, row: tuple[str, ...], rows: int, conflict: str) -> str:
    # OR FAIL spares SQLite a journal for each statement. Any error rolls the whole batch back.
    return f"INSERT OR FAIL INTO {into} VALUES " + ",".join([f"({','.join(row)})"] * rows) + conflict


def _insert_values(into: str, row: tuple[str, ...], values: list[Any], conflict: str = "") -> None:
    """`values` fill the question marks of one `row` after another."""
    start, width = 0, row.count("?")
    connection.ensure_connection()
    with connection.wrap_database_errors:
        while fitting := min(len(values) - start, _MOST_VALUES) // width:
            # A power of two, so that a few compiled statements serve for any number of rows.
            count = 1 << fitting.bit_length() - 1
            stop = start + count * width
            connection.connection.execute(_statement(into, row, count, conflict), values[start:stop])
            start = stop


def _copy(into: str, rows: Iterable[Row]) -> None:
    statement = f"COPY {into} FROM STDIN"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)
