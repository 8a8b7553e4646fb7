"""From an empty install to a reviewed month, as a new user goes."""

import json

from playwright.sync_api import expect

from tests.attestation.logs import line
from tests.browser.conftest import create_owner


def test_a_new_user_publishes_a_profile_uploads_a_log_and_reads_the_month(browser, install, tmp_path):
    log = tmp_path / "calls.jsonl"
    log.write_text("\n".join([json.dumps(line()), json.dumps(line()), json.dumps(line(inputTokens=-1))]))
    addresses = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("request", lambda request: addresses.append(request.url))
        menu = page.get_by_role("navigation", name="Main")
        create_owner(page, install.serve())

        menu.get_by_role("link", name="Profiles").click()
        page.get_by_role("link", name="Open medium").click()
        before = page.locator("#used").inner_text()
        page.get_by_label("Fill cap, slider").fill("30")
        page.get_by_label("History size", exact=True).fill("15000")
        expect(page.locator("#used")).not_to_have_text(before)
        page.get_by_role("button", name="Publish…").click()
        page.get_by_role("button", name="Publish version 2").click()
        expect(page.locator("#version-2")).to_contain_text("55% → 30%")

        menu.get_by_role("link", name="Overview").click()
        page.set_input_files("input[name=file]", log)
        expect(page.locator("#lead")).to_contain_text("$1.50 less than the requested models would have")
        page.get_by_role("link", name="See what is left out").click()
        expect(page.get_by_text("It holds 2 calls")).to_be_visible()
        expect(page.locator("main")).to_contain_text("inputTokens")

        menu.get_by_role("link", name="Months").click()
        page.get_by_role("link", name="November 2026").last.click()
        expect(page.locator(".lead")).to_contain_text("$1.50 less than estimated")
        expect(page.locator(".chart-plot .main-svg").first).to_be_visible()

    assert install.program().get("/profiles/medium").json()["fill_cap"] == 0.3
    assert [address for address in addresses if not address.startswith(install.url)] == []
