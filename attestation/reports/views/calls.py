from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.timezone import localdate
from django.utils.translation import gettext

from attestation.currency.exchange import exchange_for, rate_table
from attestation.models import Upload
from attestation.months import Month, day_name
from attestation.prices.book import book_for
from attestation.queries.calls import (
    PricedCall,
    all_calls,
    call_by_pk,
    most_expensive_calls,
    page_of_calls,
    uploads_holding,
)
from attestation.queries.snapshot import one_moment
from attestation.queries.totals import day_span, totals
from attestation.reports.exports import calls_csv, csv_download
from attestation.reports.forms import CallsForm
from attestation.reports.query import query_of
from attestation.reports.selection import Selection
from attestation.reports.summary import call_sentence
from attestation.reports.views.filtering import filter_context, near_tags
from budgetui.base.teams.access import team_page
from budgetui.base.teams.models import Team
from budgetui.figures import exact_money, number
from budgetui.ledger.costs import Total
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import Sums
from budgetui.ledger.tags import CONVERSATION

UPLOADS_OFFERED = 100
PAGE_SIZE, MOST_BY_COST = 50, 1000
# The tags that say who made a call. The first that the listed calls have is shown.
WHO = ("user", "customer", "service", "project", "team", "feature")
SHOWN_FIELDS = ("from", "to", "model", "kind", "only", "upload", "q")


@team_page()
@one_moment()
def call_list(request: HttpRequest, team: Team) -> HttpResponse:
    form = CallsForm(request.GET)
    page = Selection.of(request, team, form.filter())
    form.fields["upload"].widget.choices = _upload_choices(team, page.where.upload)
    context = filter_context(form, page, SHOWN_FIELDS) | {"has_calls": day_span(team) is not None}
    if form.is_valid():
        newest = form.cleaned_data["newest"]
        if newest:
            context |= _newest_calls(request, page, newest)
        else:
            context |= (_calls_by_cost if form.cleaned_data["sort"] else _page_of_calls)(request, page)
        if not context["calls"]:
            context["near_tags"] = near_tags(page)
    return render(request, "reports/calls.html", context)


def _page_of_calls(request: HttpRequest, page: Selection) -> dict[str, Any]:
    found = page_of_calls(
        page.team, page.where, request.GET.get("older"), request.GET.get("newer"), PAGE_SIZE
    )
    return _converted(page, found.calls, totals(page.team, page.where, by_month=True)) | {
        name: cursor and page.path + query_of(page.where, [*page.display, (name, cursor)])
        for name, cursor in {"older": found.older, "newer": found.newer}.items()
    }


def _calls_by_cost(request: HttpRequest, page: Selection) -> dict[str, Any]:
    calls = most_expensive_calls(page.team, page.where, MOST_BY_COST)
    numbered = Paginator(calls, PAGE_SIZE).get_page(request.GET.get("page"))
    rows = totals(page.team, page.where, by_month=True)
    return _converted(page, numbered.object_list, rows) | {"by_cost": MOST_BY_COST, "numbered": numbered}


def _newest_calls(request: HttpRequest, page: Selection, count: int) -> dict[str, Any]:
    """The calls of the gate's window, which begins at a call and not on a day."""
    calls = list(islice(all_calls(page.team, page.where), count))
    numbered = Paginator(calls, PAGE_SIZE).get_page(request.GET.get("page"))
    rows = [part for call in calls for part in call.parts]
    return _converted(page, numbered.object_list, rows) | {"newest": count, "numbered": numbered}


def _converted(page: Selection, shown: Iterable[PricedCall], rows: list[Total]) -> dict[str, Any]:
    """`rows` are the totals of all the matching calls."""
    shown = list(shown)
    days = {row.day for row in rows} | {call.parts[0].day for call in shown}
    exchange = rate_table(page.team).over(map(Month.of, days))
    keys = {key for call in shown for key in call.tags}
    return {
        "chosen": page,
        "who": next((key for key in WHO if key in keys), None),
        "has_conversations": CONVERSATION in keys,
        "calls": [replace(call, parts=exchange.totals(call.parts)) for call in shown],
        "sums": Sums.of(exchange.totals(rows)),
        "exchange": exchange,
        "currency": exchange.currency,
    }


def _upload_choices(team: Team, chosen: int | None) -> list[tuple[int | str, str]]:
    uploads = Upload.objects.filter(team=team).only("name", "created_at").order_by("-pk")
    names = {
        upload.pk: f"{upload.name}, {day_name(localdate(upload.created_at))}"
        for upload in (*uploads[:UPLOADS_OFFERED], *uploads.filter(pk=chosen or 0))
    }
    if chosen:
        names.setdefault(chosen, gettext("An upload that no longer exists"))
    return [("", gettext("Any")), *names.items()]


@team_page()
def export(request: HttpRequest, team: Team) -> HttpResponseBase:
    form = CallsForm(request.GET)
    if not form.is_valid():
        raise BadRequest(form.mistakes)
    calls = islice(all_calls(team, form.filter()), form.cleaned_data["newest"])
    return csv_download(f"{team.slug}-calls", calls_csv(team, calls, rate_table(team)))


@team_page()
@one_moment()
def call_page(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    if (call := call_by_pk(team, pk)) is None:
        raise Http404
    anything, own = Selection(team, Filter(), request.path), call.parts[0]
    exchange = exchange_for(team, own.day)
    context = {
        "call": call,
        "summary": call_sentence(call),
        "record": call.record,
        "facts": _facts(call),
        "sums": call.sums,
        "exchange": exchange,
        "converted": exchange.rates and exchange.currency.money(exchange.convert(call.sums.actual, own.day)),
        "priced_as_served": not call.route.verified
        or not book_for(team).rates(call.record.requested or "", own.utc_day),
        "month": Month.of(own.day),
        "route_url": anything.on(call.route).calls_url,
        "tags": [
            (
                tag,
                anything.conversation_url(tag[1])
                if tag[0] == CONVERSATION
                else anything.but(tags=(tag,)).calls_url,
            )
            for tag in call.tags.items()
        ],
        "uploads": uploads_holding(team, pk).order_by("-pk")[:UPLOADS_OFFERED],
    }
    return render(request, "reports/call.html", context)


def _facts(call: PricedCall) -> list[tuple[str, object]]:
    record, absent = call.record, gettext("Not logged")
    facts = {
        gettext("Response id"): call.is_call and (record.id or absent),
        gettext("Requested"): record.requested or absent,
        gettext("Served"): record.served or absent,
        gettext("Provider"): record.provider,
        gettext("Source"): record.source,
        gettext("Tokens in"): number(record.usage.prompt_tokens),
        gettext("Tokens out"): number(record.usage.reply_tokens),
        gettext("Reasoning tokens among them"): record.reasoning and number(record.reasoning),
        gettext("Service tier"): record.service_tier,
        gettext("Speed"): record.fast and gettext("Fast mode"),
        gettext("Region"): record.region,
        gettext("Provider’s own charge"): record.charge is not None and exact_money(record.charge),
        gettext("The log’s own cost"): record.logged_cost is not None and exact_money(record.logged_cost),
        gettext("Profile"): record.profile,
        gettext("Profile version"): record.profile_version,
        gettext("Allocator’s estimate of the input"): record.estimated_tokens
        and number(record.estimated_tokens),
        gettext("Session"): record.session,
    }
    return [(label, value) for label, value in facts.items() if value]
