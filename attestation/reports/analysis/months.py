"""Calendar months and runs of days."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self


def days_between(first: date, last: date) -> list[date]:
    """Every day from `first` to `last`, both included."""
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]


@dataclass(frozen=True, order=True)
class Month:
    first: date

    @classmethod
    def of(cls, day: date) -> Self:
        return cls(day.replace(day=1))

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(date.fromisoformat(f"{text}-01"))

    def __str__(self) -> str:
        return self.first.isoformat()[:7]

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    @property
    def name(self) -> str:
        return f"{self.first:%B %Y}"

    @property
    def last(self) -> date:
        return self.first.replace(day=calendar.monthrange(self.first.year, self.first.month)[1])

    @property
    def previous(self) -> Self:
        return self.of(self.first - timedelta(days=1))

    @property
    def next(self) -> Self:
        return self.of(self.last + timedelta(days=1))
