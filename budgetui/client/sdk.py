"""Fit a copy of an official SDK's client so that it reports each call to a model."""

import inspect
import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial, wraps
from operator import attrgetter
from typing import Any

import httpx2
import msgspec

from budgetui.client import wire
from budgetui.client.replies import Line, read_body, read_stream

Report = Callable[[Line], None]

_RESOURCES = ("messages", "beta.messages", "chat.completions", "responses", "beta.responses")
_METHODS = ("create", "parse", "stream")
_BILLED_PATHS = ("/messages", "/completions", "/responses", "/responses/compact", "/embeddings")
_PROVIDERS = {
    "api.anthropic.com": "anthropic",
    "api.openai.com": "openai",
    "openai.azure.com": "azure",
    "amazonaws.com": "aws",
    "googleapis.com": "google",
    "openrouter.ai": "openrouter",
}

# What the caller asked for rides in this header from the method to the request, where it is taken off
# again. Unlike a context variable, it survives helpers that send their request later, or from another task.
_ASKED = "x-budgetui-asked"


def asked_for(model: object, messages: object) -> Line:
    """The requested model and, for messages from `allocate`, where they came from."""
    facts = {"requestedModel": model if isinstance(model, str) else None}
    if origin := getattr(messages, "origin", None):
        facts |= {
            "profile": origin.profile,
            "profileVersion": origin.version,
            "estimatedTokens": origin.estimated_tokens,
        }
    return {key: value for key, value in facts.items() if value is not None}


def reporting_copy(client: Any, report: Report, **options: Any) -> Any:
    wire.watch(getattr(client, "_client", None))
    # Through the class, so that a copy of a fitted client is fitted once.
    copy = type(client).copy(client, **options)
    wire.watch(copy._client)
    copy.copy = copy.with_options = partial(reporting_copy, copy, report)
    copy._build_request = partial(_build_request, copy, report)
    for path in _RESOURCES:
        try:
            resource = attrgetter(path)(copy)
        except AttributeError:
            continue
        for name in _METHODS:
            if method := getattr(resource, name, None):
                setattr(resource, name, _noting_the_request(method))
    return copy


def _noting_the_request(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        with wire.never_failing("note a request"):
            model = (kwargs.get("extra_body") or {}).get("model", kwargs.get("model"))
            asked = asked_for(model, kwargs.get("messages", kwargs.get("input")))
            # A helper calls `create` in turn, perhaps with a copy of the messages: the first note stands.
            kwargs["extra_headers"] = {_ASKED: json.dumps(asked), **(kwargs.get("extra_headers") or {})}
        return method(*args, **kwargs)

    @wraps(method)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    return call_async if inspect.iscoroutinefunction(method) else call


def _build_request(client: Any, report: Report, options: Any, **kwargs: Any) -> httpx2.Request:
    request: httpx2.Request = type(client)._build_request(client, options, **kwargs)
    note = request.headers.pop(_ASKED, None)
    with wire.never_failing("note a request"):
        if request.method == "POST" and (asked := _asked(request, note, options.json_data)) is not None:
            known = {"at": datetime.now(UTC), "provider": provider_at(request.url.host), **asked}
            wire.listen(request, partial(_report_reply, client, report, known))
    return request


def _asked(request: httpx2.Request, note: str | None, body: object) -> Line | None:
    if note is not None:
        return dict(json.loads(note))
    if isinstance(body, Mapping) and "model" in body and request.url.path.endswith(_BILLED_PATHS):
        return asked_for(body["model"], body.get("messages"))
    return None


def provider_at(host: str) -> str | None:
    return next((name for domain, name in _PROVIDERS.items() if f".{host}".endswith(f".{domain}")), None)


def _report_reply(client: Any, report: Report, known: Line, headers: httpx2.Headers, body: bytes) -> None:
    content_type = headers.get("content-type", "")
    if "html" in content_type:
        return  # a proxy's or a web site's page
    if "text/event-stream" in content_type:
        body = body[: body.rfind(b"\n") + 1]  # an abandoned stream can end inside a character
    if "stream" in content_type:
        facts = read_stream(event.data for event in client._make_sse_decoder().iter_bytes(iter([body])))
    else:
        facts = _read_json(body)
    if facts is not None:
        report(known | facts)


def _read_json(body: bytes) -> Line | None:
    try:
        reply = msgspec.json.decode(body, type=dict[str, Any])
    except msgspec.DecodeError:
        return {}  # cut short, but the provider had answered: a call of unknown usage
    facts = read_body(reply)
    # Some gateways send their errors with status 200.
    return None if reply.get("error") and "usage" not in facts else facts
