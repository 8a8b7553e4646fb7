import json
import re
from decimal import Decimal

import pytest
from click.testing import CliRunner
from django.core.files.base import ContentFile
from django.utils import timezone

from attestation.alerts.models import Budget
from attestation.prices.book import book_for
from budgetui.cli import main
from budgetui.figures import money, number
from tests.attestation.logs import ingest, line
from tests.profiles.conftest import FACT, saved
from tests.profiles.pages import Editor, offered, publish, words
from tests.replay.made import claude_code, codex, jsonl, output, run


def headline(text):
    return re.search(r"This profile (saves|costs more).*?\. ", text)[0]


@pytest.mark.parametrize("transcript", [claude_code, codex])
def test_the_editor_and_the_command_give_the_same_figures(as_editor, medium, tmp_path, transcript):
    (path := tmp_path / "session.jsonl").write_bytes(jsonl(transcript(60)))
    as_editor.post("/t/acme/samples/add/", {"file": ContentFile(path.read_bytes(), name=path.name)})
    page = words(Editor(as_editor, medium).replay(window="60000"))
    printed = " ".join(CliRunner().invoke(main, ["replay", str(path), "--window", "60000"]).output.split())
    assert headline(page) == headline(printed) and "60 steps, prompt cache included" in page
    assert re.search("logged usage comes to .*?%", page)[0] in printed


def test_a_step_is_shown_with_what_it_missed(as_viewer, team, medium):
    saved(team, run() | {"window": 16_000})
    editor = Editor(as_viewer, medium)
    page = editor.replay(history_method="truncate")
    assert "had to read again what was cut, which the cost includes. Step 21 handler_0_7" in words(page)
    assert 'href="#step-21"' in page.text
    step = words(editor.preview(step="21"))
    assert "step 21 of 24" in step and "used something that was cut: handler_0_7" in step
    assert "step 24 of 24" in words(editor.preview(step="99"))
    assert "if no prompt cache is used" in headline(words(editor.replay(cache="off")))


def test_a_profile_that_costs_more_says_why_and_offers_a_change(as_editor, team, medium):
    chat = [{"role": ("user", "assistant")[n % 2], "content": output(n)} for n in range(17)]
    saved(team, {"model": "claude-sonnet-4-6", "messages": chat, "documents": ["Totals are rounded once."]})
    editor = Editor(as_editor, medium)
    page = editor.replay(prompt_cache=None)
    assert "This profile costs more" in words(page) and "Retrieval stands before history" in words(page)
    assert "This profile costs more" in words(editor.save(top_k="4", publish=""))
    assert offered(page.text) == {"layout": "cache"}
    assert "costs more" not in words(Editor(as_editor, medium).replay(layout="cache"))


def test_the_figures_are_the_replays(as_viewer, team, medium):
    saved(team, run() | {"window": 16_000})
    page = Editor(as_viewer, medium).replay(history_method="truncate")
    replay = page.context["replayed"].replay
    sent = [bill.charge.tokens for step in replay.steps for bill in step.bills]
    assert len(sent) == 25 and f"Tokens a call {number(round(sum(sent) / 25))} " in words(page)
    assert f"Input cost {money(replay.cost)} {money(replay.cost_unfitted)} uncut" in words(page)
    assert "1 step needed text that was cut" in words(page)


def test_publish_warns_at_the_window_that_the_editor_had(as_editor, medium, sample):
    editor = Editor(as_editor, medium)
    assert "1 of 1 lost" in words(editor.preview(window="30", top_k="4"))
    page = words(editor.save(publish=""))
    assert "1 of 1 lost On gpt-4o, with a window of 30 tokens." in page and FACT in page


