from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRedirect

from attestation.models import Upload
from attestation.queries.holdings import held_by, sources_that_overlap
from attestation.queries.totals import calls_kept_from, day_span, totals
from attestation.storage import sources, uploads
from attestation.uploads.forms import DaysForm, SourceKeyForm
from attestation.uploads.reading import about_reading, format_titles
from budgetui.base.teams import shown_once
from budgetui.base.teams.access import team_page, user_of
from budgetui.base.teams.keys import issue_key
from budgetui.base.teams.models import Role, Team
from budgetui.ledger.filters import Filter
from budgetui.ledger.sums import Sums, sums_by

RECENT_DAYS = 30


def _recently_sent(team: Team) -> Callable[[Upload], Sums | None]:
    """The daily totals put a call that two sources sent under one of them, so those are counted apart."""
    today = team.today()
    recent = Filter(first=today - timedelta(RECENT_DAYS - 1), last=today)
    by_name = sums_by(totals(team, recent, by_month=True), lambda total: total.shape.source)
    overlapping = sources_that_overlap(team)

    def sent(source: Upload) -> Sums | None:
        if source.pk in overlapping:
            return Sums.of(totals(team, replace(recent, upload=source.pk), by_month=True))
        return by_name.get(source.name)

    return sent


@team_page(change=Role.OWNER)
@never_cache
def source_list(request: HttpRequest, team: Team) -> HttpResponse:
    """POST makes a key, which the snippets then hold."""
    form = SourceKeyForm(request.POST or None)
    if form.is_valid():
        shown_once.keep(request, "source", issue_key(team, user_of(request), **form.cleaned_data))
        return redirect(request.get_full_path())
    is_polling = request.headers.get("HX-Target") == "sources"
    if is_polling and request.GET.get("then") == "overview" and day_span(team):
        return HttpResponseClientRedirect(team.get_absolute_url())
    found = (
        sources.sources_of(team).defer("problems").annotate(waiting=Sum("arrivals__count")).order_by("name")
    )
    sent = _recently_sent(team)
    rows = [{"source": each, "sums": sent(each), "formats": format_titles(each)} for each in found]
    if is_polling:
        return render(request, "sources/table.html", {"rows": rows})
    address = urlsplit(settings.BASE_URL)
    tls = address.scheme == "https"
    server = {
        "url": settings.BASE_URL,
        "host": address.hostname,
        "port": address.port or (443 if tls else 80),
    }
    context = {"rows": rows, "server": server | {"tls": tls}, "form": form}
    return render(request, "sources/list.html", context | {"key": shown_once.take(request, "source")})


@team_page()
def source_detail(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    source = get_object_or_404(sources.sources_of(team), pk=pk)
    context = {"busy": uploads.is_busy(source), "form": DaysForm()}
    return render(request, "sources/detail.html", context | about_reading(request, source))


@team_page(view=Role.EDITOR)
def delete_days(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    """GET says how many calls would go, and POST deletes them."""
    source = get_object_or_404(sources.sources_of(team), pk=pk, deleting=False)
    form = DaysForm(request.POST or request.GET or None)
    context = {"upload": source, "form": form, "kept_from": calls_kept_from(team)}
    if not form.is_valid():
        return render(request, "sources/delete_days.html", context)
    if request.method != "POST":
        held = held_by(source, sources.times_of(team, **form.cleaned_data))
        return render(request, "sources/delete_days.html", context | {"held": held, **form.cleaned_data})
    sources.delete_days(source, user_of(request), **form.cleaned_data)
    messages.success(request, gettext("Deleting those calls. The totals follow in a moment."))
    return redirect("uploads:source", team.slug, pk)
