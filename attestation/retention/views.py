"""How long a team keeps single calls, and erasing a tag's value. Each shows its effect before it acts."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext

from attestation.queries.totals import calls_kept_from, tag_values, totals
from attestation.retention.forms import ErasureForm, RetentionForm
from attestation.storage import erasure, expiry
from attestation.storage.serial_queue import CALLS_QUEUE
from budgetui.base.jobs.running import unfinished_jobs
from budgetui.base.teams.access import team_page, user_of
from budgetui.base.teams.models import Role, Team
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import Sums


@team_page(change=Role.OWNER)
def retention_page(request: HttpRequest, team: Team) -> HttpResponse:
    if request.method != "POST":
        return _page(request, team)
    return _erase(request, team) if "key" in request.POST else _set_months(request, team)


def _page(request: HttpRequest, team: Team, **forms: Any) -> HttpResponse:
    months = expiry.months_kept(team)
    context = {
        "months": months,
        "first_day": months and expiry.first_day_kept(team, months),
        "kept_from": calls_kept_from(team),
        "jobs": unfinished_jobs(team, CALLS_QUEUE).filter(kind__in=(expiry.expire.name, erasure.erase.name)),
        "retention_form": RetentionForm(initial={"months": months}),
        "erasure_form": ErasureForm(team=team),
    }
    return render(request, "retention/settings.html", context | forms)


def _set_months(request: HttpRequest, team: Team) -> HttpResponse:
    before = expiry.months_kept(team)
    form = RetentionForm(request.POST, initial={"months": before})
    if not form.is_valid():
        return _page(request, team, retention_form=form)
    months = form.cleaned_data["months"]
    if months and (before is None or months < before) and "confirmed" not in request.POST:
        first_day = expiry.first_day_kept(team, months)
        context = {
            "form": form,
            "first_day": first_day,
            "calls": expiry.calls_before(team, first_day).count(),
        }
        return render(request, "retention/confirm_months.html", context)
    if months != before:
        expiry.keep_for(team, months, user_of(request))
    messages.success(request, gettext("Saved."))
    return redirect("retention:settings", team.slug)


def _erase(request: HttpRequest, team: Team) -> HttpResponse:
    form = ErasureForm(request.POST, team=team)
    if not form.is_valid():
        return _page(request, team, erasure_form=form)
    key, value = form.cleaned_data["key"], form.cleaned_data["value"]
    if "confirmed" not in request.POST:
        sums = Sums.of(totals(team, Filter(tags=((key, value),)), by_month=True))
        similar = [] if sums.calls else tag_values(team, key, value, limit=5)
        context = {"form": form, "key": key, "value": value, "sums": sums, "similar": similar}
        return render(request, "retention/confirm_erasure.html", context)
    erasure.erase_value(team, key, value, user_of(request))
    messages.success(request, gettext("The value is being erased."))
    return redirect("retention:settings", team.slug)
