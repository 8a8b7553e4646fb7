"""Signing a month off."""

import hashlib
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, Self

import msgspec
from django.db.models import Q

from attestation.currency.currencies import DOLLARS, Currency, currency_of
from attestation.currency.exchange import Exchange, RateTable, exchange_for, rate_text
from attestation.models import LedgerState, Upload
from attestation.months import Month
from attestation.queries.totals import totals
from attestation.reports.coverage import BillCoverage
from attestation.reports.divisions import TagDivision, marks_of
from attestation.reports.hooks import BilledAmounts, bill_coverage, billed_amounts
from attestation.reports.models import Review, SignedDivision
from attestation.storage.erasure import erase
from attestation.storage.serial_queue import CALLS_QUEUE
from budgetui.base.jobs.running import unfinished_jobs
from budgetui.base.teams.models import Team
from budgetui.ledger.costs import ZERO
from budgetui.ledger.filters import Filter
from budgetui.ledger.money import as_text
from budgetui.ledger.sums import report
from budgetui.ledger.times import day_start, moment

ReportJson = dict[str, Any]


class RouteNames(NamedTuple):
    requested: str  # each is empty where the log has none
    served: str


@dataclass(frozen=True)
class ReportFigures:
    calls: int = 0
    unpriced_calls: int = 0
    estimated: Decimal = ZERO
    actual: Decimal = ZERO

    @classmethod
    def of(cls, entry: ReportJson, rate: Decimal = Decimal(1)) -> Self:
        estimated, actual = (Decimal(entry[name]) * rate for name in ("estimated", "actual"))
        return cls(entry["calls"], entry["unpriced_calls"], estimated, actual)

    @property
    def gap(self) -> Decimal:
        return self.actual - self.estimated

    def __sub__(self, other: Self) -> "ReportFigures":
        return ReportFigures(
            self.calls - other.calls,
            self.unpriced_calls - other.unpriced_calls,
            self.estimated - other.estimated,
            self.actual - other.actual,
        )


@dataclass(frozen=True)
class MonthState:
    """All that an owner signs."""

    report: ReportJson  # in dollars
    currency: Currency
    rate: Decimal
    billed: BilledAmounts | None  # None for a review that did not keep them
    coverage: BillCoverage
    marks: dict[str, str]  # see `divisions.marks_of`

    @classmethod
    def reviewed(cls, review: Review) -> Self:
        coverage = msgspec.convert(review.coverage or {}, BillCoverage)
        currency, rate = currency_of(review.currency), Decimal(review.rate)
        return cls(review.report, currency, rate, review.billed, coverage, review.marks or {})

    @property
    def figures(self) -> ReportFigures:
        return ReportFigures.of(self.report, self.rate)

    @property
    def bill_difference(self) -> Decimal | None:
        """In dollars."""
        return self.coverage.difference(Decimal(self.report["actual"]))

    @property
    def rate_text(self) -> str:
        return self.text_of_rate(self.rate)

    def text_of_rate(self, rate: Decimal) -> str:
        return "" if self.currency == DOLLARS else rate_text(self.currency, rate)

    def exchange(self, month: Month) -> Exchange:
        return RateTable(self.currency, {month: self.rate}).over([month])

    def routes(self, rate: Decimal = Decimal(1)) -> dict[RouteNames, ReportFigures]:
        routes = self.report["routes"]
        return {
            RouteNames(r["requested"] or "", r["served"] or ""): ReportFigures.of(r, rate) for r in routes
        }

    @property
    def fingerprint(self) -> str:
        """Sent with the review form, so that nobody signs figures that changed after the page was drawn."""
        parts = (self.routes(), self.billed or {}, self.marks)
        signed = ([sorted(part.items()) for part in parts], self.rate_text, self.coverage)
        return hashlib.sha256(repr(signed).encode()).hexdigest()


def calls_are_changing(team: Team) -> bool:
    """Whether an upload is being read or deleted, so that the sums are on their way to other ones."""
    unread = Q(status__in=(Upload.Status.QUEUED, Upload.Status.RUNNING))
    return Upload.objects.filter(unread | Q(deleting=True), team=team).exists()


def tags_are_changing(team: Team) -> bool:
    """Whether a value is being erased, which a review would store anew, or an upgrade is copying the tags."""
    erasures = unfinished_jobs(team, CALLS_QUEUE).filter(kind=erase.name)
    return erasures.exists() or LedgerState.objects.filter(team=team, uncopied__gt=0).exists()


def billed_in(team: Team, month: Month) -> BilledAmounts:
    return billed_amounts.first(team, month) or {}


def coverage_of(team: Team, month: Month) -> BillCoverage:
    return bill_coverage.first(team, month) or BillCoverage()


def current_state(team: Team, month: Month) -> MonthState:
    rows = totals(team, Filter(first=month.first, last=month.last), by_month=True)
    exchange = exchange_for(team, month.first)
    bills = billed_in(team, month), coverage_of(team, month)
    return MonthState(
        report(rows), exchange.currency, exchange.rate(month.first), *bills, marks_of(team, month, rows)
    )


def newest_review(team: Team, month: Month) -> Review | None:
    return Review.objects.filter(team=team, month=month.first).last()


def divisions_to_sign(team: Team, month: Month, state: MonthState) -> dict[str, bytes]:
    """Read them at the same moment as the state."""
    return {key: TagDivision.read(team, month, key).packed() for key in state.marks}


def sign_off(team: Team, month: Month, state: MonthState, divisions: dict[str, bytes], reviewer: str) -> None:
    """A review of generated calls goes with the demo, whoever signs it."""
    start, end = (moment(day_start(each.first, team.zone)) for each in (month, month.next))
    generated = Upload.objects.filter(team=team, source=Upload.Source.DEMO)
    review = Review.objects.create(
        team=team,
        month=month.first,
        reviewer=reviewer,
        time_zone=team.time_zone,
        report=state.report,
        currency=state.currency.code,
        rate=as_text(state.rate),
        billed=state.billed,
        coverage=msgspec.to_builtins(state.coverage),
        marks=state.marks,
        is_demo=generated.filter(first_at__lt=end, last_at__gte=start).exists(),
    )
    for key, data in divisions.items():
        SignedDivision.objects.create(team=team, review=review, key=key, data=data)
