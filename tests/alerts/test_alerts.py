from datetime import timedelta

import pytest
from django.urls import reverse

from attestation.alerts.editing import save_budget
from attestation.alerts.models import Alert, Budget
from attestation.storage.serial_queue import CALLS_QUEUE
from attestation.storage.uploads import accept, delete
from budgetui.base.jobs.execution import execute
from budgetui.base.jobs.models import Job
from tests.attestation.logs import ingest, log_file
from tests.live.sending import send


def open_kinds():
    return sorted(Alert.objects.filter(ended_at=None).values_list("kind", flat=True))


def unpriced(clock, model, **options):
    return clock.calls(requestedModel=model, servedModel=model, **options)


def test_the_gate_tells_of_each_breach_and_recovery_once(team, clock, told):
    ingest(team, clock.calls(drifted=True))
    ingest(team, clock.calls(drifted=True))
    clock.advance(minutes=10)
    assert told() == ["The drift gate is breached"]
    ingest(team, clock.calls(38))
    ingest(team, clock.calls())
    assert (told(), open_kinds()) == (["The drift gate passes again"], [])
    ingest(team, clock.calls(drifted=True))
    assert told() == ["The drift gate is breached"]


def test_a_new_threshold_is_checked_at_once(team, clock, told, run_jobs, as_owner):
    ingest(team, clock.calls(drifted=True) + clock.calls(29))
    as_owner.post("/t/acme/drift/", {"window": 500, "threshold": 1})
    run_jobs()
    assert told() == ["The drift gate is breached"]


def test_deleting_every_call_is_no_recovery_and_no_silence(team, clock, told, run_jobs):
    upload = ingest(team, clock.calls(drifted=True))
    told()
    delete(upload)
    run_jobs()
    clock.advance(days=3)
    assert (told(), open_kinds()) == ([], [])


def test_files_uploaded_together_are_judged_together(team, clock, told, run_jobs):
    for lines in (clock.calls(drifted=True), clock.calls(30), clock.calls(3, drifted=True), clock.calls(99)):
        accept(team, log_file(lines))
    run_jobs()
    assert (told(), Alert.objects.count()) == ([], 0)


def test_old_logs_are_shown_but_tell_nobody_until_recent_ones_agree(team, clock, told):
    Budget.objects.create(team=team, name="All", cents=1000)
    for days_ago, count, drifted in [(90, 20, True), (60, 500, False), (30, 100, True)]:
        ingest(team, clock.calls(count, days_ago=days_ago, drifted=drifted))
        ingest(team, unpriced(clock, f"acme-{days_ago}", days_ago=days_ago))
    clock.advance(days=3)
    assert (told(), open_kinds()) == ([], ["gate_breached", "unpriced_model"])
    ingest(team, unpriced(clock, "acme-30"))
    assert told() == ["acme-30 has no price"]
    ingest(team, clock.calls(drifted=True))
    assert told() == ["The drift gate is breached"]


@pytest.mark.parametrize("days_ago", [2, 30])
def test_a_breach_that_a_deletion_uncovers_is_shown_and_not_sent(team, clock, told, run_jobs, days_ago):
    clean = ingest(team, clock.calls(500))
    ingest(team, clock.calls(50, days_ago=days_ago, drifted=True) + clock.calls(5))
    delete(clean)
    run_jobs()
    clock.advance(minutes=10)
    ingest(team, clock.calls())
    assert (told(), open_kinds()) == ([], ["gate_breached"])
    ingest(team, clock.calls(drifted=True))
    assert told() == ["The drift gate is breached"]


def test_live_calls_share_one_check(team, clock, told, api, run_jobs):
    for _ in range(3):
        send(api, clock.calls(drifted=True))
        execute(Job.objects.get(serial_queue=CALLS_QUEUE).pk)
    assert Job.objects.get().not_before == clock.now + timedelta(seconds=1)
    run_jobs()
    assert told() == ["The drift gate is breached"]


