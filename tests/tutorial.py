"""Follows docs/tutorial.md in a browser. Every label, quotation and piece of code there is used, in order."""

import re
import subprocess
from pathlib import Path

from playwright.sync_api import expect

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
STEP = re.compile(r"\*\*(?P<label>.+?)\*\*|^> (?P<quote>.+?)$|^```\w+\n(?P<code>.+?)^```", re.S | re.M)


class Newcomer:
    def __init__(self, page, install, folder):
        self.page, self.folder, self.steps = page, folder, STEP.finditer(TUTORIAL.read_text())
        self.python, self.env = Path(install.command).with_name("python"), dict(install.env)

    def read(self, kind):
        step = next(self.steps)
        assert step.lastgroup == kind, step[0]
        return step[kind]

    def clicks(self, count=1):
        for _ in range(count):
            name = {"name": self.read("label"), "exact": True}
            self.page.get_by_role("link", **name).or_(self.page.get_by_role("button", **name)).first.click()

    def field(self):
        return self.page.get_by_label(self.read("label"), exact=True)

    def sees(self, where="main"):
        expect(self.page.locator(where).first).to_contain_text(self.read("quote"))

    def runs(self):
        command = [self.python, "-c", self.read("code")]
        return subprocess.check_output(command, cwd=self.folder, env=self.env, text=True)


def finds_the_drift(user):
    user.runs()
    user.clicks()
    user.page.set_input_files("input[name=file]", user.folder / "calls.jsonl")
    user.sees("#lead")
    expect(user.page.locator(".chart-plot .main-svg").first).to_be_visible()
    user.clicks()
    user.sees()
    user.clicks()
    user.field().select_option(label="project")
    user.clicks()
    user.sees("#groups tr:has-text('support')")


def closes_the_month(user):
    (bill := user.folder / "bill.csv").write_text(user.read("code"))
    user.clicks(2)
    user.page.set_input_files("input[type=file]", bill)
    user.clicks()
    user.sees(".lead")
    user.clicks(4)
    user.sees(".lead")
    with user.page.expect_download() as export:
        user.clicks()
    assert re.search(r"search.*54\.00(.|\n)*support.*30\.00", export.value.path().read_text("utf-8"))


def tunes_a_profile(user, url):
    user.clicks()
    user.page.get_by_role("link", name=f"{user.read('label')} medium").click()
    user.sees("#replay-headline")
    before = user.page.locator("#replay-headline").text_content()
    user.field().fill("15000")
    expect(user.page.locator("#replay-headline")).not_to_have_text(before)
    user.clicks(2)
    expect(user.page.locator("#version-2")).to_contain_text("28,000 → 15,000")
    user.clicks(2)
    user.field().fill("Tutorial")
    user.clicks()
    key = user.page.locator("#shown-once").inner_text()
    user.env |= zip(re.findall(r"export (\w+)=", user.read("code")), (url, key), strict=True)
    assert user.runs().strip() == user.read("quote")


def follow(page, install, folder):
    """From the owner's first page in a new install."""
    user = Newcomer(page, install, folder)
    user.env["BUDGETUI_STATE_DIR"] = str(folder / "state")
    finds_the_drift(user)
    closes_the_month(user)
    tunes_a_profile(user, install.url)
    assert list(user.steps) == []
