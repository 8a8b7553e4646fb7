import errno
from datetime import date

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils.html import strip_tags

from attestation.models import Upload
from attestation.storage import files
from budgetui.base.teams.hooks import time_zone_changed
from budgetui.limits import limits
from tests.attestation.logs import ingest, line
from tests.readers.lines import FABLE, SECRET, attested, chat, gemini, jsonl, one_of_each

LIST = "/t/acme/uploads/"


def log(*lines, name="calls.jsonl"):
    return SimpleUploadedFile(name, jsonl(*lines).encode())


def text(response):
    return " ".join(response.text.split())


def words(response):
    return " ".join(strip_tags(response.text.replace("><", "> <")).split())


@pytest.fixture
def send(as_editor, run_jobs):
    def upload(*lines, name="calls.jsonl", **more):
        address = as_editor.post(LIST, {"file": log(*lines, name=name), **more}).url
        run_jobs()
        return address

    return upload


def months(api):
    return {month["month"]: month["calls"] for month in api.get("/api/v1/report").json()["months"]}


def test_the_empty_page_offers_the_next_step(as_editor, as_viewer):
    assert "No uploads yet" in text(as_editor.get(LIST))
    assert "/api/v1/uploads" in text(as_editor.get(LIST))
    assert 'type="file"' not in text(as_viewer.get(LIST))


def test_an_uploads_page_gives_its_counts_and_each_problem(send, as_viewer):
    address = send(attested(1), attested(2), attested(2), attested(3, inputTokens=-4), "{")
    page = words(as_viewer.get(address))
    assert "It holds 2 calls. The file covers 20 Oct 2026. 2 lines could not be used." in page
    assert "Duplicates 1" in page
    assert "4 inputTokens This must not be negative." in page
    assert f"/t/acme/calls/?upload={Upload.objects.get().pk}" in text(as_viewer.get(address))
    assert "Delete" not in page


def test_uploading_again_changes_nothing(send, as_editor, api):
    send(attested())
    assert "hold them all too, and each counts once" in text(as_editor.get(send(attested())))
    assert months(api) == {"2026-10": 1}


def test_many_files_at_once_are_followed_in_the_list(as_editor, run_jobs):
    given = [log(attested(1), name="a.jsonl"), log(name="empty.jsonl"), log(chat(), name="b.jsonl")]
    assert "Received 3 files" in text(as_editor.post(LIST, {"file": given}, follow=True))
    poll = {"HX-Request": "true", "HX-Target": "uploads"}
    assert "hx-trigger" in text(as_editor.get(LIST, headers=poll))
    run_jobs()
    table = text(as_editor.get(LIST, headers=poll))
    assert (table.count("Done"), table.count("Failed")) == (2, 1)
    assert "hx-trigger" not in table
    assert "<html" not in table


@pytest.mark.parametrize(("lines", "said"), [(["day,model"], "No usable line"), ([], "The file is empty")])
def test_a_file_with_no_usable_line_fails_and_says_what_was_expected(send, as_editor, lines, said):
    page = text(as_editor.get(send(*lines)))
    assert said in page
    assert "Expected JSON objects" in page


def test_the_page_says_what_its_formats_cannot_show(send, as_editor):
    page = text(as_editor.get(send(chat(), attested(servedModel=FABLE))))
    for said in (
        "OpenAI and compatible",
        "Attestation log",
        "unverified",
        "Cache unknown",
        "Names may be echoed",
    ):
        assert said in page


def test_records_with_no_time_ask_for_a_date(send, as_editor, api, run_jobs):
    address = send(gemini(), attested())
    assert "Needs a date" in text(as_editor.get(LIST))
    assert "When were these calls made?" in text(as_editor.get(address))
    assert "Write the date as" in text(as_editor.post(address, {"date": "03/04/2026"}))
    as_editor.post(address, {"date": "2026-04-03"})
    run_jobs()
    assert months(api) == {"2026-04": 1, "2026-10": 1}
    assert "Needs a date" not in text(as_editor.get(LIST))


def test_the_date_can_come_with_the_file(send):
    send(gemini(), date="2026-04-03")
    assert Upload.objects.get().assigned_day == date(2026, 4, 3)


