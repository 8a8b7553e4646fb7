"""Chromium against one real `budgetui serve`. Each test gets a team of its own."""

import shutil
import uuid

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import PASSWORD, Install, submit

OWNER = "owner@example.com"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

expect.set_options(timeout=60_000)


def launch(playwright):
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    return playwright.chromium.launch(executable_path=path, args=QUIET)


def create_owner(page, server):
    page.goto(server.setup_link())
    page.get_by_label("Email").fill(OWNER)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Team name").fill("Acme")
    page.get_by_role("button", name="Create account and team").click()
    page.wait_for_url("**/t/acme/")


# Playwright keeps an event loop running in this thread, which Django's database layer and asyncio.run
# refuse. So it lives no longer than this package's tests.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Install(tmp_path_factory.mktemp("browser") / "data") as install:
        yield install.serve()


@pytest.fixture(scope="session")
def owner_session(server):
    with httpx2.Client(follow_redirects=True, timeout=60) as owner:
        submit(owner, server.setup_link(), email=OWNER, password=PASSWORD, team="Acme")
        return [{"name": name, "value": value, "url": server.url} for name, value in owner.cookies.items()]


@pytest.fixture
def page(browser, server, owner_session):
    """The owner, on the overview of a new team at `page.team_url`. A script error fails the test."""
    faults = []
    with browser.new_context(base_url=server.url) as context:
        context.add_cookies(owner_session)
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.team_slug = f"team-{uuid.uuid4().hex[:8]}"
        page.team_url = f"{server.url}/t/{page.team_slug}/"
        page.goto("/new-team/")
        page.get_by_label("Team name").fill(page.team_slug)
        page.get_by_role("button", name="Create team").click()
        page.wait_for_url(page.team_url)
        yield page
    assert faults == []
