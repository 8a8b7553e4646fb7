"""Reading OpenAI's and Anthropic's messages into plain dicts of our own, which are safe to hand back."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from budgetui.context.allocation import Json
from budgetui.context.errors import AllocationError
from budgetui.limits import limits

SYSTEM_ROLES = ("system", "developer")
RESULT_ROLES = ("tool", "function")
ROLES = ("user", "assistant", *RESULT_ROLES, *SYSTEM_ROLES)


def plain(given: object, field: str) -> Any:
    """A deep copy made of JSON's types, with SDK objects turned into dicts."""
    try:
        return _copy(given, limits.nesting)
    except (TypeError, ValueError) as error:
        raise AllocationError(field, str(error)) from None


def _copy(value: object, depth: int) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("NaN and infinity cannot be sent as JSON.")
    if value is None or isinstance(value, str | int | float):
        return value
    if depth == 0:
        raise limits.exceeded("nesting")
    if isinstance(value, Mapping):
        return {str(key): _copy(inner, depth - 1) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_copy(inner, depth - 1) for inner in value]
    if hasattr(value, "model_dump"):
        fields = value.model_dump(mode="json", by_alias=True, exclude_none=True)
        # Anthropic's reply object is a message plus bookkeeping that a request may not carry.
        return (
            {key: fields[key] for key in ("role", "content")}
            if "usage" in fields and "role" in fields
            else fields
        )
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def read_messages(given: Iterable[object]) -> list[Json]:
    return [
        message.copy()
        if type(message) is dict
        and len(message) == 2
        and type(message.get("content")) is str
        and message.get("role") in ROLES
        else _read_message(message, f"messages[{n}]")
        for n, message in enumerate(given)
    ]


def read_system(given: object) -> str | list[Json] | None:
    system: str | list[Json] | None = plain(given, "system")
    _check_content(system, "system")
    return system


def _read_message(given: object, field: str) -> Json:
    message = plain(given, field)
    if not isinstance(message, dict):
        raise AllocationError(field, "Expected an object with a role and content.")
    if message.get("role") not in ROLES:
        raise AllocationError(f"{field}.role", "Expected system, developer, user, assistant or tool.")
    if message.get("content") is None and message["role"] in ("user", *SYSTEM_ROLES):
        raise AllocationError(f"{field}.content", "The message has no content.")
    _check_content(message.get("content"), f"{field}.content")
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list) or not all(isinstance(call, dict) for call in calls):
        raise AllocationError(f"{field}.tool_calls", "Expected a list of objects.")
    return message


def _check_content(content: object, field: str) -> None:
    if content is None or isinstance(content, str):
        return
    if not isinstance(content, list):
        raise AllocationError(field, "Expected text or a list of blocks.")
    for n, block in enumerate(content):
        if not isinstance(block, dict) or not isinstance(block.get("type"), str):
            raise AllocationError(f"{field}[{n}]", "Expected a block: an object with a type.")
        if block["type"] == "text" and not isinstance(block.get("text"), str):
            raise AllocationError(f"{field}[{n}].text", "Expected text.")
        if block["type"] == "tool_result":
            _check_content(block.get("content"), f"{field}[{n}].content")
