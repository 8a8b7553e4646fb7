"""Allocate in the caller's own process, with the profiles that a team has published."""

import math
import os
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock, Thread
from typing import Any
from urllib.parse import quote

import msgspec

from budgetui.client.rollouts import CANDIDATE, CONTROL, Split, conversation_id
from budgetui.client.server import Server, reason_in, state_folder
from budgetui.client.tagging import current_tags
from budgetui.client.wire import logger, never_failing
from budgetui.context.allocation import Allocation
from budgetui.context.allocator import allocate
from budgetui.context.profile import Profile
from budgetui.ledger.tags import CONVERSATION, ROLLOUT


@dataclass(frozen=True)
class Choice:
    """The profile that one request gets, and the tags that say so."""

    profile: Profile
    remaining_budget: float | None = None
    tags: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, fields: dict[str, Any]) -> "Choice":
        remaining_budget = fields.pop("remaining_budget", None)
        profile, unknown = Profile.from_newer(fields)
        if unknown:
            logger.warning(
                "budgetui ignores these fields of the profile %r, which need a newer client: %s",
                profile.name,
                ", ".join(unknown),
            )
        return cls(profile, remaining_budget)

    def allocate(self, remaining_budget: float | None = None, **request: Any) -> Allocation:
        left = self.remaining_budget if remaining_budget is None else remaining_budget
        allocation = allocate(profile=self.profile, remaining_budget=left, **request)
        if origin := allocation.messages.origin:
            allocation.messages.origin = replace(origin, tags=tuple(self.tags.items()))
        return allocation


class _Rollout(Split, frozen=True, kw_only=True):
    control: dict[str, Any]
    candidate: dict[str, Any]


@dataclass(frozen=True)
class _Published:
    version: Choice
    etag: str = ""
    split: Split | None = None
    arms: Mapping[str, Choice] = field(default_factory=dict)

    @classmethod
    def read(cls, body: bytes, etag: str = "") -> "_Published":
        fields = msgspec.json.decode(body, type=dict[str, Any])
        if "version" not in fields:
            raise ValueError("the answer is not a published profile")
        split = msgspec.convert(fields.pop("rollout", None), _Rollout | None)
        arms = {arm: Choice.read(getattr(split, arm)) for arm in (CONTROL, CANDIDATE) if split}
        return cls(Choice.read(fields), etag, split, arms)

    def choose(self, conversation: str) -> Choice:
        if not conversation:
            return self.arms.get(CONTROL, self.version)
        if self.split is None:
            return replace(self.version, tags={CONVERSATION: conversation})
        assignment = self.split.place_once(conversation)
        return replace(self.arms[assignment.arm], tags={CONVERSATION: conversation, ROLLOUT: assignment.tag})


@dataclass
class _Known:
    published: _Published | None = None
    checked_at: float = -math.inf
    trouble: str = ""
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
        self._server = Server(url, key, timeout)
        self._refresh = refresh
        self._cache = Path(cache).expanduser() if cache else None
        self._known: dict[str, _Known] = {}

    def allocate(
        self,
        *,
        profile: str = "medium",
        remaining_budget: float | None = None,
        conversation: object = None,
        **request: Any,
    ) -> Allocation:
        """`budgetui.allocate` with the published version of `profile`, and the budget that it follows.

        During a rollout, `conversation` decides the arm. It defaults to the tag of that name. Raises
        LookupError if no version of the profile has ever been fetched.
        """
        named = conversation_id(current_tags().get(CONVERSATION) if conversation is None else conversation)
        return self._published(profile).choose(named).allocate(remaining_budget, **request)

    def _choose_promptly(self, name: str, conversation: str, *, dry_run: bool) -> Choice:
        """For the recorder. Only the first request waits for the server: later checks run in a thread."""
        known = self._known.setdefault(name, _Known())
        if known.checked_at == -math.inf:
            with known.lock:
                if known.checked_at == -math.inf:
                    self._check(name, known)
                    known.checked_at = time.monotonic()
        elif time.monotonic() - known.checked_at >= self._refresh:
            known.checked_at = time.monotonic()
            Thread(target=self._check, args=(name, known), name="budgetui-profile", daemon=True).start()
        if not (published := known.published):
            raise LookupError(known.trouble)
        return published.version if dry_run else published.choose(conversation_id(conversation))

    def _check(self, name: str, known: _Known) -> None:
        try:
            known.published = self._newest(name, known.published)
        except LookupError as error:
            known.trouble = str(error)

    def _published(self, name: str) -> _Published:
        known = self._known.setdefault(name, _Known())
        if known.published is None:
            with known.lock:
                known.published = known.published or self._newest(name, None)
                known.checked_at = time.monotonic()
        elif time.monotonic() - known.checked_at >= self._refresh:
            # Noted first, so that other threads carry on with the version in hand.
            known.checked_at = time.monotonic()
            known.published = self._newest(name, known.published)
        return known.published

    def _newest(self, name: str, last: _Published | None) -> _Published:
        try:
            return self._fetch(name, last)
        except (OSError, ValueError) as error:
            last = last or self._saved(name)
            if last is None:
                raise LookupError(f"Could not fetch the profile {name!r}: {error}") from error
            logger.warning(
                "budgetui keeps version %s of the profile %r: %s", last.version.profile.version, name, error
            )
            return last

    def _fetch(self, name: str, last: _Published | None) -> _Published:
        headers = {"If-None-Match": last.etag} if last and last.etag else {}
        response = self._server.request(
            "GET", f"profiles/{quote(name, safe='')}?rollout=true", headers=headers
        )
        if last and response.status_code == 304:
            return last
        if response.status_code != 200:
            raise ValueError(f"the server answered: {reason_in(response)}")
        published = _Published.read(response.content, response.headers.get("ETag", ""))
        self._save(name, response.content)
        return published

    def _path(self, name: str) -> Path | None:
        return self._cache / f"{self._server.file_name(name)}.json" if self._cache else None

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


_shared: dict[tuple[Path, str], ProfileClient] = {}


def shared_client(url: str | None, key: str | None) -> ProfileClient:
    """Recorders with the same server and key share one, so that only the first waits for a profile."""
    client = ProfileClient(url, key, cache=(cache := state_folder() / "profiles"))
    return _shared.setdefault((cache, client._server.file_name("profiles")), client)
