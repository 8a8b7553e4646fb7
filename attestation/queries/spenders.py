"""What many values of a tag have spent, in one scan however many there are. Budgets are judged by this."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal

from attestation.queries.group_query import GroupQuery
from attestation.queries.search import CallSearch
from attestation.queries.snapshot import one_moment
from attestation.queries.totals import totals
from budgetui.base.teams.models import Team
from budgetui.ledger.filters import Filter
from budgetui.ledger.grouping import ACTUAL, DAY, Amounts, Figure, amounts_by, tag_dimension
from budgetui.ledger.money import attodollars, dollars

# The money, and what says that it is too little.
_FIELDS = ("actual", "calls", "unpriced_calls", "usage_unknown_calls", "unpriced_models", "unpriced_units")
_FIGURES = [(name, "") for name in _FIELDS]
LARGEST = 10

Daily = dict[date, Mapping[Figure, int]]


@dataclass
class Spenders:
    """The values of a tag. Calls without it are in none of these figures."""

    count: int = 0
    whole: Amounts = field(default_factory=Counter)
    largest: list[tuple[str, Decimal]] = field(default_factory=list)  # in dollars, the most first


@one_moment()
def daily_spend(team: Team, where: Filter, key: str, values: Collection[str]) -> dict[str, Daily]:
    """For these values of a tag. With no key, all calls are under the empty value."""
    found: defaultdict[str, Daily] = defaultdict(dict)
    if key:
        rows = _query(team, where, key, values, DAY).every()
    else:
        rows = {**amounts_by((("", str(total.day)), total) for total in totals(team, where))}
    for (value, day), amounts in rows.items():
        if value is not None and day:
            found[value][date.fromisoformat(day)] = amounts
    return found


@one_moment()
def spenders(
    team: Team, where: Filter, key: str, values: Collection[str], each: str, least: Decimal
) -> dict[str, Spenders]:
    """The values of `each`, within these values of `key`. With no key, all are under the empty value.

    Only the largest few, and all that have spent `least` dollars, leave the database.
    """
    query = _query(team, where, key, values, tag_dimension(each))
    within, value = ("value0", "value1") if key else ("''", "value0")

    def select(figures: list[Figure]) -> str:
        spent = f"f{figures.index(ACTUAL)}" if ACTUAL in figures else "0::HUGEINT"
        sums = ", ".join(f"sum(f{n})" for n in range(len(figures)))
        return f"""
            WITH named AS (
                SELECT *, {within} AS within, {value} AS name, {spent} AS spent FROM priced
                WHERE within IS NOT NULL AND name <> ''
            ), wholes AS (
                SELECT within, count(*) AS count, [{sums}] AS sums, max_by(name, spent, {LARGEST}) AS largest
                FROM named GROUP BY within
            ), listed AS (
                SELECT within, list((name, spent) ORDER BY spent DESC, name) AS listed
                FROM named JOIN wholes USING (within)
                WHERE spent >= {attodollars(least)} OR list_contains(largest, name) GROUP BY within
            )
            SELECT within, count, sums, listed FROM wholes JOIN listed USING (within)
        """

    figures, rows = query.selected(select)
    return {
        name: Spenders(
            count,
            Counter(dict(zip(figures, sums, strict=True))),
            [(spender, dollars(spent)) for spender, spent in listed],
        )
        for name, count, sums, listed in rows
    }


def _query(team: Team, where: Filter, key: str, values: Collection[str], then: str) -> GroupQuery:
    if not key:
        return GroupQuery(CallSearch(team, where), [then], {}, _FIGURES)
    if len(values) == 1:  # The other calls need not be read.
        where = replace(where, tags=((key, *values),))  # type: ignore[arg-type]
    return GroupQuery(
        CallSearch(team, where), [tag_dimension(key), then], {tag_dimension(key): values}, _FIGURES
    )
