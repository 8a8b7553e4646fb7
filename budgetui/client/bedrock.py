"""Fit and report the calls of boto3's bedrock-runtime client, through botocore's events."""

import io
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from budgetui.client.watch import ClientWatch
from budgetui.client.wire import Overheard, facts_in, never_failing, read_events, read_reply
from budgetui.readers.replies import Line, read_body

_SERVICE = "bedrock-runtime"
_CALL = "budgetui"


def watched(client: Any, watch: ClientWatch) -> Any:
    if getattr(getattr(getattr(client, "meta", None), "service_model", None), "service_name", "") != _SERVICE:
        raise TypeError(f"Of boto3's clients, only {_SERVICE} can be wrapped.")
    for operation, report in _REPORTS.items():
        for event, handler in (
            (f"before-parameter-build.{_SERVICE}.{operation}", partial(_before, watch)),
            (f"after-call.{_SERVICE}.{operation}", partial(_after, watch, report)),
        ):
            # Wrapping again replaces the recorder.
            client.meta.events.unregister(event, unique_id=f"budgetui {event}")
            client.meta.events.register(event, handler, unique_id=f"budgetui {event}")
    for name, operation in client.meta.method_to_api_mapping.items():
        if operation in _REPORTS:
            setattr(client, name, partial(_attempt, watch, partial(getattr(type(client), name), client)))
    return client


def _attempt(watch: ClientWatch, send: Callable[..., Any], **params: Any) -> Any:
    try:
        return send(**params)
    except Exception as error:
        if not watch.recovers(error, _body(params).get("messages")):
            raise
    return send(**params)


def _body(params: dict[str, Any]) -> Line:
    """Converse's own parameters, or what an invocation sends to the model."""
    if "body" not in params:
        return params | {"tools": (params.get("toolConfig") or {}).get("tools")}
    with suppress(TypeError, ValueError):
        return dict(json.loads(params["body"]))
    return {}


def _before(watch: ClientWatch, params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    body = _body(params)
    call = context[_CALL] = watch.begin(params.get("modelId"), body)
    call.note["provider"] = "aws"
    if changes := call.changes | call.markers(body | call.changes, converse="body" not in params):
        params |= {"body": json.dumps(body | changes)} if "body" in params else changes


def _after(
    watch: ClientWatch,
    report: Callable[[dict[str, Any], Callable[[Line], None]], None],
    http_response: Any,
    parsed: dict[str, Any],
    context: dict[str, Any],
    **_: Any,
) -> None:
    with never_failing("record a call"):
        if http_response.status_code == 200 and _CALL in context:
            # Bedrock's invocation log has the same id, so a call that is in both counts once.
            context[_CALL].note["requestId"] = parsed["ResponseMetadata"].get("RequestId") or None
            report(parsed, partial(watch.finish, context[_CALL]))


def _report_converse(reply: dict[str, Any], finish: Callable[[Line], None]) -> None:
    finish(read_reply(reply))


def _report_converse_stream(reply: dict[str, Any], finish: Callable[[Line], None]) -> None:
    about = reply["ResponseMetadata"]

    def read(events: list[Any]) -> None:
        metadata: Line = next((event["metadata"] for event in events if "metadata" in event), {})
        finish(read_body(metadata | {"ResponseMetadata": about}))

    reply["stream"] = Overheard(reply["stream"], read)


def _report_invocation(reply: dict[str, Any], finish: Callable[[Line], None]) -> None:
    headers = reply["ResponseMetadata"]["HTTPHeaders"]
    counts = {
        name: headers.get(f"x-amzn-bedrock-{header}-token-count") for name, header in _COUNT_HEADERS.items()
    }

    # The reply is complete by now, and is billed whether or not the caller reads it.
    body = reply["body"].read()
    reply["body"] = type(reply["body"])(io.BytesIO(body), len(body))
    finish(_or_counted(facts_in("json", body), counts))


def _report_invocation_stream(reply: dict[str, Any], finish: Callable[[Line], None]) -> None:
    def read(events: list[Any]) -> None:
        chunks = [event["chunk"]["bytes"].decode() for event in events if "chunk" in event]
        metrics = json.loads(chunks[-1]).get("amazon-bedrock-invocationMetrics", {}) if chunks else {}
        counts = {name: metrics.get(f"{name.removesuffix('s')}Count") for name in _COUNT_HEADERS}
        finish(_or_counted(read_events(chunks), counts))

    reply["body"] = Overheard(reply["body"], read)


def _or_counted(facts: Line | None, counts: Line) -> Line:
    """Each maker's body has its own format. Where that is not understood, Bedrock's own counts stand in."""
    usage = {name: int(count) for name, count in counts.items() if count is not None}
    if (facts and facts.get("inputTokens")) or not usage:
        return facts or {}
    return (facts or {}) | read_body({"usage": {"outputTokens": 0} | usage})


_COUNT_HEADERS = {
    "inputTokens": "input",
    "outputTokens": "output",
    "cacheReadInputTokens": "cache-read-input",
    "cacheWriteInputTokens": "cache-write-input",
}
_REPORTS = {
    "Converse": _report_converse,
    "ConverseStream": _report_converse_stream,
    "InvokeModel": _report_invocation,
    "InvokeModelWithResponseStream": _report_invocation_stream,
}
