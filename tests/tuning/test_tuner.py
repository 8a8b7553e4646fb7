import json

import pytest

from budgetui.base.jobs.running import Run, cancel, enqueue
from budgetui.prompts.profiles import hooks
from budgetui.prompts.profiles.conditions import Conditions
from budgetui.prompts.profiles.drafts import add_version
from budgetui.prompts.tuning import demo, tasks
from budgetui.prompts.tuning.models import SampleSet, SetRequest, Tuning
from budgetui.prompts.tuning.search.rounds import Search
from budgetui.prompts.tuning.search.verdict import ENOUGH_GROUPS
from tests.conftest import drain_jobs
from tests.replay import made as agent
from tests.tuning.made import lookup, medium, upload, url, words

FEW = [lookup(n) for n in range(4)]


def tune(client, lines, profile):
    client.post(url("tune", upload(client, lines).pk), {"profile": profile.pk, "seed": 1})
    drain_jobs()
    return Tuning.objects.latest("pk")


def take(client, page):
    form = {"point": page.context["pick"].point.number, "seen": page.context["seen"]}
    return client.post(url("draft", page.context["tuning"].pk), form, follow=True)


def test_the_cheapest_that_keeps_95_percent_becomes_a_draft_with_its_evidence(as_editor, team):
    tuning = tune(as_editor, [lookup(n, documents=3) for n in range(2 * ENOUGH_GROUPS)], medium(team))
    page = as_editor.get(url("tuning", tuning.pk), {"keep": 95})
    pick = page.context["pick"]
    assert pick.point.seen.share_kept >= 0.95 and pick.after.tokens < pick.before.tokens / 2
    assert (pick.after.requests, pick.verdict.held.share) == (30, pick.point.unseen.share_kept)
    assert "too few to rely on" not in page.text and pick.differences
    current = next(trace for trace in page.context["chart"].traces if trace["name"] == "Version 1")
    assert (current["x"], current["y"]) == ([pick.before.cost_a_thousand], [1])

    editor = take(as_editor, page)
    profile = medium(team)
    assert profile.working == pick.point.profile != profile.published.settings
    assert "on 30 samples that the search did not see" in editor.text
    assert as_editor.get(profile.evidence[0]["link"]).context["pick"].point == pick.point


def test_few_requests_are_called_too_few_even_in_the_draft(as_editor, team):
    page = as_editor.get(url("tuning", tune(as_editor, FEW, medium(team)).pk))
    assert "The holdout has only 2 distinct contexts" in words(page)
    assert "too few to rely on" in take(as_editor, page).text


def test_copies_of_one_request_check_nothing(as_editor, team):
    page = as_editor.get(url("tuning", tune(as_editor, [lookup(1)] * 3, medium(team)).pk))
    assert "Too few samples to check anything" in page.text
    assert "no holdout to check it on" in take(as_editor, page).text


def test_a_profile_that_fails_on_the_unseen_samples_is_not_offered(as_editor, team):
    first = tune(as_editor, FEW, medium(team))
    for row in SetRequest.objects.filter(pk__in=[group[0] for group in first.search.survey.unseen]):
        row.marks = [item["text"] for item in row.request["items"]]
        row.save()
    page = as_editor.post(url("tune", first.sample_set_id), {"profile": medium(team).pk, "seed": 1})
    drain_jobs()
    page = as_editor.get(page.url)
    pick = page.context["pick"]
    assert (pick.after.share_kept, pick.skipped.unseen.share_kept) == (1, 0)
    assert "lost or cost more than version 1 on the holdout" in words(page)
    assert as_editor.get(page.request["PATH_INFO"], {"point": pick.skipped.number}).status_code == 200


def test_a_target_out_of_reach_is_said_to_be(as_editor, team):
    barred = [
        line | {"items": [i | {"slot": "memory", "tier": "old"} for i in line["items"]]} for line in FEW
    ]
    add_version(medium(team), medium(team).working.changed(memory_tiers=["new"]))
    tuning = tune(as_editor, barred, medium(team))
    assert (
        "No profile that was tried retains 95%" in as_editor.get(url("tuning", tuning.pk), {"keep": 95}).text
    )


def test_cutting_a_slot_with_no_marks_is_pointed_out(as_editor, team):
    talk = [
        {"role": role, "content": "We talked of this and that. " * 2} for role in ("user", "assistant")
    ] * 4
    tuning = tune(as_editor, [line | {"messages": talk + line["messages"]} for line in FEW], medium(team))
    assert "No marked passage is in history" in as_editor.get(url("tuning", tuning.pk)).text


