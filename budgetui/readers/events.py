"""A streamed reply, put together from its events as far as its bill goes. Its text is skipped."""

from collections.abc import Mapping
from typing import Any

from budgetui.readers.fields import Json


def apply_event(event: Mapping[str, Any], body: Json) -> None:
    match event:
        case {"type": "message_start", "message": dict() as whole} | {"response": dict() as whole}:
            body.update(whole)
        case {"type": "content_block_start", "content_block": {"type": "fallback", "to": {"model": model}}}:
            body["content"] = [*body.get("content", ()), event["content_block"]]
            body["model"] = model
        case {"type": "message_delta"}:
            body.update(given(event.get("delta")))
            body["usage"] = given(body.get("usage")) | given(event.get("usage"))
        case {"choices": _} | {"usage": _}:
            # Azure's first chunk has an empty id and model.
            body.update({key: value for key, value in event.items() if value})


def given(fields: Any) -> Json:
    return (
        {key: value for key, value in fields.items() if value is not None} if isinstance(fields, dict) else {}
    )
