import unicodedata
from decimal import Decimal
from typing import Any

import regex
from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from attestation.alerts.budgets import latest_rate
from attestation.alerts.models import Budget
from attestation.currency.currencies import DOLLARS, currency_of
from attestation.currency.exchange import rate_table
from attestation.months import Month
from attestation.queries.totals import tag_keys, tag_values
from budgetui.base.jobs.outbound import validate_address
from budgetui.base.pages.forms import EditForm
from budgetui.spreadsheets import read_number

LONGEST_SILENCE_HOURS = 24 * 31
_SIGNS = regex.compile(r"[A-Z]*\p{Sc}|円")


class AmountField(forms.DecimalField):
    """Takes 1,200.50 as well as 1200.5."""

    widget = forms.TextInput(attrs={"inputmode": "decimal"})

    def to_python(self, value: Any) -> Any:
        try:
            return read_number(_SIGNS.sub("", value)).normalize() if value else None
        except ValueError:
            raise forms.ValidationError(gettext("Write an amount, such as 1200 or 1,200.50.")) from None


class BudgetForm(EditForm):
    name = forms.CharField(label=_("Name"), max_length=100)
    amount = AmountField(label=_("Amount"), min_value=Decimal("0.01"), max_value=10**12, decimal_places=2)
    currency = forms.ChoiceField(label=_("Currency"), required=False)
    period = forms.ChoiceField(label=_("Starts again"), choices=Budget.Period, required=False)
    tag_key = forms.CharField(
        label=_("Tag"), required=False, max_length=200, widget=forms.TextInput({"list": "tag-keys"})
    )
    tag_value = forms.CharField(
        label=_("Tag value"), required=False, max_length=200, widget=forms.TextInput({"list": "tag-values"})
    )
    each = forms.CharField(
        label=_("For each value of"),
        required=False,
        max_length=200,
        widget=forms.TextInput({"list": "tag-keys"}),
        help_text=_("A tag, such as customer. Every customer then has the whole amount to themselves."),
    )
    stop = forms.BooleanField(
        label=_("Stop calls when it is used up"),
        required=False,
        help_text=_("Clients that the recorder wraps raise BudgetExceeded within about 30 seconds."),
    )

    def __init__(self, data: Any, budget: Budget) -> None:
        teams = rate_table(budget.team).currency.code
        stored = (
            {name: getattr(budget, name) for name in self.base_fields} if budget.pk else {"currency": teams}
        )
        super().__init__(data, initial=stored)
        self.budget, self._rate = budget, Decimal(1)
        offered = [(code, code) for code in sorted({DOLLARS.code, teams, budget.currency})]
        self.fields["currency"].choices = offered  # type: ignore[attr-defined]

    def clean_name(self) -> str:
        name = " ".join(self.cleaned_data["name"].split())
        if Budget.objects.filter(team=self.budget.team, name=name).exclude(pk=self.budget.pk).exists():
            raise forms.ValidationError(gettext("Another budget has this name."))
        return name

    def clean_currency(self) -> str:
        code: str = self.cleaned_data["currency"] or DOLLARS.code
        if not (latest := latest_rate(self.budget.team, code, Month.of(self.budget.team.today()))):
            raise forms.ValidationError(gettext("Set an exchange rate for %(code)s first.") % {"code": code})
        signs = _SIGNS.findall(unicodedata.normalize("NFKC", self.data.get("amount", "")).replace("円", "¥"))
        if any(sign[-1] not in currency_of(code).symbol for sign in signs):
            raise forms.ValidationError(gettext("The amount has the sign of another currency."))
        self._rate = latest[1]
        return code

    def clean_period(self) -> str:
        return str(self.cleaned_data["period"] or Budget.Period.MONTH)

    def clean(self) -> None:
        key, value = (self.cleaned_data.get(name) for name in ("tag_key", "tag_value"))
        if bool(key) != bool(value):
            self.add_error(
                "tag_value" if key else "tag_key", gettext("Give both a tag and its value, or neither.")
            )
        if key and key == self.cleaned_data.get("each"):
            self.add_error("each", gettext("This tag is already set to one value. Clear one of the two."))

    def edited(self) -> Budget:
        for name in ("name", "currency", "period", "tag_key", "tag_value", "each", "stop"):
            setattr(self.budget, name, self.cleaned_data[name])
        self.budget.cents, self.budget.rate_when_saved = (
            int(self.cleaned_data["amount"] * 100),
            str(self._rate),
        )
        return self.budget


class TypedBudgetForm(BudgetForm):
    """Refuses a tag that the logs spell in another letter case, since the budget would count nothing."""

    def clean_tag_key(self) -> str:
        return _as_logged(self.cleaned_data["tag_key"], tag_keys(self.budget.team))

    def clean_each(self) -> str:
        return _as_logged(self.cleaned_data["each"], tag_keys(self.budget.team))

    def clean_tag_value(self) -> str:
        key, typed = self.cleaned_data.get("tag_key"), self.cleaned_data["tag_value"]
        return _as_logged(
            typed, tag_values(self.budget.team, key, typed, limit=1000) if key and typed else []
        )

    def clean(self) -> None:
        if not {"tag_key", "tag_value"} & set(self.errors):
            super().clean()


def _as_logged(typed: str, known: list[str]) -> str:
    if typed not in known and (alike := [each for each in known if each.lower() == typed.lower()]):
        message = gettext("Your logs have “%(logged)s”, and no “%(typed)s”. Letter case counts.")
        raise forms.ValidationError(message % {"logged": alike[0], "typed": typed})
    return typed


class EmailForm(forms.Form):
    address = forms.EmailField(
        label=_("Email address"),
        required=False,
        max_length=254,
        help_text=_("Leave it empty for all members of the team."),
    )


class WebhookForm(forms.Form):
    url = forms.CharField(
        label=_("Webhook URL"),
        max_length=2000,
        validators=[validate_address],
        widget=forms.URLInput({"autocomplete": "off"}),
        help_text=_("A Slack incoming webhook, or an endpoint of your own. Only its host is shown again."),
    )


class SilenceForm(EditForm):
    hours = forms.IntegerField(
        label=_("Hours without a new call"),
        min_value=0,
        max_value=LONGEST_SILENCE_HOURS,
        help_text=_("After this long, logs count as stopped. 0 turns that alert off."),
    )
