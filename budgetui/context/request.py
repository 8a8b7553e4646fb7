"""A request for an allocation, checked once so that everything after can trust it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeVar

import msgspec

from budgetui.context.allocation import Json
from budgetui.context.errors import AllocationError, from_validation
from budgetui.context.profile import MOST_TOKENS, Lookup, Profile, check_range
from budgetui.context.shapes import plain, read_messages, read_system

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
    messages: list[Json]
    items: tuple[Item, ...] = ()
    system: str | list[Json] | None = None
    tools: tuple[Json, ...] = ()
    window: int | None = None
    remaining_budget: float | None = None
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


def parse_request(given: object, lookup: Lookup | None = None) -> Request:
    """Read a request from decoded JSON or Python values. `lookup` finds profiles by name."""
    if not isinstance(given, Mapping):
        raise AllocationError("", 'A request is an object such as {"model": "gpt-4o", "messages": [...]}.')
    fields = _convert(given, _Fields, "")
    if not fields.model.strip():
        raise AllocationError("model", "Name a model.")
    check_range("window", fields.window, 1, MOST_TOKENS)
    check_range("remaining_budget", fields.remaining_budget, 0, 1)
    request = Request(
        model=fields.model,
        profile=Profile.from_json(fields.profile, lookup),
        messages=read_messages(_listed(fields.messages, "messages")),
        items=_read_items(_listed(fields.items, "items")),
        system=read_system(fields.system),
        tools=tuple(_read_tool(tool, n) for n, tool in enumerate(_listed(fields.tools, "tools"))),
        window=fields.window,
        remaining_budget=fields.remaining_budget,
        ignored=tuple(str(key) for key in given if key not in _Fields.__struct_fields__),
    )
    if not (request.messages or request.items or request.system or request.tools):
        raise AllocationError("messages", "The request has no messages and no items.")
    return request


def _convert(given: Mapping[Any, Any], kind: type[_S], within: str) -> _S:
    try:
        return msgspec.convert({key: value for key, value in given.items() if value is not None}, kind)
    except msgspec.ValidationError as error:
        raise from_validation(error, within) from None
    except UnicodeEncodeError:
        raise AllocationError(within, "A key or a number holds half of a character.") from None


def _listed(given: object, field: str) -> Iterable[object]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise AllocationError(field, "Expected a list.")
    return given


def _read_tool(given: object, n: int) -> Json:
    if not isinstance(tool := plain(given, f"tools[{n}]"), dict):
        raise AllocationError(f"tools[{n}]", "Expected an object.")
    return tool


def _read_items(given: Iterable[object]) -> tuple[Item, ...]:
    items: dict[str, Item] = {}
    for n, fields in enumerate(given):
        item = _read_item(fields, f"items[{n}]")
        if items.setdefault(item.id, item) is not item:
            raise AllocationError(f"items[{n}].id", f"Two items have the id {item.id!r}.")
    return tuple(items.values())


def _read_item(given: object, field: str) -> Item:
    if not isinstance(given, Mapping):
        raise AllocationError(field, "Expected an object with id, slot and text.")
    fields = dict(given)
    if type(fields.get("id")) is int:
        fields["id"] = str(fields["id"])
    # Vector stores give scores as NumPy numbers.
    if not isinstance(score := fields.get("score"), int) and isinstance(score, Real):
        fields["score"] = float(score)
    item = _convert(fields, Item, field)
    for name, number in (("priority", item.priority), ("score", item.score)):
        if number is not None and not math.isfinite(number):
            raise AllocationError(f"{field}.{name}", "Expected a finite number.")
    return item
