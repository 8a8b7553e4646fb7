"""The forms that design, start and upload a recall curve."""

import re
import unicodedata
import uuid
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.translation import gettext, gettext_lazy

from budgetui.base.teams.models import Team
from budgetui.catalog.windows import window_of
from budgetui.figures import number
from budgetui.limits import LimitExceeded, limits
from budgetui.prompts.probes.models import KINDS, LANGUAGES, Connection, Curve, CurveSource, Probe
from budgetui.prompts.probes.recall.uploaded import read_points
from budgetui.prompts.profiles.models import Sample
from budgetui.spreadsheets import SpreadsheetError

MOST_CALLS = 5000
MOST_FILLS = 12
SMALLEST_PROMPT = 200
LEAST_FILLER, MOST_FILLER = 1000, 4_000_000  # characters


class _ModelAndWindow(forms.Form):
    model = forms.CharField(
        label=gettext_lazy("Model"), max_length=200, widget=forms.TextInput(attrs={"list": "models"})
    )
    window = forms.IntegerField(
        label=gettext_lazy("Window"),
        min_value=256,
        max_value=10_000_000,
        required=False,
        help_text=gettext_lazy("In tokens. Empty is the model’s own."),
    )

    def settle_window(self) -> None:
        data = self.cleaned_data
        data["window"] = data["window"] or window_of(data["model"])
        if not data["window"]:
            self.add_error("window", gettext("The window of %(model)s is not known. Enter it.") % data)


class ProbeForm(_ModelAndWindow):
    connection = forms.ModelChoiceField(
        Connection.objects.none(), label=gettext_lazy("Connection"), empty_label=None
    )
    needle = forms.ChoiceField(
        label=gettext_lazy("Planted fact"),
        choices=KINDS,
        initial="lookalikes",
        help_text=gettext_lazy(
            "A literal fact repeats the question’s words, and an indirect one must be understood. "
            "Distractors are four facts of the same form."
        ),
    )
    language = forms.ChoiceField(label=gettext_lazy("Language"), choices=LANGUAGES)
    filler = forms.ChoiceField(
        label=gettext_lazy("Filler"),
    )
    fills = forms.CharField(
        label=gettext_lazy("Fills"),
        initial="5, 15, 30, 50, 70, 90",
        max_length=200,
        help_text=gettext_lazy("Percentages of the window to measure at."),
    )
    depths = forms.IntegerField(
        label=gettext_lazy("Depths"),
        min_value=2,
        max_value=11,
        initial=5,
        help_text=gettext_lazy("Places, from start to end."),
    )
    repeats = forms.IntegerField(
        label=gettext_lazy("Repeats"),
        min_value=1,
        max_value=500,
        initial=8,
        help_text=gettext_lazy("At each fill and depth."),
    )
    reply_tokens = forms.IntegerField(
        label=gettext_lazy("Longest reply"),
        min_value=16,
        max_value=64_000,
        initial=64,
        help_text=gettext_lazy("In tokens. A model that reasons needs thousands."),
    )
    seed = forms.IntegerField(
        label=gettext_lazy("Seed"),
        min_value=0,
        max_value=2**31 - 1,
        initial=1,
        help_text=gettext_lazy("The same seed plants the same facts."),
    )

    def __init__(self, team: Team, data: Any = None, *, initial: Any = None) -> None:
        super().__init__(data, initial=initial)
        self.team = team
        self.fields["model"].required = False
        self.fields["model"].help_text = gettext("Empty is the connection’s.")
        self.fields["connection"].queryset = Connection.objects.filter(team=team)  # type: ignore[attr-defined]
        fillers = {"generated": gettext("Generated sentences"), "samples": gettext("The team’s samples")}
        self._earlier = Probe.objects.filter(team=team).exclude(own_filler="")
        chosen = str((data or initial or {}).get("filler"))
        if chosen in [str(pk) for pk in self._earlier.values_list("pk", flat=True)]:
            fillers[chosen] = gettext("The samples as they were in the earlier run")
        self.fields["filler"].choices = fillers  # type: ignore[attr-defined]

    def clean_fills(self) -> list[int]:
        words = re.findall(r"[^\s,;、%]+", unicodedata.normalize("NFKC", self.cleaned_data["fills"]))
        if not all(word.isdecimal() and 1 <= int(word) <= 99 for word in words):
            raise forms.ValidationError(gettext("Enter whole percentages from 1 to 99, such as 10, 50, 90."))
        fills = sorted(set(map(int, words)))
        if not 2 <= len(fills) <= MOST_FILLS:
            raise forms.ValidationError(
                gettext("Enter 2 to %(most)s different fills.") % {"most": MOST_FILLS}
            )
        return fills

    def clean_filler(self) -> str:
        """The team’s own text, or none for generated sentences."""
        chosen = self.cleaned_data["filler"]
        if chosen == "generated":
            return ""
        text = _samples_text(self.team) if chosen == "samples" else self._earlier.get(pk=chosen).own_filler
        if len(text) < LEAST_FILLER:
            raise forms.ValidationError(
                gettext("The team’s samples hold under %(least)s characters. Add some first.")
                % {"least": number(LEAST_FILLER)}
            )
        return text

    def clean(self) -> None:
        if self.errors:
            return
        data = self.cleaned_data
        data["model"] = data["model"] or data["connection"].model
        self.settle_window()
        if not self.errors:
            self._check_sizes(data["window"], data["fills"])

    def _check_sizes(self, window: int, fills: list[int]) -> None:
        data = self.cleaned_data
        if window * fills[0] // 100 < SMALLEST_PROMPT:
            why = gettext("%(fill)s%% of this window is under %(least)s tokens: too few for the facts.")
            self.add_error("fills", why % {"fill": fills[0], "least": SMALLEST_PROMPT})
        elif window * fills[-1] // 100 + data["reply_tokens"] > window:
            why = gettext("%(fill)s%% of this window leaves no room for the reply.")
            self.add_error("fills", why % {"fill": fills[-1]})
        elif (calls := len(fills) * data["depths"] * data["repeats"]) > MOST_CALLS:
            why = gettext("That makes %(calls)s calls, and a probe takes at most %(most)s.")
            self.add_error("repeats", why % {"calls": number(calls), "most": number(MOST_CALLS)})

    def unsaved_probe(self) -> Probe:
        data = self.cleaned_data
        curve = Curve(team=self.team, model=data["model"], window=data["window"], source=CurveSource.MEASURED)
        copied = ("connection", "needle", "language", "fills", "depths", "repeats", "seed", "reply_tokens")
        return Probe(
            team=self.team, curve=curve, own_filler=data["filler"], **{name: data[name] for name in copied}
        )


