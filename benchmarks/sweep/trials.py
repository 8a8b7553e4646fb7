"""One part at one size: its clock, and a new team on a real server."""

import gc
import os
import re
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, Self
from uuid import uuid4

import httpx2
from bs4 import BeautifulSoup

from attestation.storage.serial_queue import CALLS_QUEUE
from benchmarks.scale.usage import cpu_seconds
from tests.attestation.installs import Site
from tests.profiles.pages import Fields
from tests.servers import wait_for

PAGE, API, COMMAND, PYTHON = "Page", "API", "Command", "Python"


class Timing(NamedTuple):
    cpu: float
    elapsed: float


class Servers(ExitStack):
    """Installs that last until the sweep ends. Commands keep their own files beside them."""

    def __enter__(self) -> Self:
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        os.environ["BUDGETUI_STATE_DIR"] = str(self._folder / "state")
        os.environ["BUDGETUI_LOG_CACHE"] = str(self._folder / "logs")
        for name in ("BUDGETUI_URL", "BUDGETUI_KEY"):
            os.environ.pop(name, None)
        return self

    def new(self) -> Site:
        site: Site = self.enter_context(Site(self._folder / uuid4().hex)).open()
        return site

    @cached_property
    def shared(self) -> Site:
        return self.new()


class Team:
    """Its signed-in owner, and a program with a write key."""

    def __init__(self, site: Site) -> None:
        self.site, self.slug = site, f"t{uuid4().hex[:12]}"
        self.browser = httpx2.Client(
            base_url=f"{site.url}/t/{self.slug}/",
            cookies=site.browser.cookies,
            follow_redirects=True,
            timeout=600,
        )
        self.submit(self.get(f"{site.url}/new-team/"), name=self.slug)
        self.key = re.findall(
            r"bui_[\w-]{43}", self.submit(self.get("keys/"), name="app", scope="write").text
        )[0]
        self.api = site.program(self.key)
        self.api.timeout = 600

    def get(self, url: str | httpx2.URL) -> httpx2.Response:
        return self.browser.get(url).raise_for_status()

    def ask(self, method: str, route: str, **options: Any) -> Any:
        answer = self.api.request(method, route, **options)
        assert answer.is_success, answer.text
        return answer.json()

    def submit(
        self, page: httpx2.Response, having: str = "", file: bytes | None = None, **typed: object
    ) -> httpx2.Response:
        """Sends the page's form that has the first typed field, or what the selector `having` finds."""
        having = having or f"[name={'file' if file else next(iter(typed))}]"
        form = BeautifulSoup(page.text, "html.parser").select_one(f"form[method=post]:has({having})")
        assert form, f"{page.url} has no form with {having}."
        fields = Fields(httpx2.Response(200, text=str(form))).values | typed
        url = page.url.join(str(form.get("action", "")))
        return self.browser.post(
            url, data=fields, files=(file and {"file": ("file", file)}) or None
        ).raise_for_status()

    def upload(self, log: bytes) -> None:
        self.ask("POST", "/uploads", files={"file": ("log.jsonl", log)})
        self.settle()

    @property
    def calls(self) -> int:
        return int(self.ask("GET", "/report")["calls"])

    def settle(self) -> None:
        """Waits for the jobs that are due. It reads the database, since asking would cost the server time."""

        def busy() -> Any:
            due = f"not_before <= '{datetime.now(UTC)}' OR lane = '{CALLS_QUEUE}'"
            return query(f"SELECT 1 FROM jobs_job WHERE state = 'running' OR state = 'queued' AND ({due})")

        with self.site.queries() as query:
            wait_for(lambda: not busy(), 600)
            assert not (failed := query("SELECT kind, error FROM jobs_job WHERE state = 'failed'")), failed


@dataclass
class Trial:
    size: int
    chance: Random
    folder: Path
    servers: Servers
    timings: dict[tuple[str, str], Timing] = field(default_factory=dict)
    _team: Team | None = None

    def team(self, site: Site | None = None) -> Team:
        """From now on, its server's time counts."""
        self._team = Team(site or self.servers.shared)
        return self._team

    @contextmanager
    def timing(self, feature: str, through: str) -> Iterator[None]:
        """Includes the jobs that the work starts. Of a feature that is timed again, the least counts."""
        self._settle()
        gc.collect()
        cpu, started = self._server_seconds() + _own_seconds(through), time.perf_counter()
        yield
        own = _own_seconds(through)
        self._settle()
        elapsed = time.perf_counter() - started
        timing = Timing(own + self._server_seconds() - cpu, elapsed)
        self.timings[feature, through] = min(timing, self.timings.get((feature, through), timing))

    def visit(self, feature: str, url: str | httpx2.URL, shows: str) -> httpx2.Response:
        assert self._team
        with self.timing(feature, PAGE):
            page = self._team.get(url)
        assert shows in page.text, f"{url} does not show {shows}."
        return page

    def ask(self, feature: str, method: str, route: str, **options: Any) -> Any:
        assert self._team
        with self.timing(feature, API):
            return self._team.ask(method, route, **options)

    def _settle(self) -> None:
        if self._team and self._team.site.process:
            self._team.settle()

    def _server_seconds(self) -> float:
        return cpu_seconds(self._team.site) if self._team and self._team.site.process else 0


def _own_seconds(through: str) -> float:
    """What a browser or a program spends on asking the server is not the product's time."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 0 if through in (PAGE, API) else time.process_time() + children.ru_utime + children.ru_stime
