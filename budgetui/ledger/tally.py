"""Token counts by day, shape and rate class. They hold no money, so a new price never makes them stale."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, tzinfo
from functools import lru_cache
from operator import add, attrgetter
from typing import NamedTuple

from msgspec.structs import astuple

from budgetui.catalog.rates import TIER_BOUNDS, clock_of, tier_of
from budgetui.ledger.money import ATTO, attodollars
from budgetui.ledger.record import Record, Usage
from budgetui.ledger.shapes import Shape, shapes_of
from budgetui.ledger.times import DAY, MINUTE, moment

# A log's own cost is kept as millionths of a dollar and the remainder, so that each sum fits 64 bits.
COUNTS = ("count", *Usage.__struct_fields__, "estimated_tokens", "charge_micros", "charge_rest")
CHARGE_REST = ATTO // 10**6

# Every time zone's midnight, and every change of an off-peak price, falls on a quarter of an hour.
_QUARTER = 15 * MINUTE
_usage_of = attrgetter("usage")

Period = tuple[date, date, int | None]


class Bucket(NamedTuple):
    day: date
    utc_day: date
    shape: Shape
    tier: int
    clock: int | None


class Tally:
    def __init__(self, zone: tzinfo) -> None:
        self.counts: dict[Bucket, list[int]] = {}
        self._zone = zone

    def add(self, calls: Sequence[Record], sign: int = 1, shapes: Sequence[Shape] = ()) -> None:
        """Count the calls in, or with a sign of -1 out. Pass their `shapes` where they are known."""
        by_shape: defaultdict[Shape, list[Record]] = defaultdict(list)
        for shape, call in zip(shapes or shapes_of(calls), calls, strict=True):
            by_shape[shape].append(call)
        for shape, alike in by_shape.items():
            for period, together in self._by_period(shape, alike).items():
                self._add_alike(period, shape, together, sign)

    def include(self, other: "Tally", sign: int = 1) -> None:
        for bucket, counts in other.counts.items():
            self._count(bucket, counts, sign)

    def _by_period(self, shape: Shape, calls: list[Record]) -> dict[Period, list[Record]]:
        by_clock = shape.by_clock
        periods: defaultdict[Period, list[Record]] = defaultdict(list)
        step = DAY if self._zone is UTC and not by_clock else _QUARTER
        steps: dict[int, list[Record]] = {}
        for call in calls:
            number = (call.at or 0) // step
            if (together := steps.get(number)) is None:
                together = steps[number] = periods[_period(number * step, self._zone, by_clock)]
            together.append(call)
        return periods

    def _add_alike(self, period: Period, shape: Shape, calls: list[Record], sign: int) -> None:
        day, utc_day, clock = period
        for tier, tiered in _by_tier(shape, calls).items():
            self._count(Bucket(day, utc_day, shape, tier, clock), _counts(shape, tiered), sign)
        for call in calls if shape.has_extras else ():
            for extra in call.extras:
                tier = tier_of(extra.usage.prompt_tokens)
                bucket = Bucket(day, utc_day, shape.of_extra(extra), tier, clock)
                self._count(bucket, [1, *astuple(extra.usage), 0, 0, 0], sign)

    def _count(self, bucket: Bucket, counts: list[int], sign: int) -> None:
        if sign < 0:
            counts = [-count for count in counts]
        known = self.counts.get(bucket)
        self.counts[bucket] = counts if known is None else list(map(add, known, counts))


@lru_cache(maxsize=65536)
def _period(at: int, zone: tzinfo, by_clock: bool) -> Period:
    start = moment(at)
    return start.astimezone(zone).date(), start.date(), clock_of(start.timestamp()) if by_clock else None


def _by_tier(shape: Shape, calls: list[Record]) -> dict[int, list[Record]]:
    if shape.adds_up_requests:
        return {0: calls}
    tiers: defaultdict[int, list[Record]] = defaultdict(list)
    smallest = TIER_BOUNDS[1]
    for call in calls:
        tokens = call.usage.prompt_tokens
        tiers[tier_of(tokens) if tokens > smallest else 0].append(call)
    return tiers


def _counts(shape: Shape, calls: list[Record]) -> list[int]:
    estimated = sum(call.estimated_tokens or 0 for call in calls) if shape.has_estimate else 0
    micros = rest = 0
    for call in calls if shape.has_own_cost else ():
        whole, part = divmod(attodollars(call.own_cost or 0), CHARGE_REST)
        micros, rest = micros + whole, rest + part
    return [len(calls), *summed(map(_usage_of, calls)), estimated, micros, rest]


def summed(usages: Iterable[Usage]) -> Iterable[int]:
    """The sum of each count; nothing at all for no usages."""
    return map(sum, zip(*map(astuple, usages), strict=True))
