"""Exact figures for each value of one or two dimensions, under any filter."""

from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from attestation.queries.group_query import Among, GroupQuery
from attestation.queries.search import CallSearch
from attestation.queries.snapshot import one_moment
from attestation.queries.spool import Spool
from attestation.queries.totals import expired_totals, totals
from attestation.storage.rebuilding import totals_are_moving
from budgetui.base.teams.models import Team
from budgetui.ledger import grouping
from budgetui.ledger.filters import Filter
from budgetui.ledger.grouping import Amounts, Figure, Grouping, tag_key
from budgetui.ledger.money import dollars

_UNPRICED_CALLS = ("unpriced_calls", "")


class CallsAndCost(NamedTuple):
    calls: int
    unpriced_calls: int
    actual: Decimal


@one_moment()
def groups(
    team: Team,
    where: Filter,
    by: Sequence[str],
    limit: int | None = None,
    among: Among | None = None,
    by_drift: bool = False,
) -> Grouping:
    """Most expensive first, or with `by_drift` those with the most drifted calls.

    `among` lists the values to keep apart for a dimension. Its other values are folded into None.
    """
    search = CallSearch(team, where)
    query, by_month = GroupQuery(search, by, among or {}), not {grouping.DAY, grouping.WEEK}.intersection(by)
    by_tag = any(tag_key(dimension) is not None for dimension in by)
    if by_month and not (by_tag or where.needs_calls or totals_are_moving(team)):
        return Grouping.ranked(query.of_totals(totals(team, where, by_month=True)), limit, by_drift)
    # A group of expired spend differs from all others only if it has a tag's value.
    size = grouping.DRIFTED if by_drift else grouping.ACTUAL
    found, more, rest = query.largest(limit if by_tag else None, size)
    for values, amounts in query.of_totals(expired_totals(search, by_month)).items():
        found.setdefault(values, Counter()).update(amounts)
    return Grouping.ranked(found, limit, by_drift, (more, rest))


@one_moment()
def spooled_groups(team: Team, where: Filter, by: Sequence[str]) -> Spool:
    """Every group, where one of `by` is a tag: the most expensive first, and then those of expired calls."""
    search = CallSearch(team, where)
    query = GroupQuery(search, by, {})
    spool, by_month = query.spooled(), not {grouping.DAY, grouping.WEEK}.intersection(by)
    for values, amounts in query.of_totals(expired_totals(search, by_month)).items():
        spool.add(list(amounts), [(values, list(amounts.values()))])
    return spool


@one_moment()
def costs_by(team: Team, where: Filter, tag: str) -> dict[str, Decimal | None]:
    """Each value's actual cost, or None if none of its calls has a price. Quicker than as many `groups`."""
    search = CallSearch(team, where)
    query = GroupQuery(search, [tag], {}, only=(grouping.ACTUAL, grouping.CALLS, _UNPRICED_CALLS))
    found = query.every() | query.of_totals(expired_totals(search, by_month=True))

    def cost(amounts: Mapping[Figure, int]) -> Decimal | None:
        actual, calls = amounts.get(grouping.ACTUAL, 0), amounts.get(grouping.CALLS, 0)
        return None if not actual and 0 < calls == amounts.get(_UNPRICED_CALLS) else dollars(actual)

    return {value or "": cost(amounts) for (value,), amounts in found.items()}


@one_moment()
def charges_by(
    team: Team, where: Filter, tag: str, limit: int
) -> tuple[dict[str, CallsAndCost], int, CallsAndCost]:
    """The most expensive values in order, how many others there are, and what those come to."""
    search = CallSearch(team, where)
    query = GroupQuery(search, [tag], {}, only=(grouping.ACTUAL, grouping.CALLS, _UNPRICED_CALLS))
    found, more, rest = query.largest(limit, grouping.ACTUAL)
    found = query.of_totals(expired_totals(search, by_month=True)) | found

    def charge(amounts: Amounts) -> CallsAndCost:
        return CallsAndCost(
            amounts[grouping.CALLS], amounts[_UNPRICED_CALLS], dollars(amounts[grouping.ACTUAL])
        )

    return {value or "": charge(amounts) for (value,), amounts in found.items()}, more, charge(rest)
