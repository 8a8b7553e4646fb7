"""What a provider's reply says about its bill, in the attestation log's keys. Its text is never kept."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

Json = Mapping[str, Any]
Line = dict[str, Any]

_INPUT_COUNTS = ("input_tokens", "prompt_tokens", "promptTokenCount")
_OUTPUT_COUNTS = ("output_tokens", "completion_tokens", "candidatesTokenCount")


def read_body(body: Json) -> Line:
    """The facts in a whole response from Anthropic, OpenAI (chat or Responses) or Gemini."""
    usage = _first(body, "usage", "usageMetadata") or None
    refused = body.get("stop_reason") == "refusal"
    facts = {
        "requestId": _first(body, "id", "responseId"),
        "servedModel": _first(body, "model", "modelVersion") or None,
        "inputTokens": usage and (_first(usage, *_INPUT_COUNTS) or 0),
        "outputTokens": usage and (_first(usage, *_OUTPUT_COUNTS) or 0),
        "usage": usage,
        "serviceTier": body.get("service_tier"),
        "webSearches": _web_searches(body) or None,
        "stopReason": "refusal" if refused else None,
        "refusalCategory": _at(body, "stop_details", "category") if refused else None,
        "fallbacks": _fallbacks(body) or None,
    }
    return {key: value for key, value in facts.items() if value is not None}


def read_stream(events: Iterable[str]) -> Line | None:
    """The facts in a stream's events, however early it ended. None if it held nothing but an error."""
    body: dict[str, Any] = {}
    for data in events:
        try:
            event = msgspec.json.decode(data, type=dict[str, Any])
        except msgspec.DecodeError:
            continue  # "[DONE]", or an event that the end of the stream cut short
        if not body and (event.get("error") or event.get("type") == "error"):
            return None
        _apply(event, body)
    # Anthropic counts the input first, and the output only when it has stopped.
    if body.get("type") == "message" and not body.get("stop_reason"):
        return read_body(body) | {"partial": True}
    return read_body(body)


def _apply(event: Json, body: dict[str, Any]) -> None:
    match event:
        case {"type": "message_start", "message": whole} | {"response": dict() as whole}:
            body.update(whole)
        case {"type": "content_block_start", "content_block": {"type": "fallback"} as block}:
            body["content"] = [*body.get("content", ()), block]
            body["model"] = block["to"]["model"]
        case {"type": "message_delta"}:
            body.update(_given(event.get("delta")))
            body["usage"] = _given(body.get("usage")) | _given(event.get("usage"))
        case {"choices": _} | {"usage": _}:
            # Azure's first chunk has an empty id and model.
            body.update({key: value for key, value in event.items() if value})


def _fallbacks(body: Json) -> list[Line]:
    return [
        {"model": _at(block, "from", "model"), "category": _at(block, "trigger", "category")}
        for block in _blocks(body, "content", "fallback")
    ]


def _web_searches(body: Json) -> int:
    counted: int | None = _at(body, "tool_usage", "web_search", "num_requests")
    if counted is not None:
        return counted
    calls = _blocks(body, "output", "web_search_call")
    return sum(_at(call, "action", "type") in ("search", None) for call in calls)


def _blocks(body: Json, key: str, kind: str) -> list[Json]:
    return [block for block in body.get(key) or () if _at(block, "type") == kind]


def _given(fields: Json | None) -> dict[str, Any]:
    return {key: value for key, value in (fields or {}).items() if value is not None}


def _first(fields: Json, *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
