"""Write CSV in which text never runs as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal

Cell = str | int | float | Decimal | date | None

# A spreadsheet set to another separator starts a new cell after a semicolon, a tab or a line break.
_CELL_START = r"(^|[;\t\r\n])"
_FORMULA = r"(?='*[ \"]*[=+\-@＝＋－＠\t\r])"
_UNESCAPED = re.compile(_CELL_START + _FORMULA)
_ESCAPED = re.compile(_CELL_START + "'" + _FORMULA)


def write_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    return b"".join(csv_lines(header, rows))


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Iterator[bytes]:
    """The file a row at a time. Pass numbers as numbers: the text "-1" is escaped, the number is not."""
    # Excel takes a file without a byte-order mark for the system's legacy encoding.
    yield _line(header).encode("utf-8-sig", "replace")
    for row in rows:
        yield _line(row).encode("utf-8", "replace")


def unescape(text: str) -> str:
    """Take off the apostrophes that writing put before formulas."""
    return _ESCAPED.sub(r"\1", text) if "'" in text else text


def _line(row: Sequence[Cell]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_spell, row))
    return line.getvalue()


def _spell(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case str():
            return _UNESCAPED.sub(r"\1'", cell)
        case Decimal():
            return format(cell, "f")
        case date():
            return cell.isoformat()
        case _:
            return str(cell)
