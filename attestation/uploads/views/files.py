from datetime import date

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.html import escape
from django.utils.safestring import mark_safe
from django.utils.translation import gettext, ngettext
from django_htmx.http import HttpResponseClientRedirect

from attestation.models import Upload
from attestation.queries.calls import all_calls, uploads_holding
from attestation.queries.holdings import calls_held, held_by
from attestation.queries.totals import calls_kept_from, day_span, totals
from attestation.storage import uploads
from attestation.uploads.forms import DateForm, UploadForm
from attestation.uploads.reading import about_reading, format_titles
from budgetui.base.pages.errors import refusal
from budgetui.base.teams.access import team_page, user_of
from budgetui.base.teams.models import Role, Team
from budgetui.ledger.filters import Filter
from budgetui.limits import LimitExceeded
from budgetui.readers.findings import TITLES

UPLOADS_A_PAGE = 25
FAULTS_TOLD = 3


def _needs_date(upload: Upload) -> bool:
    return upload.day is None and upload.status == Upload.Status.DONE and bool(_days_in_use(upload))


def _days_in_use(upload: Upload) -> list[date]:
    """A call that several uploads date has the earliest of their days, and a logged time beats them all."""
    undated = upload.found.undated and totals(upload.team, Filter(upload=upload.pk, only="undated"))
    return sorted({total.day for total in undated or ()})


def _dating_earlier(upload: Upload, day: date) -> list[Upload]:
    calls = all_calls(upload.team, Filter(upload=upload.pk, only="undated", first=day, last=day))
    call = next(calls, None)
    return list(uploads_holding(upload.team, call.pk).exclude(pk=upload.pk)[:5]) if call else []


@team_page()
def upload_list(request: HttpRequest, team: Team) -> HttpResponse:
    if request.method == "POST":
        return _receive(request, team)
    files = uploads.files_of(team).select_related("job").defer("problems")
    page = Paginator(files, UPLOADS_A_PAGE).get_page(request.GET.get("page"))
    rows = [
        {
            "upload": upload,
            "calls": calls_held(upload),
            "busy": uploads.is_busy(upload),
            "needs_date": _needs_date(upload),
            "formats": format_titles(upload),
        }
        for upload in page
    ]
    context = {"page": page, "rows": rows, "busy": any(row["busy"] for row in rows)}
    if request.headers.get("HX-Target") == "uploads":
        return render(request, "uploads/table.html", context)
    more = {
        "form": UploadForm(),
        "titles": TITLES.values(),
        "base_url": settings.BASE_URL,
    }
    return render(request, "uploads/list.html", context | more)


def _receive(request: HttpRequest, team: Team) -> HttpResponse:
    form, files = UploadForm(request.POST), request.FILES.getlist("file")
    if not (files and form.is_valid()):
        cause = next(iter(form.errors.values()))[0] if files else gettext("Choose at least one file.")
        # The page stays as it is, with the files that were chosen.
        return refusal(request, 422, gettext("Nothing was uploaded"), str(cause))
    given = {"day": form.cleaned_data["date"], "tags": form.cleaned_data["tags"]}
    accepted = []
    for file in files:
        try:
            accepted.append(uploads.accept(team, file, uploaded_by=str(user_of(request)), **given))
        except (LimitExceeded, OSError) as error:
            reason = getattr(error, "strerror", None) or error
            message = gettext("%(name)s was not uploaded: %(cause)s")
            messages.error(request, message % {"name": file.name, "cause": reason})
    if accepted and request.POST.get("then") == "overview":
        response = redirect("uploads:wait", team.slug, accepted[0].pk)
    elif len(accepted) == len(files) == 1:
        response = redirect("uploads:detail", team.slug, accepted[0].pk)
    else:
        response = redirect("uploads:list", team.slug)
        if count := len(accepted):
            message = ngettext("Received %(count)s file.", "Received %(count)s files.", count)
            messages.success(request, message % {"count": count})
    return HttpResponseClientRedirect(response.url) if "HX-Request" in request.headers else response


@team_page()
def wait(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    """Opens the overview once this file and those after it are read. If they hold no calls, it says why."""
    first = get_object_or_404(uploads.files_of(team), pk=pk)
    files = uploads.files_of(team).filter(pk__gte=pk).select_related("job").defer("problems").order_by("pk")
    if busy := next(filter(uploads.is_busy, files), None):
        return render(request, "uploads/wait.html", {"job": busy.job})
    if day_span(team) is None:
        return redirect("uploads:detail", team.slug, first.pk)
    for upload in [each for each in files if each.rejected or each.error][:FAULTS_TOLD]:
        text = gettext('Not all of %(name)s could be used. <a href="%(url)s">See what is left out</a>')
        values = {"name": escape(upload.name), "url": reverse("uploads:detail", args=[team.slug, upload.pk])}
        messages.warning(request, mark_safe(text % values))
    return redirect(team)


@team_page()
def upload_detail(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    upload = get_object_or_404(Upload, team=team, pk=pk)
    if upload.is_live:
        return redirect("uploads:source", team.slug, pk)
    form = DateForm(request.POST if request.method == "POST" else None, initial={"date": upload.day})
    if form.is_valid():
        if upload.found.undated and not upload.deleting:
            uploads.set_date(upload, form.cleaned_data["date"])
        return redirect("uploads:detail", team.slug, pk)
    days = _days_in_use(upload)
    context = {
        "busy": uploads.is_busy(upload),
        "needs_date": _needs_date(upload),
        "days_in_use": days,
        "dated_elsewhere": days and days != [upload.assigned_day],
        "also_holding": lambda: _dating_earlier(upload, days[0]),
        "month": upload.last_at and upload.last_at.astimezone(team.zone).date(),
        "form": form,
    }
    return render(request, "uploads/detail.html", context | about_reading(request, upload))


@team_page(view=Role.EDITOR)
def upload_delete(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    upload = get_object_or_404(Upload, team=team, pk=pk)
    if request.method != "POST":
        context = {"upload": upload, "held": held_by(upload), "kept_from": calls_kept_from(team)}
        return render(request, "uploads/delete.html", context)
    uploads.delete(upload, user_of(request))
    messages.success(request, gettext("Deleting %(name)s. The totals follow in a moment.") % {"name": upload})
    return redirect("uploads:sources" if upload.is_live else "uploads:list", team.slug)
