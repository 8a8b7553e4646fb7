"""The recorder: one place that notes what was asked for and what answered."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar, Unpack, cast

import msgspec

from budgetui.catalog.names import Kind, kind_of
from budgetui.client import bedrock, genai
from budgetui.client.limits import NO_LIMITS, SpendingLimits, budgets_on, max_cost_of
from budgetui.client.outcomes import OutcomeSender, outcome_sender
from budgetui.client.sdk.copying import watched_copy
from budgetui.client.sender import sender_to
from budgetui.client.server import Server
from budgetui.client.tagging import Tags, clean_tags, tagged
from budgetui.client.watch import ClientWatch
from budgetui.client.wire import logger, never_failing, read_reply
from budgetui.readers.replies import Line

if TYPE_CHECKING:
    from budgetui.client.profiles import Choice, ProfileClient

Client = TypeVar("Client")

_SEND_SECONDS = 10
# By the package that the client's class comes from.
_WRAPPERS: dict[str, Callable[[Any, ClientWatch], Any]] = {
    "anthropic": watched_copy,
    "openai": watched_copy,
    "botocore": bedrock.watched,
    "google": genai.watched,
}


class Options(TypedDict, total=False):
    """What `wrap` and the method for each framework take."""

    tags: Tags | None
    profile: str | Mapping[str, Any] | None
    """Fit each request to it. A name means the team's published version, wherever a server is set."""
    dry_run: bool
    """Send requests whole, and record the size that the profile would have given them."""
    window: int | None
    """The model's window, for a model that is not known."""
    max_cost: float | Decimal | None
    """US dollars. Once a conversation has cost this much, its further calls raise BudgetExceeded."""


