"""What a bill says, whichever format it came in."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

WEB_SEARCH = "Web search"

_LONGEST_NAME = 200
_LARGEST_AMOUNT = 10**12
# Providers send floats, whose last digits are noise.
_PRECISION = Decimal("1e-12")


class UnreadableBill(ValueError):
    """The message is for the person who uploaded the file."""


@dataclass(frozen=True, slots=True)
class Line:
    """Dollars on one UTC day: for a model's tokens, for another `item`, or, with neither, not broken down."""

    day: date
    provider: str
    amount: Decimal = Decimal(0)
    model: str = ""
    item: str = ""
    rounded_rows: int = 0
    """How many rows that were each rounded to the cent make up the amount."""


@dataclass(frozen=True)
class Statement:
    source: str
    lines: list[Line]
    awaited: frozenset[date] = frozenset()
    """The first day of each page that should follow this one."""


def dollars(amount: Decimal) -> Decimal:
    if not amount.is_finite() or amount.copy_abs() >= _LARGEST_AMOUNT:
        raise UnreadableBill(f"The amount {amount:.3} is not one that a bill can hold.")
    return amount.quantize(_PRECISION).normalize()


def name(text: str | None) -> str:
    """A model's or item's name, fit to store. Anthropic's console writes -- for none."""
    text = (text or "")[:_LONGEST_NAME]
    if not text.isprintable():
        text = "".join(sign if sign.isprintable() else " " for sign in text)
    words = text.split()
    return "" if words in (["--"], ["-"]) else " ".join(words)


def item_name(text: str | None) -> str:
    """Every spelling of web search gets one name, since logs count searches too."""
    words = name(text).replace("_", " ")
    return WEB_SEARCH if re.match(r"web.?search", words, re.IGNORECASE) else words[:1].upper() + words[1:]


def require_dollars(currency: str | None) -> None:
    if currency and currency.strip().upper() not in ("USD", "$", "US$"):
        raise UnreadableBill(f"The bill is in {name(currency)[:20]}. Only US dollars can be compared.")


def merged(lines: Iterable[Line]) -> list[Line]:
    """One line for each day and charge, whatever workspaces and token types the file splits it into."""
    groups: dict[tuple[date, str, str, str], list[Line]] = defaultdict(list)
    for line in lines:
        groups[line.day, line.provider, line.model, line.item].append(line)
    return [
        replace(
            group[0],
            amount=dollars(sum((line.amount for line in group), Decimal(0))),
            rounded_rows=sum(line.rounded_rows for line in group),
        )
        for _, group in sorted(groups.items())
    ]
