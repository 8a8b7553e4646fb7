import json
import re
import subprocess
import sys
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import OWNER
from tests.browser.keyboard import tab_to
from tests.servers import PASSWORD

PREVIEW = "**/profiles/preview/"


def open_editor(page, team_url):
    page.goto(f"{team_url}profiles/")
    page.get_by_role("link", name="Open medium").click()
    expect(page.locator("#cap")).to_have_text("Token budget 550,000")


def open_short_chat(page, team_url):
    page.goto(f"{team_url}profiles/")
    address = page.get_by_role("link", name="Open medium").get_attribute("href")
    page.goto(urljoin(team_url, f"{address}?sample=support&window=4500"))
    expect(page.locator("#cap")).to_have_text("Token budget 2,475")


def number(page, name):
    return page.get_by_role("spinbutton", name=name)


def test_a_slider_moves_the_preview_and_the_result_is_published(page):
    open_short_chat(page, page.team_url)
    before = page.locator("#used").inner_text()
    page.get_by_label("Fill cap, slider").fill("30")
    expect(page.locator("#cap")).to_have_text("Token budget 1,350")
    expect(number(page, "Fill cap")).to_have_value("30")
    assert page.locator("#used").inner_text() != before

    page.get_by_role("button", name="Add a slot").click()
    page.get_by_label("Slot name").fill("examples")
    number(page, "Share of").last.fill("5")
    expect(page.locator(".slot").last).to_contain_text("The ratios add up to 105%")
    number(page, "Share of history").fill("25")
    expect(page.locator(".slot").last).to_contain_text("nothing in examples")

    page.get_by_role("button", name="Publish…").click()
    page.get_by_label("Note").fill("Tighter.")
    page.get_by_role("button", name="Publish version 2").click()
    expect(page.locator("#version-2")).to_contain_text("Fill cap: 55% → 30%")
    expect(page.locator("#version-2")).to_contain_text("Slot examples")


@pytest.mark.slow
def test_another_sample_is_no_edit_but_other_defaults_are(page):
    open_short_chat(page, page.team_url)
    page.get_by_label("Sample", exact=True).select_option("japanese")
    page.get_by_label("Window", exact=True).fill("2400")
    expect(page.locator("#in-force")).to_have_attribute("data-window", "2,400")
    expect(page.get_by_text("No changes")).to_be_visible()

    page.get_by_text("Advanced").click()
    page.get_by_label("Cost sensitivity").select_option("high")
    page.get_by_role("button", name="Use this sensitivity’s defaults").click()
    expect(page.locator("#cap")).to_have_text("Token budget 840")
    expect(page.get_by_text("Not saved yet", exact=True)).to_be_visible()


def save_offline(page):
    address = page.url
    page.context.set_offline(True)
    page.get_by_role("button", name="Save draft").click()
    page.wait_for_function("() => location.protocol !== 'http:'")
    page.context.set_offline(False)
    page.goto(address)


def save_signed_out(page):
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Save draft").click()
    page.get_by_label("Email").fill(OWNER)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()


@pytest.mark.parametrize("fail_to_save", [save_offline, save_signed_out])
@pytest.mark.slow
def test_a_draft_that_could_not_be_saved_keeps_its_typing(page, fail_to_save):
    open_short_chat(page, page.team_url)
    page.get_by_role("button", name="Add a slot").click()
    page.get_by_label("Slot name").fill("examples")
    number(page, "Share of").last.fill("5")
    page.get_by_text("Advanced").click()
    page.get_by_label("Cost sensitivity").select_option("high")
    page.get_by_role("button", name="Use this sensitivity’s defaults").click()
    expect(number(page, "Fill cap")).to_have_value("35")
    page.get_by_label("Retrieval items kept, slider").fill("2")
    expect(page.locator("#editor")).to_have_attribute("data-stale", "")

    fail_to_save(page)
    expect(page.get_by_text("Not saved yet", exact=True)).to_be_visible()
    page.get_by_role("button", name="Publish…").click()
    changes = page.get_by_role("table").first
    for change in (r"Slot examples\s+None\s+5%", r"Fill cap\s+55%\s+35%", r"items kept\s+5\s+2"):
        expect(changes).to_contain_text(re.compile(change))