def test_deleting_asks_first_and_keeps_what_another_upload_holds(send, as_editor, api, run_jobs):
    address = send(attested(1), attested(2))
    send(attested(2))
    assert "1 call would be removed. 1 would stay" in words(as_editor.get(f"{address}delete/"))
    run_jobs()
    assert months(api) == {"2026-10": 2}
    assert "Deleting" in text(as_editor.post(f"{address}delete/", follow=True))
    run_jobs()
    assert months(api) == {"2026-10": 1}
    assert as_editor.get(address).status_code == 404


def test_the_second_of_two_equal_uploads_shows_what_it_holds_once_the_first_is_gone(
    send, as_editor, run_jobs
):
    first, second = send(attested(1), attested(2)), send(attested(1), attested(2))
    as_editor.post(f"{first}delete/")
    run_jobs()
    assert "Calls 2 2 held nowhere else" in words(as_editor.get(second))
    assert "2 calls would be removed." in words(as_editor.get(f"{second}delete/"))


def test_the_page_names_the_day_in_use_when_another_upload_gives_an_earlier_one(send, as_editor, run_jobs):
    first, second = send(gemini(), date="2026-04-03"), send(gemini())
    as_editor.post(second, {"date": "2026-05-01"})
    run_jobs()
    page = as_editor.get(second)
    assert "The day in use is 3 Apr 2026. Another upload holds these calls too" in words(page)
    assert f'href="{first}"' in text(page)


def test_a_day_that_was_given_stays_in_every_time_zone(team, send, api, run_jobs):
    send(gemini(), date="2026-04-30")
    for zone in ("Pacific/Kiritimati", "America/Los_Angeles"):
        team.time_zone = zone
        team.save()
        time_zone_changed(team)
        run_jobs()
        assert api.get("/api/v1/report?from=2026-04-30&to=2026-04-30").json()["calls"] == 1


def test_tags_come_with_the_file_and_a_key_past_the_limit_is_named(send, as_editor, api, monkeypatch):
    monkeypatch.setattr(limits, "tag_keys", 2)
    send(attested(1), tags="project: search、env=prod")
    address = send(attested(2, tags={"third": "x"}), tags="env:prod")
    assert "left out, and their calls were kept: third." in words(as_editor.get(address))
    assert [
        api.get(f"/api/v1/report?tag={tag}").json()["calls"] for tag in ("project:search", "env:prod")
    ] == [1, 2]


def test_only_the_teams_editors_change_anything(send, as_viewer, as_outsider):
    address = send(gemini())
    for path in (LIST, address, f"{address}delete/"):
        assert as_viewer.post(path, {"date": "2026-04-03"}).status_code == 403
        assert as_outsider.post(path.replace("acme", "other") if path != LIST else path).status_code == 404


def test_refusals_name_their_cause(as_editor, monkeypatch):
    def said(**given):
        return text(as_editor.post(LIST, given, follow=True))

    def full_disk(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert "Choose at least one file" in said()
    assert "Nothing was uploaded" in said(file=log(gemini()), date="9999-01-01")
    monkeypatch.setattr(files, "keep", full_disk)
    assert "No space left on device" in said(file=log(gemini()))
    monkeypatch.setattr(limits, "upload_bytes", 100)
    assert "BUDGETUI_MAX_UPLOAD_BYTES" in said(file=log(attested()))
    assert not Upload.objects.exists()


def test_a_files_name_stays_text_and_its_prompts_stay_out(send, as_editor):
    address = send(*one_of_each(), f'{{"broken": "{SECRET}', name="<img src=x onerror=alert(1)>.jsonl")
    for path in (LIST, address, f"{address}delete/"):
        page = text(as_editor.get(path))
        assert "&lt;img src=x" in page
        assert "<img src=x" not in page
    assert "swordfish" not in str(Upload.objects.values().get())


def test_a_file_needs_no_date_once_other_logs_give_its_times(team, as_editor):
    timed = line()
    undated = ingest(team, [line(at=None, requestId=timed["requestId"])])
    assert "Needs a date" in text(as_editor.get(LIST))
    ingest(team, [timed], "timed.jsonl")
    assert "Needs a date" not in text(as_editor.get(LIST))
    page = text(as_editor.get(f"{LIST}{undated.pk}/"))
    assert "no day is needed" in page and "When were these calls made?" not in page
