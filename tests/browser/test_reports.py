import csv
import json
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from tests.attestation.logs import line
from tests.browser.keyboard import enter_on, tab_to

DAYS = [f"2025-11-{day:02}" for day in range(3, 9)]
SONNET = {"requestedModel": "claude-sonnet-4-5", "servedModel": "claude-sonnet-4-5-20250929"}  # $0.45 a call
TUNED = {"requestedModel": "house-tuned", "servedModel": "house-tuned", "provider": "anthropic"}
FALLBACK = {"requestedModel": "claude-sonnet-4-5", "servedModel": "claude-haiku-4-5"}  # $0.15 a call


def upload_log(page, folder, calls):
    log = folder / "calls.jsonl"
    log.write_text("\n".join(map(json.dumps, calls)))
    page.get_by_role("link", name="Logs", exact=True).click()
    page.set_input_files("input[name=file]", log)
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.get_by_text(f"It holds {len(calls)} calls")).to_be_visible()


def open_november(page):
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Months").click()
    page.get_by_role("link", name="November 2025").click()


def test_upload_a_log_and_a_bill_find_the_difference_fix_a_price_sign_off_and_export(page, tmp_path):
    upload_log(
        page, tmp_path, [line(at=f"{day}T12:00:00Z", **call) for day in DAYS for call in (SONNET, TUNED)]
    )
    bill = tmp_path / "bill.csv"
    rows = (f"{day},claude-sonnet-4-5,0.45\n{day},house-tuned,0.28\n" for day in DAYS)
    bill.write_text("date,model,amount\n" + "".join(rows))
    open_november(page)
    page.get_by_role("link", name="Upload a bill").click()
    page.set_input_files("input[name=file]", bill)
    page.get_by_role("button", name="Check the bill").click()

    open_november(page)
    expect(page.locator(".lead")).to_contain_text("November 2025 cost at least $2.70")
    expect(page.get_by_role("row").filter(has_text="Unpriced calls")).to_contain_text("+$1.68")
    page.get_by_role("link", name="Add a price").click()
    expect(page.get_by_label("Model")).to_have_value("house-tuned")
    page.get_by_label("Input").fill("2")
    page.get_by_label("Output").fill("8")
    page.get_by_role("button", name="Show the effect").click()
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".lead")).to_contain_text("November 2025 cost $4.38")
    expect(page.get_by_role("row").filter(has_text="Unpriced calls")).to_have_count(0)

    page.get_by_label("Add a note").fill("The tuned model had no price.")
    page.get_by_role("button", name="Save note").click()
    page.get_by_role("button", name="Mark as reviewed").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("November 2025 Reviewed")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    exported = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    by_item = {row["item"]: row for row in exported}
    assert Decimal(by_item["As reviewed"]["actual_usd"]) == Decimal("4.38")
    assert "The tuned model had no price." in [row["detail"] for row in exported]


@pytest.mark.slow
def test_a_bar_and_a_waterfall_step_lead_to_their_calls_and_a_tag_regroups_in_place(page, tmp_path):
    tags = {"project": "search", "customer": "first"}
    calls = [line(at=f"{day}T12:00:00Z", tags=tags, **SONNET) for day in DAYS]
    upload_log(page, tmp_path, [*calls, line(at="2025-11-01T12:00:00Z", **FALLBACK)])
    open_november(page)
    page.locator("#tags").get_by_role("link", name="customer").click()
    expect(page.locator("#tags")).to_contain_text("first")

    for bar in (page.locator(".barlayer .point").first, page.locator("#gap .barlayer .point").nth(1)):
        bar.scroll_into_view_if_needed()
        bar.hover(force=True)
        bar.click(force=True)
        expect(page.locator(".lead")).to_have_text(
            "1 call cost $0.15. The requested models would have cost $0.45, a gap of −$0.30."
        )
        page.go_back()


def test_a_month_is_reviewed_by_keyboard_alone_and_a_typed_note_outlasts_the_sign_off(page, tmp_path):
    upload_log(
        page, tmp_path, [line(at=f"{day}T12:00:00Z", **call) for day in DAYS for call in (SONNET, FALLBACK)]
    )
    page.goto(page.team_url + "months/")
    enter_on(page, "link", "November 2025")
    page.wait_for_url("**/2025-11/")
    enter_on(page, "link", "Gap")
    tab_to(page, page.locator("#gap").get_by_text("Show as a table"))
    page.keyboard.press("Enter")
    tab_to(page, page.locator("#gap details").get_by_role("link", name="Substitution · 6 calls"))
    page.keyboard.press("Enter")
    expect(page.locator(".lead")).to_contain_text("6 calls cost $0.90")
    page.go_back()

    enter_on(page, "link", "Notes")
    tab_to(page, page.get_by_label("Add a note"))
    page.keyboard.type("The fallbacks were planned.")
    enter_on(page, "button", "Mark as reviewed")
    expect(page.get_by_role("heading", level=1)).to_have_text("November 2025 Reviewed")
    expect(page.get_by_label("Add a note")).to_have_value("The fallbacks were planned.")
    enter_on(page, "link", "Notes")
    enter_on(page, "button", "Save note")
    expect(page.locator(".note")).to_contain_text("The fallbacks were planned.")
    expect(page.get_by_label("Add a note")).to_have_value("")


@pytest.mark.slow
def test_a_saving_leads_to_its_calls_and_those_to_a_what_if(page, tmp_path):
    dearer = {"requestedModel": "claude-haiku-4-5", "servedModel": "claude-sonnet-4-5"}
    upload_log(
        page, tmp_path, [line(at=f"{day}T12:00:00Z", **call) for day in DAYS for call in (SONNET, dearer)]
    )
    page.get_by_role("navigation", name="Main").get_by_role("link", name="What to cut").click()
    expect(page.locator(".saving > summary")).to_contain_text("$1.80")
    page.locator(".saving").get_by_role("link", name="6 calls").click()
    page.get_by_role("link", name="What if…").click()
    page.get_by_label("In a batch").check()
    page.get_by_role("button", name="Work it out").click()
    expect(page.locator(".lead")).to_have_text("6 calls would have cost $1.35 instead of $2.70.")
