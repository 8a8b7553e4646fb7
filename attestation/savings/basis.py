"""The calls that savings are worked out from, and how their days become a month."""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cached_property

from attestation.currency.exchange import Exchange, RateTable, rate_table
from attestation.months import Month, months_between
from attestation.prices.book import book_for
from attestation.queries.conversations import Concentration, concentrations
from attestation.queries.long_agents import LongAgents, long_agents
from attestation.queries.misses import CacheWaste, MissCause, Study, study
from attestation.queries.totals import calls_kept_from, totals
from attestation.reports.selection import Selection
from budgetui.ledger.costs import Pricing, Total, pricing_with
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import Sums

DAYS_A_MONTH = 30
# Traffic differs between workdays and weekends, so less than a week says little about a month.
FEWEST_DAYS = 7


@dataclass(frozen=True)
class CacheUse:
    waste: CacheWaste = field(default_factory=CacheWaste)
    places: dict[MissCause, Concentration] = field(default_factory=dict)


@dataclass(frozen=True)
class Basis:
    chosen: Selection
    first: date
    last: date
    in_dollars: bool = False

    @classmethod
    def of(cls, page: Selection, days: tuple[date, date], span: tuple[date, date]) -> "Basis":
        """Days outside the logs, or whose calls have expired, are left out: they would thin the month."""
        first, last = max(days[0], span[0], calls_kept_from(page.team) or date.min), min(days[1], span[1])
        first, last = (first, last) if first <= last else days
        return cls(page.between(first, last), first, last)

    @property
    def where(self) -> Filter:
        return self.chosen.where

    @cached_property
    def pricing(self) -> Pricing:
        return pricing_with(book_for(self.chosen.team))

    @cached_property
    def rows(self) -> list[Total]:
        """In dollars."""
        return self.read(self.where)

    def read(self, where: Filter) -> list[Total]:
        return totals(self.chosen.team, where, by_month=True)

    @cached_property
    def exchange(self) -> Exchange:
        rates = RateTable() if self.in_dollars else rate_table(self.chosen.team)
        return rates.over({Month.of(row.day) for row in self.rows})

    @cached_property
    def cache(self) -> CacheUse:
        def read(found: Study) -> CacheUse:
            return CacheUse(found.waste, concentrations(found))

        return study(self.chosen.team, self.where, read, CacheUse())

    @cached_property
    def long(self) -> LongAgents:
        nothing = LongAgents()
        return (
            study(self.chosen.team, self.where, long_agents, nothing) if self.cache.waste.judged else nothing
        )

    @cached_property
    def sums(self) -> Sums:
        return Sums.of(self.exchange.totals(self.rows))

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def whole_months(self) -> int:
        """0 unless the days are exactly some calendar months."""
        months = months_between(self.first, self.last)
        return len(months) if (self.first, self.last) == (months[0].first, months[-1].last) else 0

    @property
    def gives_a_month(self) -> bool:
        return self.days >= FEWEST_DAYS

    @property
    def is_scaled(self) -> bool:
        return self.gives_a_month and (self.whole_months or Decimal(self.days) / DAYS_A_MONTH) != 1

    def monthly(self, amount: Decimal) -> Decimal:
        """The amount itself where the days are too few to give a month."""
        if not self.is_scaled:
            return amount
        return amount / self.whole_months if self.whole_months else amount * DAYS_A_MONTH / self.days
