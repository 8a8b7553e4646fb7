"""Find the table in a CSV file and read its cells by column."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Literal

from budgetui.spreadsheets.days import DayOrder, order_shown, read_day
from budgetui.spreadsheets.numbers import DecimalMark, marks_shown, read_number
from budgetui.spreadsheets.writing import unescape

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_MOST_COLUMNS = 200
_END = "\0"
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum", re.IGNORECASE)
_PERCENT = re.compile(r"[%％]|percent|pct", re.IGNORECASE)
_UNIT = re.compile(r"(?:in)?(?:usd|utc|percent|pct)$")


class SpreadsheetError(ValueError):
    """A file or cell that cannot be read, in words for the person who saved it."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(f"Line {line}: {reason}" if line else reason)
        self.reason = reason
        self.line = line


@dataclass(frozen=True)
class Column:
    """A column to look for. Case, spaces, punctuation and a unit such as "(USD)" do not matter."""

    name: str
    kind: Literal["text", "number", "day"] = "text"
    aliases: tuple[str, ...] = ()
    required: bool = True

    def matches(self, heading: str) -> bool:
        key = _key(heading)
        return key in self._keys or _UNIT.sub("", key) in self._keys

    @cached_property
    def _keys(self) -> set[str]:
        return {_key(name) for name in (self.name, *self.aliases)}


@dataclass
class Table:
    columns: Sequence[Column]
    headings: dict[str, str]
    """The file's own heading for each column that it has."""
    other_headings: list[str]
    separator: str
    stated_order: DayOrder | None
    rows: list["Row"] = field(default_factory=list)

    @cached_property
    def decimal_mark(self) -> DecimalMark | None:
        shown = marks_shown(text.rstrip("%％") for text in self._texts("number"))
        if not shown and self.separator == "," and not any("," in text for text in self._texts("number")):
            return "."
        return shown.pop() if len(shown) == 1 else None

    @cached_property
    def day_order(self) -> DayOrder | None:
        return self.stated_order or order_shown(self._texts("day"))

    def _texts(self, kind: str) -> list[str]:
        names = [column.name for column in self.columns if column.kind == kind]
        return list(dict.fromkeys(row.text(name) for row in self.rows for name in names))


@dataclass(frozen=True, slots=True)
class Row:
    """One row. The typed readers refuse an empty cell, so ask `text` first where it may be empty."""

    table: Table = field(repr=False, compare=False)
    line: int
    cells: dict[str, str]

    def text(self, name: str) -> str:
        return self.cells.get(name, "")

    def filled(self, name: str) -> str:
        if not self.text(name):
            raise SpreadsheetError(f"{self.table.headings.get(name, name)} is empty.", self.line)
        return self.text(name)

    def number(self, name: str) -> Decimal:
        return self._number(name, self.filled(name))

    def whole(self, name: str) -> int:
        """Where the file leaves it open, 62,000 and 62.000 both have a thousands mark."""
        text = self.filled(name)
        value = self._number(name, text, "." if "," in text else ",")
        if value != value.to_integral_value():
            raise self.error(name, "is not a whole number.")
        return int(value)

    def share(self, name: str) -> Decimal:
        """From 0 to 1, written as 0.75, as 75%, or as 75 under a heading that says percent."""
        text = self.filled(name)
        value = self._number(name, text.rstrip("%％"), "," if "," in text else ".")
        if _PERCENT.search(text) or _PERCENT.search(self.table.headings[name]):
            value = value.scaleb(-2)
        if not 0 <= value <= 1:
            raise self.error(name, "is not between 0% and 100%. Write it like 75%.")
        return value

    def day(self, name: str) -> date:
        text = self.filled(name)
        try:
            return read_day(text, self.table.day_order)
        except ValueError as error:
            raise self.error(name, str(error)) from None

    def error(self, name: str, reason: str) -> SpreadsheetError:
        """An error that reads: Line 7: Amount “abc” <reason>"""
        heading = self.table.headings.get(name, name)
        return SpreadsheetError(f"{heading} “{_shorten(self.text(name))}” {reason}", self.line)

    def _number(self, name: str, text: str, likely_mark: DecimalMark | None = None) -> Decimal:
        try:
            return read_number(text, self.table.decimal_mark or likely_mark)
        except ValueError as error:
            raise self.error(name, str(error)) from None


