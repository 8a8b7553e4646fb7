from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.utils.translation import gettext, gettext_lazy

from budgetui.base.teams.models import Team
from budgetui.context.profile import MOST_TOKENS
from budgetui.prompts.profiles.forms import ShareField
from budgetui.prompts.profiles.models import Sample, TeamProfile
from budgetui.prompts.tuning.models import NAME_LENGTH


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    widget = _FilesInput

    def clean(self, data: Any, initial: Any = None) -> "list[UploadedFile[bytes]]":
        clean_one = super().clean
        return [clean_one(file) for file in data or [None]]


class SetUploadForm(forms.Form):
    file = _FilesField(
        label=gettext_lazy("Files"),
        allow_empty_file=True,
        help_text=gettext_lazy(
            "Transcripts, or requests as JSON Lines or a JSON array. They may be gzipped."
        ),
    )
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=NAME_LENGTH,
        required=False,
        help_text=gettext_lazy("If empty, the file’s name."),
    )
    model = forms.CharField(
        label=gettext_lazy("Model"),
        max_length=200,
        required=False,
        widget=forms.TextInput({"list": "models"}),
        help_text=gettext_lazy("If empty, each sample’s own."),
    )
    window = forms.IntegerField(
        label=gettext_lazy("Window"),
        min_value=1,
        max_value=MOST_TOKENS,
        required=False,
        help_text=gettext_lazy("In tokens. If empty, the model’s."),
    )

    @property
    def overrides(self) -> dict[str, Any]:
        """A window that a request sets belongs to its own model. Another model brings its own."""
        model, window = self.cleaned_data["model"], self.cleaned_data["window"]
        return {"model": model, "window": window} if model else {"window": window} if window else {}


class FromSamplesForm(forms.Form):
    name = forms.CharField(
        label=gettext_lazy("Name"), max_length=NAME_LENGTH, initial=gettext_lazy("Saved samples")
    )

    def __init__(self, team: Team, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.offered: QuerySet[Sample] = Sample.objects.filter(team=team).defer("text")
        self.fields["samples"] = forms.ModelMultipleChoiceField(
            self.offered,
            label=gettext("Samples"),
            initial=self.offered,
            widget=forms.CheckboxSelectMultiple,
            error_messages={"required": gettext("Tick at least one sample.")},
        )


class ProfileChoice(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, profile: TeamProfile) -> str:
        return gettext("%(profile)s (draft)") % {"profile": profile} if profile.draft else str(profile)


class RunForm(forms.Form):
    """Offers first the profile whose draft was edited last."""

    def __init__(self, team: Team, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        profiles = TeamProfile.objects.filter(team=team, archived=False)
        drafted = profiles.filter(draft__isnull=False).order_by("-edited_at").first()
        likeliest = drafted or profiles.filter(name="medium").first()
        self.fields["profile"] = ProfileChoice(
            profiles, label=gettext("Profile"), empty_label=None, initial=likeliest
        )


class TuneForm(RunForm):
    seed = forms.IntegerField(label=gettext_lazy("Seed"), min_value=0, max_value=2**31 - 1, initial=1)

    def __init__(self, team: Team, *arguments: Any, **options: Any) -> None:
        super().__init__(team, *arguments, **options)
        self.order_fields(["profile"])


class PickForm(forms.Form):
    point = forms.IntegerField(required=False)
    keep = ShareField(label=gettext_lazy("Share to retain, %"), required=False)
