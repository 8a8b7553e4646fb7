"""The recorder: one place that notes what was asked for and what answered."""

import os
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import msgspec

from budgetui.catalog.names import Kind, kind_of
from budgetui.client import sdk
from budgetui.client.replies import Line, read_body
from budgetui.client.wire import logger, never_failing

Client = TypeVar("Client")
Tags = Mapping[str, object]

# The log's reader refuses a longer tag, and the whole call with it.
_TAG_CHARACTERS = 200


class Recorder:
    """Appends one line of the attestation log for each call. Prompts and replies are never written.

    `log` is a file's path, or a function that takes each line as a dict. `on_drift` is "warn", or a function
    that takes the line of a call that another model answered. `provider` names who bills the calls, where
    the client's address does not show it.
    """

    def __init__(
        self,
        log: str | os.PathLike[str] | Callable[[Line], object],
        *,
        tags: Tags | None = None,
        provider: str | None = None,
        on_drift: Literal["warn"] | Callable[[Line], object] | None = None,
    ) -> None:
        if not (on_drift in (None, "warn") or callable(on_drift)):
            raise ValueError('on_drift must be "warn", a function or None.')
        self._write = log if callable(log) else partial(_append, Path(log).expanduser().absolute())
        self._tags = _clean(tags)
        self._provider = provider
        self._on_drift = _warn_of_drift if on_drift == "warn" else on_drift
        self._warned_of_usage = False

    def wrap(self, client: Client, *, tags: Tags | None = None) -> Client:
        """A copy of an official Anthropic or OpenAI client, whose calls are recorded."""
        return cast(Client, sdk.reporting_copy(client, partial(self._record, _clean(tags))))

    def record(
        self,
        response: Any,
        *,
        requested_model: str | None = None,
        messages: object = None,
        tags: Tags | None = None,
    ) -> None:
        """Record a response that came some other way: an SDK's object, or its JSON as a dict.

        Pass the `messages` of an allocation to note its profile, version and estimated tokens.
        """
        with never_failing("record a call"):
            if not isinstance(response, Mapping):
                response = response.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
            asked = sdk.asked_for(requested_model, messages)
            self._record(_clean(tags), {"at": datetime.now(UTC), **asked, **read_body(response)})

    def _record(self, tags: dict[str, str], facts: Line) -> None:
        requested, served = facts.get("requestedModel"), facts.get("servedModel")
        if not (requested or served):
            raise ValueError("neither the request nor the response names a model")
        line = facts | {
            "at": facts["at"].isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "drift": kind_of(requested, served) == Kind.SUBSTITUTED,
            "provider": self._provider or facts.get("provider"),
            "tags": (self._tags | tags) or None,
        }
        line = {key: value for key, value in line.items() if value is not None}
        with never_failing("record a call"):
            self._write(line)
        if "usage" not in line:
            self._warn_of_usage()
        if line["drift"] and self._on_drift:
            with never_failing("report drift"):
                self._on_drift(line)

    def _warn_of_usage(self) -> None:
        if not self._warned_of_usage:
            self._warned_of_usage = True
            logger.warning(
                "budgetui recorded a call with no usage, so its cost is unknown. Read streams to their end, "
                'and give OpenAI chat streams stream_options={"include_usage": True}.'
            )


def _warn_of_drift(line: Line) -> None:
    logger.warning("Asked for %s, but %s answered.", line["requestedModel"], line["servedModel"])


def _clean(tags: Tags | None) -> dict[str, str]:
    return {_tag_text(key): _tag_text(value) for key, value in (tags or {}).items() if value is not None}


def _tag_text(value: object) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in str(value)[:_TAG_CHARACTERS])


def _append(path: Path, line: Line) -> None:
    """One write to a file opened for appending, which the system keeps whole.

    There is no lock to inherit across a fork or to meet again in a finalizer, and the file can be rotated.
    """
    data = msgspec.json.encode(line) + b"\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as log:
        if log.seek(0, os.SEEK_END):
            log.seek(-1, os.SEEK_END)
            if log.read(1) != b"\n":
                data = b"\n" + data  # a full disk left half a line, which must not spoil this one
        if log.write(data) != len(data):
            raise OSError(f"only part of the line fitted into {path}")
