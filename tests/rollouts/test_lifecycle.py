"""Starting, raising and ending a rollout, by the API and on the pages."""

import pytest
from bs4 import BeautifulSoup

from attestation.alerts.models import Alert
from budgetui import allocate
from budgetui.base.teams.models import AuditEvent
from budgetui.client.rollouts import CANDIDATE, CONTROL
from budgetui.context.profile import BUILT_IN
from budgetui.prompts.profiles import drafts, library
from budgetui.prompts.profiles.drafts import sealed
from budgetui.prompts.rollouts.models import Rollout, sending_everything
from tests.attestation.logs import ingest
from tests.client.provider import long_chat
from tests.profiles.pages import words
from tests.rollouts.conftest import URL, call, post, report, start, traffic

PROFILE = "/api/v1/profiles/medium"


def put(api, body, address=PROFILE):
    return api.put(address, body, content_type="application/json")


def allocated(api, **request):
    return post(api, "/api/v1/allocate", {"model": "gpt-4o", "messages": long_chat(3)} | request).json()


def audited():
    return [event.text for event in AuditEvent.objects.filter(topic="profiles").order_by("pk")]


def test_put_publishes_an_exported_profile_once(api, other_api, as_editor, medium):
    exported = as_editor.get(f"/t/acme/profiles/{medium.pk}/export/").json() | {"top_k": 2}
    assert [put(api, exported).json()["version"] for _ in range(2)] == [2, 2]
    assert put(api, api.get(PROFILE).json() | {"top_k": 1}).json()["version"] == 3
    assert other_api.get(PROFILE).json()["version"] == 1
    made = put(api, exported, "/api/v1/profiles/support")
    assert (made.status_code, made.json()["name"], made.json()["top_k"]) == (201, "support", 2)
    assert audited()[0] == "Published version 2 of medium"
    for bad in ({}, [], {"topk": 1}, {"fill_cap": 7}, {"base": "none"}, {"follows_budget": "a\0"}):
        assert put(api, bad).status_code == 422
    assert put(api, exported, "/api/v1/profiles/a%20b").status_code == 422


@pytest.mark.parametrize(
    "bad",
    [
        *({"share": share} for share in (0, -1, 1.5, 50, "half", True, None)),
        *({"profile": fields} for fields in ({"topk": 1}, {"top_k": -1}, "high", None)),
        {"control": "other"},
        {"shares": 0.5},
    ],
)
def test_bad_terms_start_nothing(api, bad):
    assert post(api, URL, {"profile": {}, "share": 0.5} | bad).status_code == 422
    assert [api.get(URL).status_code, api.delete(URL).status_code] == [404, 404]


def test_only_a_client_that_asks_is_told_of_a_rollout(api):
    before = api.get(f"{PROFILE}?fields=all")
    start(api)
    assert api.get(f"{PROFILE}?fields=all", headers={"If-None-Match": before["ETag"]}).status_code == 304
    told = api.get(f"{PROFILE}?rollout=true").json()["rollout"]
    assert (told["share"], told["control"], told["candidate"]["top_k"]) == (0.5, before.json(), 2)


def test_nothing_changes_the_arms_while_it_runs(api, as_editor, editor, medium, rollout):
    assert put(api, {"top_k": 1}).status_code == 409
    for change in ({"profile": {"top_k": 3}}, {"control": "none"}, {"share": 0.2}):
        assert post(api, URL, {"profile": {"top_k": 2}, "share": 0.6} | change).status_code == 409
    drafts.save(medium, medium.working.changed(top_k=1), seen=medium.working, user=editor)
    page = as_editor.post(f"/t/acme/profiles/{medium.pk}/publish/", {"seen": sealed(medium.working)})
    assert "Not published. medium has a rollout running." in words(page)
    assert (api.get(PROFILE).json()["version"], api.get(URL).json()["share"]) == (1, 0.5)


def test_allocate_keeps_each_conversation_in_its_arm_and_counts_its_logged_calls(team, api, rollout):
    def arms():
        return [allocated(api, conversation=n)["profile"]["arm"] for n in range(30)]

    first = arms()
    assert first == [rollout.split.place(str(n)).arm for n in range(30)] and len(set(first)) == 2
    start(api, share=1)
    assert arms() == first and allocated(api, conversation="new")["profile"]["arm"] == CANDIDATE
    assert allocated(api)["profile"] == {
        "name": "medium",
        "version": 1,
        "arm": CONTROL,
        "remaining_budget": None,
    }
    assert "arm" not in allocated(api, conversation="new", profile={"base": "medium", "top_k": 1})["profile"]
    ingest(team, [call(str(n)) for n in range(30)])
    assert api.get(URL).json()["candidate"]["conversations"] == first.count(CANDIDATE)


def test_raising_the_share_moves_no_conversation_even_one_that_is_heard_of_later(api, rollout):
    arms = traffic(rollout, 100)
    raised = start(api, share=0.9)
    assert {name: raised.split.place(name).arm for name in arms} == arms
    arms |= traffic(rollout, 100, prefix="late")
    raised.refresh_from_db()
    assert {name: raised.split.place(name).arm for name in arms} == arms
    assert audited()[-1] == "Raised the rollout of medium to 90% of conversations"


