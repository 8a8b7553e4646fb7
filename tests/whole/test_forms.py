"""Walks every form that the pages hold, so that a new one acts once and loses nothing, or fails here."""

from dataclasses import dataclass
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from bs4 import BeautifulSoup
from django.apps import apps
from django.db import transaction
from django.test import Client

from tests.whole.crawling import crawl, route_of

pytestmark = pytest.mark.slow

TYPED = {
    "email": "typed@example.com",
    "url": "https://hooks.example.invalid/",
    "number": "3",
    "date": "2026-11-03",
}
# Their filled-in values are suggestions for something new, so there is no stored value to overwrite.
MAKES_SOMETHING_NEW = {"profiles:copy", "tuning:tune", "tuning:from-samples", "uploads:sources"}


@dataclass
class Form:
    page: str
    action: str
    fields: list
    button: dict

    @property
    def name(self):
        return route_of(self.action)

    def filled(self):
        values = {}
        for field in self.fields:
            if (value := typed_into(field)) is not None:
                values.setdefault(field["name"], []).append(value)
        return values | self.button


def served_value(field):
    return field.text.strip() if field.name == "textarea" else field.get("value", "")


def typed_into(field):
    kind = field.get("type", "text")
    if field.name == "select":
        option = field.find("option", selected=True) or field.find("option")
        return option and option.get("value", option.text)
    if kind in ("checkbox", "radio"):
        return field.get("value", "on") if field.has_attr("checked") else None
    if kind == "file":
        return None
    is_wanted = field.has_attr("required") or field.name == "textarea"
    return served_value(field) or (TYPED.get(kind, "7") if is_wanted else "")


def forms_on(address, html):
    for form in BeautifulSoup(html, "html.parser").select("form[method=post]:not([hx-post])"):
        fields = form.select(":is(input, select, textarea)[name]:not([disabled])")
        for button in form.select("button:not([type=button])"):
            action = urljoin(address, button.get("formaction") or form.get("action") or address)
            yield Form(
                address,
                action,
                fields,
                {button["name"]: button.get("value", "")} if button.get("name") else {},
            )


@pytest.fixture
def forms(demo, as_owner, editor):
    as_owner.post("/t/acme/keys/", {"name": "nightly", "scope": "read"})
    as_owner.post("/t/acme/members/", {"role": "viewer"})
    found = {}

    def fetch(address):
        answer = as_owner.get(address)
        html = answer.text if "html" in answer.get("Content-Type", "") else ""
        for form in forms_on(address, html):
            found.setdefault((form.name, *form.button, *(field["name"] for field in form.fields)), form)
        return html

    list(crawl(fetch, "/t/acme/", examples=1))
    for address in ("/account/", "/account/password/", "/new-team/"):
        fetch(address)
    walked = [form for form in found.values() if form.name != "accounts:sign-out"]
    assert len(walked) > 35
    return walked


def everything_stored():
    passing = ("Session", "Submission")
    models = (model for model in apps.get_models() if model.__name__ not in passing)
    return {
        model: (model.objects.count(), list(model.objects.order_by("-pk").values()[:20])) for model in models
    }


def faults_of_sending(form, client):
    before = everything_stored()
    answer = client.post(form.action, form.filled())
    after = everything_stored()
    if after != before and answer.status_code != 302:
        yield "acts without a redirect"
    client.post(form.action, form.filled())
    if everything_stored() != after:
        yield "acts twice"
    left_at = answer.get("Location", form.action)
    if answer.status_code >= 500 or client.get(left_at).status_code == 405:
        yield "leads to a page that cannot be opened"


def faults_of_a_lost_session(form):
    answer = Client().post(form.action, form.filled(), headers={"Referer": f"http://testserver{form.page}"})
    if urlsplit(parse_qs(urlsplit(answer["Location"]).query)["next"][0]).path != urlsplit(form.page).path:
        yield "does not lead back to its page after signing in"


def faults_of_a_stale_page(form):
    shown = (field for field in form.fields if field.get("type") not in ("hidden", "checkbox", "radio"))
    edits = any(map(served_value, shown)) and form.name not in MAKES_SOMETHING_NEW
    if edits and not any(field["name"].endswith("seen") for field in form.fields):
        yield "does not say which stored values it saw"


def test_every_form_acts_once_survives_a_lost_session_and_notices_a_stale_page(forms, as_owner):
    faults = []
    for form in forms:
        with transaction.atomic():
            found = [*faults_of_sending(form, as_owner), *faults_of_a_lost_session(form)]
            transaction.set_rollback(True)
        faults += [(form.name, fault) for fault in (*found, *faults_of_a_stale_page(form))]
    assert not faults, "\n".join(map(str, faults))
