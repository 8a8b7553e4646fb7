"""The editor, and the requests that keep its preview up to date."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from budgetui.base.pages.turns import ASKING_A_MODEL, SLIDERS, heavy
from budgetui.base.teams.access import team_page, user_of
from budgetui.base.teams.models import Role, Team
from budgetui.catalog.windows import COMMON_MODELS
from budgetui.context.errors import AllocationError
from budgetui.context.profile import BUILT_IN, Profile
from budgetui.prompts.profiles import diff, drafts, library, samples
from budgetui.prompts.profiles.controls import Controls
from budgetui.prompts.profiles.effects import Effects
from budgetui.prompts.profiles.models import TeamProfile
from budgetui.prompts.profiles.new_defaults import with_new_defaults
from budgetui.prompts.profiles.preview import Preview
from budgetui.prompts.profiles.replaying import SampleReplay
from budgetui.prompts.profiles.scene import EditorSceneForm
from budgetui.prompts.profiles.traffic import changed_share
from budgetui.prompts.profiles.typed import defaults_to_type

Context = dict[str, Any]


def seen_in(request: HttpRequest) -> Profile:
    """The profile's values as they were when the page was opened."""
    try:
        return Profile.from_json(samples.decode(request.POST.get("seen", "")))
    except ValueError:
        raise BadRequest(gettext("The form is incomplete. Reload the page.")) from None


def with_standing(evidence: list[drafts.Evidence], settings: Profile) -> list[dict[str, Any]]:
    return [{**piece, "holds": drafts.holds(piece, settings)} for piece in evidence]


