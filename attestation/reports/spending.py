"""Who spent it: the groups of a query, in the team's currency, and how they moved between two periods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from attestation.currency.exchange import Exchange, rate_table
from attestation.months import Month
from attestation.queries.group_query import Among
from attestation.queries.groups import groups, spooled_groups
from attestation.queries.spool import Spool
from attestation.reports.selection import Selection
from budgetui.ledger.costs import ZERO
from budgetui.ledger.grouping import EXPIRED, MONTH, Group, Values, narrowed
from budgetui.ledger.sums import Sums


@dataclass
class Spender:
    """A group, with its money converted."""

    group: Group  # in dollars
    estimated: Decimal = ZERO
    actual: Decimal = ZERO

    @cached_property
    def sums(self) -> Sums:
        return replace(self.group.sums, estimated=self.estimated, actual=self.actual)

    @property
    def cache_hit_rate(self) -> float | None:
        """The share of input tokens that were read from the cache. None where no log says."""
        usage, sums = self.group.usage, self.group.sums
        if not usage.prompt_tokens or 0 < sums.calls == sums.cache_unknown_calls:
            return None
        return (usage.cache_read + usage.cache_read_audio) / usage.prompt_tokens

    def add(self, dollars: Sums, rate: Decimal) -> None:
        self.estimated += dollars.estimated * rate
        self.actual += dollars.actual * rate


@dataclass(frozen=True)
class Spending:
    by: Sequence[str]
    spenders: Mapping[Values, Spender]  # most expensive first
    rest: Spender | None
    unlisted: int  # how many groups `rest` holds
    whole: Spender

    @property
    def listed(self) -> Among:
        """The values that have a group, by dimension."""
        return {name: {values[n] for values in self.spenders} for n, name in enumerate(self.by)}


def exchange_of(chosen: Selection) -> Exchange:
    """Only the months that have such calls need a rate."""
    table = rate_table(chosen.team)
    if table.is_dollars:
        return Exchange()
    months = groups(chosen.team, chosen.where, [MONTH]).groups
    return table.over(Month.parse(str(month.values[0])[:7]) for month in months)


def spending(
    chosen: Selection,
    by: Sequence[str],
    exchange: Exchange,
    limit: int | None = None,
    among: Among | None = None,
) -> Spending:
    """`limit` keeps the most expensive groups, in dollars. `among` joins the values it lacks as None."""
    found = groups(chosen.team, chosen.where, by, limit=limit, among=among)
    spenders = {group.values: Spender(group) for group in found.groups}
    rest = Spender(found.rest) if found.rest else None
    answer = Spending(by, spenders, rest, found.count - len(spenders), Spender(found.whole))
    runs = exchange.runs(chosen.where.first, chosen.where.last)
    for first, last, rate in runs:
        part = found
        if len(runs) > 1:
            days = chosen.between(first, last).where
            part = groups(chosen.team, days, by, among=answer.listed if rest else among)
        answer.whole.add(part.whole.sums, rate)
        for group in part.groups:
            if spender := spenders.get(group.values):
                spender.add(group.sums, rate)
    if rest:
        rest.estimated = answer.whole.estimated - sum(each.estimated for each in spenders.values())
        rest.actual = answer.whole.actual - sum(each.actual for each in spenders.values())
    return replace(answer, spenders=dict(sorted(spenders.items(), key=lambda item: -item[1].actual)))


class _SpooledSpenders(Mapping[Values, Spender]):
    def __init__(self, found: Spool, parts: list[tuple[Spool, Decimal]]) -> None:
        self._found, self._parts = found, parts

    def __len__(self) -> int:
        return len(self._found)

    def __iter__(self) -> Iterator[Values]:
        if len(self._parts) > 1:
            return self._found.largest_first(lambda values: float(self[values].actual))
        return iter(self._found)

    def __getitem__(self, values: Values) -> Spender:
        spender = Spender(self._found[values])
        for part, rate in self._parts:
            if group := spender.group if part is self._found else part.get(values):
                spender.add(group.sums, rate)
        return spender


def spooled_spending(chosen: Selection, by: Sequence[str], exchange: Exchange) -> Spending:
    """`spending` by a tag with no limit, in little memory."""
    found = spooled_groups(chosen.team, chosen.where, by)
    runs, whole = exchange.runs(chosen.where.first, chosen.where.last), Spender(found.whole)
    parts = [
        (spooled_groups(chosen.team, chosen.between(first, last).where, by) if len(runs) > 1 else found, rate)
        for first, last, rate in runs
    ]
    for part, rate in parts:
        whole.add(part.whole.sums, rate)
    return Spending(by, _SpooledSpenders(found, parts), None, 0, whole)


def calls_of(chosen: Selection, by: Sequence[str], values: Values) -> Selection | None:
    """None for a group that no filter describes."""
    if None in values or EXPIRED in values:
        return None
    return chosen.at(narrowed(chosen.where, by, values))
