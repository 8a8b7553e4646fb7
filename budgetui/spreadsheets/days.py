"""Dates in the spellings that spreadsheets give them."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Literal

DayOrder = Literal["day-first", "month-first"]

_YEARS = range(1970, 2200)
_CLOCK = r"(?:,? \d{1,2}:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?)?(?: UTC)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.年](\d\d?)[-/.月](\d\d?)日?{_CLOCK}")
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_CLOCK}")
_WITH_MONTH_NAME = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")


@lru_cache(maxsize=1024)
def read_day(text: str, order: DayOrder | None) -> date:
    """The day in `text`, in UTC where it has an offset. `order` settles a spelling such as 03/04/2026.

    Raises ValueError with the rest of a sentence that begins with the text.
    """
    plain = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"\d{5}(?:[.,]\d+)?", plain):
        raise ValueError("is a spreadsheet's day number. Format the column as dates, like 2026-11-30.")
    readings = _readings(plain)
    days = sorted(set(readings.values()))
    if order and order in readings:
        return readings[order]
    if len(days) > 1:
        raise ValueError(f"could mean {days[0]} or {days[1]}. Write dates year first, like {days[0]}.")
    if days and order:
        raise ValueError(f"is not {order} like the other dates. Write dates year first, like {days[0]}.")
    day = days[0] if days else _unambiguous_day(plain)
    if day is None or day.year not in _YEARS:
        raise ValueError("is not a date. Write it like 2026-11-30.")
    return day


def order_shown(texts: Iterable[str]) -> DayOrder | None:
    """The order of the first date that reads only one way."""
    for text in texts:
        readings = _readings(unicodedata.normalize("NFKC", text))
        if len(readings) == 1:
            return next(iter(readings))
    return None


def _readings(text: str) -> dict[DayOrder, date]:
    parts = _YEAR_LAST.fullmatch(text)
    if not parts:
        return {}
    first, second = int(parts[1]), int(parts[3])
    year = int(parts[4]) + (2000 if len(parts[4]) == 2 else 0)
    readings: dict[DayOrder, date] = {}
    with suppress(ValueError):
        readings["day-first"] = date(year, second, first)
    # No country that writes the month first separates with points.
    if parts[2] != ".":
        with suppress(ValueError):
            readings["month-first"] = date(year, first, second)
    return readings if year in _YEARS else {}


def _unambiguous_day(text: str) -> date | None:
    with suppress(ValueError, OverflowError):
        if parts := _YEAR_FIRST.fullmatch(text):
            return date(*map(int, parts.groups()))
        if epoch := re.fullmatch(r"(\d{10})(?:\d{3})?(?:\.0+)?", text):
            return datetime.fromtimestamp(int(epoch[1]), UTC).date()
        moment = datetime.fromisoformat(text)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    words = " ".join(re.split(r"[-\s,./]+", text))
    for spelling in _WITH_MONTH_NAME:
        with suppress(ValueError):
            return datetime.strptime(words, spelling).replace(tzinfo=UTC).date()
    return None