@team_page()
def edit(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    profile = get_object_or_404(TeamProfile, team=team, pk=pk)
    if request.method == "POST":
        return _save(request, team, profile)
    seen, scene = profile.working, EditorSceneForm.opening(team, request.GET)
    shown = _capped(seen, request.GET.get("max_tokens", ""))
    offered = diff.between(seen, shown)
    newer = None if profile.archived else with_new_defaults(seen)
    state = {
        "offered": offered and diff.listed(offered),
        "unsaved": bool(offered),
        "new_defaults": newer and diff.listed(diff.between(seen, newer)),
        "acted": changed_share(profile),
    }
    return _editor(request, profile, Controls(team, shown.to_json()), scene, shown, seen, **state)


@team_page(change=Role.VIEWER)
@require_POST
@partial(heavy, turn=SLIDERS)
def preview(request: HttpRequest, team: Team) -> HttpResponse:
    controls, scene = _posted(request, team)
    context = _attempt(controls.settings, scene, _preview)
    return render(request, "profiles/preview/update.html", {"controls": controls, "scene": scene, **context})


@team_page(change=Role.VIEWER)
@require_POST
@heavy
def replay(request: HttpRequest, team: Team) -> HttpResponse:
    controls, scene = _posted(request, team)

    def replayed(scene: EditorSceneForm, settings: Profile) -> Context:
        found, calls = SampleReplay(scene.scene(), settings), scene.cleaned_data["calls"]
        shown = {"replayed": found, "calls": calls, "monthly": found.saving_on(calls)}
        if found.fix is None:
            return shown
        changes, typed = diff.between(settings, found.fix.profile), controls.inputs_for(found.fix.profile)
        return shown | {"fix_changes": diff.listed(changes), "fix_inputs": json.dumps(typed)}

    return render(request, "profiles/replay/update.html", _attempt(controls.settings, scene, replayed))


@team_page(change=Role.VIEWER)
@require_POST
@heavy
def effects(request: HttpRequest, team: Team) -> HttpResponse:
    controls, scene = _posted(request, team)

    def explained(scene: EditorSceneForm, settings: Profile) -> Context:
        found, reasons = Effects(scene.scene(), settings), {}
        # Those in view come first, since a large sample runs out of time.
        for control in sorted(controls.every, key=lambda control: not control.slider):
            field, slot = control.field, control.slot
            reasons[field.auto_id] = found.of_field(field.name) if slot is None else found.of_share(slot)
        return {"reasons": reasons}

    context = {"reasons": {control.field.auto_id: "" for control in controls.every}}
    return render(
        request, "profiles/controls/effects.html", context | _attempt(controls.settings, scene, explained)
    )


@team_page(change=Role.VIEWER)
@require_POST
@heavy
def new_defaults_effect(request: HttpRequest, team: Team) -> HttpResponse:
    def replayed(form: EditorSceneForm, seen: Profile) -> Context:
        scene = form.scene()
        now, then = scene.replay(seen), scene.replay(with_new_defaults(seen) or seen)
        return {"sample": scene.sample, "now": now, "then": then}

    context = _attempt(seen_in(request), EditorSceneForm(team, request.POST), replayed)
    return render(request, "profiles/replay/new_defaults.html", context)


@team_page()
@require_POST
def new_defaults(request: HttpRequest, team: Team, pk: int) -> HttpResponse:
    profile, seen = get_object_or_404(TeamProfile, team=team, pk=pk), seen_in(request)
    try:
        drafts.save(profile, with_new_defaults(seen) or seen, seen=seen, user=user_of(request))
    except drafts.Refused as refusal:
        messages.error(request, gettext("Nothing was changed. %(why)s") % {"why": refusal})
        return redirect("profiles:edit", team.slug, pk)
    messages.success(request, gettext("These values are in the draft. Callers get them once you publish."))
    return redirect("profiles:publish", team.slug, pk)


@team_page(change=Role.VIEWER)
@require_POST
def defaults(request: HttpRequest, team: Team) -> HttpResponse:
    """Has the page type the limits and shares of the chosen sensitivity."""
    built_in = BUILT_IN.get(request.POST.get("sensitivity", ""), BUILT_IN["medium"])
    inputs = {"inputs": defaults_to_type(request.POST, built_in)}
    return trigger_client_event(HttpResponse(status=204), "defaults", inputs)


@team_page()
@require_POST
@partial(heavy, turn=ASKING_A_MODEL)
def spend(request: HttpRequest, team: Team) -> HttpResponse:
    """Make the model calls that the preview lacks. It then finds their results in the cache."""
    controls, scene = _posted(request, team)
    context = _attempt(controls.settings, scene, partial(_preview, spend=True))
    return trigger_client_event(render(request, "profiles/preview/spent.html", context), "refresh")


@team_page()
@require_POST
def mark(request: HttpRequest, team: Team) -> HttpResponse:
    key = request.POST.get("sample", "")
    sample = library.choices(team).get(key)
    if sample is None or sample.pk is None:
        return JsonResponse({"detail": gettext("Only the team’s own samples can be marked.")}, status=404)
    unwanted = request.POST.get("unmark")
    try:
        passage = unwanted or request.POST.get("passage", "")
        library.set_mark(sample, passage, wanted=not unwanted, user=user_of(request))
    except ValueError as error:
        return JsonResponse({"detail": samples.reason_for(error)}, status=422)
    return trigger_client_event(HttpResponse(status=204), "refresh")


def _capped(settings: Profile, cap: str) -> Profile:
    """With the cap that a link offers, unless it is no cap or the profile has a tighter one."""
    try:
        return settings.changed(max_tokens=min(int(cap), settings.max_tokens or int(cap)))
    except ValueError:
        return settings


def _posted(request: HttpRequest, team: Team) -> tuple[Controls, EditorSceneForm]:
    return Controls(team, seen_in(request).to_json(), request.POST), EditorSceneForm(team, request.POST)


def _preview(scene: EditorSceneForm, settings: Profile, *, spend: bool = False) -> Context:
    return {"preview": Preview(scene, settings, spend=spend)}


def _attempt(
    settings: Profile | None, scene: EditorSceneForm, work: Callable[[EditorSceneForm, Profile], Context]
) -> Context:
    """What `work` gives a template, or the `problem` that stands in its way."""
    if not scene.is_valid():
        return {"problem": scene.problem}
    if settings is None:
        return {"problem": gettext("A value needs correcting. See the message beside it.")}
    try:
        return work(scene, settings)
    except AllocationError as error:
        return {"problem": str(error.phrase)}


def _save(request: HttpRequest, team: Team, profile: TeamProfile) -> HttpResponse:
    seen, scene = seen_in(request), EditorSceneForm(team, request.POST)
    controls = Controls(team, seen.to_json(), request.POST)
    if controls.settings is None:
        messages.error(request, gettext("Nothing was saved, because a value needs correcting."))
        return _editor(request, profile, controls, scene, None, seen, unsaved=True)
    try:
        drafts.save(profile, controls.settings, seen=seen, user=user_of(request))
    except drafts.Conflict as conflict:
        return _reconcile(request, profile, scene, seen, controls.settings, conflict)
    except drafts.Refused as refusal:
        messages.error(request, str(refusal))
        return _editor(request, profile, controls, scene, controls.settings, seen, unsaved=True)
    if profile.draft is None:
        messages.info(
            request, gettext("These are the published values, so there is nothing to save or publish.")
        )
    elif "publish" in request.POST:
        return redirect(f"{reverse('profiles:publish', args=[team.slug, profile.pk])}?{scene.query}")
    else:
        messages.success(request, gettext("Draft saved. Callers get it once you publish."))
    kept = {name: request.POST[name] for name in scene.fields if request.POST.get(name)}
    return redirect(f"{reverse('profiles:edit', args=[team.slug, profile.pk])}?{urlencode(kept)}")


def _reconcile(
    request: HttpRequest,
    profile: TeamProfile,
    scene: EditorSceneForm,
    seen: Profile,
    mine: Profile,
    why: Exception,
) -> HttpResponse:
    theirs = profile.working
    values = diff.combined(seen, theirs, mine)
    controls = Controls(profile.team, values)
    conflict = {"why": why, "rows": diff.side_by_side(seen, theirs, mine)}
    try:
        settings = Profile.from_json(values)
    except AllocationError as error:
        settings, controls.slots_error = None, str(error.phrase)
    return _editor(request, profile, controls, scene, settings, theirs, unsaved=True, conflict=conflict)


def _editor(
    request: HttpRequest,
    profile: TeamProfile,
    controls: Controls,
    scene: EditorSceneForm,
    shown: Profile | None,
    seen: Profile,
    **state: Any,
) -> HttpResponse:
    context = {
        "profile": profile,
        "controls": controls,
        "scene": scene,
        "seen": drafts.sealed(seen),
        "models": COMMON_MODELS,
        "parts": ("preview", "replay", "effects"),
        "evidence": with_standing(profile.evidence, profile.working),
    }
    return render(request, "profiles/editor.html", context | _attempt(shown, scene, _preview) | state)
