import gzip
import json

import pytest
from django.core.files.base import ContentFile

from budgetui.limits import limits
from budgetui.prompts.profiles.models import Sample
from budgetui.prompts.profiles.samples import parse
from tests.profiles.conftest import FACT
from tests.profiles.pages import Editor, Fields, words
from tests.replay.made import claude_code, jsonl

CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello.\nAnyone there?"},
    {"role": "assistant", "content": "Yes."},
]
BODY = {"model": "gpt-4o", "messages": CHAT}


def add(client, query="", **fields):
    return client.post(f"/t/acme/samples/add/{query}", fields, follow=True)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CHAT),
        f"```json\n{json.dumps(CHAT)}\n```\n",
        json.dumps(BODY | {"profile": "some-name"}, indent=2).replace("\n", "\r\n"),
        json.dumps({"custom_id": "1", "body": BODY}),
        json.dumps({"custom_id": "1", "params": BODY}),
        "System: Be brief.\r\nUser: Hello.\r\nAnyone there?\r\n\r\nAssistant: Yes.\r\n",
        "\nSYSTEM: Be brief.\nHuman:Hello.\nAnyone there?\nAI： Yes.",
    ],
)
def test_a_chat_reads_the_same_however_it_is_written(text):
    assert parse(text).request == BODY


@pytest.mark.parametrize("text", ["[12:00] A log line.", "Notes\nUser: not a transcript", "42"])
def test_plain_text_is_the_input_or_a_document_for_a_question(text):
    assert parse(text).request["messages"] == [{"role": "user", "content": text}]
    assert parse(text, question="Why?").request["items"][0]["text"] == text


def test_an_uploaded_sample_opens_in_the_preview(as_editor):
    request = {
        "model": "claude-haiku-4-5",
        "system": "簡潔に。",
        "messages": CHAT[1:2],
        "must_survive": ["Hello."],
    }
    file = ContentFile(json.dumps(request, ensure_ascii=False).encode("utf-8-sig"), name="real.json")
    page = words(add(as_editor, file=file))
    assert "Saved “real.json”" in page and "Messages: 1. Items: 0." in page
    assert "Token budget 110,000" in page and "Kept Hello." in page


def test_slots_are_filled_in_a_form(as_editor):
    texts = {
        "slot:system": "Be brief.",
        "slot:history": "User: Hello.\r\nAnyone there?\r\nAssistant: Yes.",
        "slot:user": "When?",
        "slot:retrieval": "# Hours\r\nNine to five.\r\n---\r\nClosed on Sundays.",
    }
    add(as_editor, "?slots=1", model="gpt-4", **texts)
    assert Sample.objects.get().request == {
        "model": "gpt-4",
        "messages": [*CHAT, {"role": "user", "content": "When?"}],
        "items": [
            {"id": "retrieval-1", "slot": "retrieval", "title": "Hours", "text": "Nine to five."},
            {"id": "retrieval-2", "slot": "retrieval", "text": "Closed on Sundays."},
        ],
    }


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "Paste some text"),
        ('{"messages": [\n{"role": "user" "content": "x"}]}', "Line 2 is not valid JSON"),
        (f"{json.dumps(BODY)}\n{json.dumps(BODY)}", "sample set"),
        ('{"messages": [{"content": "x"}]}', "messages[0]"),
        ('{"model": "gpt-4o", "prompt": "x"}', "no messages and no items"),
        (json.dumps(BODY | {"must_survive": ["Goodbye."]}), "“Goodbye.” is not in the sample"),
        (json.dumps(BODY | {"must_survive": "Hello."}), "Expected a list"),
        (json.dumps(BODY | {"model": "a\0"}), "printable"),
        (json.dumps(BODY | {"window": 10**30}), "window"),
    ],
)
def test_a_bad_sample_says_why_and_keeps_the_typing(as_editor, text, why):
    page = words(add(as_editor, text=text))
    assert why in page and " ".join(text.split()) in page
    assert not Sample.objects.exists()


