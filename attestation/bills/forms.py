from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from attestation.bills.check import Scope
from budgetui.catalog.providers import COMMON_PROVIDERS, provider_label


class SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = SeveralFiles(attrs={"accept": ".csv,.tsv,.txt,.json,.jsonl"})

    def clean(self, data: Any, initial: Any = None) -> "list[UploadedFile[bytes]]":
        clean_one = super().clean
        return [clean_one(file) for file in data or [None]]


class BillForm(forms.Form):
    file = FilesField(label="Bill files", help_text="If a report has several pages, choose them all.")
    provider = forms.ChoiceField(
        required=False,
        choices=[("", "Tell from the file"), *((known, provider_label(known)) for known in COMMON_PROVIDERS)],
        help_text="For a plain CSV from a platform that sells other makers' models.",
    )
    account = forms.CharField(
        required=False,
        max_length=100,
        help_text="Name it if you have several accounts with one provider, so that their bills add up.",
    )
    day_order = forms.ChoiceField(
        label="Dates such as 03/04/2026 have",
        required=False,
        choices=[
            ("", "Tell from the file"),
            ("day-first", "The day first"),
            ("month-first", "The month first"),
        ],
    )


class ScopeForm(forms.Form):
    to = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))
    provider = forms.CharField(required=False, empty_value=None, widget=forms.HiddenInput)
    model = forms.CharField(required=False, empty_value=None, widget=forms.HiddenInput)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields = {
            "from": forms.DateField(required=False, widget=self.fields["to"].widget),
            **self.fields,
        }

    def scope(self) -> Scope:
        """Leaves out what is not valid; the form shows why."""
        self.is_valid()
        return Scope(*map(self.cleaned_data.get, ("from", "to", "provider", "model")))
