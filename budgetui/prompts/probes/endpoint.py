"""Put one question to a team's model endpoint, through the official SDK and the recorder."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from http import HTTPStatus
from typing import Any

import httpx2

from budgetui.base.jobs.outbound import AddressRefused, guarded_client
from budgetui.client.recorder import Recorder
from budgetui.phrases import Phrase, message_of, sentence
from budgetui.readers.replies import Line

ANTHROPIC, OPENAI = "anthropic", "openai"

# The SDKs add headers from the server's own environment (keys, an organisation), which a team's
# endpoint must never see. So only these leave, with the connection's own key.
_SENT_HEADERS = frozenset(
    (
        *("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"),
        # Anthropic's SDK reads the second back, to know what to hand the recorder.
        *("anthropic-version", "x-stainless-raw-response"),
    )
)
_AZURE_DOMAINS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net", ".api.cognitive.microsoft.com")
_OPENAI_DOMAINS = (".api.openai.com", ".openai.azure.com")
# OpenAI's reasoning models refuse the first. Many compatible servers ignore the second, or refuse it.
_REPLY_LIMITS = ("max_tokens", "max_completion_tokens")
_BUSY = frozenset((408, 409, 429, 500, 503, 529))

NO_CREDIT = sentence("endpoint.no_credit", "The provider’s account has no credit left. (HTTP %(status)s)")
_MISCONFIGURED = {
    401: sentence("endpoint.key_refused", "The endpoint refused the key. (HTTP %(status)s)"),
    402: NO_CREDIT,
    403: sentence("endpoint.forbidden", "The key is not allowed to use this model. (HTTP %(status)s)"),
    404: sentence(
        "endpoint.not_found", "The endpoint has no such model, or the URL is wrong. (HTTP %(status)s)"
    ),
}
REDIRECTS = sentence("endpoint.redirects", "The URL redirects to another, and redirects are not followed.")
RATE_LIMITED = sentence("endpoint.rate", "The endpoint is limiting the rate of calls. (HTTP %(status)s)")
OVERLOADED = sentence("endpoint.busy", "The endpoint is busy or in trouble. (HTTP %(status)s)")
GATEWAY_LOST = sentence("endpoint.gateway", "A gateway lost the reply. (HTTP %(status)s)")
REFUSED = sentence("endpoint.refused", "The endpoint refused the request. %(said)s(HTTP %(status)s)")
WRONG_FORM = sentence(
    "endpoint.form", "The reply is not in this protocol’s form. Check the URL and the protocol."
)
NO_CONNECTION = sentence("endpoint.unreachable", "Could not connect to the URL.")
TIMED_OUT = sentence("endpoint.timeout", "The endpoint did not answer in time.")
BROKE = sentence("endpoint.broke", "The connection broke before the reply came.")


class CallFailed(Exception):
    """The phrase is for users, and never holds the key."""

    def __init__(self, phrase: Phrase | str) -> None:
        super().__init__(phrase)
        self.phrase = phrase


class Busy(CallFailed):
    """Nothing was billed, and a later try may work."""

    def __init__(self, phrase: Phrase, retry_after: float | None = None) -> None:
        super().__init__(phrase)
        self.retry_after = retry_after


class Misconfigured(CallFailed):
    """Every call will fail until someone fixes the connection."""


class Lost(CallFailed):
    """The request went out and no usable reply came back, so it may have been billed."""


@dataclass(frozen=True)
class ModelReply:
    text: str
    cut_off: bool
    refused: bool


@dataclass(frozen=True)
class Endpoint:
    protocol: str
    address: str
    key: str = field(repr=False)
    timeout: float

    def ask(self, model: str, prompt: str, max_tokens: int, recorder: Recorder) -> ModelReply:
        """One attempt. The recorder also sees a reply that then proves unusable."""
        # Imported late: together they would add seconds to every start of the server.
        import anthropic
        import openai

        with guarded_client(timeout=self.timeout) as http:
            http.event_hooks["request"].append(self._send_own_headers)
            options: dict[str, Any] = {
                "api_key": "replaced when sent",
                "base_url": self.address,
                "http_client": http,
                "timeout": self.timeout,
                "max_retries": 0,
            }
            if self.protocol == ANTHROPIC:
                call = partial(_ask_anthropic, recorder.wrap(anthropic.Anthropic(**options)))
            else:
                call = partial(_ask_openai, recorder.wrap(openai.OpenAI(**options)))
            try:
                return call(model, [{"role": "user", "content": prompt}], max_tokens)
            except (anthropic.APIStatusError, openai.APIStatusError) as error:
                failure = self._refusal(error.response, error.body)
            except (anthropic.APIConnectionError, openai.APIConnectionError) as error:
                failure = _unreachable(error.__cause__)
            except AddressRefused as error:
                failure = _unreachable(error)
            except (AttributeError, LookupError, TypeError, ValueError):
                failure = Lost(WRONG_FORM())
        # Raised out here, so that no traceback carries the provider's own words.
        raise failure

    def _send_own_headers(self, request: httpx2.Request) -> None:
        for name in set(request.headers) - _SENT_HEADERS:
            del request.headers[name]
        if self.key:
            request.headers.update(_key_headers(self.protocol, request.url.host, self.key))

    def _refusal(self, response: httpx2.Response, body: object) -> CallFailed:
        status = response.status_code
        if _is_out_of_credit(body):
            return Misconfigured(NO_CREDIT(status=status))
        if status in _MISCONFIGURED:
            return Misconfigured(_MISCONFIGURED[status](status=status))
        if status < HTTPStatus.BAD_REQUEST:
            return Misconfigured(REDIRECTS())
        if status in _BUSY:
            return Busy(
                (RATE_LIMITED if status == 429 else OVERLOADED)(status=status), _retry_after(response)
            )
        if response.is_server_error:
            return Lost(GATEWAY_LOST(status=status))
        return CallFailed(REFUSED(said=self._without_key(_message_in(body)), status=status))

    def _without_key(self, message: str) -> str:
        """Providers quote a key whole, or masked down to its start and end."""
        marks = (self.key[:6], self.key[-4:]) if self.key else ()
        words = ("…" if any(mark in word for mark in marks) else word for word in message.split())
        return "".join(f"{word} " for word in words if word.isprintable())[:240]


def _key_headers(protocol: str, host: str, key: str) -> dict[str, str]:
    """Azure takes an Entra token as a Bearer, and a key in a header of its own.

    Servers that speak Anthropic's protocol differ in whether they read `x-api-key` or the Bearer.
    """
    bearer = {"Authorization": f"Bearer {key}"}
    if key.startswith("eyJ"):
        return bearer
    headers = {"api-key": key} if host.endswith(_AZURE_DOMAINS) else bearer
    return headers | {"x-api-key": key} if protocol == ANTHROPIC else headers


def _reply_limits(host: str, model: str) -> tuple[str, ...]:
    """The names for the longest reply, the likelier first. Azure hosts other makers' models too."""
    name = model.lower().rpartition("/")[2]
    newer = (
        f".{host}".endswith(_OPENAI_DOMAINS)
        or re.match(r"o\d|gpt-[5-9]", name)
        or (host.endswith(_AZURE_DOMAINS) and name.startswith("gpt-"))
    )
    return _REPLY_LIMITS[::-1] if newer else _REPLY_LIMITS


