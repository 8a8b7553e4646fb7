from decimal import Decimal
from typing import Any

from django import forms
from django.utils.translation import gettext, gettext_lazy

from budgetui.base.pages.forms import EditForm
from budgetui.context.profile import MOST_TOKENS, Lookup, Profile
from budgetui.figures import number
from budgetui.limits import limits
from budgetui.prompts.profiles import library, samples
from budgetui.prompts.profiles.diff import in_percent
from budgetui.prompts.profiles.models import NAME_LENGTH, Sample
from budgetui.replay.conversation import passages

SLOT_HELP = {
    "system": gettext_lazy("The instructions."),
    "history": gettext_lazy("Earlier turns. Begin each with “User:” or “Assistant:”."),
    "user": gettext_lazy("The newest input."),
}
ITEMS_HELP = gettext_lazy("Put a line of --- between items. A first line such as “# Returns” is a title.")
NAME, MODEL, WINDOW = gettext_lazy("Name"), gettext_lazy("Model"), gettext_lazy("Window")


class ShareField(forms.DecimalField):
    """Typed in percent, and read as a share of 1."""

    def __init__(self, least: float = 0, most: float = 1, **options: Any) -> None:
        super().__init__(min_value=Decimal(in_percent(least)), max_value=Decimal(in_percent(most)), **options)

    def clean(self, value: Any) -> Any:
        percent = super().clean(value)
        return None if percent is None else float(percent / 100)


def _name(**options: Any) -> forms.SlugField:
    why = gettext_lazy(
        "Use letters, digits, hyphens and underscores, since the name goes into URLs and code."
    )
    return forms.SlugField(label=NAME, max_length=NAME_LENGTH, error_messages={"invalid": why}, **options)


def _text(rows: int, **options: Any) -> forms.CharField:
    return forms.CharField(widget=forms.Textarea({"rows": rows}), **{"required": False, **options})


def model_field(**options: Any) -> forms.CharField:
    widget = forms.TextInput({"list": "models", "autocomplete": "off"})
    return forms.CharField(label=MODEL, max_length=200, required=False, widget=widget, **options)


def window_field(**options: Any) -> forms.IntegerField:
    return forms.IntegerField(label=WINDOW, min_value=1, max_value=MOST_TOKENS, required=False, **options)


class ProfileNameForm(forms.Form):
    name = _name()


class RenameForm(ProfileNameForm, EditForm):
    pass


class PublishForm(forms.Form):
    note = _text(
        2,
        label=gettext_lazy("Note"),
        max_length=2000,
        help_text=gettext_lazy("Why it changed, for whoever looks later."),
    )


class ProfileFileForm(forms.Form):
    file = forms.FileField(label=gettext_lazy("JSON file"), widget=forms.FileInput({"accept": ".json"}))
    name = _name(required=False, help_text=gettext_lazy("Leave it empty to take the name in the file."))

    def clean_file(self) -> Profile:
        try:
            return exported_profile(samples.decode(samples.text_of(self.cleaned_data["file"])))
        except ValueError as error:
            raise forms.ValidationError(samples.reason_for(error)) from None


def exported_profile(given: object, lookup: Lookup | None = None) -> Profile:
    """Raises ValueError."""
    if not (isinstance(given, dict) and given):
        raise ValueError(gettext("Expected an object with a profile’s fields."))
    # The API's answer carries this beside the fields.
    settings = Profile.from_json({key: given[key] for key in given if key != "remaining_budget"}, lookup)
    names = [settings.follows_budget, settings.ranking_connection, settings.summary_connection]
    if not all(name.isprintable() for name in [*filter(None, names), *(settings.memory_tiers or ())]):
        raise ValueError(gettext("A name in the file holds a character that cannot be shown."))
    return settings


class SampleForm(forms.Form):
    """Fills `sample`, without saving it, from whatever `parsed` reads."""

    ABOUT = ("name", "model", "window")

    name = forms.CharField(label=NAME, max_length=120, required=False)
    model = model_field(help_text=gettext_lazy("If empty, the request’s own, or else gpt-4o."))
    window = window_field(help_text=gettext_lazy("In tokens. If empty, the model’s."))

    def __init__(self, sample: Sample, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.sample = sample
        self.notes: tuple[str, ...] = ()

    def parsed(self) -> samples.Parsed:
        raise NotImplementedError

    def clean(self) -> None:
        if self.errors:
            return
        given = self.cleaned_data
        try:
            parsed = self.parsed()
            parsed.request.update({key: given[key] for key in ("model", "window") if given.get(key)})
            library.fill(self.sample, parsed)
        except ValueError as error:
            raise forms.ValidationError(samples.reason_for(error)) from None
        file_name = given["file"].name[:120] if given.get("file") else ""
        by_size = gettext("Sample of %(tokens)s tokens") % {"tokens": number(self.sample.tokens)}
        self.sample.name, self.notes = given["name"] or file_name or by_size, parsed.notes


class PasteForm(SampleForm):
    file = forms.FileField(
        label=gettext_lazy("A file"),
        required=False,
        help_text=gettext_lazy(
            "A Claude Code transcript from ~/.claude/projects, a Codex session from ~/.codex/sessions, or "
            "anything that you could paste below."
        ),
    )
    text = _text(
        10,
        label=gettext_lazy("Or a request, chat or plain text"),
        help_text=gettext_lazy(
            "JSON as you send it to the provider, a list of messages, lines that begin “User:” and "
            "“Assistant:”, or any text."
        ),
    )
    question = forms.CharField(
        label=gettext_lazy("Question (optional)"),
        required=False,
        help_text=gettext_lazy(
            "With a question, the text is read as a plain document to answer it from. Without one, plain "
            "text is the user’s input."
        ),
    )
    field_order = ["file", "text", "question"]

    def parsed(self) -> samples.Parsed:
        text, file, question = (self.cleaned_data[name] for name in ("text", "file", "question"))
        if text and file:
            raise ValueError(gettext("Paste some text or choose a file, but not both."))
        if not (text or file):
            raise ValueError(gettext("Paste some text, or choose a file."))
        if text:
            return samples.parse(text, question=question)
        limits.check("sample_set_bytes", file.size)
        return samples.read(file, question=question)


class SlotsForm(SampleForm):
    def __init__(self, sample: Sample, slots: list[str], *arguments: Any) -> None:
        super().__init__(sample, *arguments)
        self.slots = {f"slot:{slot}": slot for slot in slots}
        for field, slot in self.slots.items():
            self.fields[field] = _text(4, label=slot, help_text=SLOT_HELP.get(slot, ITEMS_HELP))
        self.order_fields(list(self.slots))

    def parsed(self) -> samples.Parsed:
        texts = {slot: self.cleaned_data[field] for field, slot in self.slots.items()}
        limits.check("sample_bytes", sum(len(text.encode()) for text in texts.values()))
        if not any(texts.values()):
            raise ValueError(gettext("Fill at least one slot."))
        return samples.from_slots(texts)


class EditSampleForm(SampleForm, EditForm):
    model = window = None  # type: ignore[assignment]
    marks = _text(
        5,
        label=gettext_lazy("Passages that must survive"),
        help_text=gettext_lazy(
            "One a line, as they stand in the text. You can also select them in a profile’s preview."
        ),
    )
    text = _text(22, label=gettext_lazy("Request"), required=True)

    def parsed(self) -> samples.Parsed:
        parsed = samples.parse(self.cleaned_data["text"])
        typed = self.cleaned_data["marks"].splitlines()
        return samples.Parsed(parsed.request, passages(typed + parsed.marks))
