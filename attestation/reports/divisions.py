"""A month's exact cost for each value of a tag. A statement is made from these, and a review stores them."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple, Self

import msgspec

from attestation.months import Month
from attestation.queries.groups import charges_by
from attestation.queries.marks import tag_marks
from attestation.queries.search import CallSearch
from attestation.queries.totals import tag_keys
from budgetui.base.teams.models import Team
from budgetui.ledger.costs import ZERO, Total
from budgetui.ledger.filters import Filter
from budgetui.ledger.grouping import tag_dimension
from budgetui.ledger.money import as_text
from budgetui.ledger.tags import OWN_KEYS, PROFILE, UNTAGGED

# A tag may differ on every call. Past these, the cheapest values share one line.
MOST_VALUES = 200_000
# No call has this key, so its division is that of every tag which the month lacks.
NO_KEY = ""
# These describe a call, and name nobody who could pay for it.
_NO_PAYERS = OWN_KEYS - {PROFILE}


def chargeback_keys(team: Team) -> list[str]:
    return [key for key in tag_keys(team) if key not in _NO_PAYERS]


class ValueCost(NamedTuple):
    value: str | None = None  # None for one that was erased, and for several together
    calls: int = 0
    unpriced_calls: int = 0
    actual: Decimal = ZERO  # in dollars

    @classmethod
    def of(cls, value: str | None, costs: Sequence["ValueCost"]) -> Self:
        calls, unpriced = sum(each.calls for each in costs), sum(each.unpriced_calls for each in costs)
        return cls(value, calls, unpriced, sum((each.actual for each in costs), ZERO))


class TagDivision(msgspec.Struct, frozen=True):
    """Its fields are stored, and so are those of `ValueCost`, in their order."""

    tagged: list[ValueCost]  # most expensive first
    untagged: ValueCost
    unlisted: int  # how many values `rest` holds
    rest: ValueCost

    @classmethod
    def read(cls, team: Team, month: Month, key: str, limit: int = MOST_VALUES) -> "TagDivision":
        days, by = Filter(first=month.first, last=month.last), tag_dimension(key)
        found, unlisted, others = charges_by(team, days, by, limit + 1)
        untagged, rest = found.pop(UNTAGGED, None), ValueCost(None, *others)
        if unlisted and not untagged:
            without = replace(days, tags=((key, UNTAGGED),))
            if untagged := charges_by(team, without, by, 1)[0].get(UNTAGGED):
                unlisted -= 1
                rest = ValueCost(
                    None,
                    others.calls - untagged.calls,
                    others.unpriced_calls - untagged.unpriced_calls,
                    others.actual - untagged.actual,
                )
        tagged = [ValueCost(value, *charge) for value, charge in found.items()]
        return cls(tagged, ValueCost(UNTAGGED, *(untagged or ())), unlisted, rest).cut(limit)

    @classmethod
    def unpacked(cls, data: bytes | memoryview) -> "TagDivision":
        return msgspec.json.decode(zlib.decompress(data), type=cls)

    def packed(self) -> bytes:
        return zlib.compress(msgspec.json.encode(self))

    def cut(self, limit: int) -> "TagDivision":
        beyond = self.tagged[limit:]
        rest = ValueCost.of(None, [self.rest, *beyond])
        return TagDivision(self.tagged[:limit], self.untagged, self.unlisted + len(beyond), rest)


def marks_of(team: Team, month: Month, rows: Sequence[Total]) -> dict[str, str]:
    """For each tag that the month has, a digest that changes whenever its division may have.

    Working out every division would be too slow for each visit to a month. This takes one pass over the
    month's tags. `rows` are its totals, which stand for the prices.
    """
    priced = sorted((row.day, row.provider, row.model, row.count, as_text(row.actual)) for row in rows)
    search = CallSearch(team, Filter(first=month.first, last=month.last))
    sums = {NO_KEY: 0} | tag_marks(search, chargeback_keys(team))
    prices = hashlib.sha256(repr(priced).encode()).hexdigest()[:24]
    return {key: f"{prices}:{total}" for key, total in sums.items()}
