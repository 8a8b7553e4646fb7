from datetime import UTC, datetime

import pytest

from attestation.alerts.budgets import statuses
from attestation.alerts.models import Alert, Budget
from attestation.bills.models import Bill
from budgetui.server.demo import tasks
from tests.attestation.logs import ingest


def test_the_demo_shows_bills_budgets_and_alerts_sends_nothing_and_leaves_nothing(
    team, told, as_editor, api, run_jobs, clock, monkeypatch
):
    monkeypatch.setattr(tasks, "APPS", [app for app in tasks.APPS if app.__name__.startswith("attestation.")])
    clock.now = datetime.now(UTC)
    own = Budget.objects.create(team=team, name="Ours", cents=100)
    as_editor.post("/t/acme/demo/load/")
    run_jobs()
    causes = {share["cause"] for share in api.get("/api/v1/bills/check").json()["causes"]}
    assert causes >= {"unlogged", "unpriced", "cache_unknown", "other_charges", "discount", "unexplained"}
    kinds = set(Alert.objects.values_list("kind", flat=True))
    assert kinds >= {"gate_breached", "gate_recovered", "spike", "runaway_conversation"}
    clock.advance(days=3)
    as_editor.post("/t/acme/demo/remove/")
    run_jobs()
    assert told() == []
    assert (list(Budget.objects.all()), Alert.objects.count(), Bill.objects.count()) == ([own], 0, 0)


@pytest.mark.parametrize("day", [2, 28])
def test_the_demos_budgets_fit_their_forecasts_early_and_late_in_a_month(
    team, as_editor, run_jobs, clock, monkeypatch, day
):
    monkeypatch.setattr(tasks, "APPS", [tasks.reports, tasks.alerts])
    clock.now = datetime(2026, 11, day, 15, tzinfo=UTC)
    as_editor.post("/t/acme/demo/load/")
    run_jobs()
    found = {status.budget.name: status for status in statuses(team)}
    shares = [each.forecast.expected / each.budget.amount for each in found.values() if each.forecast]
    assert len(shares) == 2 and all(0.7 < share < 1.3 for share in shares)
    assert found["Demo: support"].will_be_spent and not found["Demo: whole team"].will_be_spent
    assert found["Demo: research"].is_spent and not found["Demo: each customer"].is_spent
    assert Alert.objects.filter(kind="budget_100").exists()


def test_the_demo_leaves_the_teams_own_alerts_as_they_are(
    team, told, as_editor, run_jobs, clock, monkeypatch
):
    monkeypatch.setattr(tasks, "APPS", [tasks.reports, tasks.alerts])
    clock.now = datetime.now(UTC)
    Budget.objects.create(team=team, name="Ours", cents=90)
    ingest(team, clock.calls(drifted=True, days_ago=0.2))
    before = list(Alert.objects.values())
    assert len(told()) == len(before) == 2
    for step in ("load", "remove"):
        as_editor.post(f"/t/acme/demo/{step}/")
        run_jobs()
        clock.advance(minutes=10)
        assert (told(), list(Alert.objects.filter(demo=False).values())) == ([], before)


def test_generated_spend_neither_fills_a_real_budget_nor_stops_a_call(
    team, told, as_editor, api, run_jobs, clock, monkeypatch
):
    monkeypatch.setattr(tasks, "APPS", [tasks.reports, tasks.alerts])
    clock.now = datetime.now(UTC)
    as_editor.post("/t/acme/demo/load/")
    run_jobs()
    kinds = {"all": {}, "day": {"period": "day"}, "each": {"each": "customer"}}
    kinds["tag"] = {"tag_key": "project", "tag_value": "support"}
    for name, kind in kinds.items():
        Budget.objects.create(team=team, name=name, cents=100, stop=True, **kind)
    Budget.objects.filter(name="Demo: research").update(stop=True)

    def after_a_call():
        ingest(team, clock.calls(tags={"project": "support", "customer": "customer-a"}))
        run_jobs()
        spent = {each["spent"] for each in api.get("/api/v1/budgets").json() if each["name"] in kinds}
        return spent, {each["name"] for each in api.get("/api/v1/limits").json()["used_up"]}

    assert after_a_call() == ({"0.75"}, set())
    assert not [title for title in told() if "used up" in title]
    assert after_a_call() == ({"1.5"}, set(kinds))
    assert len([title for title in told() if "used up" in title]) == len(kinds)
