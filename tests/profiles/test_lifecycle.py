import json
from datetime import timedelta
from itertools import chain

import pytest
from django.core.files.base import ContentFile

from attestation.reports.hooks import markers as marker_hook
from budgetui.base.jobs.running import enqueue, job
from budgetui.context.profile import Profile
from budgetui.prompts.profiles import demo
from budgetui.prompts.profiles.models import Sample, TeamProfile
from tests.profiles.pages import Editor, Fields, publish, words, working


def act(client, profile, action, **fields):
    return client.post(f"/t/acme/profiles/{profile.pk}/{action}/", fields, follow=True)


def import_file(client, data, **fields):
    file = ContentFile(data, name="profile.json")
    return client.post("/t/acme/profiles/import/", {"file": file, **fields}, follow=True)


def test_a_copy_is_served_at_once_and_changes_apart(as_editor, api, medium):
    Editor(as_editor, medium).save(top_k="2")
    act(as_editor, medium, "copy", name="support")
    served = api.get("/api/v1/profiles/support").json()
    assert (served["version"], served["top_k"]) == (1, 2)
    assert api.get("/api/v1/profiles/medium").json()["top_k"] == 5


@pytest.mark.parametrize(("name", "why"), [("low", "already a profile"), ("a/b", "Use letters")])
def test_a_name_that_cannot_be_used_is_refused(as_editor, medium, name, why):
    assert why in words(act(as_editor, medium, "copy", name=name))
    assert why in words(act(as_editor, medium, "manage", name=name))


def test_a_renamed_profile_answers_to_its_former_name_until_that_is_released(as_editor, api, medium):
    act(as_editor, medium, "manage", name="support")
    assert api.get("/api/v1/profiles/medium").json()["name"] == "support"
    assert "support still answers to medium" in words(act(as_editor, medium, "copy", name="medium"))

    act(as_editor, medium, f"release/{medium.former_names.get().pk}")
    assert api.get("/api/v1/profiles/medium").status_code == 404
    assert as_editor.get("/t/acme/samples/").status_code == 200


def test_a_profile_can_take_its_former_name_back(as_editor, medium):
    act(as_editor, medium, "manage", name="support")
    act(as_editor, medium, "manage", name="medium")
    assert medium.names == ["medium", "support"]


def test_a_stale_page_does_not_undo_anothers_rename(as_owner, as_editor, medium):
    typed = Fields(as_editor.get(f"/t/acme/profiles/{medium.pk}/manage/")).values | {"name": "mine"}
    act(as_owner, medium, "manage", name="theirs")
    refused = act(as_editor, medium, "manage", **typed)
    assert "Someone changed this to “theirs”" in words(refused)
    medium.refresh_from_db()
    assert medium.name == "theirs"
    assert "It is named mine" in words(act(as_editor, medium, "manage", **Fields(refused).values))


def test_an_archived_profile_is_served_but_not_changed(as_editor, api, medium):
    editor = Editor(as_editor, medium)
    assert "Callers still get" in words(act(as_editor, medium, "archive"))
    assert api.get("/api/v1/profiles/medium").status_code == 200
    assert "medium is archived" in words(editor.save(top_k="2"))
    assert working(medium).top_k == 5
    assert "medium is archived" in words(act(as_editor, medium, "manage", name="other"))
    assert TeamProfile.named(medium.team, "other") is None

    act(as_editor, medium, "archive", back="")
    editor.save()
    assert working(medium).top_k == 2


def test_an_export_and_the_answer_of_the_api_import_to_the_same_values(as_editor, api, team, medium):
    publish(as_editor, medium, fill_cap="33.3", memory_tiers="中核")
    import_file(as_editor, as_editor.get(f"/t/acme/profiles/{medium.pk}/export/").content)
    import_file(as_editor, b"\xef\xbb\xbf" + api.get("/api/v1/profiles/medium").content, name="fetched")
    expected = Profile(fill_cap=0.333, memory_tiers=("中核",))
    assert [TeamProfile.named(team, name).working for name in ("medium-2", "fetched")] == [expected] * 2


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b'{\n"top_k": 3,\n}', "Line 3 is not valid JSON"),
        (b'{"top_k": "3"}', "top_k: Expected a whole number"),
        (b'{"topk": 3}', "topk: There is no field with this name"),
        (b'{"fill_cap": 55}', "fill_cap: Must be above 0 and at most 1"),
        (b'{"follows_budget": "a\\u0000"}', "cannot be shown"),
        (b'{"name": "\\ud800"}', "not valid JSON"),
        (b"[]", "Expected an object"),
        (b"[" * 100_000, "BUDGETUI_MAX_NESTING"),
        ('{"name": "規程"}'.encode("shift_jis"), "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_import_says_why(as_editor, team, data, why):
    assert why in words(import_file(as_editor, data))
    assert TeamProfile.objects.filter(team=team).count() == 3


def test_an_import_that_names_what_the_team_lacks_says_so(as_editor):
    page = import_file(
        as_editor, json.dumps({"follows_budget": "Ads", "ranking_connection": "Local"}).encode()
    )
    assert "no budget named “Ads”" in words(page) and "no connection named “Local”" in words(page)


@job("tests.profiles_demo", serial_queue="calls")
def demo_job(run):
    demo.remove(run) if run.args["remove"] else demo.load(run, None)


def test_the_demo_loads_once_marks_the_charts_and_leaves_only_what_was_there(team, sample, run_jobs):
    for _ in range(2):
        enqueue(team, demo_job, title="Load", remove=False)
    run_jobs()
    today = team.today()
    markers = sorted(chain(*marker_hook(team, today - timedelta(100), today - timedelta(20))))
    assert [((today - marker.day).days, marker.label) for marker in markers] == [
        (50, "demo-support v2 published"),
        (20, "demo-support v3 published"),
    ]
    caps = [version.settings.fill_cap for version in TeamProfile.named(team, "demo-support").versions.all()]
    assert caps == sorted(set(caps)) and Sample.objects.count() == 5

    enqueue(team, demo_job, title="Remove", remove=True)
    run_jobs()
    assert list(Sample.objects.all()) == [sample] and TeamProfile.objects.filter(team=team).count() == 3
