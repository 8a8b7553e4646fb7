"""What a team adds to the bundled price list. Days are UTC, and both ends are included."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from budgetui.catalog.rates import STANDARD

OWN_SERVICES = (STANDARD, "batch", "flex", "priority", "fast")
OWN_CHARGES = ("input", "output", "cache_read", "cache_write_5m", "cache_write_1h", "web_search")


@dataclass(frozen=True, kw_only=True)
class Dated:
    first_day: date | None = None
    last_day: date | None = None

    def covers(self, day: date) -> bool:
        return (self.first_day or date.min) <= day <= (self.last_day or date.max)


@dataclass(frozen=True, kw_only=True)
class OwnRate(Dated):
    model: str
    provider: str = ""
    service: str = STANDARD
    above_tokens: int = 0
    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write_5m: Decimal | None = None
    cache_write_1h: Decimal | None = None
    web_search: Decimal | None = None


@dataclass(frozen=True, kw_only=True)
class Discount(Dated):
    provider: str = ""
    percent: Decimal


@dataclass(frozen=True, kw_only=True)
class Alias:
    name: str
    model: str


@dataclass(frozen=True, kw_only=True)
class ExpectedRoute:
    requested: str
    served: str


Term = OwnRate | Discount | Alias | ExpectedRoute