@pytest.mark.slow
def test_a_late_reply_never_wins(page):
    open_short_chat(page, page.team_url)
    held = []
    page.route(PREVIEW, lambda route: route.continue_() if held else held.append(route))
    with page.expect_request(PREVIEW):
        page.get_by_label("Fill cap, slider").fill("20")
    for value in ("30", "40", "50"):
        page.get_by_label("Fill cap, slider").fill(value)
    # Long enough for a newer request to be answered first, if one could be sent.
    page.wait_for_timeout(1000)
    with page.expect_response(lambda response: "fill_cap=20&" in (response.request.post_data or "")):
        held[0].continue_()
    expect(page.locator("#cap")).to_have_text("Token budget 2,250")
    page.wait_for_timeout(500)
    assert page.locator("#cap").text_content().strip() == "Token budget 2,250"


@pytest.mark.slow
def test_the_second_of_two_editors_is_told_and_loses_nothing(page):
    other = page.context.new_page()
    open_short_chat(page, page.team_url)
    open_short_chat(other, page.team_url)
    number(other, "Retrieval items kept").fill("3")
    other.get_by_role("button", name="Save draft").click()
    expect(other.get_by_text("Callers get it once you publish")).to_be_visible()

    number(page, "Fill cap").fill("40")
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_text("changed medium after you opened this page")).to_be_visible()
    page.get_by_role("button", name="Save draft").click()
    expect(page.get_by_text("Callers get it once you publish")).to_be_visible()
    expect(number(page, "Fill cap")).to_have_value("40")
    expect(number(page, "Retrieval items kept")).to_have_value("3")


@pytest.mark.slow
def test_a_pasted_sample_is_marked_by_selecting_and_recounted_for_another_model(page):
    open_short_chat(page, page.team_url)
    page.get_by_role("link", name="Add your own").click()
    page.get_by_label("request, chat or plain text").fill("The locker code is 4471.")
    page.get_by_label("Question").fill("What is the code?")
    page.get_by_label("Window").fill("1000")
    page.get_by_role("button", name="Save and preview").click()

    page.get_by_text("Inside the prompt").click()
    page.get_by_text("What was lost").click()
    page.get_by_text("Text and cuts", exact=True).click()
    page.locator(".text", has_text="4471").select_text()
    page.get_by_role("button", name="Mark as must survive").click()
    expect(page.locator(".marks")).to_contain_text(re.compile(r"Kept\s*The locker code is 4471."))
    page.get_by_label("Retrieval items kept, slider").fill("0")
    expect(page.locator(".marks")).to_contain_text(re.compile(r"Lost\s*The locker code is 4471."))

    page.get_by_role("button", name="Unmark").click()
    expect(page.locator(".marks")).to_have_count(0)

    page.get_by_label("Model", exact=True).fill("gpt-4")
    expect(page.locator("#in-force")).to_have_attribute("data-window", "8,192")
    page.get_by_label("Window", exact=True).fill("3000")
    page.get_by_label("Model", exact=True).fill("gpt-5")
    expect(page.locator("#replay-basis")).to_contain_text("On gpt-5, with a window of 3,000 tokens")


WITH_A_FAKE_OPENAI = """
import functools, httpx2, openai
usage = dict(prompt_tokens=9, completion_tokens=1)
reply = dict(id="1", object="chat.completion", model="gpt-4o", choices=[], usage=usage)
fake = httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply)))
openai.OpenAI = functools.partial(openai.OpenAI, api_key="none", http_client=fake)
{}
client.chat.completions.create(model="gpt-4o", messages=[dict(role="user", content="Hello")])
print("sent")
"""


