"""Overlapping bills count once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from attestation.bills.readers.statement import Line


@dataclass(frozen=True)
class BillDay:
    """What one bill says of one provider's day."""

    bill: int
    account: str
    provider: str
    day: date
    lines: list[Line]
    unfinished: bool
    """The bill was uploaded before the day had ended."""

    @property
    def amount(self) -> Decimal:
        return sum((line.amount for line in self.lines), Decimal(0))


def split_overlaps(days: Iterable[BillDay]) -> tuple[list[BillDay], list[tuple[BillDay, BillDay]]]:
    """The days that count, and each replaced day with its replacement.

    The newest bill takes a provider's whole day: formats name and group models differently, so mixing
    their lines could count one charge twice.
    """
    rivals: dict[tuple[str, str, date], list[BillDay]] = defaultdict(list)
    for day in sorted(days, key=lambda day: day.bill):
        rivals[day.account.casefold(), day.provider, day.day].append(day)
    counted = [group[-1] for group in rivals.values()]
    return counted, [(older, group[-1]) for group in rivals.values() for older in group[:-1]]


def disagree(one: BillDay, other: BillDay) -> bool:
    rounded = sum(line.rounded_rows for line in (*one.lines, *other.lines))
    return abs(one.amount - other.amount) > Decimal("0.005") * max(rounded, 1)
