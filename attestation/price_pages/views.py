from datetime import timedelta
from io import BytesIO
from itertools import groupby

from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from attestation.price_lists.current import current_list
from attestation.price_pages.in_use import models_in_use
from attestation.prices.book import book_for
from attestation.prices.models import StoredTerm
from attestation.queries.totals import totals
from attestation.storage.serial_queue import CALLS_QUEUE
from budgetui.base.jobs.models import Job
from budgetui.base.jobs.running import unfinished_jobs
from budgetui.base.teams.access import team_page
from budgetui.base.teams.models import Team
from budgetui.catalog.price_file import write_price_file

_REPRICING = "attestation.reprice"
_MODELS_A_PAGE = 50
_LIST_IS_OLD = timedelta(days=60)


@team_page()
def price_list(request: HttpRequest, team: Team) -> HttpResponse:
    today = timezone.now().date()
    models = models_in_use(totals(team, by_month=True), book_for(team), today)
    age = max(today - current_list().taken, timedelta(0))
    context = {
        "page": Paginator(models, _MODELS_A_PAGE).get_page(request.GET.get("page")),
        "unpriced_names": len({model.name for model in models if model.incomplete}),
        "unpriced_calls": sum(model.unpriced_calls for model in models),
        "terms": _terms_by_kind(team),
        "job": unfinished_jobs(team, CALLS_QUEUE).filter(kind=_REPRICING).last(),
        "list": current_list(),
        "list_age": age.days,
        "list_is_old": age > _LIST_IS_OLD,
    }
    return render(request, "prices/list.html", context)


@team_page()
def repricing(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    """Progress without the usual reload at its end, which would wipe the message of what was saved."""
    job = get_object_or_404(Job, team=team, kind=_REPRICING, pk=pk)
    return render(request, "prices/repricing.html", {"job": job})


@team_page()
def export_file(request: HttpRequest, team: Team) -> FileResponse:
    content = BytesIO(write_price_file(book_for(team).terms))
    return FileResponse(content, as_attachment=True, filename=f"{team.slug}-prices.csv")


def _terms_by_kind(team: Team) -> dict[str, list[StoredTerm]]:
    stored = sorted(StoredTerm.objects.filter(team=team), key=lambda row: row.term.subject)
    return {kind: list(rows) for kind, rows in groupby(stored, key=lambda row: row.kind)}
