"""A team's terms as one CSV file, for the Prices page and for `--prices`."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from datetime import date
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from budgetui.catalog.providers import provider_id
from budgetui.catalog.rates import STANDARD, plain
from budgetui.catalog.terms import (
    OWN_CHARGES,
    TERM_TYPES,
    Alias,
    Discount,
    ExpectedRoute,
    OwnRate,
    Term,
    TermError,
    check_aliases,
    check_new,
    type_name,
)
from budgetui.limits import LimitExceeded, limits
from budgetui.phrases import sentence
from budgetui.spreadsheets import Cell, Column, Row, SpreadsheetError, read_table, write_csv


def _rate_column(name: str, *others: str) -> Column:
    units = ("per million", "per million tokens", "per mtok", "mtok", "per 1m", "per 1m tokens", "1m tokens")
    names = [f"{n} {word}" for n in (name, *others) for word in ("", "price", "rate", "usd")]
    return Column(name, "number", (*names, *(f"{n} {unit}" for n in names for unit in units)), required=False)


_COLUMNS = (
    Column("type", aliases=("kind",), required=False),
    Column("model", aliases=("model name", "name")),
    Column("target", required=False),
    Column("provider", required=False),
    Column(
        "from", "day", ("first day", "start", "start date", "valid from", "effective from", "date"), False
    ),
    Column("until", "day", ("last day", "to", "end", "end date", "valid until", "valid to"), False),
    _rate_column("input"),
    _rate_column("output"),
    _rate_column("cache_read", "cached input"),
    _rate_column("cache_write_5m", "cache write"),
    _rate_column("cache_write_1h"),
    Column("web_search", "number", ("web searches", "web search per thousand"), required=False),
    Column("service", required=False),
    Column("above_tokens", "number", required=False),
    Column("percent", "number", ("discount", "discount %", "percent off"), required=False),
)
_HEADER = [column.name for column in _COLUMNS]
_ABOUT_MONEY = re.compile(r"input|output|cach|batch|search|discount|currency", re.IGNORECASE)
_USED_BY = {
    "rate": {"model", "provider", "from", "until", *OWN_CHARGES, "service", "above_tokens"},
    "discount": {"provider", "from", "until", "percent"},
    "alias": {"model", "target"},
    "expected": {"model", "target"},
}

_UNKNOWN_COLUMN = sentence(
    "price_file.unknown_column",
    "The column “%(heading)s” is not understood. Remove it, or name it one of %(headings)s. "
    "Rates are US dollars for a million tokens.",
)
_CONTRADICTS = sentence("price_file.contradicts", "this contradicts line %(line)s. Keep one of them.")
_UNKNOWN_TYPE = sentence("price_file.unknown_type", "%(what)s is not one of %(types)s.")
_MISPLACED = sentence(
    "price_file.misplaced", "%(what)s has no meaning in a row of type %(type)s. Leave it empty."
)
_NO_SIGN = sentence("price_file.no_sign", "%(what)s could mean %(small)s%% or %(large)s%%. Add the %% sign.")


class PriceFileError(ValueError):
    """A price file that cannot be used. Nothing is taken from it."""


def read_price_file(data: bytes) -> list[Term]:
    try:
        limits.check("table_bytes", len(data))
        table = read_table(data, _COLUMNS)
        _check_headings(table.other_headings)
        terms = _distinct(table.rows)
        check_aliases(terms)
    except (SpreadsheetError, LimitExceeded, TermError) as error:
        raise PriceFileError(str(error)) from None
    return terms


def write_price_file(terms: Iterable[Term]) -> bytes:
    return write_csv(_HEADER, ([cells.get(name) for name in _HEADER] for cells in map(_cells, terms)))


def _check_headings(unknown: list[str]) -> None:
    """Notes may stand beside the prices, but a column that was meant to count must not be skipped."""
    for heading in unknown:
        if _ABOUT_MONEY.search(heading) or get_close_matches(heading.lower(), _HEADER, cutoff=0.8):
            raise SpreadsheetError(_UNKNOWN_COLUMN(heading=heading[:60], headings=", ".join(_HEADER)))


def _distinct(rows: list[Row]) -> list[Term]:
    seen: dict[object, tuple[int, Term]] = {}
    for row in rows:
        try:
            term = check_new(_term(row))
        except TermError as error:
            raise SpreadsheetError(str(error), row.line) from None
        line, earlier = seen.setdefault(term.subject, (row.line, term))
        if earlier != term:
            raise SpreadsheetError(_CONTRADICTS(line=str(line)), row.line)
    return [term for _, term in seen.values()]


def _term(row: Row) -> Term:
    kind = row.text("type").lower() or ("discount" if row.text("percent") else "rate")
    if kind not in TERM_TYPES:
        raise row.error("type", _UNKNOWN_TYPE, types=", ".join(TERM_TYPES))
    for name in _HEADER[1:]:
        if row.text(name) and name not in _USED_BY[kind]:
            raise row.error(name, _MISPLACED, type=kind)
    if kind == "alias":
        return Alias(name=row.filled("model"), model=row.filled("target"))
    if kind == "expected":
        return ExpectedRoute(requested=row.filled("model"), served=row.filled("target"))
    shared: dict[str, Any] = {
        "provider": provider_id(row.text("provider")),
        "first_day": _day(row, "from"),
        "last_day": _day(row, "until"),
    }
    if kind == "discount":
        return Discount(percent=_percent(row), **shared)
    shared |= {name: row.number(name) for name in OWN_CHARGES[2:] if row.text(name)}
    return OwnRate(
        model=row.filled("model"),
        service=row.text("service").lower() or STANDARD,
        above_tokens=row.whole("above_tokens") if row.text("above_tokens") else 0,
        input=row.number("input"),
        output=row.number("output"),
        **shared,
    )


def _day(row: Row, name: str) -> date | None:
    return row.day(name) if row.text(name) else None


def _percent(row: Row) -> Decimal:
    percent = row.share("percent") * 100
    # A spreadsheet saves 15% as 0.15 once its cell loses the format.
    if 0 < percent < 1 and "%" not in row.text("percent"):
        raise row.error("percent", _NO_SIGN, small=plain(percent), large=plain(percent * 100))
    return percent


def _cells(term: Term) -> dict[str, Cell]:
    kind = type_name(term)
    if isinstance(term, Alias):
        return {"type": kind, "model": term.name, "target": term.model}
    if isinstance(term, ExpectedRoute):
        return {"type": kind, "model": term.requested, "target": term.served}
    cells = asdict(term) | {"type": kind, "from": term.first_day, "until": term.last_day}
    if isinstance(term, Discount):
        return cells | {"percent": f"{plain(term.percent)}%"}
    return cells | {"above_tokens": term.above_tokens or None}
