from datetime import timedelta
from decimal import Decimal as D

import pytest
from django.urls import reverse
from django.utils import timezone

from attestation.alerts import digest
from attestation.alerts.checking import check
from attestation.alerts.models import Alert, Channel, Delivery
from attestation.hooks import tag_erased
from attestation.reports.hooks import Urgency
from budgetui.server.demo import tasks
from tests.attestation.conversations.chats import NOON, chat, ordinary_days
from tests.attestation.logs import ingest, line
from tests.attestation.reports.conftest import link, words

DAY = timedelta(days=1)
EVE = NOON - DAY  # a Monday


@pytest.fixture
def at(monkeypatch):
    return lambda now: monkeypatch.setattr(timezone, "now", lambda: now)


def loop(began=NOON, steps=100):
    return list(chat("loop", began, steps, size=500_000, service="chat", release="r1"))


def broken(**tags):
    for n in range(10):
        yield from chat(
            f"b-{n}", NOON, fault="changed", size=112_000, service=("chat", "code")[n % 2], **tags
        )


def on_opus():
    for call in ordinary_days(NOON, 1, lambda _: 20):
        yield call | dict.fromkeys(("requestedModel", "servedModel"), "claude-opus-4-8")


SPIKES = {
    "a conversation": (lambda: [*loop(), *ordinary_days(NOON, 1)], ["conversation:loop", "service:chat"]),
    "a tag's value": (lambda: broken(release="r2"), ["release:r2", "cache:changed"]),
    "the cache": (lambda: broken(release="r1"), ["cache:changed"]),
    "a model": (on_opus, ["model:claude-opus-4-8"]),
    "more of everything": (lambda: ordinary_days(NOON, 1, lambda _: 40), []),
}


@pytest.mark.parametrize(("calls", "causes"), SPIKES.values(), ids=SPIKES)
def test_a_spike_says_what_made_it(team, api, as_viewer, calls, causes):
    ingest(team, [*ordinary_days(EVE), *calls()])
    [spike] = api.get("/api/v1/spikes").json()
    assert (spike["day"], D(spike["usual"]), spike["causes"]) == ("2026-11-10", D("4.5735"), causes)
    assert spike["actual"] == api.get("/api/v1/report?from=2026-11-10").json()["actual"]
    assert api.get("/api/v1/spikes?from=2026-11-10&to=2026-11-10").json() == [spike]
    page = as_viewer.get(link(as_viewer.get("/t/acme/"), "An unusually expensive day"))
    hours = page.context["hours"]
    assert sum(sum(trace["y"]) for trace in hours.traces) == D(spike["actual"])
    assert [as_viewer.get(url).status_code for _, url, *_ in page.context["causes"]] == [200] * len(causes)


@pytest.mark.parametrize(
    "a_day",
    [lambda day: 10, lambda day: round(3 * 1.08**day), lambda day: 30 if day % 7 == 0 else 6],
    ids=["weekends", "steady growth", "a weekly job"],
)
def test_what_is_regular_is_no_spike(team, api, a_day):
    ingest(team, ordinary_days(NOON, 35, a_day))
    assert api.get("/api/v1/spikes").json() == []


def test_an_undated_log_is_no_spike(team, api):
    ingest(team, ordinary_days(NOON))
    ingest(team, [line(at=None) for _ in range(50)], day=NOON.date())
    assert api.get("/api/v1/spikes").json() == []


def test_a_spike_is_urgent_for_a_week_and_stays_listed_and_on_the_charts(team, as_viewer, at):
    ingest(team, [*ordinary_days(NOON), *loop()])
    at(NOON + 4 * DAY)
    text = words(as_viewer.get("/t/acme/"))
    assert (
        text.index("Spend spiked on 10 Nov")
        < text.index("“conversation: loop”")
        < text.index("Spend in 30 days")
    )
    at(NOON + 8 * DAY)
    lead = as_viewer.get("/t/acme/").context["lead"]
    assert (lead.kind, lead.urgency) == ("spike-2026-11-10", Urgency.NONE)
    listed = as_viewer.get("/t/acme/explore/spikes/")
    [spike] = listed.context["spikes"]
    assert spike["usual"] == "$4.57" and link(listed, "10 Nov 2026") == lead.url
    assert lead.text == f"Spend spiked on 10 Nov to {spike['cost']}, {spike['times']} times the usual $4.57."
    assert f"The day reached {spike['cost']}" in words(as_viewer.get(lead.url))
    assert as_viewer.get("/t/acme/explore/").context["stacked_chart"].traces[-1]["x"] == ["10 Nov"]


