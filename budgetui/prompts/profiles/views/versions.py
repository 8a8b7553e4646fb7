"""Publishing a draft, and looking back over what was published."""

from contextlib import suppress
from itertools import pairwise
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext
from django.views.decorators.http import require_POST

from budgetui.base.pages.turns import heavy
from budgetui.base.teams.access import team_page, user_of
from budgetui.base.teams.models import Team
from budgetui.context.errors import AllocationError
from budgetui.context.profile import Profile
from budgetui.prompts.profiles import diff, drafts, hooks, survival
from budgetui.prompts.profiles.forms import PublishForm
from budgetui.prompts.profiles.models import TeamProfile
from budgetui.prompts.profiles.replaying import SampleReplay
from budgetui.prompts.profiles.scene import SceneForm
from budgetui.prompts.profiles.serving import broken_links
from budgetui.prompts.profiles.views.editor import seen_in, with_standing


@team_page()
@heavy
def publish(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    profile = get_object_or_404(TeamProfile, team=team, pk=pk)
    form = PublishForm(request.POST or None)
    if form.is_valid():
        try:
            note = form.cleaned_data["note"]
            version = drafts.publish(profile, seen=seen_in(request), user=user_of(request), note=note)
        except drafts.Refused as refusal:
            messages.error(request, gettext("Not published. %(why)s") % {"why": refusal})
        else:
            done = gettext("Version %(number)s of %(profile)s is published.")
            messages.success(request, done % {"number": version.number, "profile": profile})
            return redirect("profiles:versions", team.slug, pk)
    published, draft = profile.published.settings, profile.working
    scene = SceneForm.opening(team, request.GET)
    context = {
        "profile": profile,
        "form": form,
        "seen": drafts.sealed(draft),
        "changes": diff.between(published, draft),
        "evidence": with_standing(profile.evidence, draft),
        "warnings": survival.hazards(published, draft) + broken_links(team, draft),
        "scene": scene,
        "rollout_panels": hooks.publish_panels(profile),
    }
    if profile.draft and scene.is_valid():
        context |= _consequences(scene, published, draft)
    return render(request, "profiles/publish.html", context)


def _consequences(form: SceneForm, published: Profile, draft: Profile) -> dict[str, Any]:
    scene = form.scene()
    checks = survival.checks(form, published, draft)
    newly_lost = {(check.sample.pk, passage) for check in checks for passage in check.newly_lost}
    found = {"sample": scene.sample, "checks": checks, "newly_lost": len(newly_lost)}
    try:
        found["drafted"] = drafted = SampleReplay(scene, draft)
    except AllocationError as error:
        return found | {"problem": str(error.phrase)}
    found["history_lost"] = survival.history_lost(scene, published, draft)
    with suppress(AllocationError):
        found["current"] = current = SampleReplay(scene, published)
        found["setbacks"] = survival.setbacks(current.replay, drafted.replay)
    return found


@team_page()
def versions(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    profile = get_object_or_404(TeamProfile, team=team, pk=pk)
    every = list(profile.versions.select_related("budget"))
    steps = [diff.between(older.settings, newer.settings) for newer, older in pairwise(every)]
    choices = ({"draft": profile.working} if profile.draft else {}) | {
        str(v.number): v.settings for v in every
    }
    newest, previous, *_ = [*choices, *choices]
    old, new = request.GET.get("old", previous), request.GET.get("new", newest)
    context = {
        "profile": profile,
        "history": [
            (version, step, with_standing(version.evidence, version.settings), hooks.version_panels(version))
            for version, step in zip(every, [*steps, []], strict=True)
        ],
        "seen": drafts.sealed(profile.working),
        "choices": list(choices),
        "old": old,
        "new": new,
        "changes": diff.between(choices[old], choices[new]) if {old, new} <= choices.keys() else None,
    }
    return render(request, "profiles/versions.html", context)


@team_page()
@require_POST
def restore(request: HttpRequest, team: Team, pk: int, number: int) -> HttpResponse:
    profile = get_object_or_404(TeamProfile, team=team, pk=pk)
    version = get_object_or_404(profile.versions, number=number)
    try:
        drafts.restore(profile, version, seen=seen_in(request), user=user_of(request))
    except drafts.Refused as refusal:
        messages.error(request, gettext("Nothing was changed. %(why)s") % {"why": refusal})
        return redirect("profiles:versions", team.slug, pk)
    if profile.draft is None:
        done = gettext("%(profile)s has its published values, and no draft.")
        messages.success(request, done % {"profile": profile})
        return redirect("profiles:edit", team.slug, pk)
    done = gettext("The draft now has the values of version %(number)s. Publish it to finish.")
    messages.success(request, done % {"number": number})
    return redirect("profiles:publish", team.slug, pk)