def test_a_sample_past_the_limit_names_the_setting(as_editor, monkeypatch):
    monkeypatch.setattr(limits, "sample_bytes", 10)
    assert "BUDGETUI_MAX_SAMPLE_BYTES" in words(add(as_editor, file=ContentFile(b"x" * 11, name="big.txt")))


def test_a_samples_text_stays_text(as_editor, medium):
    hostile = "<img src=x>\0"
    item = {"id": hostile, "slot": "retrieval", "title": hostile, "text": hostile}
    request = {"messages": [{"role": "user", "content": hostile}], "items": [item], "must_survive": ["<img"]}
    add(as_editor, name="<img src=x>", text=json.dumps(request))
    editor = Editor(as_editor, medium)
    pages = [editor.page, editor.preview(view="text", top_k="0"), editor.preview(view="request")]
    paths = ["samples/", f"samples/{Sample.objects.get().pk}/", "profiles/compare/"]
    for page in pages + [as_editor.get(f"/t/acme/{path}") for path in paths]:
        assert "&lt;img" in page.text and "<img src=x" not in page.text


def test_a_sample_is_changed_and_deleted(as_editor, sample):
    address = f"/t/acme/samples/{sample.pk}/"
    assert "is not in the sample" in words(as_editor.post(address, {"text": json.dumps(BODY), "marks": FACT}))
    as_editor.post(address, {"name": "Greeting", "text": json.dumps(BODY), "marks": "Hello.\r\n\r\nYes."})
    sample.refresh_from_db()
    assert (sample.name, sample.request, sample.marks) == ("Greeting", BODY, ["Hello.", "Yes."])
    as_editor.post(f"{address}delete/")
    assert not Sample.objects.exists()


@pytest.mark.parametrize("saved", [bytes, gzip.compress])
def test_a_transcript_is_added_with_its_steps_after_a_notice(as_editor, saved):
    assert "Its text will be stored" in words(as_editor.get("/t/acme/samples/add/"))
    page = words(add(as_editor, file=ContentFile(saved(jsonl(claude_code(6)) + b'{"type'), name="run.jsonl")))
    assert "Steps: 6." in page and "Line 21 could not be read" in page
    assert Sample.objects.get().model == "claude-sonnet-4-6"


def test_documents_become_items_and_other_text_is_pointed_out(as_editor):
    documents = ["Nine to five.", {"page_content": "Closed on Sundays.", "metadata": {"title": "Hours"}}]
    page = words(add(as_editor, text=json.dumps(BODY | {"documents": documents, "chunks": ["word"] * 200})))
    assert "Items: 2." in page and "The text under chunks is neither counted nor cut" in page
    assert [item.title for item in Sample.objects.get().conversation.request.items] == ["", "Hours"]


def test_save_and_preview_and_publish_act_once_when_they_are_sent_twice(as_editor, medium):
    Editor(as_editor, medium).save(top_k="2")
    for address in ("/t/acme/samples/add/", f"/t/acme/profiles/{medium.pk}/publish/"):
        typed = Fields(as_editor.get(address)).values | {"text": "Hello", "file": ""}
        first, second = (as_editor.post(address, typed) for _ in range(2))
        assert first["Location"] == second["Location"]
    assert (Sample.objects.count(), medium.versions.count()) == (1, 2)


def test_a_stale_page_does_not_delete_anothers_mark(as_editor, sample):
    address = f"/t/acme/samples/{sample.pk}/"
    typed = Fields(as_editor.get(address)).values | {"text": sample.text, "marks": FACT}
    as_editor.post("/t/acme/profiles/preview/mark/", {"sample": sample.pk, "passage": "Foam mats"})
    assert "while your page was open" in words(as_editor.post(address, typed))
    sample.refresh_from_db()
    assert sample.marks == [FACT, "Foam mats"]