def kinds():
    return sorted(
        Alert.objects.filter(kind__regex="spike|runaway", quiet=False).values_list("kind", flat=True)
    )


def test_a_running_loop_and_its_day_are_each_told_once(team, as_viewer, at):
    at(NOON + timedelta(minutes=9))
    calls = loop()
    ingest(team, [*ordinary_days(EVE), *calls[:2]])
    assert kinds() == []
    for part in (calls[2:90], calls[90:]):
        ingest(team, part)
    at(NOON + timedelta(hours=2))
    ingest(team, loop(timezone.now(), 3))
    assert kinds() == ["runaway_conversation", "spike"]
    for alert in Alert.objects.all():
        assert "loop" in alert.title + alert.detail and "loop" in words(as_viewer.get(alert.path))
    at(NOON + 5 * DAY)
    check(team)
    assert not Alert.objects.filter(kind__regex="spike|runaway", ended_at=None).exists()
    tag_erased(team, "conversation", "loop")
    assert "loop" not in str(list(Alert.objects.values()))


def test_the_demo_neither_hides_nor_silences_the_teams_own_loop(team, as_editor, run_jobs, at, monkeypatch):
    monkeypatch.setattr(tasks, "APPS", [tasks.reports, tasks.alerts])
    at(NOON + timedelta(minutes=9))
    as_editor.post("/t/acme/demo/load/")
    run_jobs()
    ingest(team, [*ordinary_days(EVE), *loop()])
    sent = Alert.objects.filter(kind__regex="spike|runaway", quiet=False, demo=False)
    told = {alert.kind: alert.title + alert.detail for alert in sent}
    assert (len(sent), "“loop”" in told["runaway_conversation"]) == (2, True)
    assert "“conversation: loop”" in told["spike"] and "the usual $4.57" in told["spike"]


@pytest.mark.parametrize(("later", "told"), [(timedelta(hours=3), ["spike"]), (5 * DAY, [])])
def test_a_conversation_that_has_ended_and_old_logs_raise_nothing(team, at, later, told):
    at(NOON + later)
    ingest(team, [*ordinary_days(NOON), *loop()])
    assert kinds() == told


def test_the_digest_goes_once_a_week_to_a_team_that_asked(team, other_team, as_editor, at):
    ingest(team, [*ordinary_days(EVE), *broken(release="r2")])
    for each in (team, other_team):
        Channel.objects.create(team=each, kind=Channel.Kind.EMAIL, label="finance@example.com")
    as_editor.post("/t/acme/alerts/digest/", {"wanted": "yes"})
    for hours in (0, 5):
        at(NOON + 6 * DAY + timedelta(hours=hours))
        digest.send_digests()
    [sent] = [delivery.alert for delivery in Delivery.objects.all()]
    assert (sent.team, sent.title) == (team, "Your week: 9 November 2026 to 15 November 2026")
    assert sent.detail.startswith(
        "70 calls cost $25.95. The week before cost $25.61. Cache misses wasted $15.66."
    )
    assert "“release: r2”" in sent.detail
    as_editor.post("/t/acme/alerts/digest/", {})
    at(NOON + 14 * DAY)
    digest.send_digests()
    assert Delivery.objects.count() == 1


def test_unknown_usage_is_marked_beside_each_sum(team, api, as_owner):
    unknown = line(at=NOON.isoformat(), inputTokens=None, outputTokens=None, tags={"conversation": "loop"})
    ingest(team, [*ordinary_days(NOON - 14 * DAY, 14), *loop(), unknown])
    [spike], day = api.get("/api/v1/spikes").json(), f"?from={NOON.date()}&to={NOON.date()}"
    assert spike["usage_unknown_calls"] == api.get("/api/v1/savings").json()["usage_unknown_calls"] == 1
    assert "The day reached ≥ $" in words(as_owner.get(f"/t/acme/explore/day/{day}"))
    assert "1 conversation cost at least $" in words(
        as_owner.get(reverse("conversations:list", args=["acme"]) + day)
    )