def test_every_page_and_the_api_agree_on_the_window_the_money_and_the_price(as_editor, api, team, medium):
    Budget.objects.create(team=team, name="All", cents=100)
    ingest(team, [line(at=timezone.now().isoformat())])
    rate = {"model": "acme-7b", "input": "7", "cache_read": "1", "output": "9", "service": "standard"}
    as_editor.post("/t/acme/prices/rate/", rate)
    assert book_for(team).rates("acme-7b", team.today()).input == Decimal(7)
    body = run(12, model="acme-7b") | {"window": 30_000}
    del body["usage"]
    saved(team, body)
    publish(as_editor, medium, follows_budget="All")

    editor = Editor(as_editor, medium)
    answer = api.post("/api/v1/allocate", body, content_type="application/json").json()
    assert answer["profile"]["remaining_budget"] == 0.25
    assert f"Token budget {number(answer['budget'])}" in words(editor.page)
    assert f"Sends about {number(answer['used_tokens'])} of" in words(editor.page)
    cost = money(Decimal(7) * answer["used_tokens"] / 10**6)
    assert re.search(rf"A call \S+ {re.escape(cost)}", words(editor.preview(view="cost")))

    replayed = words(editor.replay())
    compared = words(as_editor.get("/t/acme/profiles/compare/", {"a": "medium.2"}))
    assert (
        f"Token budget {number(answer['budget'])} Tokens of the last request {number(answer['used_tokens'])}"
        in compared
    )
    for page in (replayed, compared, words(editor.save(min_score="0.1", publish=""))):
        assert "On acme-7b, with a window of 30,000 tokens and 25% of the money left." in page
        assert headline(page) == headline(replayed)


def test_a_made_up_window_never_reaches_the_snippets(as_viewer, team, medium):
    address = f"/t/acme/profiles/{medium.pk}/use/"
    saved(team, run(1) | {"window": 4500})
    for query in ({}, {"window": 9000}, {"model": "gpt-5", "window": 9000}):
        page = as_viewer.get(address, query).text
        assert not re.search(r'window=\d+,|"window":', page) and "uses the model’s own" in " ".join(
            page.split()
        )
    assert "window=9000," in as_viewer.get(address, {"model": "acme-7b", "window": 9000}).text
    with_money = as_viewer.get(address, {"remaining": 30})
    assert "# remaining_budget=0.3," in with_money.text and "30% of the money left" in words(with_money)


def test_publish_warns_of_what_callers_lose_whatever_window_was_typed(as_editor, medium, sample):
    sample.text = json.dumps(sample.request | {"window": 2000})
    sample.save()
    page = words(Editor(as_editor, medium).save(window="1000000", fill_cap="1", publish=""))
    assert (
        "It would lose 1 marked passage" in page and "1 of 1 lost On gpt-4o, with a window of 2,000" in page
    )
    assert "Callers get the model’s own window of 128,000 tokens" in page


def test_publish_says_how_much_of_a_chat_goes_with_the_history_slot(as_editor, team, medium):
    chat = [{"role": ("user", "assistant")[n % 2], "content": output(n)} for n in range(29)]
    saved(team, {"model": "gpt-4o", "messages": chat})
    editor = Editor(as_editor, medium)
    row = next(name for name, value in editor.values.items() if value == "history").removesuffix("name")
    page = words(editor.save(**{f"{row}DELETE": "on"}, publish=""))
    assert re.search("2[78] of this sample’s 29 messages would go", page)


def test_a_step_with_a_cut_says_so(as_viewer, team, medium):
    saved(team, run() | {"window": 16_000})
    editor = Editor(as_viewer, medium)
    for step in editor.replay(history_method="truncate").context["replayed"].replay.steps:
        said = "History is cut on this step" in words(editor.preview(step=str(step.number)))
        assert said == step.cut or step.again


def test_publish_says_where_the_draft_does_worse(as_editor, team, medium):
    saved(team, run() | {"window": 16_000})
    looser = words(Editor(as_editor, medium).save(fill_cap="100", compress_at="100", publish=""))
    assert "costs more than the published version" in looser and "leaves more steps" not in looser
    typed = {"history_method": "truncate", "fill_cap": "55", "slots-2-max_ratio": "0", "publish": ""}
    tighter = words(Editor(as_editor, medium).save(**typed))
    assert "leaves more steps" in tighter and "The share of retrieval is 0" in tighter


def test_compare_groups_a_long_history_by_what_each_column_does_with_it(as_viewer, team, medium):
    saved(team, run() | {"window": 16_000})
    page = as_viewer.get("/t/acme/profiles/compare/")
    groups = [len(group.entries) for group, _ in page.context["rows"]]
    assert groups[0] > 20 and len(groups) < 20
    assert f"{groups[0]} messages of history" in words(page)