def _ask_anthropic(client: Any, model: str, messages: list[Line], max_tokens: int) -> ModelReply:
    message = client.messages.create(model=model, messages=messages, max_tokens=max_tokens)
    text = "".join(block.text for block in message.content if block.type == "text")
    return ModelReply(text, message.stop_reason == "max_tokens", message.stop_reason == "refusal")


def _ask_openai(client: Any, model: str, messages: list[Line], max_tokens: int) -> ModelReply:
    import openai

    likely, other = _reply_limits(client.base_url.host, model)
    create = partial(client.chat.completions.create, model=model, messages=messages)
    try:
        choice = create(**{likely: max_tokens}).choices[0]
    except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
        # A deployment's name need not say which model it is. A refusal is not billed.
        if likely not in str(error.body) or not re.search("support|permitted|unknown", str(error.body), re.I):
            raise
        choice = create(**{other: max_tokens}).choices[0]
    refused = bool(choice.message.refusal) or choice.finish_reason == "content_filter"
    return ModelReply((choice.message.content or "").strip(), choice.finish_reason == "length", refused)


def _unreachable(cause: BaseException | None) -> CallFailed:
    if isinstance(cause, AddressRefused):
        return Misconfigured(message_of(cause))
    if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
        return Busy(NO_CONNECTION())
    if isinstance(cause, httpx2.TimeoutException):
        return Lost(TIMED_OUT())
    return Lost(BROKE())


def _retry_after(response: httpx2.Response) -> float | None:
    for header, per_second in (("retry-after-ms", 1000), ("x-ms-retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(response.headers.get(header, "")) / per_second) < math.inf:
                return seconds
    with suppress(ValueError, TypeError):
        until = parsedate_to_datetime(response.headers.get("retry-after", ""))
        return max(0, (until - datetime.now(UTC)).total_seconds())
    return None


def _is_out_of_credit(body: object) -> bool:
    """OpenAI says so with the status of a rate limit, and Anthropic with that of a bad request."""
    return any(sign in str(body) for sign in ("insufficient_quota", "credit balance is too low"))


def _message_in(body: object) -> str:
    match body:
        case {"error": {"message": str(message)}} | {"message": str(message)} | {"detail": str(message)}:
            return message
    return ""
