"""Tokens times rates: the one place where counts become money."""

from collections.abc import Iterable, Sequence
from datetime import date, tzinfo
from decimal import Decimal
from functools import lru_cache
from itertools import compress
from operator import mul
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from budgetui.catalog.book import PriceBook
from budgetui.catalog.names import provider_of
from budgetui.catalog.rates import RateClass, Rates, is_regional, priced_by_clock, service_of
from budgetui.catalog.units import CHARGED, UNITS
from budgetui.ledger.money import attodollars, dollars
from budgetui.ledger.record import Part, Record, Usage
from budgetui.ledger.routes import Route
from budgetui.ledger.shapes import Shape
from budgetui.ledger.tally import CHARGE_REST, Bucket, Tally
from budgetui.ledger.times import LAST_DAY

ZERO = Decimal(0)


class Line(NamedTuple):
    """One line of arithmetic: `quantity` × `rate` ÷ `per` = `dollars`. An unknown rate is None."""

    part: Part
    model: str
    unit: str
    label: str
    quantity: int
    rate: Decimal | None
    per: int
    dollars: Decimal
    source: str


class Tariff(NamedTuple):
    rates: Rates
    each: tuple[int, ...]  # the price of one of each unit, in 10⁻¹⁸ dollars
    unpriced: tuple[str, ...]  # the units that have no rate
    lacks: tuple[bool, ...]  # whether each of `UNITS` is among those


@lru_cache(maxsize=4096)
def _tariff(rates: Rates) -> Tariff:
    each = (attodollars((rates.of(name) or ZERO) / unit.per) for name, unit in CHARGED.items())
    lacks = tuple(rates.of(unit.name) is None for unit in UNITS)
    return Tariff(rates, tuple(each), tuple(unit.name for unit in compress(UNITS, lacks)), lacks)


class Total(Struct, gc=False):
    """One part of the spend of calls that share a day, a shape and a rate class.

    Advisors, compaction, billed declined attempts and what a session spent beyond its known calls have
    rows of their own, with no `calls`. A row that is not `priced` has no money.
    """

    day: date
    utc_day: date
    tag: str
    shape: Shape
    route: Route
    rate_class: RateClass
    count: int
    usage: Usage
    estimated_tokens: int  # the allocator's estimate, where `shape.has_estimate`
    charge: Decimal  # the log's own figure, where `shape.has_own_cost`; a billed one where `shape.has_charge`
    priced: bool
    estimated: Decimal
    actual: Decimal
    estimated_tariff: Tariff | None
    actual_tariff: Tariff | None
    unpriced_model: str | None

    @property
    def part(self) -> Part:
        return self.shape.part

    @property
    def model(self) -> str:
        """The model that this money was spent on."""
        return self.shape.model

    @property
    def provider(self) -> str:
        """Who bills for it."""
        if self.actual_tariff:
            return self.actual_tariff.rates.provider
        return provider_of(self.model, self.shape.provider)

    @property
    def calls(self) -> int:
        return self.count if self.shape.part == "call" else 0

    @property
    def gap(self) -> Decimal:
        return self.actual - self.estimated

    @property
    def unpriced_units(self) -> dict[str, int]:
        """How many of each unit the money leaves out, although the model has a price."""
        tariff, usage = self.actual_tariff, self.usage
        if tariff is None or not any(compress(astuple(usage), tariff.lacks)):
            return {}
        return {unit: count for unit in tariff.unpriced if (count := getattr(usage, unit))}

    def actual_lines(self) -> list[Line]:
        return self._lines(self.model, self.actual_tariff)

    def estimated_lines(self) -> list[Line]:
        as_served = self.estimated_tariff == self.actual_tariff
        model = self.model if as_served else self.shape.requested or self.model
        return self._lines(model, self.estimated_tariff)

    def _lines(self, model: str, tariff: Tariff | None) -> list[Line]:
        if tariff is None:
            return []
        lines, source = [], tariff.rates.source
        for name, quantity, each in self.charged(tariff):
            unit, amount = CHARGED[name], dollars(each * quantity)
            rate, label = None if name in tariff.unpriced else dollars(each * unit.per), str(unit.label())
            lines.append(Line(self.part, model, name, label, quantity, rate, unit.per, amount, source))
        return lines

    def charged(self, tariff: Tariff) -> list[tuple[str, int, int]]:
        """Each unit that was used, how many of it, and the price of one."""
        quantities = _quantities(self.shape, (self.count, *astuple(self.usage)))
        every = zip(CHARGED, quantities, tariff.each, strict=True)
        return [(name, count, each) for name, count, each in every if count and (each or name != "requests")]


