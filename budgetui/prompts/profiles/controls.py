"""The editor's controls: which come first, and what stands beside each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy

from budgetui.context.profile import BUILT_IN, FIELDS, MOST_TOKENS, Profile
from budgetui.context.slots import exact
from budgetui.prompts.profiles.advice import GUIDES, Advice, advise
from budgetui.prompts.profiles.forms import ShareField
from budgetui.prompts.profiles.typed import TypedProfile, as_typed

# The controls in view, with their sliders: what limits a long chat, what limits documents, and the whole.
MAIN = {"history_tokens": range(5_000, 200_001, 1_000), "top_k": range(21), "fill_cap": range(1, 101)}
GROUPS = {
    "history": gettext_lazy("History"),
    "items": gettext_lazy("Retrieval and memory"),
    "budget": gettext_lazy("Token budget"),
    "slots": gettext_lazy("Slots"),
    "money": gettext_lazy("When money runs low"),
}
STANDARD_SLOTS = tuple(slot.name for slot in Profile().slots)


@dataclass(frozen=True)
class Control:
    field: forms.BoundField
    slider: range | None
    advice: Advice | None
    changed: bool
    """What is out of view, the field or its slot's options, is not the default or not as saved."""
    slot: str | None = None
    total_error: str = ""

    @property
    def in_percent(self) -> bool:
        return isinstance(self.field.field, ShareField)

    @property
    def slider_value(self) -> float | None:
        """No limit stands at the far end."""
        typed = _number(self.field)
        return self.slider[-1] if typed is None and self.slider else typed

    @property
    def is_standard_slot(self) -> bool:
        return self.slot in STANDARD_SLOTS and not self.field.form["name"].errors


class Controls(TypedProfile):
    @cached_property
    def values(self) -> list[Control]:
        return [self._value(field) for field in self.form]

    @cached_property
    def shares(self) -> list[Control]:
        return [self._share(form) for form in self.slots]

    @property
    def every(self) -> list[Control]:
        return self.values + self.shares

    @property
    def main(self) -> list[Control]:
        return [self._value(self.form[name]) for name in MAIN]

    @property
    def advanced(self) -> dict[object, list[Control]]:
        rest = [control for control in self.values if control.field.name not in MAIN]
        return {
            title: [c for c in rest if FIELDS[c.field.name].group == key] for key, title in GROUPS.items()
        }

    @property
    def advanced_changes(self) -> int:
        return sum(control.changed for control in self.values)

    @property
    def advanced_errors(self) -> int:
        return len(self.form.errors.keys() - MAIN.keys())

    @property
    def new_share(self) -> Control:
        form = self.slots.empty_form
        form.initial = {"max_ratio": 0, "priority": 4, "compressible": True}
        return self._share(form)

    @property
    def total(self) -> str:
        shares = (_number(form["max_ratio"]) or 0 for form in self.kept_slots)
        return f"{sum(map(exact, shares), Decimal(0)).normalize():f}"

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        return as_typed(BUILT_IN.get(self.form["sensitivity"].value(), Profile()).to_json())

    def _value(self, field: forms.BoundField) -> Control:
        changed = field.name not in MAIN and _differs(field, [self._defaults, self.form.initial])
        return Control(field, MAIN.get(field.name), self._advice(field.name, field), changed)

    def _share(self, form: forms.Form) -> Control:
        name, share = (form["name"].value() or "").strip(), form["max_ratio"]
        default, saved = _slot(self._defaults, name), _slot(self.form.initial, name)
        changed = any(_differs(form[key], [default, saved]) for key in ("priority", "compressible", "DELETE"))
        # When the shares pass 100%, the error is shown beside those that were raised.
        raised = (_number(share) or 0) > float(saved.get("max_ratio", 0))
        advice = self._advice(name, share) if name in STANDARD_SLOTS else None
        return Control(share, range(101), advice, changed, name, self.slots_error if raised else "")

    def _advice(self, topic: str, field: forms.BoundField) -> Advice | None:
        return advise(topic, _number(field), self._defaults["sensitivity"]) if topic in GUIDES else None


def _slot(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    return next((slot for slot in values["slots"] if slot["name"] == name), {})


def _differs(field: forms.BoundField, others: Sequence[Mapping[str, Any]]) -> bool:
    read = field.field.to_python
    try:
        return any(read(field.value()) != read(values.get(field.name)) for values in others)
    except forms.ValidationError:
        return True


def _number(field: forms.BoundField) -> float | None:
    try:
        number = float(field.value())
    except (TypeError, ValueError):
        return None
    return number if abs(number) <= MOST_TOKENS else None