def _samples_text(team: Team) -> str:
    text = ""
    for sample in Sample.objects.filter(team=team).order_by("pk").iterator(chunk_size=10):
        text += "".join(f"{passage}\n" for passage in _passages(sample))
        if len(text) >= MOST_FILLER:
            break
    return re.sub(r"[\0\ud800-\udfff]", "", text[:MOST_FILLER])


def _passages(sample: Sample) -> list[str]:
    """Not the system prompt, whose orders would compete with the question."""
    request = sample.conversation.request
    texts = [item.text for item in request.items if item.slot != "system"]
    return texts + [message.text for message in request.messages if message.role != "system"]


class LimitForm(forms.Form):
    """Takes a limit in dollars or, for a model with no price, the word that its endpoint does not bill."""

    limit = forms.DecimalField(
        label=gettext_lazy("Spending limit, in dollars"),
        min_value=0,
        max_value=1_000_000,
        decimal_places=6,
        widget=forms.NumberInput(attrs={"step": "any"}),
        help_text=gettext_lazy("No call is sent unless the most that it could cost still fits under this."),
    )
    unbilled = forms.BooleanField(label=gettext_lazy("This endpoint does not bill me, so run with no limit"))
    ticket = forms.UUIDField(widget=forms.HiddenInput, initial=uuid.uuid4)

    def __init__(self, data: Any, *, suggested: Decimal | None) -> None:
        super().__init__(data, initial={"limit": suggested})
        del self.fields["limit" if suggested is None else "unbilled"]


class TargetForm(forms.Form):
    target = forms.FloatField(label=gettext_lazy("Recall wanted, %"), min_value=1, max_value=99.9)


class CurveUploadForm(_ModelAndWindow):
    file = forms.FileField(
        label=gettext_lazy("CSV file"), widget=forms.FileInput(attrs={"accept": ".csv,.tsv,.txt"})
    )

    def clean(self) -> None:
        if not self.errors:
            self.settle_window()
        if self.errors:
            return
        data = self.cleaned_data
        try:
            limits.check("table_bytes", data["file"].size)
            data["points"] = read_points(data["file"].read(), data["window"])
        except (LimitExceeded, SpreadsheetError) as error:
            self.add_error("file", str(error))
