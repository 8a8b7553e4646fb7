"""Which controls are dimmed, and what Advanced says of those that it hides."""

import re

import pytest

from budgetui.context.profile import BUILT_IN, FIELDS
from budgetui.prompts.profiles import agent_run, effects, library
from budgetui.prompts.profiles.conditions import Conditions
from budgetui.prompts.profiles.trial import Scene
from tests.profiles.conftest import saved
from tests.profiles.pages import Editor, plain, publish, words
from tests.replay.made import run

MEDIUM = BUILT_IN["medium"]
MOVES = {
    "fill_cap": [0.3, 0.54, 0.56, 0.9],
    "max_tokens": [500],
    "output_reserve": [0, 100_000],
    "lend_spare": [False],
    "top_k": [2, 4, 6, None],
    "min_score": [0.9],
    "ranking": ["scores"],
    "memory_tiers": [["none of them"]],
    "history_tokens": [14_000, 27_000, 29_000, None],
    "compress_at": [0.35, 0.6, 0.7, 1],
    "history_turns": [5, 9, 11, None],
    "keep_working_set": [False],
    "skip_repeats": [False],
    "history_search": [0.5],
    "search_passages": [1],
    "history_method": ["summary", "truncate"],
    "layout": ["cache"],
    "budget_floor": [0.2, 1],
}


def moves():
    """Each control's input, with the profiles that moving it gives."""
    for name, values in MOVES.items():
        yield name, [MEDIUM.changed(**{name: value}) for value in values]
    slots = MEDIUM.to_json()["slots"]
    for n, slot in enumerate(slots):
        lowered = (slot | {"max_ratio": slot["max_ratio"] * part} for part in (0.5, 0.9))
        yield (
            f"slots-{n}-max_ratio",
            [MEDIUM.changed(slots=[*slots[:n], s, *slots[n + 1 :]]) for s in lowered],
        )


def test_every_control_that_can_be_dimmed_is_moved_here():
    assert MOVES.keys() == FIELDS.keys() - effects.UNTRIED


@pytest.mark.parametrize(
    ("key", "window"),
    [
        ("support", 4500),
        ("agent", 3500),
        ("japanese", ""),
        ("own", 16_000),
        pytest.param("coding", "", marks=pytest.mark.slow),
    ],
)
def test_a_control_is_dimmed_only_if_moving_it_changes_no_step(as_viewer, team, medium, key, window):
    sample = saved(team, run()) if key == "own" else library.example(team, key)
    scene = Scene(sample, Conditions(team, window=window or None))

    def result(settings):
        return scene.replay(settings).steps, scene.tryout(settings).explanation.allocation.messages

    dimmed, now = Editor(as_viewer, medium, f"?sample={key}&window={window}").effects(), result(MEDIUM)
    changing = {name for name, others in moves() if any(result(other) != now for other in others)}
    assert changing and len(dimmed) > 3 and not changing & dimmed.keys()


def test_a_limit_is_dimmed_just_when_half_of_it_and_none_replay_the_same(team):
    scene, dimmed = Scene(saved(team, agent_run.generated(45)), Conditions(team)), []
    for turns in (2, 4, 6, 8, 10, 14):
        settings = MEDIUM.changed(history_tokens=15_000, history_turns=turns, history_method="truncate")
        now, *others = (scene.replay(settings.changed(history_turns=n)) for n in (turns, turns // 2, None))
        dimmed.append(bool(effects.Effects(scene, settings).of_field("history_turns")))
        assert dimmed[-1] == (others == [now, now]), turns
    assert any(dimmed) and not all(dimmed)


def test_each_dimmed_control_has_one_plain_reason(as_viewer, medium):
    reasons = Editor(as_viewer, medium).effects()
    assert reasons["slots-0-max_ratio"] == "Instructions are never cut."
    assert reasons["slots-2-max_ratio"] == reasons["top_k"] == "This sample has nothing in retrieval."
    assert reasons["slots-4-max_ratio"] == reasons["compress_at"] == "“History size” is the tighter limit."
    assert reasons["fill_cap"] == "The prompt stays well under the budget of 550,000 tokens."
    assert reasons["output_reserve"] == "The token budget already leaves more than this free."
    assert reasons["budget_floor"] == "It counts only when money runs low."


def test_a_control_lights_up_once_it_counts(as_viewer, medium, sample):
    editor = Editor(as_viewer, medium)
    assert editor.effects()["slots-2-max_ratio"] == "All of it fits."
    assert editor.effects(max_tokens="5000")["fill_cap"] == "“Most tokens” is the tighter limit."
    assert not {"slots-2-max_ratio", "max_tokens"} & editor.effects(max_tokens="60", lend_spare=None).keys()


def test_nothing_is_dimmed_that_could_not_be_tried(as_viewer, medium, sample, monkeypatch):
    assert Editor(as_viewer, medium).effects(fill_cap="0") == {}
    monkeypatch.setattr(effects, "SECONDS", -1)
    assert "fill_cap" not in Editor(as_viewer, medium).effects()


def advanced(page):
    return plain(re.search(r'id="advanced-state"[^>]*>(.*?)</(div|summary)>', page.text, re.S)[1])


def test_advanced_counts_the_changes_and_errors_that_it_hides(as_editor, medium, sample):
    editor = Editor(as_editor, medium)
    assert advanced(editor.page) == advanced(editor.preview(top_k="-1", compress_at="65.0")) == ""
    assert advanced(editor.preview(layout="cache", skip_repeats=None)) == "2 changed"
    assert advanced(editor.preview(min_score="7")) == "3 changed 1 to correct"
    assert re.search(r'<details id="advanced"[^>]* open', editor.save().text)

    publish(as_editor, medium, layout="cache")
    editor = Editor(as_editor, medium)
    assert advanced(editor.page) == advanced(editor.preview(layout="attention")) == "1 changed"
    assert "Changed" in words(editor.page)
