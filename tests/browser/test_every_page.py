"""Every kind of page, empty and with the demo, checked with axe-core and at a phone's width."""

import re
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.whole.crawling import crawl, route_of

pytestmark = pytest.mark.slow

PHONE, DESK = {"width": 390, "height": 844}, {"width": 1220, "height": 900}
AMOUNT = re.compile(r"^\W*[$¥][\d,.]+\s*$")


def whole_pages(page):
    whole = {}

    def fetch(address):
        answer = page.request.get(address, max_redirects=0)
        html = answer.text() if "html" in answer.headers.get("content-type", "") else ""
        if "<main" in html:
            whole.setdefault(route_of(address), address)
        return html

    list(crawl(fetch, urlsplit(page.team_url).path, examples=1))
    return [*whole.values(), "/account/", "/account/password/", "/new-team/", "/reset/", "/sign-in/"]


def faults_of(page, address):
    page.goto(address)
    page.wait_for_function("() => !document.getElementById('editor')?.dataset.stale")
    page.wait_for_function("() => !document.querySelector('.chart-plot:not(.js-plotly-plot)')")
    for violation in Axe().run(page).response["violations"]:
        if violation["impact"] in ("serious", "critical"):
            yield address, violation["id"], violation["nodes"][0]["html"][:200]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        yield address, "scrolls sideways"
    if page.viewport_size == DESK:
        for table in page.locator(".table-wrap:not(.chart .table-wrap)").all():
            if table.evaluate(
                "table => table.checkVisibility() && table.scrollWidth > table.clientWidth + 1"
            ):
                yield address, "a table scrolls sideways", table.inner_text()[:60]
    for amount in page.locator(".figures dt + dd", has_text=AMOUNT).all():
        if amount.evaluate("dd => dd.clientHeight > 1.5 * parseFloat(getComputedStyle(dd).lineHeight)"):
            yield address, "an amount is broken over lines", amount.inner_text()


def faults_of_all(page, addresses, viewport, scheme, language):
    assert len(addresses) > 20
    page.set_viewport_size(viewport)
    page.emulate_media(color_scheme=scheme)
    page.set_extra_http_headers({"Accept-Language": language})
    return [(language, *fault) for address in addresses for fault in faults_of(page, address)]


def test_no_empty_page_has_a_serious_fault_or_scrolls_sideways(page):
    faults = faults_of_all(page, whole_pages(page), PHONE, "light", "en")
    assert not faults, "\n".join(map(str, faults))


def test_no_page_of_the_demo_has_a_serious_fault_or_scrolls_sideways(page):
    page.get_by_role("button", name="Load demo data").click()
    page.get_by_role("link", name="Remove demo data").wait_for(timeout=240_000)
    addresses = whole_pages(page)
    faults = faults_of_all(page, addresses, DESK, "light", "en")
    faults += faults_of_all(page, addresses, PHONE, "dark", "ja")
    assert not faults, "\n".join(map(str, faults))
