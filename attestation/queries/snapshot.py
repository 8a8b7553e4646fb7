"""Reading several things as they stood at one moment."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from django.db import connection, transaction

T = TypeVar("T")

_last_read: ContextVar[dict[Hashable, Any] | None] = ContextVar("last_read", default=None)


@contextmanager
def one_moment() -> Iterator[None]:
    """Every query inside sees the same commit, and holds up no writer. Nothing inside may write.

    It also decorates a view.
    """
    if connection.in_atomic_block:
        yield
        return
    connection.ensure_connection()
    usual = getattr(connection, "transaction_mode", None)
    connection.transaction_mode = "DEFERRED"  # type: ignore[attr-defined]  # SQLite's would take the write lock.
    outer = _last_read.set({})
    try:
        with transaction.atomic():
            if connection.vendor == "postgresql":
                connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield
    finally:
        _last_read.reset(outer)
        connection.transaction_mode = usual  # type: ignore[attr-defined]


def unless_just_read(question: Hashable, read: Callable[[], T]) -> T:
    """The parts of a page often ask the same thing in a row. Within one moment the answer cannot change."""
    if (last := _last_read.get()) is None:
        return read()
    if question not in last:
        last.clear()
        last[question] = read()
    return cast(T, last[question])
