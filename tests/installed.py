"""`python -m tests.installed COMMAND` tries a budgetui that is installed elsewhere. `.ci/package` runs it."""

import re
import sys
import tempfile
from pathlib import Path

import httpx2

from tests.servers import PASSWORD, Install, submit, upload, wait_for
from tests.serving.test_serve import CALL


def try_out(install):
    browser = httpx2.Client(base_url=install.url, follow_redirects=True, timeout=60)
    submit(browser, install.setup_link(), email="owner@example.com", password=PASSWORD, team="Acme")
    browser.cookies.clear()
    submit(browser, "/sign-in/", username="owner@example.com", password=PASSWORD)

    program = install.program()
    status = upload(program, CALL)
    wait_for(lambda: status()["status"] == "done")
    assert program.get("/report").json()["actual"] == "0.0035"
    request = {"model": "gpt-4o", "profile": "medium", "messages": [{"role": "user", "content": "Hello"}]}
    assert program.post("/allocate", json=request).json()["messages"] == request["messages"]

    month = browser.get("/t/acme/months/2026-11/").text
    assert "$0.0035" in month
    for address in re.findall(r'"(/static/[^"]+)"', month + browser.get("/api/v1/docs").text):
        assert "immutable" in browser.get(address).raise_for_status().headers["Cache-Control"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        options = {"sqlite": True, "command": sys.argv[1], "PYTHONPATH": ""}
        with Install(Path(folder) / "data", **options) as install:
            try_out(install.serve())
    print(f"{sys.argv[1]} serves, signs in and reads a log.")
