"""What both SDKs share: which requests are calls to a model, and how such a call begins."""

import inspect
import json
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from budgetui.client.call import CallUnderWay
from budgetui.client.prompts import MESSAGES, RESPONSES
from budgetui.client.watch import ClientWatch
from budgetui.context.allocation import Origin

_RESOURCES = ("messages", "beta.messages", "chat.completions", "responses", "beta.responses")
_CHAT_PATHS = {"/v1/messages": MESSAGES, "/chat/completions": MESSAGES, "/responses": RESPONSES}
# Their counts of audio and of images sent have rates of their own, so their cost is only a lower bound.
_PARTLY_PRICED_PATHS = ("/images/edits", "/audio/speech", "/audio/transcriptions", "/audio/translations")
_OTHER_PATHS = ("/completions", "/responses/compact", "/embeddings", "/decisions", "/images/generations")
_BILLED_PATHS = (*_CHAT_PATHS, *_PARTLY_PRICED_PATHS, *_OTHER_PATHS)

# The origin of a caller's own allocation rides in this header, which is taken off before the request is
# signed. Unlike a context variable, it survives helpers that send their request later, or from another task.
NOTE = "x-budgetui-note"
# Between the two steps around a caller's middleware, the header holds a key to this.
under_way: weakref.WeakValueDictionary[str, CallUnderWay] = weakref.WeakValueDictionary()


def is_async_client(client: Any) -> bool:
    return inspect.iscoroutinefunction(type(client).post)


def resources_of(client: Any) -> Iterator[Any]:
    for path in _RESOURCES:
        with suppress(AttributeError):
            yield attrgetter(path)(client)


def begin_call(
    watch: ClientWatch, path: str, body: object, headers: Mapping[str, Any] | None
) -> CallUnderWay | None:
    """None for a request that is no call to a model."""
    if not (isinstance(body, Mapping) and path.endswith(_BILLED_PATHS)):
        return None
    noted = (headers or {}).get(NOTE, "")
    if call := under_way.get(noted):  # an attempt by the caller's middleware
        return replace(call, note=call.note | {"at": datetime.now(UTC)}, changes={})
    origin = Origin(**json.loads(noted)) if noted.startswith("{") else None
    keys = next((keys for end, keys in _CHAT_PATHS.items() if path.endswith(end)), None)
    call = watch.begin(body.get("model"), body if keys else None, keys or MESSAGES, origin)
    if path.endswith(_PARTLY_PRICED_PATHS):
        call.note["partial"] = True
    if path.endswith("/v1/messages"):
        call.changes = call.changes | call.markers({**body, **call.changes})
    return call


def chat_of(body: object) -> object:
    return body.get("messages") if isinstance(body, Mapping) else None


def without_note(headers: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (headers or {}).items() if name != NOTE}