def test_without_a_price_tokens_are_charted(as_editor, team):
    tuning = tune(as_editor, [line | {"model": "our-own", "window": 8000} for line in FEW], medium(team))
    page = as_editor.get(url("tuning", tuning.pk))
    assert page.context["chart"].title == "Tokens a sample and Evidence kept"
    assert "A model has no price" in page.text
    tried, _, published, _ = page.context["chart"].traces
    assert tried["x"][0] == pytest.approx(published["x"][0])


def test_no_connection_is_ever_asked(as_editor, team, monkeypatch):
    monkeypatch.setattr(hooks.model_methods, "additions", [lambda *_: pytest.fail("A connection was asked.")])
    tuning = tune(as_editor, FEW, medium(team, ranking_connection="paid", summary_connection="paid"))
    assert "Nothing is spent here" in as_editor.get(url("tuning", tuning.pk)).text
    assert {point.profile.min_score for point in tuning.search.points} == {None}


def test_someone_elses_edit_is_never_undone_unseen(as_editor, team):
    address = url("tuning", tune(as_editor, FEW, medium(team)).pk)
    page = as_editor.get(address)
    medium(team, layout="cache", budget_floor=0.5)
    assert "was changed after you opened this page" in take(as_editor, page).text
    page = as_editor.get(address)
    assert "Layout" in [str(change.label) for change in page.context["overwritten"]]
    take(as_editor, page)
    assert (medium(team).working.layout, medium(team).working.budget_floor) == ("attention", 0.5)
    assert as_editor.get(address).context["overwritten"] == []


def test_a_cancelled_search_continues_to_the_same_end(as_editor, team, monkeypatch):
    whole = tune(as_editor, FEW, medium(team)).search
    advance, calls = Search.advance, []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == 6:
            cancel(Tuning.objects.latest("pk").job)
        advance(*arguments)

    monkeypatch.setattr(tasks, "SECONDS_A_STEP", 0)
    monkeypatch.setattr(Search, "advance", counted)
    stopped = tune(as_editor, FEW, medium(team))
    assert (stopped.search.round, stopped.search.position) == (2, 1)
    assert "It was cancelled" in as_editor.get(url("tuning", stopped.pk)).text
    as_editor.post(url("continue-tuning", stopped.pk))
    drain_jobs()
    points = Tuning.objects.get(pk=stopped.pk).search.points
    assert [(p.profile, p.seen, p.unseen) for p in points] == [
        (p.profile, p.seen, p.unseen) for p in whole.points
    ]


def test_a_search_can_be_cancelled_from_its_page(as_editor, team):
    made = upload(as_editor, FEW)
    page = as_editor.post(url("tune", made.pk), {"profile": medium(team).pk, "seed": 1}, follow=True)
    assert "<progress" in page.text
    assert (
        "Stopped at 0%" in as_editor.post(url("cancel-tuning", page.context["tuning"].pk), follow=True).text
    )


def test_a_set_that_does_not_fit_fails_with_the_reason(as_editor, team):
    odd = lookup(1, items=[item | {"slot": "examples"} for item in lookup(1)["items"]])
    page = as_editor.get(url("tuning", tune(as_editor, [odd], medium(team)).pk))
    assert "No sample fits this profile. The profile has no slot" in page.text


def test_a_drafts_evidence_outlives_the_set(as_editor, team):
    tuning = tune(as_editor, FEW, medium(team))
    take(as_editor, as_editor.get(url("tuning", tuning.pk)))
    as_editor.post(url("delete", tuning.sample_set_id))
    assert "Its set has been deleted" in as_editor.get(medium(team).evidence[0]["link"]).text


def test_a_draft_is_searched_from_but_the_published_version_is_the_measure(as_editor, team):
    lines = [
        lookup(n) | {"must_survive": [item["text"] for item in lookup(n)["items"][:2]]} for n in range(4)
    ]
    page = as_editor.get(url("tuning", tune(as_editor, lines, medium(team, top_k=1, lend_spare=False)).pk))
    pick = page.context["pick"]
    assert (pick.start.profile, pick.before.share_kept) == (medium(team).published.settings, 1)
    assert pick.point.seen.share_kept == 1
    draft = as_editor.get(url("tuning", page.context["tuning"].pk), {"point": 1})
    assert "in 0% of marked samples, and version 1 in 100%" in take(as_editor, draft).text


