"""The manual's Python examples, as written, against a stand-in for the providers and for the server."""

import gzip
import json
import re
from pathlib import Path

import pytest

from budgetui import Recorder
from tests.client.provider import serving
from tests.client.test_profile_client import Profiles, version

DOCS = Path(__file__).parents[2] / "docs"


def code_in(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)


def examples(*pages):
    return [pytest.param(code, id=page) for page in pages for code in code_in(page) if "litellm" not in code]


class Dashboard(Profiles):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/outcomes"):
            self.server.outcomes += json.loads(body)
        else:
            self.server.lines += gzip.decompress(body).splitlines()
        self.reply(202, {"accepted": 1})


@pytest.mark.parametrize("code", examples("allocation", "history", "recall"))
def test_the_example_prints_what_its_comments_show(code, capsys):
    exec(code, {})

    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", code, re.MULTILINE)


@pytest.mark.parametrize("code", examples("production", "rollouts"))
def test_the_example_records_its_calls(code, server, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with serving(Dashboard) as dashboard:
        dashboard.published, dashboard.lines, dashboard.outcomes = version(3, 0.5), [], []
        urls = {
            "BUDGETUI_URL": dashboard.url,
            "OPENAI_BASE_URL": server.url,
            "ANTHROPIC_BASE_URL": server.url,
        }
        for name, value in (urls | {"BUDGETUI_KEY": "key"}).items():
            monkeypatch.setenv(name, value)
        exec(code, {})
        assert Recorder().flush()

    written = [line for log in tmp_path.glob("*.jsonl") for line in log.read_bytes().splitlines()]
    lines = [json.loads(line) for line in (*dashboard.lines, *written)]
    assert len(lines) == max(len(server.requests), 1)
    assert len(dashboard.outcomes) == code.count(".outcome(")
    assert {line.get("profileVersion") for line in lines} == {3 if 'profile="' in code else None}
