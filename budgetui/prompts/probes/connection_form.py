import re
from typing import Any

import httpx2
from django import forms
from django.utils.translation import gettext, gettext_lazy

from budgetui.base.jobs.outbound import validate_address
from budgetui.base.pages.forms import EditForm
from budgetui.base.teams.secrets import seal
from budgetui.prompts.probes.endpoint import ANTHROPIC
from budgetui.prompts.probes.models import Connection


class ConnectionForm(EditForm, forms.ModelForm):  # type: ignore[type-arg]
    key = forms.RegexField(
        r"^[!-~]+\Z",
        label=gettext_lazy("API key"),
        strip=True,
        max_length=4000,
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        error_messages={"invalid": gettext_lazy("A key has no spaces or accented letters. Paste it again.")},
        help_text=gettext_lazy("Stored encrypted, and never shown again. A local server may need none."),
    )
    forget_key = forms.BooleanField(label=gettext_lazy("Remove the saved key"), required=False)
    field_order = ["name", "protocol", "address", "key", "forget_key", "model"]

    class Meta:
        model = Connection
        fields = ["name", "protocol", "address", "model"]
        labels = {
            "name": gettext_lazy("Name"),
            "protocol": gettext_lazy("Protocol"),
            "address": gettext_lazy("URL"),
            "model": gettext_lazy("Model"),
        }
        help_texts = {
            "address": gettext_lazy(
                "Such as https://api.openai.com/v1, https://api.anthropic.com or your gateway’s."
            ),
            "model": gettext_lazy("Used to test, rank and summarise. A recall probe can name another."),
        }
        widgets = {"model": forms.TextInput(attrs={"list": "models"})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.fields["name"].disabled = True
            self.fields["name"].help_text = gettext(
                "Profiles refer to a connection by its name, so it stays."
            )
        if self.instance.sealed_key:
            self.fields["key"].help_text = gettext("Leave it empty to keep the saved key.")
        else:
            del self.fields["forget_key"]

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if (
            Connection.objects.filter(team=self.instance.team, name=name)
            .exclude(pk=self.instance.pk)
            .exists()
        ):
            raise forms.ValidationError(gettext("Another connection has this name."))
        return name

    def clean_address(self) -> str:
        address: str = self.cleaned_data["address"]
        validate_address(address)
        url = httpx2.URL(address)
        if url.userinfo or url.query or url.fragment:
            raise forms.ValidationError(
                gettext("Leave out passwords and anything after ? or #. A key goes in its own field.")
            )
        # People paste the address of the route, to which the SDK would add the route again.
        anthropic = self.cleaned_data.get("protocol") == ANTHROPIC
        return re.sub(r"/v1(/messages)?$" if anthropic else r"/chat/completions$", "", address.rstrip("/"))

    def clean(self) -> None:
        saved, key = self.instance, self.cleaned_data.get("key")
        if key:
            saved.sealed_key = seal(key)
        elif self.cleaned_data.get("forget_key"):
            saved.sealed_key = ""
        elif (
            key == ""
            and saved.sealed_key
            and self.cleaned_data.get("address", saved.address) != saved.address
        ):
            # Or anyone who may edit could have the key sent to a server of their own.
            self.add_error("key", gettext("Enter the key again: a saved key is never sent to a new URL."))
