import pytest
from playwright.sync_api import expect

from tests.tuning.made import jsonl, lookup

pytestmark = pytest.mark.slow


def test_upload_a_set_tune_a_profile_and_check_its_draft(page, tmp_path):
    file = tmp_path / "monday.jsonl"
    file.write_text(jsonl([*map(lookup, range(8)), "not a request"]))
    page.get_by_role("link", name="Samples and recall").click()
    page.get_by_role("link", name="Sample sets").click()
    page.get_by_role("link", name="Add a set").click()
    page.get_by_label("Files").set_input_files(file)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".lead")).to_contain_text("1 line was left out")
    sample_set = page.url

    page.get_by_role("button", name="Tune").click()
    expect(page.get_by_text("The holdout has only")).to_be_visible()
    page.get_by_role("button", name="Find the cheapest").click()
    expect(page.locator(".lead")).to_contain_text("the cheapest that retained 95%")
    dearest = page.locator(".scatterlayer .trace").nth(1).locator(".point").last
    dearest.scroll_into_view_if_needed()
    dearest.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text("%")
    dearest.click(force=True)
    page.wait_for_url("**/?point=*")
    page.get_by_role("button", name="Put it in a draft").click()
    expect(page.get_by_text("From the tuner, on “monday.jsonl”")).to_be_visible()

    page.goto(sample_set)
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator(".lead")).to_contain_text("less than version 1 (if no prompt cache is used)")
    page.locator("#worst").get_by_role("button", name="Preview").first.click()
    expect(page.locator("#id_sample option:checked")).to_contain_text("monday.jsonl, Line")
