"""Comparisons and tunings, and the controls that all work shares."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext
from django.views.decorators.http import require_POST

from budgetui.base.jobs import running
from budgetui.base.teams.access import team_page, user_of
from budgetui.base.teams.models import Team
from budgetui.prompts.profiles import diff, drafts
from budgetui.prompts.profiles.views.editor import seen_in
from budgetui.prompts.tuning import picking, tasks
from budgetui.prompts.tuning.comparing import ComparisonReport
from budgetui.prompts.tuning.forms import PickForm
from budgetui.prompts.tuning.models import Comparison, SetRequest, Tuning, Work
from budgetui.prompts.tuning.search.rounds import Search, Tried
from budgetui.prompts.tuning.search.verdict import ENOUGH_GROUPS

CASES_A_PAGE = 10


@team_page()
def comparison(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    shown = get_object_or_404(Comparison.with_job(), team=team, pk=pk)
    sides, profile = shown.sides, shown.version.profile
    context: dict[str, Any] = {
        "comparison": shown,
        "profile": profile,
        "changes": diff.between(sides[0], sides[-1]),
        "stale": sides[-1] != profile.working,
        **_left_aside(shown),
    }
    if shown.finished:
        report = ComparisonReport(shown)
        page = Paginator(report.worst_first(), CASES_A_PAGE).get_page(request.GET.get("page"))
        context |= {"report": report, "page": page, "cases": report.cases(list(page))}
    return render(request, "tuning/comparison.html", context)


@team_page()
def tuning(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    shown = get_object_or_404(Tuning.with_job(), team=team, pk=pk)
    context = {"tuning": shown, "profile": shown.profile, **_left_aside(shown)}
    if shown.finished:
        context |= _results(request, shown)
    return render(request, "tuning/tuning.html", context)


@team_page()
@require_POST
def draft(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    shown, form = get_object_or_404(Tuning, team=team, pk=pk, finished=True), PickForm(request.POST)
    point = _point(shown.search, form.cleaned_data["point"] if form.is_valid() else None)
    link = f"{reverse('tuning:tuning', args=[team.slug, pk])}?point={point.number}"
    origin = gettext("From the tuner, on “%(set)s”.") % {"set": shown.sample_set or gettext("a deleted set")}
    explanation = f"{origin} {picking.Pick(shown, point).sentence}"
    try:
        with transaction.atomic():
            if shown.profile.working != seen_in(request):
                why = gettext("%(profile)s was changed after you opened this page. Look again.")
                raise drafts.Conflict(why % {"profile": shown.profile})
            values = picking.measured(point.profile)
            drafts.propose(shown.profile, values, user=user_of(request), explanation=explanation, link=link)
            Tuning.objects.filter(pk=pk).update(cited=True)
    except drafts.Refused as refusal:
        messages.error(request, str(refusal))
        return redirect(link)
    messages.success(request, gettext("These values are in the draft. Callers get them once you publish."))
    return redirect("profiles:publish", team.slug, shown.profile_id)


@team_page()
@require_POST
def cancel(request: HttpRequest, team: Team, pk: int, kind: type[Work], page: str) -> HttpResponse:
    if job := get_object_or_404(kind, team=team, pk=pk).job:
        running.cancel(job)
    return redirect(page, team.slug, pk)


@team_page()
@require_POST
def resume(request: HttpRequest, team: Team, pk: int, kind: type[Work], page: str) -> HttpResponse:
    # A set with no job was never stored whole.
    tasks.start(get_object_or_404(kind, team=team, pk=pk, job__isnull=False))
    return redirect(page, team.slug, pk)


def _results(request: HttpRequest, shown: Tuning) -> dict[str, Any]:
    search, form = shown.search, PickForm(request.GET or None, initial={"keep": 95})
    asked = form.cleaned_data if form.is_valid() else {}
    target = asked.get("keep")
    if target is not None:
        point = search.cheapest_keeping(target) or search.frontier()[-1]
    elif asked.get("point") is not None:
        point, form = _point(search, asked["point"]), PickForm(initial={"keep": 95})
    else:
        point = search.offer()
    pick, working = picking.Pick(shown, point, target), shown.profile.working
    lost = pick.verdict.newly_lost if pick.verdict else []
    return {
        "form": form,
        "pick": pick,
        "by_default": target is None and asked.get("point") is None,
        "chart": picking.chart(pick, request.path),
        "overwritten": pick.overwritten(working),
        "seen": drafts.sealed(working),
        "lost": SetRequest.objects.filter(
            sample_set=shown.sample_set_id or 0, pk__in=lost[:CASES_A_PAGE]
        ).defer("text"),
        "unpriced": SetRequest.objects.filter(
            sample_set=shown.sample_set_id or 0, pk__in=search.survey.unpriced[:CASES_A_PAGE]
        ).defer("text"),
        "enough": ENOUGH_GROUPS,
    }


def _point(search: Search, number: int | None) -> Tried:
    for point in picking.offered(search):
        if point.number == number:
            return point
    raise Http404("This search offers no such profile.")


def _left_aside(work: Comparison | Tuning) -> dict[str, Any]:
    return {
        "uses_connection": any(side.ranking_connection or side.summary_connection for side in work.sides),
        "money_left": next((left for left in reversed(work.money_left or ()) if left is not None), None),
        "not_replayed": work.finished and not work.bills_reading_again,
    }