@pytest.mark.slow
def test_the_snippets_for_using_a_profile_run(page, server):
    open_short_chat(page, page.team_url)
    page.get_by_role("link", name="Use this profile").click()
    environment = server.env | {"BUDGETUI_KEY": server.key(page.team_slug)}

    def run(program, snippet, around="{}"):
        code = around.format(page.locator(snippet).inner_text())
        return subprocess.run([program, "-c", code], env=environment, capture_output=True, text=True).stdout

    answer = json.loads(run("sh", "#curl"))
    assert "Returns take five days." in str(answer["messages"])
    assert run(sys.executable, "#python") == f"{answer['used_tokens']} {answer['messages']}\n"
    assert run(sys.executable, "#recorder", WITH_A_FAKE_OPENAI) == "sent\n"
    page.goto(page.team_url)
    expect(page.locator("#lead")).to_contain_text("1 call")


@pytest.mark.slow
def test_a_long_run_is_tuned_by_keyboard_alone(page):
    open_editor(page, page.team_url)
    expect(page.locator(".headline")).to_contain_text("on 110 steps, prompt cache included")
    expect(page.get_by_text("Replaying…")).to_be_hidden()
    before = page.locator(".headline").inner_text()

    page.get_by_label("History size, slider").press("PageUp")
    expect(page.locator(".headline")).not_to_have_text(before)
    expect(page.locator("#editor")).to_have_attribute("data-stale", "")
    expect(page.locator("#id_fill_cap_reason")).to_contain_text("stays well under")
    page.get_by_label("Fill cap, slider").press("Home")
    expect(page.locator("#editor")).to_have_attribute("data-stale", "")
    expect(page.locator("#id_fill_cap_reason")).to_be_empty()

    page.get_by_text("Show as a table").first.press("Enter")
    page.get_by_role("link", name="7", exact=True).first.press("Enter")
    expect(page.locator("#in-force")).to_contain_text("step 7 of 110")
    page.keyboard.press("ArrowUp")
    expect(page.locator("#in-force")).to_contain_text("step 8 of 110")

    plot = page.locator(".chart-plot .nsewdrag").first
    plot.click(position={"x": plot.bounding_box()["width"] / 2, "y": 60}, force=True)
    expect(page.locator("#in-force")).to_contain_text(re.compile(r"step 5\d of 110"))


@pytest.mark.slow
def test_what_is_folded_stays_as_it_was_left_and_hides_no_change(page):
    open_short_chat(page, page.team_url)
    advanced, priorities = page.locator("#advanced > summary"), number(page, "Priority")
    advanced.click()
    page.get_by_label("Lowest score kept").fill("7")
    expect(advanced).to_contain_text("1 to correct")
    page.get_by_label("Lowest score kept").fill("0.2")
    expect(advanced).to_have_text("Advanced 1 changed")
    expect(page.get_by_label("Lowest score kept")).to_be_focused()

    expect(priorities).to_have_count(0)
    page.get_by_label("Show priorities").check()
    priorities.last.fill("8")
    page.get_by_label("Show priorities").uncheck()
    expect(priorities).to_have_value("8")


def test_a_change_is_made_and_published_with_no_pointer(page):
    open_short_chat(page, page.team_url)
    tab_to(page, page.get_by_label("Fill cap, slider"))
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#cap")).to_have_text("Token budget 2,430")
    tab_to(page, page.get_by_role("button", name="Publish…"), "Shift+Tab")
    page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("button", name="Publish version 2"))
    page.keyboard.press("Enter")
    expect(page.locator("#version-2")).to_contain_text("Fill cap: 55% → 54%")


@pytest.mark.slow
def test_on_a_phone_the_link_to_the_result_has_words_before_the_replay_comes(page):
    page.set_viewport_size({"width": 390, "height": 844})
    page.route("**/preview/replay/", lambda route: route.abort())
    page.goto(page.team_url + "profiles/")
    page.get_by_role("link", name="Open medium").click()
    expect(page.locator("a.glance")).to_contain_text("Replaying…")


@pytest.mark.slow
def test_a_stale_request_cannot_be_copied(page):
    open_short_chat(page, page.team_url)
    page.get_by_text("Inside the prompt").click()
    page.get_by_text("Finished request").click()
    expect(page.get_by_role("button", name="Copy")).to_be_enabled()
    number(page, "Fill cap").fill("0")
    expect(page.get_by_text("The preview is waiting")).to_be_visible()
    expect(page.get_by_role("button", name="Copy")).to_be_disabled()