def test_finishing_publishes_the_candidate_and_the_result_stays_with_it(api, as_viewer, medium, rollout):
    traffic(rollout)
    running, ended = api.get(URL).json(), api.post(f"{URL}/finish").json()
    assert (ended["state"], ended["version"], api.get(PROFILE).json()["top_k"]) == ("finished", 2, 2)
    traffic(rollout, ratio=5, prefix="later")
    assert api.get(URL).json() == ended and ended["cost_change"] == running["cost_change"]
    assert running["summary"] in words(as_viewer.get(f"/t/acme/profiles/{medium.pk}/versions/"))
    assert audited()[1:] == [
        f"Finished the rollout of medium. {ended['summary']}",
        "Published version 2 of medium",
    ]
    assert api.post(f"{URL}/finish").status_code == 404


def test_rolling_back_gives_everyone_the_control(api):
    start(api)
    assert api.delete(URL).status_code == 204
    served = api.get(f"{PROFILE}?rollout=true").json()
    assert (served["version"], served["top_k"], "rollout" in served) == (1, 5, False)

    chat = long_chat(40)
    put(api, {"max_tokens": 3000})
    start(api, control="none")
    assert allocated(api, messages=chat)["messages"] == chat
    api.delete(URL)
    assert (allocated(api, messages=chat)["messages"], api.get(PROFILE).json()["version"]) == (chat, 3)
    assert audited()[-2] == "Rolled back the rollout of medium. It ended too early to tell."


@pytest.mark.parametrize("example", library.EXAMPLES)
def test_sending_everything_leaves_nothing_out(team, example):
    request = library.example(team, example).request
    given = {key: request[key] for key in ("model", "messages", "system", "tools", "items") if key in request}
    fitted = allocate(**given, profile=sending_everything(BUILT_IN["high"]), window=400_000)
    assert not fitted.messages.origin.changed
    assert "items" in given or (fitted.messages, fitted.system) == (given["messages"], given.get("system"))


def test_a_worse_candidate_raises_each_alert_once_until_it_is_rolled_back(api, rollout, run_jobs):
    arms = traffic(rollout, 300, ratio=1.5)
    report(api, {name: arm == CONTROL or n % 2 == 0 for n, (name, arm) in enumerate(arms.items())})
    traffic(rollout, 10, ratio=1.5, prefix="more")
    raised = {alert["kind"]: alert for alert in api.get("/api/v1/alerts?open=true").json()}
    assert raised.keys() == {"rollout_cost", "rollout_success"}
    assert raised["rollout_cost"]["title"] == "The candidate of medium is more expensive"
    assert (
        "more expensive" in api.get(URL).json()["summary"]
        and "points lower" in api.get(URL).json()["summary"]
    )
    api.delete(URL)
    run_jobs()
    assert [bool(alert.ended_at) for alert in Alert.objects.all()] == [True, True]


def test_a_cheaper_candidate_raises_no_alert(rollout):
    traffic(rollout)
    assert not Alert.objects.exists()


def test_the_pages_take_a_draft_from_publish_to_everyone(api, as_editor, as_viewer, editor, medium):
    drafts.propose(medium, {"top_k": 2}, user=editor, explanation="The tuner picked it.", link="/why/")
    tab = f"/t/acme/profiles/{medium.pk}/rollout/"
    assert f'class="btn primary" href="{tab}"' in " ".join(
        as_editor.get(f"/t/acme/profiles/{medium.pk}/publish/").text.split()
    )
    seen = BeautifulSoup(as_editor.get(tab).text, "html.parser").select_one("[name=seen]")["value"]
    terms = {"percent": "20", "control": "published", "note": "Fewer articles"}
    stale = as_editor.post(tab, terms | {"seen": sealed(BUILT_IN["low"])})
    assert "Nothing was changed." in words(stale) and not Rollout.objects.exists()
    terms["seen"] = seen
    assert "Ensure this value" in words(as_editor.post(tab, terms | {"percent": "0"}))

    address = as_editor.post(tab, terms)["Location"]
    assert "20% of conversations get the candidate" in words(as_viewer.get(address))
    assert "Rollout running" in words(as_viewer.get("/t/acme/profiles/"))
    assert "can only be raised" in words(as_editor.post(address, {"percent": "10"}, follow=True))
    as_editor.post(address, {"percent": "50"})
    traffic(Rollout.objects.get())
    assert api.get(URL).json()["summary"] in words(as_viewer.get(address))

    assert "Everyone then got the candidate, as version 2" in words(
        as_editor.post(f"{address}finish/", follow=True)
    )
    medium.refresh_from_db()
    version = medium.published
    assert (medium.draft, version.note, version.evidence[0]["link"]) == (None, "Fewer articles", "/why/")
    assert "already ended" in words(as_editor.post(f"{address}roll-back/", follow=True))


def test_an_archived_profiles_rollout_can_still_be_rolled_back(api, medium, rollout):
    type(medium).objects.filter(pk=medium.pk).update(archived=True)
    assert [api.post(f"{URL}/finish").status_code, api.delete(URL).status_code] == [409, 204]


def test_the_demo_has_a_finished_rollout_and_a_running_one_and_takes_both_away(api, as_owner, run_jobs):
    as_owner.post("/t/acme/demo/load/")
    run_jobs()
    finished, running = (
        api.get(f"/api/v1/profiles/demo-{name}/rollout").json() for name in ("support", "assistant")
    )
    assert (finished["state"], finished["version"], running["state"]) == ("finished", 3, "running")
    assert "cheaper" in finished["summary"] and "with success within" in finished["summary"]
    assert running["summary"].startswith("Too early to tell") and not running["warnings"]
    api.post("/api/v1/profiles/demo-assistant/rollout/finish")
    as_owner.post("/t/acme/demo/remove/")
    run_jobs()
    assert not Rollout.objects.exists() and api.get("/api/v1/profiles/demo-assistant").status_code == 200
