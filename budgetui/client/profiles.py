"""Allocate in the caller's own process, with the profiles that a team has published."""

import hashlib
import math
import os
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec

from budgetui.client.server import api_client
from budgetui.client.wire import logger, never_failing
from budgetui.context.allocation import Allocation
from budgetui.context.allocator import allocate
from budgetui.context.profile import Profile


@dataclass(frozen=True)
class _Published:
    profile: Profile
    remaining_budget: float | None
    etag: str = ""

    @classmethod
    def read(cls, body: bytes, etag: str = "") -> "_Published":
        fields = msgspec.json.decode(body, type=dict[str, Any])
        if "version" not in fields:
            raise ValueError("the answer is not a published profile")
        remaining_budget = fields.pop("remaining_budget", None)
        return cls(Profile.from_json(fields), remaining_budget, etag)


@dataclass
class _Held:
    published: _Published | None = None
    checked_at: float = -math.inf
    lock: Lock = field(default_factory=Lock)


class ProfileClient:
    """Fetches published profiles, and keeps the last good version of each while the server is down.

    `url` and `key` default to BUDGETUI_URL and BUDGETUI_KEY. The server is asked at most once every
    `refresh` seconds for each profile. With a `cache` folder, the last good version outlives the process.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        refresh: float = 30,
        timeout: float = 2,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        url, key = url or os.environ.get("BUDGETUI_URL"), key or os.environ.get("BUDGETUI_KEY")
        if not url or not key:
            raise ValueError("Give the server's address and a key, or set BUDGETUI_URL and BUDGETUI_KEY.")
        self._http = api_client(url, key, timeout)
        self._refresh = refresh
        self._cache = Path(cache).expanduser() if cache else None
        # Teams can have profiles of one name, and share a folder.
        self._team = f"{self._http.base_url} {key}"
        self._held: dict[str, _Held] = {}

    def allocate(
        self, *, profile: str = "medium", remaining_budget: float | None = None, **request: Any
    ) -> Allocation:
        """`budgetui.allocate` with the published version of `profile`, and the budget that it follows.

        Raises LookupError if no version of it has ever been fetched.
        """
        published = self._published(profile)
        if remaining_budget is None:
            remaining_budget = published.remaining_budget
        return allocate(profile=published.profile, remaining_budget=remaining_budget, **request)

    def _published(self, name: str) -> _Published:
        held = self._held.setdefault(name, _Held())
        if held.published is None:
            with held.lock:
                held.published = held.published or self._newest(name, None)
                held.checked_at = time.monotonic()
        elif time.monotonic() - held.checked_at >= self._refresh:
            # Noted first, so that other threads carry on with the version in hand.
            held.checked_at = time.monotonic()
            held.published = self._newest(name, held.published)
        return held.published

    def _newest(self, name: str, last: _Published | None) -> _Published:
        try:
            return self._fetch(name, last)
        except (httpx2.HTTPError, ValueError) as error:
            last = last or self._saved(name)
            if last is None:
                raise LookupError(f"Could not fetch the profile {name!r}: {error}") from error
            logger.warning(
                "budgetui keeps version %s of the profile %r: %s", last.profile.version, name, error
            )
            return last

    def _fetch(self, name: str, last: _Published | None) -> _Published:
        headers = {"If-None-Match": last.etag} if last and last.etag else {}
        response = self._http.get(f"profiles/{quote(name, safe='')}", headers=headers)
        if last and response.status_code == 304:
            return last
        if not response.is_success:
            raise ValueError(f"the server answered {response.status_code} {response.reason_phrase}")
        published = _Published.read(response.content, response.headers.get("ETag", ""))
        self._save(name, response.content)
        return published

    def _path(self, name: str) -> Path | None:
        digest = hashlib.sha256(f"{self._team} {name}".encode()).hexdigest()
        return self._cache / f"{digest[:32]}.json" if self._cache else None

    def _save(self, name: str, body: bytes) -> None:
        if path := self._path(name):
            with never_failing("save a profile"):
                path.parent.mkdir(parents=True, exist_ok=True)
                unfinished = path.with_suffix(f".{uuid.uuid4().hex}")
                unfinished.write_bytes(body)
                unfinished.replace(path)

    def _saved(self, name: str) -> _Published | None:
        if (path := self._path(name)) and path.exists():
            with never_failing("read a saved profile"):
                return _Published.read(path.read_bytes())
        return None
