from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from budgetui.base.pages.forms import EditForm
from budgetui.base.teams.models import Scope
from budgetui.base.teams.tags import TagsField
from budgetui.ledger.times import FIRST_DAY, LAST_DAY
from budgetui.readers.owners import may_be_tag


def _day_field(**options: Any) -> forms.DateField:
    return forms.DateField(
        input_formats=["%Y-%m-%d"],
        widget=forms.DateInput({"type": "date", "min": str(FIRST_DAY), "max": str(LAST_DAY)}, "%Y-%m-%d"),
        validators=[MinValueValidator(FIRST_DAY), MaxValueValidator(LAST_DAY)],
        error_messages={"invalid": _("Write the date as 2026-11-03.")},
        **options,
    )


class UploadForm(forms.Form):
    """The files come beside this form, since one that is empty must not hold back the others."""

    tags = TagsField(help_text=_("Optional. Whose calls these are, where the log does not say."))
    date = _day_field(
        required=False,
        label=_("Date for calls with no time"),
        help_text=_("Optional. If a file turns out to need one, you can give it afterwards."),
    )


class SourceKeyForm(forms.Form):
    name = forms.CharField(label=_("Name of the source"), max_length=100, initial=_("My tools"))
    scope = forms.TypedChoiceField(
        label=_("Kind of tool"),
        choices={
            Scope.UPLOAD: _("A coding agent, gateway or log shipper"),
            Scope.APP: _("The recorder or LiteLLM’s callback"),
        },
        coerce=Scope,
    )


class DateForm(EditForm):
    date = _day_field(label=_("Day of these calls"))


class DaysForm(forms.Form):
    first = _day_field(label=_("First day"))
    last = _day_field(label=_("Last day"))

    def clean(self) -> None:
        first, last = self.cleaned_data.get("first"), self.cleaned_data.get("last")
        if first and last and first > last:
            self.add_error("last", gettext("The last day is before the first."))


class AttributeForm(forms.Form):
    name = forms.CharField(
        label=_("Attribute"),
        max_length=100,
        help_text=_("Its name as the sender writes it, such as customer.id."),
    )

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if not may_be_tag(name):
            raise forms.ValidationError(
                gettext("An attribute with this name may hold a prompt or a secret, so it cannot be a tag.")
            )
        return name
