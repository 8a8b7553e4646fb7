"""A profile as people type it: the editor's forms, and the way from their inputs to a profile and back."""

import re
from collections.abc import Iterable
from typing import Any, get_args

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext, gettext_lazy

from budgetui.base.teams.models import Team
from budgetui.context.errors import AllocationError
from budgetui.context.profile import FIELD_TYPES, FIELDS, Profile
from budgetui.context.slots import MOST_SLOTS
from budgetui.prompts.profiles.diff import NONE, in_percent
from budgetui.prompts.profiles.forms import ShareField
from budgetui.prompts.profiles.serving import nameable


class ValuesForm(forms.Form):
    def __init__(self, team: Team, data: QueryDict | None, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial, label_suffix="")
        known = nameable(team)
        for name, about in FIELDS.items():
            field = _link(known[about.names], initial.get(name)) if about.names else _field(name)
            field.label, field.help_text = str(about.label()), str(about.help()) if about.help else ""
            self.fields[name] = field


def _link(known: list[str], chosen: str | None) -> forms.Field:
    """A choice among the team's budgets or connections."""
    choices = [("", gettext("No")), *((name, name) for name in known)]
    if chosen and chosen not in known:
        choices.append((chosen, gettext("%(name)s (no longer exists)") % {"name": chosen}))
    return forms.TypedChoiceField(choices=choices, required=False, empty_value=None)


def _field(name: str) -> forms.Field:
    about, kinds = FIELDS[name], get_args(FIELD_TYPES[name]) or (FIELD_TYPES[name],)
    if about.choices:
        return forms.ChoiceField(choices=[(value, str(words())) for value, words in about.choices.items()])
    if bool in kinds:
        return forms.BooleanField(required=False)
    field: forms.Field
    if about.bounds is None:
        field = forms.CharField(max_length=2000)
    elif about.share:
        field = ShareField(*about.bounds)
    else:
        number: Any = forms.IntegerField if int in kinds else forms.FloatField
        field = number(min_value=about.bounds[0], max_value=about.bounds[1])
    if type(None) in kinds:
        field.required, field.widget.attrs["placeholder"] = False, str((about.unset or NONE)())
    return field


class SlotForm(forms.Form):
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=60,
        widget=forms.TextInput({"placeholder": gettext_lazy("Name")}),
    )
    max_ratio = ShareField(label=gettext_lazy("Share"))
    priority = forms.IntegerField(label=gettext_lazy("Priority"))
    compressible = forms.BooleanField(label=gettext_lazy("Compress"), required=False)


SlotForms = forms.formset_factory(SlotForm, extra=0, can_delete=True, max_num=MOST_SLOTS, absolute_max=150)


class TypedProfile:
    """Shows `values`, or reads `data`. `settings` is None until what was typed makes a profile."""

    def __init__(self, team: Team, values: dict[str, Any], data: QueryDict | None = None) -> None:
        self.form = ValuesForm(team, data, as_typed(values))
        self.slots = SlotForms(data, initial=None if data else self.form.initial["slots"], prefix="slots")
        self.slots_error = ""
        self.settings = self._read(values) if data else None

    @property
    def kept_slots(self) -> list[forms.Form]:
        return [form for form in self.slots if not form["DELETE"].value()]

    def inputs_for(self, wanted: Profile) -> dict[str, Any]:
        """What to type for these values to become `wanted`, which has the same slots."""
        assert self.settings
        now, then = as_typed(self.settings.to_json()), as_typed(wanted.to_json())
        return {name: then[name] for name in FIELDS if then[name] != now[name]}

    def _read(self, start: dict[str, Any]) -> Profile | None:
        if not all([self.form.is_valid(), self.slots.is_valid()]):
            self.slots_error = " ".join(map(str, self.slots.non_form_errors()))
            return None
        kept = [form for form in self.kept_slots if form.cleaned_data]
        values = self.form.cleaned_data | {
            "memory_tiers": self._tiers(start["memory_tiers"]),
            "slots": [{name: form.cleaned_data[name] for name in SlotForm.base_fields} for form in kept],
        }
        try:
            return Profile.from_json(values)
        except AllocationError as error:
            self._place(error, kept)
            return None

    def _tiers(self, start: list[str] | None) -> list[str] | None:
        typed = self.form.cleaned_data["memory_tiers"]
        # An imported profile can hold what cannot be typed: no tier at all, or a comma in a name.
        if typed == _listed(start):
            return start
        return [tier.strip() for tier in re.split("[,、，]", typed) if tier.strip()] or None

    def _place(self, error: AllocationError, slots: list[forms.Form]) -> None:
        if within := re.fullmatch(r"slots\[(\d+)]\.(\w+)", error.field):
            slots[int(within[1])].add_error(within[2], str(error.phrase))
        elif error.field == "fill_cap":
            self.form.add_error("fill_cap", gettext("Must be above zero."))
        elif error.field in self.form.fields:
            self.form.add_error(error.field, str(error.phrase))
        else:
            self.slots_error = str(error.phrase)


def defaults_to_type(typed: QueryDict, built_in: Profile) -> dict[str, Any]:
    """The inputs that differ between the built-in profiles. All other typing stays, valid or not."""
    defaults = as_typed(built_in.to_json())
    rows = [form["name"].value() for form in SlotForms(typed, prefix="slots")]
    rows += [slot.name for slot in built_in.slots if slot.name not in rows]
    # The count comes first, since the page makes a new slot's row when it changes.
    inputs = {"slots-TOTAL_FORMS": len(rows)} | {n: defaults[n] for n in FIELDS if FIELDS[n].by_sensitivity}
    for slot in defaults["slots"]:
        row = f"slots-{rows.index(slot['name'])}"
        inputs |= {f"{row}-{key}": value for key, value in (slot | {"DELETE": False}).items()}
    return inputs


def as_typed(values: dict[str, Any]) -> dict[str, Any]:
    shares = {name: in_percent(values[name]) for name, field in FIELDS.items() if field.share}
    slots = [slot | {"max_ratio": in_percent(slot["max_ratio"])} for slot in values["slots"]]
    return values | shares | {"memory_tiers": _listed(values["memory_tiers"]), "slots": slots}


def _listed(tiers: Iterable[str] | None) -> str:
    return ", ".join(tiers or ())