class Recorder:
    """Makes one line of the attestation log for each call. Prompts and replies are never written.

    `log` is a file's path, or a function that takes each line as a dict. Without one, or with `url` as well,
    lines go to the server in the background. `on_drift` is "warn", or a function that takes the line of a
    call that another model answered. `provider` names who bills the calls, where the client's address does
    not show it.
    """

    def __init__(
        self,
        log: str | os.PathLike[str] | Callable[[Line], object] | None = None,
        *,
        tags: Tags | None = None,
        provider: str | None = None,
        on_drift: Literal["warn"] | Callable[[Line], object] | None = None,
        url: str | None = None,
        key: str | None = None,
        source: str | None = None,
        profiles: "ProfileClient | None" = None,
    ) -> None:
        if not (on_drift in (None, "warn") or callable(on_drift)):
            raise ValueError('on_drift must be "warn", a function or None.')
        self._sender = sender_to(Server(url, key, _SEND_SECONDS), source) if url or log is None else None
        self._budgets = budgets_on(Server(url, key, _SEND_SECONDS)) if self._sender else None
        self._writers: list[Callable[[Line], object]] = [self._sender.add] if self._sender else []
        if log is not None:
            self._writers.append(
                log if callable(log) else partial(_append, Path(log).expanduser().absolute())
            )
        self._url, self._key, self._given_profiles = url, key, profiles
        self._tags = clean_tags(tags)
        self._provider = provider
        self._on_drift = _warn_of_drift if on_drift == "warn" else on_drift
        self._warned_of_usage = self._warned_of_outcomes = False

    def wrap(self, client: Client, **options: Unpack[Options]) -> Client:
        """Record a client's calls and, with a `profile`, fit its requests.

        An Anthropic or OpenAI client is copied. boto3's Bedrock client and Google's have no way to be
        copied, so they are changed and returned.
        """
        packages = (kind.__module__.partition(".")[0] for kind in type(client).__mro__)
        if package := next((name for name in packages if name in _WRAPPERS), None):
            return cast(Client, _WRAPPERS[package](client, self._watch(**options)))
        raise TypeError(
            "Only an official Anthropic or OpenAI client, boto3's bedrock-runtime client or a "
            f"google.genai.Client can be wrapped, and this is a {type(client).__name__}."
        )

    def langchain(self, **options: Unpack[Options]) -> Any:
        """Middleware for LangChain's `create_agent`."""
        from budgetui.client.langchain import BudgetuiMiddleware

        return BudgetuiMiddleware(self._watch(**options))

    def pydantic_ai(self, **options: Unpack[Options]) -> Any:
        """A capability for a pydantic-ai `Agent`."""
        from budgetui.client.pydantic_ai import BudgetuiCapability

        return BudgetuiCapability(self._watch(**options))

    def openai_agents(self, client: Any = None, **options: Unpack[Options]) -> Any:
        """A model provider for the OpenAI Agents SDK's `RunConfig`. `client` is an `AsyncOpenAI`."""
        from agents import MultiProvider
        from openai import AsyncOpenAI

        return MultiProvider(openai_client=self.wrap(client or AsyncOpenAI(), **options))

    def litellm(self, **options: Unpack[Options]) -> Any:
        """A callback for `litellm.callbacks`."""
        from budgetui.client.litellm_callback import BudgetuiCallback

        return BudgetuiCallback(self._watch(**options))

    def record(
        self,
        response: Any,
        *,
        requested_model: str | None = None,
        messages: object = None,
        tags: Tags | None = None,
    ) -> None:
        """Record a response that came some other way: an SDK's object, or its JSON as a dict.

        Pass the request's `messages` to note its conversation and, if they came from an allocation, its
        profile, version and estimated tokens.
        """
        with never_failing("record a call"), tagged(tags):
            if not isinstance(response, Mapping):
                response = response.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
            watch = replace(self._watch(), limits=NO_LIMITS)  # It is too late to refuse.
            call = watch.begin(requested_model, {"messages": messages})
            watch.finish(call, read_reply(response))

    def outcome(self, conversation: object, *, success: bool) -> None:
        """Say whether a conversation succeeded, for a rollout to compare. The latest word counts.

        It goes to the server that profiles come from, and never into the log, which holds only calls.
        """
        with never_failing("report an outcome"):
            if self._outcomes:
                self._outcomes.report(conversation, success)
            elif not self._warned_of_outcomes:
                self._warned_of_outcomes = True
                logger.warning(
                    "budgetui has no server to send outcomes to. Set BUDGETUI_URL and BUDGETUI_KEY."
                )

    def flush(self, timeout: float = 10) -> bool:
        """Wait until the server has every call and outcome so far, and say whether it does.

        Exiting waits too.
        """
        end = time.monotonic() + timeout
        senders = [self._sender, self._outcomes if self._outcomes and self._outcomes.has_work else None]
        sent = [sender.flush(max(0, end - time.monotonic())) for sender in senders if sender]
        return all(sent)

    @cached_property
    def _outcomes(self) -> OutcomeSender | None:
        if self._given_profiles and not self._sender:
            return outcome_sender(self._given_profiles._server)
        try:
            return outcome_sender(Server(self._url, self._key, _SEND_SECONDS))
        except ValueError:
            return None

    def _watch(
        self,
        tags: Tags | None = None,
        profile: str | Mapping[str, Any] | None = None,
        dry_run: bool = False,
        window: int | None = None,
        max_cost: float | Decimal | None = None,
    ) -> ClientWatch:
        if profile is None and dry_run:
            raise ValueError("A dry run needs a profile to try.")
        choose = None if profile is None else self._chooser(profile, dry_run)
        limits = SpendingLimits(self._budgets, max_cost_of(max_cost))
        report = partial(self._record, limits)
        return ClientWatch(report, self._tags | clean_tags(tags), choose, dry_run, window, limits)

    def _chooser(self, profile: str | Mapping[str, Any], dry_run: bool) -> "Callable[[str], Choice]":
        # Imported here, so that a process that only records does not load the allocator.
        from budgetui.client.profiles import Choice
        from budgetui.context.profile import Profile

        if isinstance(profile, str) and self._profiles:
            return partial(self._profiles._choose_promptly, profile, dry_run=dry_run)
        choice = Choice(Profile.from_json(profile))
        return lambda _: choice

    @cached_property
    def _profiles(self) -> "ProfileClient | None":
        from budgetui.client.profiles import shared_client

        if self._given_profiles or not (self._url or os.environ.get("BUDGETUI_URL")):
            return self._given_profiles
        return shared_client(self._url, self._key)

    def _record(self, limits: SpendingLimits, facts: Line) -> None:
        requested, served = facts.get("requestedModel"), facts.get("servedModel")
        if not (requested or served):
            raise ValueError("neither the request nor the response names a model")
        # Calls with no id are told apart by their time.
        precision = "milliseconds" if facts.get("requestId") else "microseconds"
        line = facts | {
            "at": facts["at"].isoformat(timespec=precision).replace("+00:00", "Z"),
            "drift": kind_of(requested, served) == Kind.SUBSTITUTED,
            "provider": self._provider or facts.get("provider"),
            "tags": facts["tags"] or None,
        }
        line = {key: value for key, value in line.items() if value is not None}
        for write in self._writers:
            with never_failing("record a call"):
                write(line)
        with never_failing("count a call towards max_cost"):
            limits.count(line)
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
                "and retrieve background responses through the wrapped client."
            )


def _warn_of_drift(line: Line) -> None:
    logger.warning("Asked for %s, but %s answered.", line["requestedModel"], line["servedModel"])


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
