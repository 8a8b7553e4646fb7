"""Thinking that a model has refused, which must stay out of a chat from then on.

Claude binds thinking to all that came before it. The allocator keeps that unchanged between cuts, but a newly
published profile moves the cuts of a chat that is under way, and only the refusal shows it.
"""

from collections import OrderedDict
from typing import Any

from budgetui.context.messages.form import Message
from budgetui.context.messages.reading import read
from budgetui.context.messages.values import value_at

_MOST_REMEMBERED = 100_000

_refused: OrderedDict[int, None] = OrderedDict()


def remember(chat: object) -> bool:
    """Take all of this chat's thinking as refused, and say whether it has any."""
    marks = [_mark(message) for message in read(chat).messages if message.has("thinking")]
    _refused.update(dict.fromkeys(marks))
    while len(_refused) > _MOST_REMEMBERED:
        _refused.popitem(last=False)
    return bool(marks)


def without_refused(chat: Any, model: str) -> Any:
    if not _refused:
        return chat
    prompt = read(chat, model=model)
    kept = [
        message.without("thinking") if message.has("thinking") and _mark(message) in _refused else message
        for message in prompt.messages
    ]
    return chat if kept == prompt.messages else prompt.chat_format.write(filter(None, kept))


def _mark(message: Message) -> int:
    return hash(
        repr([value_at(message.source, part.path) for part in message.parts if part.kind == "thinking"])
    )
