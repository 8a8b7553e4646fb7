"""A profile: how much of the window may be filled, and how the slots share it."""

from collections.abc import Callable, Mapping
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from budgetui.context.errors import AllocationError, from_validation

Sensitivity = Literal["low", "medium", "high"]
Layout = Literal["attention", "cache"]
Ranking = Literal["builtin", "scores", "cross-encoder"]
HistoryMethod = Literal["keywords", "summary", "truncate"]
Lookup = Callable[[str], "Profile | None"]

MOST_SLOTS = 50
MOST_TOKENS = 10**9
# Ratios that a program worked out, such as 1 - 0.7, can pass 1 in the seventeenth digit.
RATIO_TOLERANCE = Decimal("1e-9")


def exact(number: float) -> Decimal:
    """The number as it was written, so that 100 × 0.29 is 29 and not 28.999…"""
    return Decimal(str(number))


def share_of(tokens: int, ratio: float) -> int:
    return int(tokens * exact(ratio))


def check_range(field: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise AllocationError(field, f"Must be between {least:,} and {most:,}.")


def check_fill_cap(fill_cap: float) -> None:
    if not 0 < fill_cap <= 1:
        raise AllocationError("fill_cap", "Must be above 0 and at most 1.")


class Slot(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    max_ratio: float
    priority: int
    compressible: bool


def _standard_slots(system: float, retrieval: float, memory: float, history: float) -> tuple[Slot, ...]:
    return (
        Slot("system", system, 10, compressible=False),
        Slot("user", 0.10, 9, compressible=False),
        Slot("retrieval", retrieval, 7, compressible=True),
        Slot("memory", memory, 6, compressible=True),
        Slot("history", history, 5, compressible=True),
    )


class Profile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Always valid: making one with a bad value raises `AllocationError`. The defaults are `medium`."""

    name: str | None = None
    version: int | None = None
    sensitivity: Sensitivity = "medium"
    max_tokens: int | None = None
    fill_cap: float = 0.55
    output_reserve: int = 4096
    compress_at: float = 0.65
    history_turns: int | None = 10
    top_k: int | None = 5
    min_score: float | None = None
    lend_spare: bool = True
    layout: Layout = "attention"
    ranking: Ranking = "builtin"
    history_method: HistoryMethod = "keywords"
    memory_tiers: tuple[str, ...] | None = None
    budget_floor: float = 0.4
    follows_budget: str | None = None
    ranking_connection: str | None = None
    summary_connection: str | None = None
    slots: tuple[Slot, ...] = _standard_slots(0.15, 0.35, 0.10, 0.30)

    def __post_init__(self) -> None:
        check_fill_cap(self.fill_cap)
        check_range("max_tokens", self.max_tokens, 1, MOST_TOKENS)
        for field in ("output_reserve", "history_turns", "top_k"):
            check_range(field, getattr(self, field), 0, MOST_TOKENS)
        for field in ("compress_at", "min_score"):
            check_range(field, getattr(self, field), 0, 1)
        check_range("budget_floor", self.budget_floor, 0.05, 1)
        if self.memory_tiers and len(set(self.memory_tiers)) < len(self.memory_tiers):
            raise AllocationError("memory_tiers", "A tier is listed twice.")
        _check_slots(self.slots)

    @classmethod
    def from_json(cls, given: object, lookup: Lookup | None = None) -> "Profile":
        """Read a name, or an object of fields over the profile that `base` names (`medium` if none)."""
        if isinstance(given, Profile):
            return given
        if isinstance(given, str):
            return _named(given, lookup, "profile")
        if not isinstance(given, Mapping):
            raise AllocationError("profile", 'Expected a name, or an object such as {"base": "medium"}.')
        fields = dict(given)
        base = _named(fields.pop("base"), lookup, "base") if "base" in fields else cls()
        # With fields laid over it, it is no longer the version that was published.
        return base.changed(**{"version": None, **fields}) if fields else base

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return {
            field: list(value) if isinstance(value, tuple) else value
            for field, value in fields.items()
            if value is not None or field not in ("name", "version")
        }

    def changed(self, /, **fields: object) -> "Profile":
        try:
            return msgspec.convert(self.to_json() | fields, Profile)
        except msgspec.ValidationError as error:
            cause = error.__cause__
            raise (cause if isinstance(cause, AllocationError) else from_validation(error)) from None
        except UnicodeEncodeError:
            raise AllocationError("profile", "A name holds half of a character.") from None

    def slot(self, name: str) -> Slot | None:
        return next((slot for slot in self.slots if slot.name == name), None)

    def budget(self, window: int) -> int:
        reserve = min(self.output_reserve, window // 4)
        return min(share_of(window, self.fill_cap), window - reserve, self.max_tokens or window)

    def tightened(self, remaining_budget: float | None) -> "Profile":
        """Scale the limits in a straight line, from whole with all the money left to the floor with none."""
        if remaining_budget is None or remaining_budget >= 1:
            return self
        floor = exact(self.budget_floor)
        scale = floor + (1 - floor) * exact(remaining_budget)

        def fewer(count: int | None) -> int | None:
            return count and max(1, int((count * scale).to_integral_value(ROUND_HALF_UP)))

        return replace(
            self,
            fill_cap=float(exact(self.fill_cap) * scale),
            compress_at=float(exact(self.compress_at) * scale),
            max_tokens=fewer(self.max_tokens),
            top_k=fewer(self.top_k),
            history_turns=fewer(self.history_turns),
        )


def _check_slots(slots: tuple[Slot, ...]) -> None:
    if len(slots) > MOST_SLOTS:
        raise AllocationError("slots", f"A profile may have at most {MOST_SLOTS} slots.")
    for n, slot in enumerate(slots):
        if not (slot.name.strip() and slot.name.isprintable() and len(slot.name) <= 60):
            raise AllocationError(f"slots[{n}].name", "A slot needs a name of 1 to 60 printable characters.")
        if any(slot.name == other.name for other in slots[:n]):
            raise AllocationError(f"slots[{n}].name", f"Two slots are named {slot.name!r}.")
        check_range(f"slots[{n}].max_ratio", slot.max_ratio, 0, 1)
        check_range(f"slots[{n}].priority", slot.priority, -1_000_000, 1_000_000)
        if slot.name == "system" and slot.compressible:
            raise AllocationError(f"slots[{n}].compressible", "The system slot is never compressed.")
    total = sum((exact(slot.max_ratio) for slot in slots), Decimal(0))
    if total > 1 + RATIO_TOLERANCE:
        percent = f"{(total * 100).normalize():f}"
        raise AllocationError("slots", f"The ratios add up to {percent}%. They may be at most 100%.")


def _named(name: object, lookup: Lookup | None, field: str) -> Profile:
    found = (lookup or BUILT_IN.get)(name) if isinstance(name, str) else None
    if found is None:
        known = "" if lookup else " The built-in ones are low, medium and high."
        raise AllocationError(field, f"No profile is named {name!r}.{known}")
    return found


BUILT_IN: Mapping[str, Profile] = {
    "low": Profile(
        name="low",
        sensitivity="low",
        fill_cap=0.70,
        compress_at=0.70,
        history_turns=15,
        top_k=8,
        slots=_standard_slots(0.10, 0.40, 0.10, 0.30),
    ),
    "medium": Profile(name="medium"),
    "high": Profile(
        name="high",
        sensitivity="high",
        fill_cap=0.35,
        compress_at=0.60,
        history_turns=5,
        top_k=3,
        lend_spare=False,
        slots=_standard_slots(0.20, 0.20, 0.05, 0.20),
    ),
}
