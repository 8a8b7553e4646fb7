from playwright.sync_api import expect

from tests.browser.keyboard import enter_on, tab_to
from tests.readers.lines import attested, gemini, jsonl

DROP = """files => {
  const dataTransfer = new DataTransfer();
  for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_drop_two_files_date_one_and_delete_it(page):
    page.goto(f"{page.team_url}uploads/")
    page.evaluate(DROP, {"calls.jsonl": jsonl(attested(), "bad"), "gemini.jsonl": jsonl(gemini())})
    expect(page.get_by_role("row", name="calls.jsonl")).to_contain_text("Done")
    expect(page.get_by_role("row", name="gemini.jsonl")).to_contain_text("Needs a date")

    page.get_by_role("link", name="gemini.jsonl").click()
    page.get_by_label("Day of these calls").fill("2026-04-03")
    page.get_by_role("button", name="Set date").click()
    expect(page.get_by_text("The day in use is 3 Apr 2026")).to_be_visible()

    page.get_by_role("link", name="Delete…").click()
    page.get_by_role("button", name="Delete upload").click()
    expect(page.get_by_role("row", name="calls.jsonl")).to_be_visible()
    expect(page.get_by_role("row", name="gemini.jsonl")).to_have_count(0)


def test_a_log_is_uploaded_by_keyboard_alone(page, tmp_path):
    log = tmp_path / "calls.jsonl"
    log.write_text(jsonl(attested()))
    # Playwright starts to catch choosers a moment after the first listener, and a key can come sooner.
    page.on("filechooser", lambda _: None)
    enter_on(page, "link", "Logs")
    page.wait_for_url("**/uploads/")
    tab_to(page, page.locator("input[name=file]"))
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    chooser.value.set_files(log)
    enter_on(page, "button", "Upload")
    expect(page.get_by_text("It holds 1 call")).to_be_visible()
