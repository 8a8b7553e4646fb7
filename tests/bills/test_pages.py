import re
from datetime import date
from decimal import Decimal
from html import unescape
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from attestation.bills.models import Bill
from budgetui.spreadsheets import Column, read_table
from tests.attestation.logs import ingest, line
from tests.bills.files import bill

BILLS = "/t/acme/bills/"


def upload(client, file, **choices):
    return client.post(BILLS, {"file": file, **choices}, follow=True).text


def link(page, text):
    return unescape(re.search(f'href="([^"]+)">{text}<', page)[1])


def test_charges_that_come_from_the_logs_are_said_to(team, as_editor, logs):
    note = "OpenRouter logs what it charged for each call"
    assert note not in upload(as_editor, bill({10: "0.75"}))
    usage = {"prompt_tokens": 100_000, "completion_tokens": 0, "cost": 0.3}
    reply = {"id": "gen-1", "object": "chat.completion", "created": 1794312000, "provider": "OpenAI"}
    ingest(team, [reply | {"model": "openai/gpt-4o", "usage": usage}])
    assert note in as_editor.get(BILLS).text


def test_setting_the_suggested_discount_closes_the_difference(as_editor, logs, run_jobs):
    page = upload(as_editor, bill(dict.fromkeys(range(10, 14), "0.6375")))
    assert "the bill of $2.55 is $0.45 less than the logs come to" in page
    form = link(page, "Set a 15% discount")
    as_editor.post(form, dict(parse_qsl(urlsplit(form).query)))
    run_jobs()
    assert "the bill of $2.55 agrees with the logs exactly" in as_editor.get(BILLS).text
    deeper = upload(as_editor, bill(dict.fromkeys(range(10, 14), "0.60")))
    assert "Set a 20% discount" in deeper
    assert "Two Anthropic bills disagree on 4 days" in deeper


def test_an_unpriced_model_leads_to_its_price(as_editor, team):
    ingest(team, [line(at="2025-11-10T12:00:00Z", requestedModel="acme-7b", servedModel="acme-7b")])
    page = upload(as_editor, bill({10: 3}, model="acme-7b"))
    assert "Leaves out 1 unpriced call" in page
    assert 'value="acme-7b"' in as_editor.get(link(page, "Price acme-7b")).text


def test_ambiguous_dates_are_refused_until_their_order_is_given(as_editor):
    def file():
        return SimpleUploadedFile("b.csv", b"date;model;amount\n10/11/2025;gpt-4o;1,5")

    assert "b.csv: Line 2: date “10/11/2025” could mean" in upload(as_editor, file())
    assert not Bill.objects.exists()
    assert "Nothing to compare" in upload(as_editor, file(), day_order="day-first")
    assert Bill.objects.get().first_day == date(2025, 11, 10)


def test_the_months_page_says_whether_the_bill_agrees(as_editor, logs):
    assert "No bill covers a logged day" in as_editor.get("/t/acme/months/2025-11/").text
    upload(as_editor, bill({10: 2}))
    page = as_editor.get("/t/acme/months/2025-11/").text
    assert "$1.25 is unexplained" in page
    assert "No bill covers $2.25 of Anthropic calls on 3 days" in page


def test_hostile_names_stay_text_in_the_page_and_the_export(as_editor, logs):
    model = "=cmd|<script>{what}</script>"
    page = upload(as_editor, bill({10: 2, 11: 1}, model=model))
    assert "<script>{what}" not in page
    content = as_editor.get(f"{BILLS}check.csv", {"model": model}).getvalue()
    assert b"'=cmd" in content
    rows = read_table(content, [Column("model"), Column("unlogged", "number")]).rows
    assert [(row.text("model"), row.number("unlogged")) for row in rows] == [(model, 2), (model, Decimal(1))]


def test_only_editors_upload_and_delete(as_editor, as_viewer, logs):
    upload(as_editor, bill({10: 2}))
    delete = f"{BILLS}{Bill.objects.get().pk}/delete/"
    assert "Upload a bill" not in as_viewer.get(BILLS).text
    assert as_viewer.post(delete).status_code == 403
    assert "No bills yet" in as_editor.post(delete, follow=True).text


@pytest.mark.parametrize("query", ["from=0001-01-01&to=9999-12-31", "from=soon&model=z", "page=x&provider=z"])
def test_any_filter_gives_a_page(as_editor, logs, query):
    upload(as_editor, bill({10: 2}))
    assert as_editor.get(f"{BILLS}?{query}").status_code == 200
