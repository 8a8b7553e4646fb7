"""Watching OpenAI's SDK, which has no middleware.

The copy's `post` is replaced, and its HTTP client gets a response hook. Reaching that client is the one
private step, and `replace_post` checks it.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from budgetui.client import stream_usage
from budgetui.client.call import CallUnderWay
from budgetui.client.sdk.requests import begin_call, chat_of, is_async_client, resources_of, without_note
from budgetui.client.watch import ClientWatch
from budgetui.client.wire import Listener, listen
from budgetui.readers.replies import Line

_A_RESPONSE = re.compile(r"/responses/resp_\w+$")


class _Sending(NamedTuple):
    path: str
    listener: Listener
    asked_for_usage: bool = False


_sending: ContextVar[_Sending | None] = ContextVar("budgetui_call", default=None)


def replace_post(client: Any, watch: ClientWatch) -> None:
    post = client.post

    def send(path: str, **request: Any) -> Any:
        for attempt in _attempts(watch, client, path, request, _prepare_post(watch, path, request)):
            with attempt as arguments:
                result = post(path, **arguments)
        return result

    async def send_async(path: str, **request: Any) -> Any:
        call = await watch.off_the_loop(_prepare_post, watch, path, request)
        for attempt in _attempts(watch, client, path, request, call):
            with attempt as arguments:
                result = await post(path, **arguments)
        return result

    def post_now(path: str, **request: Any) -> Any:
        return watch.attempt(partial(send, path, **request), chat_of(request.get("body")))

    async def post_async(path: str, **request: Any) -> Any:
        return await watch.attempt_async(partial(send_async, path, **request), chat_of(request.get("body")))

    client.post = post_async if is_async_client(client) else post_now
    client.get = partial(_get_async if is_async_client(client) else _get, watch, client.get)
    hooks = getattr(getattr(client, "_client", None), "event_hooks", None)
    resources = list(resources_of(client))
    if hooks is None or not resources or any(client.post not in vars(each).values() for each in resources):
        raise TypeError(
            f"budgetui cannot see the calls of this version of {type(client).__name__}. Upgrade budgetui, "
            "use a version of the SDK that its manual lists, or pass each response to Recorder.record."
        )
    hook = _on_async_response if is_async_client(client) else _on_response
    if hook not in hooks["response"]:
        hooks["response"].append(hook)


def _body_of(request: Mapping[str, Any]) -> Line | None:
    body, extra = request.get("body"), (request.get("options") or {}).get("extra_json")
    return {**body, **(extra or {})} if isinstance(body, Mapping) else None


def _changed(request: Line, changes: Line) -> Line:
    options = request["options"]
    extra = {key: value for key, value in (options.get("extra_json") or {}).items() if key not in changes}
    return request | {
        "body": {**request["body"], **changes},
        "options": options | {"extra_json": extra or None},
    }


def _prepare_post(watch: ClientWatch, path: str, request: Line) -> CallUnderWay | None:
    options = request["options"] = dict(request.get("options") or {})
    call = begin_call(watch, path.partition("?")[0], _body_of(request), options.get("headers"))
    if options.get("headers"):
        options["headers"] = without_note(options["headers"])
    if call and call.changes:
        request |= _changed(request, call.changes)
    return call


def _attempts(
    watch: ClientWatch, client: Any, path: str, request: Line, call: CallUnderWay | None
) -> Iterator[AbstractContextManager[Line]]:
    """A chat stream is first tried with the option that gives it usage, which some servers refuse."""
    route, host, body = path.partition("?")[0], client.base_url.host, _body_of(request) or {}
    sending = _Sending(route, partial(watch.finish, call)) if call else None
    refused = []

    @contextmanager
    def attempt(changes: Line) -> Iterator[Line]:
        try:
            with _listening(sending and sending._replace(asked_for_usage=bool(changes))):
                yield _changed(request, changes) if changes else request
        except Exception as error:
            if not (changes and stream_usage.may_be_refusal(getattr(error, "status_code", None))):
                raise
            refused.append(True)

    yield attempt(stream_usage.asking(host, route, body) if call else {})
    if refused:
        yield attempt({})
        stream_usage.stop_asking(host, body.get("model"))


def _get(watch: ClientWatch, get: Callable[..., Any], path: str, **request: Any) -> Any:
    with _listening(_retrieval(watch, path)):
        return get(path, **request)


async def _get_async(watch: ClientWatch, get: Callable[..., Any], path: str, **request: Any) -> Any:
    with _listening(_retrieval(watch, path)):
        return await get(path, **request)


def _retrieval(watch: ClientWatch, path: str) -> _Sending | None:
    route = path.partition("?")[0]
    return _Sending(route, watch.finish_in_background) if _A_RESPONSE.search(route) else None


@contextmanager
def _listening(sending: _Sending | None) -> Iterator[None]:
    token = _sending.set(sending)
    try:
        yield
    finally:
        _sending.reset(token)


def _on_response(response: Any) -> None:
    # The path tells the call from a request for credentials that is made on its way.
    if (sending := _sending.get()) and response.request.url.path.endswith(sending.path):
        listen(response, sending.listener)
        if sending.asked_for_usage:
            stream_usage.hide_usage(response)


async def _on_async_response(response: Any) -> None:
    _on_response(response)
