"""A request for an allocation, checked once so that everything after can trust it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeVar

import msgspec

from budgetui.context.errors import EXPECTED, AllocationError, check_range, from_validation
from budgetui.context.messages.chat_format import ChatFormat
from budgetui.context.messages.form import Message, Tools
from budgetui.context.messages.reading import read
from budgetui.context.profile import MOST_TOKENS, Lookup, Profile
from budgetui.context.progress import Progress
from budgetui.limits import limits
from budgetui.phrases import message_of, sentence

NOT_A_REQUEST = sentence(
    "request.shape", 'A request is an object such as {"model": "gpt-4o", "messages": [...]}.'
)
NO_MODEL = sentence("request.no_model", "Name a model.")
EMPTY = sentence("request.empty", "The request has no messages and no items.")
BROKEN_CHARACTER = sentence("request.broken_character", "A key or a number holds half of a character.")
NOT_AN_ITEM = sentence("request.item", "Expected an object with id, slot and text.")
ID_TWICE = sentence("request.id_twice", "Two items have the id %(id)s.")
NOT_FINITE = sentence("value.finite", "Expected a finite number.")

_S = TypeVar("_S", bound=msgspec.Struct)


class Item(msgspec.Struct, frozen=True):
    id: str
    slot: str
    text: str
    title: str = ""
    priority: float = 0
    pinned: bool = False
    score: float | None = None
    tier: str | None = None

    @property
    def heading(self) -> str:
        return f"{self.title}\n" if self.title else ""

    @property
    def whole(self) -> str:
        return self.heading + self.text


@dataclass(frozen=True)
class Request:
    model: str
    profile: Profile
    chat_format: ChatFormat
    messages: list[Message]
    system: Message | None
    tools: Tools
    progress: Progress = field(default_factory=Progress, compare=False, repr=False)
    items: tuple[Item, ...] = ()
    window: int | None = None
    remaining_budget: float | None = None
    cache_control: dict[str, Any] | None = None
    ignored: tuple[str, ...] = ()


class _Fields(msgspec.Struct):
    model: str
    profile: Any = "medium"
    messages: Any = ()
    items: Any = ()
    system: Any = None
    tools: Any = ()
    window: int | None = None
    remaining_budget: float | None = None
    cache_control: dict[str, Any] | None = None


def parse_request(given: object, lookup: Lookup | None = None, *, remember: bool = False) -> Request:
    """Read a request from decoded JSON or Python values. `lookup` finds profiles by name.

    `remember` keeps a long chat in this process's memory, to make its next request quick.
    """
    if not isinstance(given, Mapping):
        raise AllocationError("", NOT_A_REQUEST())
    fields = _convert(given, _Fields, "")
    if not fields.model.strip():
        raise AllocationError("model", NO_MODEL())
    check_range("window", fields.window, 1, MOST_TOKENS)
    check_range("remaining_budget", fields.remaining_budget, 0, 1)
    profile = Profile.from_json(fields.profile, lookup)
    request = Request(
        fields.model,
        profile,
        *read(fields.messages, fields.system, fields.tools, fields.model, remember=remember),
        items=_read_items(fields.items),
        window=fields.window,
        remaining_budget=fields.remaining_budget,
        cache_control=fields.cache_control,
        ignored=tuple(str(key) for key in given if key not in _Fields.__struct_fields__),
    )
    if not (request.messages or request.items or fields.system or request.tools):
        raise AllocationError("messages", EMPTY())
    return request


def _convert(given: Mapping[Any, Any], kind: type[_S], within: str) -> _S:
    try:
        return msgspec.convert({key: value for key, value in given.items() if value is not None}, kind)
    except msgspec.ValidationError as error:
        raise from_validation(error, within) from None
    except UnicodeEncodeError:
        raise AllocationError(within, BROKEN_CHARACTER()) from None


def _read_items(given: object) -> tuple[Item, ...]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise AllocationError("items", EXPECTED["array"]())
    if len(given := list(given)) > limits.items:
        raise AllocationError("items", message_of(limits.exceeded("items")))
    items: dict[str, Item] = {}
    for n, fields in enumerate(given):
        item = _read_item(fields, f"items[{n}]")
        if items.setdefault(item.id, item) is not item:
            raise AllocationError(f"items[{n}].id", ID_TWICE(id=repr(item.id)))
    return tuple(items.values())


def _read_item(given: object, place: str) -> Item:
    if not isinstance(given, Mapping):
        raise AllocationError(place, NOT_AN_ITEM())
    fields = dict(given)
    if type(fields.get("id")) is int:
        fields["id"] = str(fields["id"])
    # Vector stores give scores as NumPy numbers.
    if not isinstance(score := fields.get("score"), int) and isinstance(score, Real):
        fields["score"] = float(score)
    item = _convert(fields, Item, place)
    for name, number in (("priority", item.priority), ("score", item.score)):
        if number is not None and not math.isfinite(number):
            raise AllocationError(f"{place}.{name}", NOT_FINITE())
    return item
