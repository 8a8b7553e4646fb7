"""A month's chargeback statement: as it was signed if it was, and otherwise as it is now."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.translation import gettext

from attestation.currency.exchange import Exchange, exchange_for
from attestation.months import Month
from attestation.queries.snapshot import one_moment
from attestation.queries.totals import totals
from attestation.reports.chargeback import Chargeback, chargeback
from attestation.reports.coverage import BillCoverage
from attestation.reports.divisions import MOST_VALUES, NO_KEY, TagDivision, chargeback_keys
from attestation.reports.exports import csv_download
from attestation.reports.forms import ChargebackForm
from attestation.reports.models import Review
from attestation.reports.month_exports import chargeback_csv
from attestation.reports.period import logged_span
from attestation.reports.reviews import MonthState, coverage_of, current_state
from attestation.reports.selection import Selection
from attestation.reports.signed_lines import signed_division
from attestation.reports.since_review import SinceReview
from attestation.reports.views.period_context import reach_of_logs
from budgetui.base.teams.access import team_page
from budgetui.base.teams.models import Team
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import Sums

LINES = 100
UNSIGNED = "none"


@dataclass(frozen=True)
class _Asked:
    """The statement that an address names. The page and its file both come from here."""

    team: Team
    month: Month
    query: QueryDict

    @cached_property
    def reviews(self) -> list[Review]:
        return list(Review.objects.filter(team=self.team, month=self.month.first))

    @cached_property
    def signed(self) -> Review | None:
        kept = {str(review.pk): review for review in self.reviews if review.has_statements}
        wanted = self.query.get("review")
        if wanted and wanted != UNSIGNED and wanted not in kept:
            raise Http404
        return kept.get(wanted or (str(self.reviews[-1].pk) if self.reviews else UNSIGNED))

    @cached_property
    def form(self) -> ChargebackForm | None:
        signed_keys = sorted(set((self.signed and self.signed.marks) or ()) - {NO_KEY})
        keys = sorted({*signed_keys, *chargeback_keys(self.team)})
        return ChargebackForm(self.query, keys, signed_keys or keys) if keys else None

    def usage_unknown_calls(self) -> int:
        if self.signed:
            return int(self.signed.report.get("usage_unknown_calls", 0))
        days = Filter(first=self.month.first, last=self.month.last)
        return Sums.of(totals(self.team, days, by_month=True)).usage_unknown_calls

    def statement(self, choices: dict[str, Any], limit: int) -> Chargeback:
        key, shares = choices["by"], {name: choices[name] for name in ("share_untagged", "share_bill")}
        return chargeback(self.month, key, *self._basis(key, limit), **shares)

    def _basis(self, key: str, limit: int) -> tuple[TagDivision, Exchange, BillCoverage]:
        team, month = self.team, self.month
        if self.signed:
            state = MonthState.reviewed(self.signed)
            return signed_division(self.signed, key).cut(limit), state.exchange(month), state.coverage
        return (
            TagDivision.read(team, month, key, limit),
            exchange_for(team, month.first),
            coverage_of(team, month),
        )


@team_page()
@one_moment()
def statement(request: HttpRequest, team: Team, month: Month) -> HttpResponse:
    asked, page = _Asked(team, month, request.GET), Selection(team, Filter(), request.path)
    review = asked.signed or (asked.reviews[-1] if asked.reviews else None)
    since = SinceReview(review, current_state(team, month)) if review else None
    context: dict[str, Any] = {
        "page": page,
        "month": month,
        "form": asked.form,
        "is_open": team.today() in month,
        "since": since,
        "signed": asked.signed,
        "signed_reviews": [each for each in reversed(asked.reviews) if each.has_statements],
        "shown_review": asked.signed.pk if asked.signed else UNSIGNED,
    }
    if asked.form and asked.form.is_valid():
        made = asked.statement(asked.form.cleaned_data, LINES)
        context |= {
            "statement": made,
            "exchange": made.exchange,
            "currency": made.exchange.currency,
            "moved": since and since.moved_lines(made.key),
        }
        if not (asked.signed and since and (since.has_changed or since.calls_expired)):
            context |= _calls_behind(made, page.between(month.first, month.last))
    return render(request, "reports/statement.html", context)


def _calls_behind(made: Chargeback, chosen: Selection) -> dict[str, Any]:
    """For a statement that today's calls add up to."""
    made.link_to(chosen)
    return {
        "chosen": chosen,
        "sums": Sums.of(totals(chosen.team, chosen.where, by_month=True)),
        **reach_of_logs(chosen.team, made.month, logged_span(chosen.team)),
    }


@team_page()
@one_moment()
def export(request: HttpRequest, team: Team, month: Month) -> HttpResponseBase:
    asked = _Asked(team, month, request.GET)
    if not (asked.form and asked.form.is_valid()):
        raise BadRequest(gettext("Choose a tag that some calls have."))
    made = asked.statement(asked.form.cleaned_data, MOST_VALUES)
    name = f"{team.slug}-{month}-statement{'-as-reviewed' if asked.signed else ''}"
    return csv_download(name, chargeback_csv(made, asked.signed, asked.usage_unknown_calls()))
