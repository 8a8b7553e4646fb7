import json
import re
from decimal import Decimal
from html import unescape

import pytest

from budgetui import allocate
from budgetui.base.teams.models import Scope
from budgetui.context.profile import BUILT_IN
from budgetui.context.ranking import relevance
from budgetui.context.ranking.documents import Document
from budgetui.figures import money
from budgetui.limits import limits
from budgetui.prompts.profiles import cuts, hooks, library, samples
from budgetui.prompts.profiles.advice import advise
from budgetui.prompts.profiles.conditions import Conditions
from budgetui.prompts.profiles.models import Sample
from budgetui.prompts.profiles.trial import Scene
from tests.conftest import with_key
from tests.profiles.conftest import FACT, saved
from tests.profiles.pages import Editor, publish, words

SMALL_WINDOW = "?sample=support&window=4500"


def used(response):
    return int(re.search(r'id="used">([\d,]+)', response.text)[1].replace(",", ""))


def finished(response):
    return json.loads(unescape(re.search(r'id="finished-request"[^>]*>(.*?)</pre>', response.text, re.S)[1]))


def test_a_team_without_samples_sees_an_example_with_every_outcome(as_viewer, medium):
    page = words(Editor(as_viewer, medium, SMALL_WINDOW).page)
    assert all(re.search(rf"{o} \d+", page) for o in ("Admitted", "Compressed", "Rejected"))


def test_keywords_are_shown_as_kept_or_lost(as_editor, medium):
    def keywords(page):
        return words(page).split("whether its summary holds them")[1]

    editor = Editor(as_editor, medium, SMALL_WINDOW)
    assert "CK-48213" in keywords(editor.preview(view="keywords")).split("Kept")[1]
    truncated = keywords(editor.preview(history_method="truncate"))
    assert "CK-48213" in truncated.split("Lost")[1] and "Kept" not in truncated


@pytest.mark.parametrize(("key", "window"), [("support", 4500), ("agent", 3500), ("japanese", 2400)])
def test_each_example_is_cut_harder_by_each_tighter_profile(team, key, window):
    example = library.example(team, key)
    trials = [
        Scene(example, Conditions(team, window=window)).tryout(settings) for settings in BUILT_IN.values()
    ]
    low, medium, high = (each.explanation.allocation.used_tokens for each in trials)
    assert example.tokens > low != medium > high


def test_the_preview_shows_what_production_would_send_and_its_cost(as_editor, medium, sample):
    editor = Editor(as_editor, medium)
    page = editor.preview(top_k="1", view="request", calls="2000000")
    sent = allocate(**sample.request, profile={"base": "medium", "top_k": 1})
    assert finished(page) == {"model": "gpt-4o", "messages": sent.messages} and used(page) == sent.used_tokens

    # Two million calls at $2.50 a million tokens.
    before, after = 5 * sample.tokens, 5 * sent.used_tokens
    assert sample.tokens == allocate(**sample.request).used_tokens
    assert f"A month {money(before)} {money(after)}" in words(editor.preview(view="cost"))
    assert f"{money(before - after)} on 2,000,000 such calls, if no prompt cache is used" in words(
        editor.replay()
    )


def test_another_model_recounts_with_its_own_window(as_editor, medium, sample):
    editor = Editor(as_editor, medium)
    page = editor.preview(model="claude-haiku-4-5")
    assert (
        "Token budget 110,000" in words(page)
        and "Sends about" in words(page)
        and used(page) > used(editor.page)
    )


def test_an_unknown_model_needs_a_window_and_is_never_free(as_editor, medium, sample):
    editor = Editor(as_editor, medium)
    assert re.search("The preview is waiting.*Type it under Window", words(editor.preview(model="acme-7b")))
    page = words(editor.preview(window="8000", view="cost")) + words(editor.replay())
    assert "Give acme-7b a price" in page and "$" not in page


def test_less_money_tightens_the_preview_down_to_the_floor(as_editor, medium):
    editor = Editor(as_editor, medium, SMALL_WINDOW)
    page = editor.preview(remaining="20")
    assert used(page) < 0.7 * used(editor.page) and "Fill cap 55% → 28.6%" in words(page)
    assert used(editor.preview(budget_floor="100")) == used(editor.page)


