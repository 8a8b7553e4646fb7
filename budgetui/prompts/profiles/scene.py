"""What a profile is tried on, as the pages ask for it. None of it is saved."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlencode

from django import forms
from django.utils.translation import gettext, gettext_lazy

from budgetui.base.teams.models import Team
from budgetui.prompts.profiles import library
from budgetui.prompts.profiles.conditions import Conditions
from budgetui.prompts.profiles.forms import ShareField, model_field, window_field
from budgetui.prompts.profiles.traffic import most_used_model
from budgetui.prompts.profiles.trial import Scene

CALLS_A_MONTH = 100_000


class SceneForm(forms.Form):
    """What is left empty is the sample's own, or the team's."""

    sample = forms.ChoiceField(
        label=gettext_lazy("Sample"),
        error_messages={"invalid_choice": gettext_lazy("That sample was deleted. Pick another.")},
    )
    model = model_field()
    window = window_field()
    remaining = ShareField(label=gettext_lazy("Money left"), required=False)
    cache = forms.ChoiceField(
        label=gettext_lazy("Prompt cache"),
        choices=[("on", gettext_lazy("On")), ("off", gettext_lazy("Off"))],
        required=False,
    )

    def __init__(self, team: Team, data: Mapping[str, Any]) -> None:
        super().__init__(data)
        self.team, self.samples = team, library.choices(team, data.get("sample", ""))
        self.fields["sample"].choices = self._named()  # type: ignore[attr-defined]

    @classmethod
    def opening(cls, team: Team, query: Mapping[str, Any]) -> Self:
        """As a page first shows it. The URL may name the sample, the model and the rest."""
        form = cls(team, query)
        given = {name: query.get(name, field.initial) for name, field in form.fields.items()}
        form.data = given if given["sample"] in form.samples else given | {"sample": next(iter(form.samples))}
        return form

    @property
    def problem(self) -> str:
        return " ".join(f"{field.label}: {field.errors[0]}" for field in self if field.errors)

    @property
    def query(self) -> str:
        """For another page to show the same."""
        return urlencode({name: self.data[name] for name in SceneForm.base_fields if self.data.get(name)})

    @cached_property
    def usual_model(self) -> str:
        """An example has no model that means anything to the team, so it is tried on this one."""
        return most_used_model(self.team)

    def scene(self, **instead: Any) -> Scene:
        """Only for a valid form."""
        self.is_valid()
        given = self.cleaned_data | instead
        caching = given["cache"] != "off"
        model = given["model"] or (self.usual_model if given["sample"] in library.EXAMPLES else "")
        conditions = Conditions(self.team, model, given["window"], given["remaining"], caching)
        return Scene(self.samples[given["sample"]], conditions)

    def _named(self) -> list[tuple[str, str]]:
        def name(key: str) -> str:
            if key in library.EXAMPLES:
                return gettext("Example: %(name)s")
            return gettext("Demo: %(name)s") if self.samples[key].demo else "%(name)s"

        return [(key, name(key) % {"name": sample.name}) for key, sample in self.samples.items()]


class EditorSceneForm(SceneForm):
    """With what the editor shows of it."""

    step = forms.IntegerField(label=gettext_lazy("Step"), min_value=1, required=False)
    calls = forms.IntegerField(
        label=gettext_lazy("Calls a month"), min_value=0, max_value=10**12, initial=CALLS_A_MONTH
    )
    recall_before = ShareField(label=gettext_lazy("Recall with everything"), required=False)
    recall_after = ShareField(label=gettext_lazy("Recall with this profile"), required=False)
    view = forms.ChoiceField(
        choices=[
            ("decisions", gettext_lazy("Decisions")),
            ("text", gettext_lazy("Text and cuts")),
            ("keywords", gettext_lazy("Keywords")),
            ("request", gettext_lazy("Finished request")),
            ("cost", gettext_lazy("Cost and recall")),
        ],
        initial="decisions",
    )
    ungrouped = forms.BooleanField(label=gettext_lazy("List every message"), required=False)
    page = forms.IntegerField(required=False, widget=forms.HiddenInput)
