"""Check a team's bills against its logs. The comparison is in dollars, and is converted for reading."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from attestation.bills.comparison.causes import explain
from attestation.bills.comparison.cells import ZERO, BillCell, Logged, Pairing, pair
from attestation.bills.comparison.overlap import BillDay
from attestation.bills.comparison.ratios import agrees
from attestation.bills.comparison.summary import BillSums, Uncompared, left_out
from attestation.bills.counting import Omitted, count, kept_out
from attestation.bills.models import Bill, MatchedSeller
from attestation.bills.storage import bill_days
from attestation.currency.exchange import Exchange, RateTable, rate_table
from attestation.months import Month
from attestation.prices.book import book_for
from attestation.queries.totals import day_span, totals
from attestation.reports.coverage import KeptOut, Omission
from budgetui.base.teams.models import Team
from budgetui.catalog.providers import marketplace_of
from budgetui.ledger.costs import Total
from budgetui.ledger.filters import Filter


@dataclass(frozen=True)
class CheckScope:
    """UTC days, both included, and perhaps one provider or one of the check's models and items."""

    first: date | None = None
    last: date | None = None
    provider: str | None = None
    model: str | None = None

    def admits(self, provider: str, label: str | None = None) -> bool:
        return self.provider in (None, provider) and self.model in (None, label)

    def has(self, day: date) -> bool:
        return (self.first or date.min) <= day <= (self.last or date.max)

    @property
    def whole_months(self) -> "CheckScope":
        return CheckScope(self.first and Month.of(self.first).first, self.last and Month.of(self.last).last)


@dataclass(frozen=True)
class Check:
    """In dollars, apart from `converted`."""

    sums: BillSums
    without_logs: list[Uncompared]
    without_bill: list[Uncompared]
    kept_out: list[KeptOut]
    offered_matches: list[str]
    matched: list[str]
    undated_calls: int
    rates: RateTable

    @cached_property
    def exchange(self) -> Exchange:
        """Only the months that are compared need a rate."""
        return self.rates.over(map(Month.of, self.sums.days))

    @property
    def charged_in_logs(self) -> list[str]:
        """The providers whose logged charges stand in for a bill."""
        return sorted({cell.provider for cell in self.sums.cells if cell.charged_in_logs})

    @cached_property
    def converted(self) -> BillSums:
        return self.sums.converted(self.exchange.rate)


@dataclass(frozen=True)
class Standing:
    """Whether any of a bill counts, and why any of it does not."""

    counts: bool
    reasons: list[Omission]


def check_bills(team: Team, scope: CheckScope) -> Check:
    months = scope.whole_months
    days = bill_days(team, months.first, months.last)
    logged = _logged(team, months if any(day.whole_month or day.might_be_month for day in days) else scope)
    counted, omitted = count(team, days, logged)
    matched = list(MatchedSeller.objects.filter(team=team).values_list("provider", flat=True))
    span = _logged_span(team) if counted else None
    pairing = pair(counted, logged, span, book_for(team).resolve, matched=matched, wanted=scope.has)
    sums = BillSums(
        [each for each in explain(pairing.cells) if scope.admits(each[0].provider, each[0].label)]
    )
    offered, unmatched = _unmatched(pairing)
    omitted += [Omitted(Omission.UNMATCHED, day) for day in counted if day.month in unmatched]
    return Check(
        sums,
        left_out((d.provider, d.day, d.amount) for d in pairing.without_logs if scope.admits(d.provider)),
        left_out((r.provider, r.day, r.actual) for r in pairing.without_bill if scope.admits(r.provider)),
        kept_out(each for each in omitted if _is_in(scope, each.day)),
        sorted(filter(scope.admits, offered)),
        [seller for seller in matched if any(cell.provider == seller for cell in sums.cells)],
        sum(row.undated_calls for cell in sums.cells for row in cell.logged),
        rate_table(team),
    )


def _is_in(scope: CheckScope, day: BillDay) -> bool:
    return scope.admits(day.provider) and any(map(scope.has, day.days))


def _unmatched(pairing: Pairing) -> tuple[set[str], set[tuple[str, date]]]:
    """The sellers that can be matched to calls, and each month in which a bill may be for others' calls.

    Calls with no bill are charged as logged. So a bill beside them could charge for them again, if it has
    more for their model than its own logged calls explain, or if it meets no logged call at all.
    """

    def month_of(cell: BillCell) -> tuple[str, date]:
        return cell.provider, cell.day.replace(day=1)

    matchable = {month_of(cell) for cell in pairing.could_match if cell.difference > 0 and not agrees(cell)}
    unbilled_days = {row.day for row in pairing.without_bill if row.actual}
    beside_unbilled = {
        month_of(cell)
        for cell in pairing.cells
        if cell.billed > 0 and any(cell.day <= day <= cell.last_day for day in unbilled_days)
    }
    met = {month_of(cell) for cell in pairing.cells if cell.logged}
    return {seller for seller, _ in matchable}, matchable | (beside_unbilled - met)


def standings(team: Team, bills: Sequence[Bill]) -> list[Standing]:
    if not bills:
        return []
    months = CheckScope(min(b.first_day for b in bills), max(b.last_day for b in bills)).whole_months
    days = bill_days(team, months.first, months.last)
    logged = _logged(team, months) if any(day.might_be_month for day in days) else []
    counted, omitted = count(team, days, logged)
    reasons = defaultdict(set)
    for each in omitted:
        reasons[each.day.bill].add(each.reason)
    counting = {day.bill for day in counted}
    charging = {day.bill for day in counted if day.amount}
    return [
        Standing(bill.pk in (charging if reasons[bill.pk] else counting), sorted(reasons[bill.pk]))
        for bill in bills
    ]


def _logged(team: Team, scope: CheckScope) -> list[Logged]:
    rows = totals(team, Filter(first=scope.first, last=scope.last, utc=True))
    return [logged_row(total) for total in rows if total.calls or total.actual or not total.priced]


def logged_row(total: Total) -> Logged:
    shape = total.shape
    lines = total.actual_lines() if total.usage.web_searches else []
    return Logged(
        day=total.utc_day,
        provider=total.provider,
        model=total.model,
        calls=total.calls,
        unpriced=not total.priced,
        vague_calls=total.calls if total.priced and (shape.cache_unknown or shape.usage_unknown) else 0,
        undated_calls=total.calls if shape.time_assigned else 0,
        estimated=total.estimated,
        actual=total.actual,
        searches=sum((line.dollars for line in lines if line.unit == "web_searches"), ZERO),
        charge=total.charge if shape.has_charge else None,
        by_marketplace=bool(marketplace_of(total.model, shape.provider)),
    )


def _logged_span(team: Team) -> tuple[date, date] | None:
    """The first and last UTC day with calls, which lie within the team's first and last."""
    days = [
        total.utc_day for day in day_span(team) or () for total in totals(team, Filter(first=day, last=day))
    ]
    return (min(days), max(days)) if days else None