def test_it_says_when_allocation_is_worth_it(as_editor, medium, sample):
    editor = Editor(as_editor, medium)
    assert "not worth it" in words(editor.page)
    assert "not worth it" not in words(editor.preview(sensitivity="high"))
    assert "allocation is worth it" in words(editor.preview(window="100"))


@pytest.mark.parametrize(
    ("name", "value", "sensitivity", "caution"),
    [
        ("top_k", 8, "low", ""),
        ("top_k", 8, "high", "More than usual: noise and cost."),
        ("top_k", None, "low", "More than usual: noise and cost."),
        ("history_turns", 2, "medium", "Less than usual: the thread is lost."),
        ("retrieval", 51, "low", "Past half, compress instead."),
    ],
)
def test_advice_follows_the_sensitivity(name, value, sensitivity, caution):
    given = advise(name, value, sensitivity).caution
    assert given.endswith(caution) and bool(given) == bool(caution)


def test_advice_is_no_error_and_the_built_in_profiles_need_none(as_editor, team, medium):
    for profile in type(medium).objects.filter(team=team):
        assert "than usual" not in words(Editor(as_editor, profile).page)
    page = words(Editor(as_editor, medium).save(top_k="20"))
    assert "Draft saved" in page and "More than usual" in page


def test_cuts_and_marks_are_shown_in_the_text(as_editor, medium, sample):
    page = Editor(as_editor, medium).preview(top_k="1", view="text").text
    assert f"<mark>{FACT}</mark>" in page and "<del>Foam mats are cheap" in page


def test_the_stretches_of_a_long_text_add_up_to_it_and_to_what_was_kept(team, sample):
    request = sample.request
    request["items"][0]["text"] = (
        " ".join(f"Locker {n} has the code {n * 7}." for n in range(900)) + "語" * 9000
    )
    sample.text = json.dumps(request | {"window": 4000})
    entry = Scene(sample, Conditions(team)).tryout(BUILT_IN["medium"]).explanation.entries[1]
    stretches = cuts.stretches(entry, ["Locker 5 has"])
    pieces = [piece for stretch in stretches for piece in stretch.pieces]
    assert max(stretch.end - stretch.start for stretch in stretches) <= cuts.STRETCH
    assert "".join(piece.text for piece in pieces) == entry.text
    assert "".join(p.text for p in pieces if p.kept) == "".join(entry.text[a:b] for a, b in entry.kept) != ""
    assert "".join(piece.text for piece in pieces if piece.marked) == "Locker 5 has"


def test_a_passage_is_marked_and_unmarked_from_the_preview(as_editor, medium, sample):
    def mark(**fields):
        return as_editor.post("/t/acme/profiles/preview/mark/", {"sample": sample.pk, **fields})

    mark(passage="Foam  mats\nare cheap")
    assert f"1 of 2 lost. Lost Foam mats are cheap × Kept {FACT}" in words(
        Editor(as_editor, medium).preview(top_k="1")
    )
    assert "is not in the sample" in mark(passage="Air mats").json()["detail"]
    mark(unmark=FACT)
    sample.refresh_from_db()
    assert sample.marks == ["Foam mats are cheap"]


def test_another_teams_sample_is_neither_shown_nor_marked(as_editor, medium, sample, other_team):
    editor = Editor(as_editor, medium)
    sample.team = other_team
    sample.save()
    assert FACT not in words(editor.preview(view="text"))
    assert editor.post("/t/acme/profiles/preview/mark/", {"unmark": FACT}).status_code == 404


def test_a_typed_recall_gives_the_effective_cost(as_editor, medium, sample):
    editor = Editor(as_editor, medium, "?view=cost")
    assert "useful tokens $0.00333 $0.00250" in words(editor.preview(recall_before="75", recall_after="100"))
    assert "useful tokens – $0.00250" in words(editor.preview(recall_before="0"))


