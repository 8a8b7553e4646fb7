import json

import pytest
from click.testing import CliRunner

from budgetui import ProfileClient, Recorder
from budgetui.cli import main
from budgetui.client import uploads
from tests.client import provider
from tests.client.provider import QuietHandler, serving

DONE = {"id": 1, "status": "done", "added": 1, "duplicates": 0, "rejected": 0, "problems": []}


class Uploads(QuietHandler):
    def do_POST(self):
        self.server.answer(None)
        self.server.requests.append(self.rfile.read(int(self.headers["content-length"])))
        self.do_GET()

    def do_GET(self):
        if reply := self.server.replies.pop(0):
            self.reply(*reply)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(uploads, "RETRY_SECONDS", (0, 0))
    with serving(Uploads) as running:
        yield running


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "logs" / "calls.jsonl"
    Recorder(path).record(provider.completion("gpt-4o"), requested_model="gpt-4o")
    return path


def push(url, *arguments, key="key"):
    return CliRunner().invoke(
        main, ["push", *map(str, arguments)], env={"BUDGETUI_URL": url, "BUDGETUI_KEY": key}
    )


def test_from_the_recorder_to_a_real_servers_report(install, log):
    key = install.key()
    url = install.serve().url
    (log.parent / "settings.json").write_text('{"theme": "dark"}')
    (log.parent / "rotated.jsonl").touch()
    allocation = ProfileClient(url, key).allocate(
        model="gpt-4o", messages=[{"role": "user", "content": "Hi"}]
    )
    assert (allocation.messages.origin.profile, allocation.messages.origin.version) == ("medium", 1)

    first = push(url, log.parent, key=key)
    assert (first.exit_code, first.output) == (0, f"{log}: 1 added, 0 duplicates, 0 rejected\n")

    Recorder(log).record(provider.completion("gpt-4o"), messages=allocation.messages)
    with log.open("a") as file:
        file.write(json.dumps({"servedModel": "gpt-4o", "inputTokens": -1, "outputTokens": 1}))
    second = push(url, log, "--quiet", key=key)
    assert (second.exit_code, second.stdout) == (0, f"{log}: 1 added, 1 duplicates, 1 rejected\n")
    assert "line 3: inputTokens" in second.stderr

    failed = push(url, log.parent / "settings.json", key=key)
    assert (failed.exit_code, "failed. " in failed.stderr, "Expected" in failed.stderr) == (1, True, True)
    assert "refused the key" in push(url, log).stderr


def test_it_retries_whole_files_and_polls(server, log):
    server.replies = [None, (503, {}), (202, DONE | {"status": "queued"}), (502, {}), (200, DONE)]
    result = push(server.url, log, "--quiet", "--date", "2026-11-03")
    assert (result.exit_code, result.output, server.replies) == (0, "", [])
    assert [log.read_bytes() in body and b"2026-11-03" in body for body in server.requests] == [True] * 3


def test_a_log_that_grows_meanwhile_is_sent_as_it_was(server, log):
    log.write_bytes(log.read_bytes() * 50_000)
    server.replies = [(202, DONE)]
    server.answer = lambda request: Recorder(log).record(provider.completion("written-later"))
    assert push(server.url, log).exit_code == 0
    assert [b"written-later" in body for body in server.requests] == [False]


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([(503, {})] * 3, "Gave up on 127.0.0.1 after 2 retries"),
        (
            [(413, {"detail": "An upload may have at most 9 bytes."})],
            "not sent: An upload may have at most 9",
        ),
        ([(200, ["a web site"])], "did not answer as a budgetui server"),
        ([(202, DONE | {"status": "running"})] * 2, "still running"),
    ],
)
def test_trouble_is_one_line_and_status_1(replies, message, server, log):
    server.replies = list(replies)
    result = push(server.url, log, "--timeout", 0)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr


def test_unusable_input_is_status_2(server, log):
    assert push(server.url, log.with_name("missing")).exit_code == 2
    assert push("dashboard", log).exit_code == 2
    assert server.requests == []
