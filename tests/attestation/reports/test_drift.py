import pytest

from tests.attestation.logs import ingest, line
from tests.attestation.reports.conftest import figures, link, on, words

pytestmark = pytest.mark.usefixtures("mid_december")

DRIFT = "/t/acme/drift/"
ALIAS = {"requestedModel": "gpt-4o", "servedModel": "gpt-4o-2024-08-06"}


@pytest.fixture(autouse=True)
def one_in_four_drifts(team):
    unverified = line(at="2026-11-11T12:00:00Z", requestedModel=None)
    ingest(team, [line(), *(line(**ALIAS) for _ in range(3)), unverified])


def rates(page):
    return {trace["name"]: trace["y"] for trace in figures(page)[0]["data"] if "name" in trace}


def test_the_rate_is_over_checked_calls_and_an_unchecked_day_has_none(as_viewer):
    page = as_viewer.get(DRIFT)
    assert "Another model answered 1 of 4 checked calls (25%). 1 more call could not be checked" in words(
        page
    )
    assert rates(page) == {"Drift": [0.25, None], "Threshold, 5%": [0.05, 0.05], "Unknown": [0]}
    assert len(as_viewer.get(link(page, "1 call")).context["calls"]) == 1


def test_a_spike_in_spend_is_marked_on_the_cost_and_not_on_the_drift(team, as_viewer):
    ingest(
        team, [call for day in range(12, 30) for call in on(11, day, 2, **ALIAS)] + on(11, 30, 200, **ALIAS)
    )
    spike = "An unusually expensive day"
    assert spike in words(as_viewer.get("/t/acme/")) and spike not in words(as_viewer.get(DRIFT))


def test_the_gates_settings_are_the_teams_and_reach_the_api(as_editor, api):
    page = as_editor.post(DRIFT, {"window": "4", "threshold": "25"}, follow=True)
    assert "The gate Passing" in words(page)
    assert api.get("/api/v1/gate").json()["ok"] is True
    page = as_editor.post(DRIFT, {"window": "4", "threshold": "25", "strict": "on"}, follow=True)
    assert "The gate Breached" in words(page)
    assert rates(page)["Any difference in spelling"][0] == 1


@pytest.mark.parametrize(
    "bad", [{"window": "0"}, {"threshold": "101"}, {"threshold": "NaN"}, {"window": "1e99"}]
)
def test_bad_settings_are_shown_and_not_saved(as_editor, bad):
    assert "errorlist" in as_editor.post(DRIFT, {"window": "9", "threshold": "50"} | bad).text
    assert "threshold of 5%" in words(as_editor.get(DRIFT))


def test_an_old_page_does_not_undo_anothers_settings(as_editor, as_owner):
    seen = as_editor.get(DRIFT).context["form"]["seen"].value()
    assert f'value="{seen}"' in as_editor.get(DRIFT).text
    as_owner.post(DRIFT, {"window": "500", "threshold": "25", "seen": seen})
    page = as_editor.post(DRIFT, {"window": "9", "threshold": "5", "seen": seen})
    assert "Someone changed this to “25”" in words(page) and "threshold of 25%" in words(page)


def test_a_viewer_is_offered_no_change(as_viewer):
    seen = words(as_viewer.get(DRIFT))
    assert "Gate settings" not in seen and "Make an alias" not in seen
    assert as_viewer.post(DRIFT, {"window": "9", "threshold": "50"}).status_code == 403


def test_an_expected_fallback_stays_in_the_money_and_leaves_the_gate(as_editor):
    address = link(as_editor.get(DRIFT), "Mark as expected")
    page = as_editor.post(address, as_editor.get(address).context["form"].initial, follow=True)
    assert page.request["PATH_INFO"] == DRIFT
    assert "The gate Passing" in words(page) and "Cheaper than estimated −$0.75" in words(page)
    assert (rates(page)["Drift"][0], rates(page)["Expected fallbacks"][0]) == (0, 0.25)


def test_a_route_can_be_made_an_alias(as_editor):
    address = link(as_editor.get(DRIFT), "Make an alias")
    page = as_editor.post(address, as_editor.get(address).context["form"].initial, follow=True)
    assert "None of 4 checked calls was answered by another model" in words(page)


def test_the_gates_count_leads_to_just_those_calls(team, as_editor):
    ingest(team, [line(at=f"2026-11-12T12:{minute:02}:00Z") for minute in range(50)])
    page = as_editor.post(DRIFT, {"window": "10", "threshold": "5"}, follow=True)
    calls = as_editor.get(link(page, "10 calls"))
    assert "10 calls cost $7.50" in words(calls)
    assert [call.time.minute for call in calls.context["calls"]] == list(range(49, 39, -1))


def test_an_expected_alias_does_not_trip_a_strict_gate(as_editor, api):
    as_editor.post(DRIFT, {"window": "4", "threshold": "25", "strict": "on"})
    as_editor.post("/t/acme/prices/expected/", {"requested": "gpt-4o", "served": "gpt-4o-2024-08-06"})
    assert api.get("/api/v1/gate").json()["served"] == {"claude-opus-4-8": 1}


def test_a_gate_breached_by_old_calls_still_offers_the_route(team, as_editor):
    ingest(team, [line(at="2026-12-14T12:00:00Z", requestedModel=None)])
    page = as_editor.get(f"{DRIFT}?from=2026-12-01")
    assert "claude-fable-5 → claude-opus-4-8 1 call Make an alias Mark as expected" in words(page)