def test_a_budget_tells_of_80_and_100_percent_once_each_and_starts_again_next_month(team, clock, told):
    Budget.objects.create(team=team, name="All", cents=750)
    heard = []
    for count in (7, 1, 1, 1, 1):
        ingest(team, clock.calls(count))
        heard.append(told())
    assert heard == [[], ["The budget “All” has passed 80%"], [], ["The budget “All” is used up"], []]
    clock.advance(days=21)
    assert open_kinds() == ["logs_stopped"]
    ingest(team, clock.calls(20))
    assert [title for title in told() if "budget" in title] == ["The budget “All” is used up"]


def test_raising_a_spent_budget_a_little_is_no_news(team, clock, told, run_jobs):
    budget = Budget.objects.create(team=team, name="All", cents=750)
    ingest(team, clock.calls(10))
    told()
    budget.cents = 800
    save_budget(budget, "A test")
    run_jobs()
    assert (told(), open_kinds()) == ([], ["budget_80"])


def test_a_forecast_that_wavers_tells_once(team, clock, told):
    Budget.objects.create(team=team, name="All", cents=4400)
    ingest(team, [call for ago in range(10) for call in clock.calls(1 + 2 * (ago % 2), days_ago=ago)])
    assert told() == ["The budget “All” is forecast to run out"]
    for count in (1, 1, 5, 1):
        clock.advance(days=1)
        ingest(team, clock.calls(count))
    assert (told(), open_kinds()) == (["Spend spiked on 13 November 2026"], ["budget_forecast", "spike"])


def test_unpriced_models_that_appear_together_share_one_alert(team, clock, told, as_editor, run_jobs):
    ingest(team, [call for n in range(30) for call in unpriced(clock, f"acme-{n}")])
    ingest(team, unpriced(clock, "acme-1"))
    assert told() == ["30 models have no price"]
    ingest(team, unpriced(clock, "new-model"))
    assert told() == ["new-model has no price"]
    rate = {"model": "new-model", "input": "1", "output": "2", "service": "standard"}
    assert as_editor.post(reverse("prices:add_rate", args=["acme"]), rate).status_code == 302
    run_jobs()
    assert (told(), open_kinds()) == ([], ["unpriced_model"])


def test_logs_that_stop_and_resume(team, clock, told):
    ingest(team, clock.calls())
    clock.advance(hours=35)
    assert told() == []
    clock.advance(hours=2)
    ingest(team, clock.calls(days_ago=20))
    assert told() == ["Logs have stopped arriving"]
    ingest(team, clock.calls())
    assert (told(), open_kinds()) == (["Logs are arriving again"], [])


def test_calls_from_the_future_hide_neither_drift_nor_silence(team, clock, told, api):
    ingest(team, clock.calls(500, days_ago=-13_000))
    ingest(team, clock.calls(3, drifted=True) + clock.calls(requestedModel=None))
    assert (told(), api.get("/api/v1/gate").json()["calls"]) == (["The drift gate is breached"], 3)
    clock.advance(days=2)
    assert told() == ["Logs have stopped arriving"]


def test_the_alert_for_stopped_logs_can_be_turned_off(team, clock, told, as_editor, run_jobs):
    ingest(team, clock.calls())
    as_editor.post("/t/acme/alerts/", {"hours": 0})
    run_jobs()
    clock.advance(days=5)
    assert told() == []


def test_alerts_are_in_the_pages_and_the_api_of_their_team_alone(team, clock, as_viewer, api, other_api):
    ingest(team, clock.calls(drifted=True))
    ingest(team, clock.calls(38) + unpriced(clock, "<b>acme</b>"))
    for page in ("/t/acme/", "/t/acme/alerts/"):
        assert "&lt;b&gt;acme&lt;/b&gt; has no price" in as_viewer.get(page).text
    assert [alert["kind"] for alert in api.get("/api/v1/alerts?open=true").json()] == ["unpriced_model"]
    assert {alert["kind"] for alert in api.get("/api/v1/alerts?open=false").json()} == {
        "gate_breached",
        "gate_recovered",
    }
    assert other_api.get("/api/v1/alerts").json() == []
