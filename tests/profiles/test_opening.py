"""What a profile's page says before anything is touched."""

import json
import re
from pathlib import Path

import pytest
from django.utils import timezone

from budgetui.context.profile import BUILT_IN
from budgetui.figures import money
from budgetui.prompts.profiles import library
from budgetui.prompts.profiles.conditions import Conditions
from budgetui.prompts.profiles.models import TeamProfile
from budgetui.prompts.profiles.trial import Scene
from tests.attestation.logs import ingest, line
from tests.profiles.pages import Editor, Fields, words

RELEASED = Path(__file__).parents[1] / "released"
EFFECT = "/t/acme/profiles/preview/new-defaults/"


def calls(count, **fields):
    return [line(at=timezone.now().isoformat(), **fields) for _ in range(count)]


def test_the_editor_opens_on_a_long_run_in_its_models_real_window(as_viewer, medium):
    editor = Editor(as_viewer, medium)
    page = words(editor.replay())
    assert "On claude-sonnet-4-6, with a window of 1,000,000 tokens." in page
    assert "This profile saves" in page and "of the whole bill" in page
    assert editor.page.text.index("History size, slider") < editor.page.text.index('id="advanced"')
    assert "history_tokens" not in editor.effects()
    assert "saves nothing" in words(editor.replay(history_tokens="", skip_repeats=None))


def test_no_example_has_a_window_of_its_own(team):
    assert [library.example(team, key).window for key in library.EXAMPLES] == [None] * len(library.EXAMPLES)


def test_an_example_is_tried_on_the_teams_most_used_model_and_a_sample_on_its_own(
    as_viewer, team, medium, request
):
    for count, model in ((2, "gpt-4o"), (3, "gpt-5"), (4, "acme-7b")):
        ingest(team, calls(count, requestedModel=model, servedModel=model))
    assert "On gpt-5, with a window of 400,000 tokens." in words(Editor(as_viewer, medium).replay())
    request.getfixturevalue("sample")
    assert "On gpt-4o," in words(Editor(as_viewer, medium).replay())


def test_the_page_shows_the_share_of_calls_that_the_profile_changed(as_viewer, team, medium):
    assert "of its calls" not in words(Editor(as_viewer, medium).page)
    for count, profile, said in ((1, "medium", "yes"), (3, "medium", "no"), (5, "high", "yes")):
        ingest(team, calls(count, profile=profile, tags={"profile_changed": said}))
    ingest(team, calls(2, profile="medium"))
    page = words(Editor(as_viewer, medium).page)
    assert "It changed 25% of its calls in the last 30 days: 1 of 4." in page
    assert "2 calls in the last 30 days do not say" in page


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/profiles/[mh]*")), ids=lambda p: f"{p.parts[-3]}-{p.stem}"
)
def test_a_released_version_stays_as_it_was_and_is_offered_the_new_defaults(as_editor, api, team, path):
    profile, stored = TeamProfile.named(team, path.stem), json.loads(path.read_text())
    assert "newer defaults" not in words(Editor(as_editor, profile).page)
    profile.versions.update(values={key: value for key, value in stored.items() if key != "name"})
    served = api.get(f"/api/v1/profiles/{profile}").json()
    assert [served[name] for name in ("history_tokens", "keep_working_set", "skip_repeats")] == [
        None,
        False,
        False,
    ]

    editor, scene = Editor(as_editor, profile), Scene(library.example(team, "coding"), Conditions(team))
    assert "does not use the newer defaults" in words(editor.page)
    before, effect = scene.replay(profile.published.settings).cost, words(editor.post(EFFECT, {}))
    page = as_editor.post(f"{editor.address}new-defaults/", {"seen": editor.values["seen"]}, follow=True)
    profile.refresh_from_db()
    after = scene.replay(profile.working).cost
    assert after < before and f"cost {money(after)} with them, against {money(before)} now" in effect
    assert profile.working.history_tokens == BUILT_IN[path.stem].history_tokens
    assert re.search("History size No limit", words(page)) and "seen" in Fields(page).values
    assert api.get(f"/api/v1/profiles/{profile}").json() == served
    assert "newer defaults" not in words(Editor(as_editor, profile).page)