def test_a_measured_curve_is_used_and_never_extended(as_editor, medium, monkeypatch):
    curve = hooks.RecallCurve(
        "A needle", "/curve/", 100, 2500, lambda n: 0.8 if n <= 2500 else None, "Stay under 2,500."
    )
    monkeypatch.setattr(hooks.recall_curves, "additions", [lambda team, model: curve])
    page = words(Editor(as_editor, medium, SMALL_WINDOW).preview(recall_before="99", view="cost"))
    assert "Stay under 2,500." in page
    assert "Expected recall Not measured 80%" in page and "useful tokens – $0.00313" in page


class PaidRanker:
    """Prefers mats, for a cent the first time."""

    summariser, missing_cost = None, Decimal("0.01")

    def __init__(self, paid, spend):
        self.paid, self.spend, self.missing, self.cost = paid, spend, 0, Decimal(0)

    def ranker(self, query, texts):
        if query not in self.paid:
            if not self.spend:
                self.missing += 1
                raise LookupError
            self.paid.append(query)
        self.cost += Decimal("0.01")
        return [float("mats" in text) for text in texts]


@pytest.fixture
def paid(monkeypatch):
    queries = []
    monkeypatch.setattr(hooks.connections, "additions", [lambda team: ["Local"]])
    monkeypatch.setattr(hooks.model_methods, "additions", [lambda *given: PaidRanker(queries, given[-1])])
    return queries


def test_the_preview_asks_before_it_spends_and_takes_the_cost_off(as_editor, medium, sample, paid):
    editor = Editor(as_editor, medium)
    page = words(editor.preview(ranking_connection="Local", top_k="1"))
    assert "takes 1 call, about $0.0100" in page and "failed" not in page
    assert "All 1 kept" in words(editor.save(publish=""))
    assert paid == []

    editor = Editor(as_editor, medium)
    editor.post("/t/acme/profiles/preview/spend/", {})
    page = words(editor.preview(view="cost"))
    assert len(paid) == 1 and "1 of 1 lost" in page and "Spend it" not in page
    assert "cost $0.0100 a call, $1,000.00 a month" in page
    assert "its own cost, are not in these figures" in words(editor.replay())


def test_the_api_pays_only_for_a_connection_that_was_published(as_editor, team, medium, sample, paid):
    def allocate_with(profile):
        request = sample.request | {"profile": profile}
        return with_key(team, Scope.READ).post("/api/v1/allocate", request, content_type="application/json")

    assert allocate_with({"base": "medium", "ranking_connection": "Local"}).json()["warnings"] and not paid
    publish(as_editor, medium, ranking_connection="Local", top_k="1")
    assert "Foam mats" in allocate_with("medium").text and paid


def test_profiles_versions_and_models_are_compared(as_editor, medium, sample):
    Editor(as_editor, medium).save(top_k="0")
    query = {"a": "medium.1", "b": "medium.draft", "c": "high.1", "c_model": "acme-7b"}
    page = words(as_editor.get("/t/acme/profiles/compare/", query))
    first, second, third = re.split("[ABC]: ", page.split("What each drops")[0])[1:]
    assert f"{sample.tokens} / {sample.tokens}" in first and "Every marked passage is kept" in first
    assert f"Lost {FACT}" in second and "window" in third
    assert re.search(r"mats Foam mats.*? \d+ Admitted 0 Rejected \w.*? –", page)
    assert "window of 8,000" in words(as_editor.get("/t/acme/profiles/compare/", query | {"c_window": 8000}))


def test_the_finished_request_keeps_its_settings_and_suits_the_model(as_editor, team, medium):
    chat = [{"role": "user", "content": "Hello."}]
    body = {
        "model": "claude-haiku-4-5",
        "max_tokens": 300,
        "temperature": 0,
        "system": "Be brief.",
        "messages": chat,
    }
    saved(team, body | {"top_k": 5})
    editor = Editor(as_editor, medium, "?view=request")
    assert finished(editor.page) == body | {"top_k": 5}
    instructed = [{"role": "system", "content": body.pop("system")}, *chat]
    assert finished(editor.preview(model="gpt-4o")) == body | {"model": "gpt-4o", "messages": instructed}
    assert "there is no request to copy" in words(editor.preview(model="gemini-2.5-pro"))


