"""Repairing what a cut leaves behind, so that the provider accepts the order of the messages.

Each repair looks only at a message's neighbours, so it comes out the same as the chat grows at its end.
"""

from collections.abc import Iterator
from itertools import pairwise

from budgetui.context.messages.chat_format import ChatFormat
from budgetui.context.messages.form import ADDED, Message
from budgetui.phrases import Phrase, plural, sentence

MOST_MARKERS = 4
USER_FILLER = "Continue."
ASSISTANT_FILLER = "Noted."

SYSTEM_MOVED = sentence(
    "chat.system_moved", "A system message was moved to follow a user turn, as the model requires."
)
FILLED = sentence(
    "chat.filled", "A one-word message was added, since the provider refuses that order of roles."
)
MARKERS_REMOVED = plural(
    "chat.markers_removed",
    "The oldest cache marker was removed, since a request may have only %(most)s.",
    "The %(count)s oldest cache markers were removed, since a request may have only %(most)s.",
)


def repair(
    chat_format: ChatFormat, messages: list[Message], markers_beside: int
) -> tuple[list[Message], list[Phrase]]:
    """Also gives warnings. `markers_beside` counts the cache markers on the system prompt and the tools."""
    detailed = [message for message in messages if message.detail]
    warnings = list(dict.fromkeys(part.caveat for m in detailed for part in m.parts if part.caveat))
    if any(message.has("compaction") for message in detailed):
        messages = _added_after_compaction(messages)
    if not (chat_format.for_claude or chat_format.opens_with_user):
        return messages, warnings
    head, rest = _head_and_rest(messages)
    placed = rest if chat_format.places_system else list(_system_placed(rest))
    if placed != rest:
        warnings.append(SYSTEM_MOVED())
    messages = [*head, *_filled(chat_format, placed)]
    if len(messages) > len(head) + len(rest):
        warnings.append(FILLED())
    if (excess := sum(len(m.markers) for m in messages) + markers_beside - MOST_MARKERS) > 0:
        messages, removed = _fewer_markers(messages, excess)
        warnings += [MARKERS_REMOVED(count=removed, most=MOST_MARKERS)] if removed else []
    return messages, warnings


def _added_after_compaction(messages: list[Message]) -> list[Message]:
    """The provider reads nothing that stands before its newest summary."""
    end = max(n for n, message in enumerate(messages) if message.has("compaction")) + 1
    while end < len(messages) and messages[end].role == "tool":
        end += 1
    front = sorted(messages[:end], key=lambda message: message.position == ADDED and message.role == "user")
    return [*front, *messages[end:]]


def _head_and_rest(messages: list[Message]) -> tuple[list[Message], list[Message]]:
    """The head is the system messages that the caller opened with, and ours after them."""
    for n, message in enumerate(messages):
        if message.role != "system" or message.position not in (n, ADDED):
            return messages[:n], messages[n:]
    return messages, []


def _system_placed(messages: list[Message]) -> Iterator[Message]:
    """A system message in mid-chat must follow a user turn, and be last or come before the assistant."""
    held: list[Message] = []
    may_follow = False
    for message in messages:
        if message.role == "system" and message.parts:
            held.append(message)
            continue
        if held and may_follow and message.role == "assistant":
            yield from held
            held = []
        yield message
        if message.role == "assistant":
            may_follow = bool(message.detail) and message.parts[-1].kind == "server_answer"
        elif message.role != "system":
            may_follow = True
    yield from held


def _filled(chat_format: ChatFormat, messages: list[Message]) -> Iterator[Message]:
    if not messages:
        return
    first = messages[0]
    was_first = first.position == 0 and not chat_format.opens_with_user
    if first.role in ("assistant", "system") and not (was_first or first.has("compaction")):
        yield chat_format.user(USER_FILLER)
    yield first
    for before, message in pairwise(messages):
        roles, neighbours = (before.role, message.role), message.position == before.position + 1
        merged = chat_format.alternates or (chat_format.merges and not neighbours)
        # Two replies would be merged into one, which breaks their thinking's signatures.
        if roles in (("assistant", "assistant"), ("assistant", "system")) and not neighbours:
            yield chat_format.user(USER_FILLER)
        # Where neighbours are merged, these would make a message of results and text, which some models
        # refuse.
        elif roles == ("tool", "user") and merged and before.origin != message.origin:
            yield chat_format.assistant(ASSISTANT_FILLER)
        yield message


def _fewer_markers(messages: list[Message], excess: int) -> tuple[list[Message], int]:
    kept, removed = [], 0
    for message in messages:
        while removed < excess and message.markers:
            message, removed = message.without_first_marker(), removed + 1
        kept.append(message)
    return kept, removed