def read_table(data: bytes, columns: Sequence[Column], *, day_order: DayOrder | None = None) -> Table:
    """The rows under the first line that names every required column.

    Titles, empty rows, comments, totals and repeats of the header are left out.
    """
    text = _decode(data)
    separator, header_line, header = _find_header(text, columns)
    places = _places(header, columns, header_line)
    width = max(place for place, heading in enumerate(header) if heading) + 1
    headings = {name: header[place] for name, place in places.items()}
    others = [heading for heading in header if heading and heading not in headings.values()]
    table = Table(columns, headings, others, separator, day_order)
    for line, cells in _records(text, separator):
        if line <= header_line or not any(cells) or cells == header or _is_aside(cells, places):
            continue
        if any(cells[width:]):
            raise SpreadsheetError(
                f"there are more cells than headings. Put quotes around a value that holds “{separator}”.",
                line,
            )
        named = {name: unescape(cells[place]) for name, place in places.items() if place < len(cells)}
        if "\N{REPLACEMENT CHARACTER}" in "".join(named.values()):
            raise SpreadsheetError("a character cannot be read. Save the file as “CSV UTF-8”.", line)
        table.rows.append(Row(table, line, named))
    if not table.rows:
        raise SpreadsheetError("The file has headings but no rows under them.")
    return table


def _decode(data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise SpreadsheetError("This is a workbook or an archive. Save the sheet as CSV.")
    text = data.decode(json.detect_encoding(data), "replace")
    if _END in text:
        raise SpreadsheetError("The file is not readable text. Save it as “CSV UTF-8”.")
    if not text.strip():
        raise SpreadsheetError("The file is empty.")
    return text


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # The csv module lets a quote that is never closed swallow the rest of the file, _END included.
    lines = chain(io.StringIO(text, newline=""), [_END])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    with suppress(csv.Error):
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                break
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    raise SpreadsheetError("a quote is never closed, or a cell is far too long.", line)


def _find_header(text: str, columns: Sequence[Column]) -> tuple[str, int, list[str]]:
    """The separator is whichever makes a line near the top name the most columns."""
    top = islice(io.StringIO(text, newline=""), _HEADER_WITHIN)
    required = [column for column in columns if column.required]

    def found(cells: list[str], wanted: Sequence[Column]) -> list[Column]:
        return [column for column in wanted if any(map(column.matches, cells[:_MOST_COLUMNS]))]

    candidates = [
        (separator, line, [cell.strip() for cell in cells])
        for line, record in enumerate(top, 1)
        for separator in _SEPARATORS
        for cells in csv.reader([record[:10_000]], delimiter=separator, skipinitialspace=True)
        if any(cells)
    ]
    best = max(
        candidates, key=lambda c: (len(found(c[2], required)), len(found(c[2], columns))), default=None
    )
    header = best[2] if best else []
    missing = [column.name for column in required if column not in found(header, required)]
    if best is None or missing:
        seen = _shorten(", ".join(filter(None, header)), 200)
        raise SpreadsheetError(
            f"No column is headed {' or '.join(f'“{name}”' for name in missing)}. "
            f"The file needs the headings {', '.join(column.name for column in required)}"
            + (f", and has {seen}." if found(header, columns) else ".")
        )
    return best


def _places(header: list[str], columns: Sequence[Column], line: int) -> dict[str, int]:
    places = {}
    for column in columns:
        matching = [place for place, heading in enumerate(header) if column.matches(heading)]
        if len(matching) > 1:
            first, second = (header[place] for place in matching[:2])
            raise SpreadsheetError(
                f"both “{first}” and “{second}” could be the {column.name}. Remove or rename one.", line
            )
        if matching:
            places[column.name] = matching[0]
    return places


def _is_aside(cells: list[str], places: dict[str, int]) -> bool:
    filled = [cell for cell in cells if cell]
    if len(filled) == 1 and filled[0].startswith("#"):
        return True
    labels = [filled[0], *(cells[place] for place in places.values() if place < len(cells))]
    return any(map(_TOTAL.fullmatch, labels))


@lru_cache(maxsize=1024)
def _key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())


def _shorten(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[:length] + "…"
