import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.receivers import http_receiver
from tests.servers import wait_for

pytestmark = pytest.mark.slow


def as_file(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def upload_log(page, days):
    """A call of $2.50 at noon on each day."""
    call = {"requestedModel": "gpt-4o", "servedModel": "gpt-4o", "inputTokens": 1_000_000, "outputTokens": 0}
    log = "\n".join(json.dumps({"at": f"{day}T12:00:00Z", **call}) for day in days)
    page.get_by_role("link", name="Logs", exact=True).click()
    page.set_input_files("input[name=file]", as_file("calls.jsonl", log))
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.get_by_text(f"It holds {len(days)} call")).to_be_visible()


def test_from_a_bill_that_differs_to_a_month_that_is_signed_off_and_exported(page):
    days = [f"2025-11-{day}" for day in range(10, 15)]
    upload_log(page, days)
    page.get_by_role("link", name="Months and bills").click()
    page.get_by_role("link", name="Bills", exact=True).click()
    rows = "".join(f"{day};gpt-4o;2,00\n" for day in days)
    page.get_by_label("Bill files").set_input_files(as_file("november.csv", f"Date;Model;Amount\n{rows}"))
    page.get_by_role("button", name="Check the bill").click()
    expect(page.locator(".lead")).to_contain_text("the bill of $10.00 is $2.50 less than the logs come to")

    page.get_by_role("link", name="Set a 20% discount").click()
    page.get_by_role("button", name="Show the effect").click()
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".lead")).to_contain_text("agrees with the logs exactly")

    page.goto(f"{page.team_url}months/2025-11/")
    expect(page.locator("#bill")).to_contain_text("agrees with the logs exactly")
    page.get_by_role("button", name=re.compile("reviewed")).click()
    expect(page.get_by_text("Reviewed by")).to_be_visible()
    with page.expect_download() as export:
        page.get_by_role("link", name="Export CSV").click()
    assert b"gpt-4o" in export.value.path().read_bytes()


def test_a_spent_budget_reaches_a_webhook_through_the_worker(page):
    with http_receiver() as hook:
        page.get_by_role("link", name="Budgets and alerts").click()
        page.get_by_role("link", name="Email and webhooks").click()
        page.get_by_label("Webhook URL").fill(hook.url)
        page.get_by_role("button", name="Add webhook").click()
        page.get_by_role("button", name="Send a test").click()
        expect(page.get_by_text("Answered 200.")).to_be_visible()

        page.get_by_role("link", name="Budgets", exact=True).click()
        page.get_by_role("link", name="New budget").click()
        page.get_by_label("Name").fill("Everything")
        page.get_by_label("Amount", exact=True).fill("$2")
        page.get_by_role("button", name="Save budget").click()
        today = datetime.now(UTC).date()
        # Tomorrow too, in case the month ends while this runs.
        upload_log(page, [today, today + timedelta(days=1)])
        wait_for(lambda: len(hook.received) == 2)
        assert json.loads(hook.received[1].body)["alert"]["kind"] == "budget_100"
    page.get_by_role("link", name="Budgets and alerts").click()
    page.get_by_role("link", name="Alerts", exact=True).click()
    expect(page.get_by_text("The budget “Everything” is used up")).to_be_visible()
