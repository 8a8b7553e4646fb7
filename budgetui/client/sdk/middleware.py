"""Watching Anthropic's SDK, through its middleware."""

import weakref
from dataclasses import dataclass
from functools import partial
from typing import Any

from budgetui.client.call import CallUnderWay
from budgetui.client.sdk.requests import NOTE, begin_call, chat_of, under_way, without_note
from budgetui.client.watch import ClientWatch
from budgetui.client.wire import listen

_keep_with: weakref.WeakKeyDictionary[Any, CallUnderWay] = weakref.WeakKeyDictionary()


def middleware_around(theirs: Any, watch: ClientWatch, is_async: bool) -> list[Any]:
    """Fit before the caller's middleware, and listen after it, where each of its attempts passes."""
    kind = _AsyncMiddleware if is_async else _Middleware
    theirs = [entry for entry in theirs or () if not isinstance(entry, _Step)]
    return [kind(watch, last=False), *theirs, kind(watch, first=False)] if theirs else [kind(watch)]


@dataclass
class _Step:
    watch: ClientWatch
    first: bool = True
    last: bool = True

    def prepare(self, request: Any) -> tuple[Any, CallUnderWay | None]:
        if request.method.lower() != "post":
            return request, None
        call = begin_call(self.watch, request.url.partition("?")[0], request.json, request.headers)
        headers = without_note(request.headers)
        if call and not self.last:
            headers[NOTE] = str(id(call))
            under_way[headers[NOTE]] = call
        if call and call.changes:
            request = request.copy(headers=headers, body={**request.json, **call.changes})
        elif NOTE in headers or NOTE in request.headers:
            request = request.copy(headers=headers)
        return request, call

    def listen(self, response: Any, call: CallUnderWay | None) -> Any:
        if call and self.last:
            listen(response.http_response, partial(self.watch.finish, call))
        elif call:  # a stream may make further attempts while it is read
            _keep_with[response.http_response] = call
        return response

    def may_recover(self, response: Any) -> bool:
        return self.first and bool(self.watch.choose) and response.status_code == 400


class _Middleware(_Step):
    def __call__(self, request: Any, call_next: Any) -> Any:
        response = self._send(request, call_next)
        if self.may_recover(response) and self.watch.recovers(
            response.http_response.read(), chat_of(request.json)
        ):
            return self._send(request, call_next)
        return response

    def _send(self, request: Any, call_next: Any) -> Any:
        request, call = self.prepare(request)
        return self.listen(call_next(request), call)


class _AsyncMiddleware(_Step):
    async def __call__(self, request: Any, call_next: Any) -> Any:
        response = await self._send(request, call_next)
        if self.may_recover(response) and self.watch.recovers(
            await response.http_response.aread(), chat_of(request.json)
        ):
            return await self._send(request, call_next)
        return response

    async def _send(self, request: Any, call_next: Any) -> Any:
        request, call = await self.watch.off_the_loop(self.prepare, request)
        return self.listen(await call_next(request), call)
