from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext
from django.views.decorators.http import require_POST

from budgetui.base.hooks import Panel
from budgetui.base.pages.turns import heavy
from budgetui.base.teams.access import team_page, user_of
from budgetui.base.teams.models import Team
from budgetui.prompts.profiles import diff, drafts
from budgetui.prompts.profiles.models import ProfileVersion, TeamProfile
from budgetui.prompts.profiles.views.editor import seen_in, with_standing
from budgetui.prompts.rollouts import lifecycle, wording
from budgetui.prompts.rollouts.forms import ShareForm, StartForm
from budgetui.prompts.rollouts.models import Rollout
from budgetui.prompts.rollouts.results import result_of, stored_result


@team_page()
def rollout_list(request: HttpRequest, team: Team) -> HttpResponse:
    """Each profile's newest. Its page leads to the earlier ones."""
    profiles = TeamProfile.objects.filter(team=team, archived=False)
    rollouts = Rollout.objects.filter(team=team).select_related("team").defer("result").reverse()
    newest = {each.profile_id: each for each in rollouts}
    return render(request, "rollouts/list.html", {"rows": [(each, newest.get(each.pk)) for each in profiles]})


@team_page()
def start(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    """The profile's tab. It leads to the running rollout, if there is one."""
    profile = get_object_or_404(TeamProfile, team=team, pk=pk)
    form = StartForm(profile, request.POST or None)
    if form.is_valid():
        try:
            with transaction.atomic():
                drafts.lock(profile)
                drafts.check_unchanged(profile, seen_in(request))
                control, note = form.cleaned_data["control"], form.cleaned_data["note"]
                lifecycle.start(
                    profile, profile.working, form.share, control, actor=user_of(request), note=note
                )
        except drafts.Refused as refusal:
            messages.error(request, gettext("Nothing was changed. %(why)s") % {"why": refusal})
        else:
            messages.success(
                request, gettext("The rollout has started. Callers learn of it within a minute.")
            )
    if running := Rollout.running_on(profile):
        return redirect(running)
    context = {
        "profile": profile,
        "form": form,
        "seen": drafts.sealed(profile.working),
        "changes": diff.between(profile.published.settings, profile.working),
        "evidence": with_standing(profile.evidence, profile.working),
        "ended": _ended(profile),
    }
    return render(request, "rollouts/start.html", context)


@team_page()
@heavy
def rollout(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    shown = get_object_or_404(Rollout, team=team, pk=pk)
    form = ShareForm(request.POST or None)
    if form.is_valid():
        done = gettext("The share is raised. Conversations that are under way keep their arm.")
        return _act(request, shown, partial(lifecycle.raise_share, share=form.share), done)
    result = result_of(shown)
    context = {
        "profile": shown.profile,
        "rollout": shown,
        "result": result,
        "headline": wording.headline(result, running=shown.is_running),
        "warnings": list(wording.warnings(result)),
        "cost": wording.in_table(result.cost_change, "%"),
        "calls": wording.in_table(result.calls_change, "%"),
        "success": wording.in_table(result.success_change, "", more_is_better=True),
        "changes": diff.between(shown.base.settings, shown.candidate),
        "evidence": with_standing(shown.evidence, shown.candidate),
        "ended": [row for row in _ended(shown.profile) if row[0] != shown],
        "form": form,
    }
    return render(request, "rollouts/rollout.html", context)


@team_page()
@require_POST
def finish(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    done = gettext("The rollout is finished. Every caller gets the candidate.")
    return _act(request, get_object_or_404(Rollout, team=team, pk=pk), lifecycle.finish, done)


@team_page()
@require_POST
def roll_back(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    done = gettext("The rollout is rolled back. Every caller gets the control.")
    return _act(request, get_object_or_404(Rollout, team=team, pk=pk), lifecycle.roll_back, done)


def publish_panel(profile: TeamProfile) -> Panel:
    return Panel("rollouts/offer.html", {"running": Rollout.running_on(profile)})


def version_panel(version: ProfileVersion) -> Panel:
    return Panel("rollouts/ended.html", {"ended": list(map(_with_headline, version.rollouts.all()))})


def _ended(profile: TeamProfile) -> list[tuple[Rollout, str]]:
    return list(map(_with_headline, profile.rollouts.exclude(ended_at=None)))


def _with_headline(ended: Rollout) -> tuple[Rollout, str]:
    return ended, str(wording.headline(stored_result(ended), running=False))


def _act(request: HttpRequest, shown: Rollout, act: Callable[..., None], done: str) -> HttpResponse:
    try:
        act(shown, actor=user_of(request))
    except drafts.Refused as refusal:
        messages.error(request, gettext("Nothing was changed. %(why)s") % {"why": refusal})
    else:
        messages.success(request, done)
    return redirect(shown)
