"""The chats that this process read last. An agent sends the same one on every step, with more at its end.

A chat is compared in full each time, so one that the caller changed in place is read again from the change.
"""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from threading import Lock
from typing import Any, NamedTuple

import msgspec
from cachetools import TTLCache

from budgetui.context.messages.chat_format import ChatFormat
from budgetui.context.messages.form import Message
from budgetui.context.messages.values import as_json, plain
from budgetui.context.progress import Progress

# Entries are compared this many at a time. The first so many name the chat, and a shorter one is not kept.
BATCH = 16
MOST_BYTES = 128 * 1024**2
BYTES_A_MESSAGE = 1000
SECONDS_KEPT = 3600


class Entries(NamedTuple):
    """Some entries of the caller's list, as plain values. `examples` has one of each outline."""

    entries: list[Any]
    examples: dict[object, Any]


class RecentChat(NamedTuple):
    packed: list[bytes]
    batches: list[Entries]
    chat_format: ChatFormat
    messages: list[Message]
    progress: Progress

    def messages_of(self, batches: int, chat_format: ChatFormat) -> list[Message]:
        """Those of the first so many batches, unless this format would read them differently."""
        if type(chat_format) is not type(self.chat_format) or as_json(chat_format.deferred) != as_json(
            self.chat_format.deferred
        ):
            return []
        return self.messages[: bisect_left(self.messages, batches * BATCH, key=attrgetter("origin"))]


def _size(chat: RecentChat) -> int:
    """Its text is held twice: packed, and in its messages."""
    return 2 * sum(map(len, chat.packed)) + BYTES_A_MESSAGE * len(chat.messages)


_chats: TTLCache[tuple[str, bytes], RecentChat] = TTLCache(MOST_BYTES, SECONDS_KEPT, getsizeof=_size)
_lock = Lock()


def pack(given: Sequence[Any]) -> list[bytes]:
    """Each batch as bytes, which unlike `==` tell 1 from True and see the order of keys. Empty: not kept."""
    if len(given) < BATCH:
        return []
    encode = msgspec.msgpack.Encoder(enc_hook=_dumped).encode
    try:
        return [encode(given[n : n + BATCH]) for n in range(0, len(given), BATCH)]
    except (TypeError, ValueError, OverflowError, RecursionError):
        return []


def _dumped(value: object) -> Any:
    if not hasattr(value, "model_dump"):
        raise TypeError
    return plain(value, "")


def recalled(model: str, packed: list[bytes]) -> RecentChat | None:
    with _lock:
        return _chats.get((model, packed[0])) if packed else None


def keep(model: str, chat: RecentChat) -> None:
    if chat.packed and _size(chat) <= MOST_BYTES:
        with _lock:
            _chats[model, chat.packed[0]] = chat
