"""A copy of a client that fits and reports each call."""

import inspect
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial, wraps
from typing import Any

from budgetui.client.call import origin_of
from budgetui.client.sdk.middleware import middleware_around
from budgetui.client.sdk.post import replace_post
from budgetui.client.sdk.requests import NOTE, is_async_client, resources_of
from budgetui.client.watch import ClientWatch

_METHODS = ("create", "parse", "stream")


def watched_copy(client: Any, watch: ClientWatch, /, **options: Any) -> Any:
    # Copies are made through the class, so that a copy of a watched client is watched once.
    if hasattr(client, "middleware") and type(client).__module__.startswith("anthropic"):
        middleware = middleware_around(
            options.pop("middleware", client.middleware), watch, is_async_client(client)
        )
        copy = type(client).copy(client, middleware=middleware, **options)
    else:
        copy = type(client).copy(client, **options)
        replace_post(copy, watch)
    copy.copy = copy.with_options = partial(watched_copy, copy, watch)
    for resource in resources_of(copy):
        for name in _METHODS:
            if method := getattr(resource, name, None):
                setattr(resource, name, _passing_on_the_origin(method))
    return copy


def _passing_on_the_origin(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        if origin := origin_of(kwargs.get("messages", kwargs.get("input"))):
            kwargs["extra_headers"] = {
                NOTE: json.dumps(asdict(origin)),
                **(kwargs.get("extra_headers") or {}),
            }
        return method(*args, **kwargs)

    @wraps(method)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    return call_async if inspect.iscoroutinefunction(method) else call