def test_transcripts_alone_are_enough_to_tune_on_their_replayed_cost(as_editor, team):
    def own(n):
        body = agent.run(steps=12) | {"usage": [{"output_tokens": 200}] * 12}
        return json.loads(json.dumps(body).replace("handler", f"module{n}"))

    published = medium(team).published.settings
    page = as_editor.get(url("tuning", tune(as_editor, [own(0), own(1)], medium(team)).pk))
    pick, conditions = page.context["pick"], Conditions(team)
    player = conditions.player(
        SetRequest.objects.get(pk=pick.search.survey.unseen[0][0]).case(conditions).conversation
    )
    before, after = player.under(published), player.under(pick.point.profile)
    assert (pick.before.cost, pick.after.cost) == (before.cost, after.cost)
    assert after.cost < before.cost and after.steps_seeing == before.steps_seeing > 0
    assert "less than version 1 (prompt cache included). With the output, that is" in words(page)


def test_a_search_that_the_first_release_left_unfinished_begins_again(as_editor, team):
    whole = tune(as_editor, FEW, medium(team))
    Tuning.objects.update(
        finished=False,
        money_left=None,
        bills_reading_again=False,
        version=None,
        state=whole.state | {"points": []},
    )
    as_editor.post(url("continue-tuning", whole.pk))
    drain_jobs()
    assert Tuning.objects.get().search == whole.search


def test_odd_addresses(as_editor, team):
    address = url("tuning", tune(as_editor, FEW, medium(team)).pk)
    queries = ["point=0", "keep=0", "keep=100", "keep=NaN", "keep=101", "point=x", "point=999999"]
    assert [as_editor.get(f"{address}?{query}").status_code for query in queries] == [200] * 6 + [404]


def test_the_demo_set_is_large_enough_and_goes_with_the_demo(as_editor, editor, team):
    own = upload(as_editor, FEW)
    job = enqueue(team, tasks.check_set, title="Demo")
    type(job).objects.filter(pk=job.pk).update(state="running")
    for _ in range(2):
        demo.load(Run(job), editor)
    made = SampleSet.objects.get(demo=True)
    found = tasks.survey(
        ((row.pk, row.case(Conditions(team))) for row in made.requests.all()),
        [(medium(team).working, None)],
        1,
    )
    assert len(found.unseen) >= 2 * ENOUGH_GROUPS and set(found.marked_slots) == {"retrieval", "history"}
    assert made.name in as_editor.get(url("sets")).text
    demo.remove(Run(job))
    assert list(SampleSet.objects.all()) == [own]


def test_a_sample_with_no_price_is_left_out_and_named(as_editor, team):
    lines = [*FEW, lookup(9, model="our-own", window=8000)]
    page = as_editor.get(url("tuning", tune(as_editor, lines, medium(team)).pk))
    assert page.context["pick"].after.cost > 0
    assert "1 sample is left out, because its model has no price. <br>Line 5: our-own" in words(page)


def test_a_second_pick_is_set_beside_what_callers_have(as_editor, team):
    tuning = tune(as_editor, FEW, medium(team))
    first, second = tuning.search.offer(), tuning.search.points[0]
    add_version(medium(team), first.profile)
    page = as_editor.get(url("tuning", tuning.pk), {"point": second.number})
    assert page.context["pick"].before == first.unseen
    assert "more than version 2" in take(as_editor, page).text

    add_version(medium(team), first.profile.changed(output_reserve=77))
    page = as_editor.get(url("tuning", tuning.pk))
    assert "Callers now have version 3, which this search did not measure" in take(as_editor, page).text


def test_a_search_of_an_earlier_release_keeps_its_profiles_as_they_were(as_editor, team):
    state = tune(as_editor, FEW, medium(team)).state
    for point in state["points"]:
        for name in ("history_tokens", "keep_working_set", "skip_repeats", "prompt_cache"):
            del point["profile"][name]
    Tuning.objects.update(state=state, bills_reading_again=False)
    page = as_editor.get(url("tuning", Tuning.objects.get().pk))
    picked = page.context["pick"].point.profile
    assert (picked.history_tokens, picked.skip_repeats) == (None, False)
    assert "did not bill an agent for reading again" in words(page)