def test_chunks_that_share_a_title_can_be_told_apart(as_editor, team, medium):
    items = [
        {"id": n, "slot": "retrieval", "title": "梅雨", "text": f"梅雨の話、その{n}。"} for n in range(9)
    ]
    saved(team, {"messages": [{"role": "user", "content": "梅雨とは?"}], "items": items})
    assert all(item["text"] in words(Editor(as_editor, medium).page) for item in items)
    assert len(set(re.findall("梅雨の話、その.", words(as_editor.get("/t/acme/profiles/compare/"))))) >= 6


def test_a_long_history_is_grouped_unless_every_message_is_asked_for(as_viewer, medium):
    editor = Editor(as_viewer, medium, "?sample=coding")
    assert "messages of history" in words(editor.page) and "Page 1 of" not in words(editor.page)
    assert "Page 1 of 5" in words(editor.preview(ungrouped="on"))


def test_a_sample_that_another_app_lends_is_previewed(as_viewer, team, medium, monkeypatch):
    lent = library.fill(Sample(team=team, name="Line 7"), samples.parse("Where is my parcel?"))
    monkeypatch.setattr(hooks.lent_samples, "additions", [lambda _, key: lent if key == "set-7" else None])
    assert "Where is my parcel?" in words(Editor(as_viewer, medium, "?sample=set-7").preview())


def test_the_largest_sample_is_ranked_once_however_often_a_slider_moves():
    documents = [Document("", "x" * (limits.sample_bytes // limits.items))] * limits.items
    first, second = (relevance.relevance("Which one?", documents, [None] * len(documents)) for _ in range(2))
    assert first is second


@pytest.mark.parametrize(
    ("model", "given", "sent", "said"),
    [
        (
            "claude-sonnet-4-6",
            {"temperature": 0},
            {"temperature": 0, "max_tokens": 4096},
            "requires max_tokens",
        ),
        ("claude-opus-4-8", {"max_tokens": 9, "temperature": 0}, {"max_tokens": 9}, "left out: temperature"),
        (
            "gpt-5",
            {"max_tokens": 9, "temperature": 0.2},
            {"max_completion_tokens": 9},
            "left out: temperature",
        ),
        ("gpt-5.1", {"temperature": 0.2}, {"temperature": 0.2}, "Ready to send"),
        ("gpt-4o", {"max_tokens": 9, "temperature": 0}, {"max_tokens": 9, "temperature": 0}, "Ready to send"),
    ],
)
def test_the_finished_request_has_only_settings_that_its_model_takes(
    as_editor, team, medium, model, given, sent, said
):
    body = {"model": model, "messages": [{"role": "user", "content": "Hello."}]}
    saved(team, body | given)
    page = Editor(as_editor, medium, "?view=request").page
    assert finished(page) == body | sent and said in words(page)


def test_a_pasted_chat_gets_its_instructions_where_claude_takes_them(as_editor, team, medium):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello."}]
    saved(team, {"model": "claude-haiku-4-5", "messages": chat})
    sent = finished(Editor(as_editor, medium, "?view=request").page)
    assert (sent["system"], sent["messages"]) == ("Be brief.", chat[1:])


def test_a_request_over_its_budget_is_not_called_ready(as_editor, medium, sample):
    page = words(Editor(as_editor, medium, "?view=request").preview(max_tokens="5"))
    assert "over the budget. Not ready to send." in page


def test_reasons_use_the_names_on_the_screen(as_editor, team, medium):
    text = "Parcels wait in a locker for five days, and then they go back to the depot."
    documents = [{"title": "Parcels", "text": text}, {"title": "Parcels", "text": text}, "Mats.", "Tents."]
    saved(team, {"question": "How long do parcels wait?", "documents": documents})
    page = words(Editor(as_editor, medium).preview(top_k="1"))
    assert "A near-duplicate of Parcels." in page and "the profile keeps 1" in page and "top_k" not in page
