"""`python -m tests.installed COMMAND` tries a budgetui that is installed elsewhere. `.ci/package` runs it."""

import re
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.browser.conftest import create_owner, launch
from tests.servers import Install
from tests.tutorial import follow


def try_out(install, page):
    create_owner(page, install)
    follow(page, install, install.folder.parent)
    assert "600 calls cost $84.00" in install.run("report", install.folder.with_name("calls.jsonl")).stdout

    japanese = page.request.get(f"{install.url}/t/acme/", headers={"Accept-Language": "ja"}).text()
    assert "概要" in japanese
    reference = page.request.get(f"{install.url}/api/v1/docs").text()
    for path in re.findall(r'"(/static/[^"]+)"', japanese + reference):
        assert "immutable" in page.request.get(install.url + path).headers["cache-control"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        options = {"sqlite": True, "command": sys.argv[1], "PYTHONPATH": ""}
        with Install(Path(folder) / "data", BUDGETUI_LOG_CACHE="off", **options) as install:
            try_out(install.serve(), launch(playwright).new_page())
    print(f"{sys.argv[1]} does the tutorial's three jobs.")