def _quantities(shape: Shape, counts: Sequence[int]) -> Sequence[int]:
    return (0, *counts[1:]) if shape.part == "session" else counts


class _Quote(NamedTuple):
    estimated: Tariff | None = None
    actual: Tariff | None = None
    unpriced_model: str | None = None


class Pricing:
    """Prices counts with one price book, and remembers what it looked up."""

    def __init__(self, book: PriceBook) -> None:
        self.book = book
        self.route = lru_cache(maxsize=16384)(lambda requested, served: Route.of(requested, served, book))
        self._terms = lru_cache(maxsize=65536)(self._look_up)
        self._quoted = lru_cache(maxsize=65536)(self._quote)
        self.change_days = lru_cache(maxsize=65536)(self._change_days)
        self.provider = lru_cache(maxsize=65536)(self._provider)

    def total(self, bucket: Bucket, counts: Sequence[int], tag: str = "") -> Total:
        day, utc_day, shape, tier, clock = bucket
        route, rate_class, (estimated, actual, unpriced) = self._terms(shape, utc_day, tier, clock)
        quantities = _quantities(shape, counts)
        spent = dollars(sum(map(mul, actual.each, quantities))) if actual else ZERO
        if estimated is actual:
            planned = spent
        else:
            planned = dollars(sum(map(mul, estimated.each, quantities))) if estimated else ZERO
        usage, (estimated_tokens, micros, rest) = Usage(*counts[1:-3]), counts[-3:]
        charge = dollars(micros * CHARGE_REST + rest) if shape.has_own_cost else ZERO
        # In one plain call, since a page makes tens of thousands.
        return Total(
            day, utc_day, tag, shape, route, rate_class, counts[0], usage, estimated_tokens, charge,
            unpriced is None, planned, spent, estimated, actual, unpriced,
        )  # fmt: skip

    def totals(self, counted: Iterable[tuple[Bucket, Sequence[int]]], tag: str = "") -> list[Total]:
        """The rows that say something: a session whose calls are all known adds nothing."""
        return [
            self.total(bucket, counts, tag)
            for bucket, counts in counted
            if any(_quantities(bucket.shape, counts))
        ]

    def parts(self, call: Record, zone: tzinfo) -> list[Total]:
        """One call's own row, and then a row for each kind of extra work."""
        tally = Tally(zone)
        tally.add([call])
        return [self.total(bucket, counts) for bucket, counts in tally.counts.items()]

    def _change_days(self, shape: Shape) -> frozenset[date] | None:
        """The UTC days on which the shape's price may differ from the day before; None for any day."""
        names = [name for name in (shape.requested, shape.served, shape.part_model) if name]
        if any(priced_by_clock(name) or priced_by_clock(self.book.resolve(name)) for name in names):
            return None
        return frozenset(day for name in names for day in self.book.change_days(name, shape.provider))

    def _provider(self, shape: Shape) -> str:
        """Who bills for the call that this is a part of."""
        rates = self.book.route_rates(shape.requested, shape.served, LAST_DAY, provider=shape.provider)
        return rates[1].provider if rates else provider_of(shape.call_model, shape.provider)

    def _look_up(
        self, shape: Shape, day: date, tier: int, clock: int | None
    ) -> tuple[Route, RateClass, _Quote]:
        service = service_of(shape.service_tier)
        # An advisor runs at its own speed, whatever the executor's.
        fast = shape.fast and shape.part != "advisor"
        rate_class = RateClass(service, fast, is_regional(shape.region), tier, clock)
        if (changes := self.change_days(shape)) is not None:  # The days between two share one quote.
            day = max((change for change in changes if change <= day), default=date.min)
        return self.route(shape.requested, shape.served), rate_class, self._quoted(shape, day, rate_class)

    def _quote(self, shape: Shape, day: date, rate_class: RateClass) -> _Quote:
        if shape.unbilled and shape.part == "call":
            return _Quote()
        own_class = rate_class._replace(fast=shape.fast)
        own = self.book.route_rates(shape.requested, shape.served, day, own_class, shape.provider)
        if own is None and not shape.unbilled:
            return _Quote(unpriced_model=shape.call_model)
        if own and shape.part_model is None:
            estimated, actual = map(_tariff, own)
        elif rates := self.book.rates(shape.model, day, rate_class, shape.provider):
            estimated = actual = _tariff(rates)
        else:
            return _Quote(unpriced_model=shape.model)
        return _Quote(None if shape.part == "declined" else estimated, actual)


@lru_cache(maxsize=8)
def pricing_with(book: PriceBook) -> Pricing:
    return Pricing(book)
