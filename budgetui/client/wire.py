"""Watch the responses that an official SDK's client receives.

Listening below the SDK means that one piece of code serves every helper, that callers get the SDK's own
objects, and that a reply which was billed is seen even where the SDK then retries or fails to parse it.
"""

import logging
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import httpx2

logger = logging.getLogger("budgetui")

Listener = Callable[[httpx2.Headers, bytes], None]
_LISTENER = "budgetui.listener"


@contextmanager
def never_failing(what: str) -> Iterator[None]:
    # Through logging, since `warnings.warn` raises where warnings are errors.
    try:
        yield
    except Exception as error:
        logger.warning("budgetui could not %s: %s: %s", what, type(error).__name__, error)


def watch(http_client: object) -> None:
    """Let requests sent through this client be listened to. Other requests pass untouched."""
    hook: Callable[[httpx2.Response], Any]
    if isinstance(http_client, httpx2.Client):
        hook = _on_response
    elif isinstance(http_client, httpx2.AsyncClient):
        hook = _on_async_response
    else:
        raise TypeError("Only an official Anthropic or OpenAI client that uses httpx2 can be wrapped.")
    if hook not in http_client.event_hooks["response"]:
        http_client.event_hooks["response"].append(hook)


def listen(request: httpx2.Request, listener: Listener) -> None:
    """Pass a successful response's headers and body to `listener`, once it is read, closed or dropped."""
    request.extensions[_LISTENER] = listener


def _on_response(response: httpx2.Response) -> None:
    listener = response.request.extensions.get(_LISTENER)
    if listener is None or not response.is_success:
        return
    with never_failing("record a call"):
        if response.is_closed:  # an earlier hook has read it
            listener(response.headers, response.content)
        else:
            response.stream = _Tap(response.stream, response.headers, listener)


async def _on_async_response(response: httpx2.Response) -> None:
    _on_response(response)


def _deliver(listener: Listener, headers: httpx2.Headers, chunks: list[bytes]) -> None:
    with never_failing("record a call"):
        # A response of our own undoes the content encoding.
        listener(headers, httpx2.Response(200, headers=headers, content=b"".join(chunks)).content)
    chunks.clear()


class _Tap(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, stream: Any, headers: httpx2.Headers, listener: Listener) -> None:
        self._stream = stream
        self._chunks: list[bytes] = []
        # A finalizer runs once: when it is called, when the stream is dropped, or at exit.
        self._finish = weakref.finalize(self, _deliver, listener, headers, self._chunks)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            self._chunks.append(chunk)
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async with aclosing(aiter(self._stream)) as chunks:
            async for chunk in chunks:
                self._chunks.append(chunk)
                yield chunk

    def close(self) -> None:
        self._finish()
        self._stream.close()

    async def aclose(self) -> None:
        self._finish()
        await self._stream.aclose()
