"""Reading a page as a browser would: its words, and what its fields would send."""

import json
import re
from html import unescape
from html.parser import HTMLParser


def words(response):
    assert response.status_code == 200
    return plain(response.text)


def plain(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def offered(html):
    """What the first button with a change would type."""
    if found := re.search(r'data-type="([^"]*)"', html):
        typed = json.loads(unescape(found[1]))
        return {name: None if value is False else value for name, value in typed.items()}
    return None


class Fields(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.values, self._select = {}, None
        self.feed(re.sub(r"<template.*?</template>", "", response.text, flags=re.S))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "select":
            self._select = given["name"]
        elif tag == "option" and self._select and ("selected" in given or self._select not in self.values):
            self.values[self._select] = given["value"]
        elif tag == "input" and "name" in given:
            tickable = given.get("type") in ("checkbox", "radio")
            if "checked" in given or not tickable:
                self.values[given["name"]] = given.get("value", "on" if tickable else "")

    def handle_endtag(self, tag):
        if tag == "select":
            self._select = None


class Editor:
    """One person's open editor."""

    def __init__(self, client, profile, query=""):
        self.client, self.address = client, f"/t/acme/profiles/{profile.pk}/"
        self.page = client.get(self.address + query)
        self.values = Fields(self.page).values

    def post(self, address, typed):
        self.values |= {name.replace("__", "-"): value for name, value in typed.items()}
        return self.client.post(address, {k: v for k, v in self.values.items() if v is not None}, follow=True)

    def preview(self, **typed):
        return self.post("/t/acme/profiles/preview/", typed)

    def replay(self, **typed):
        return self.post("/t/acme/profiles/preview/replay/", typed)

    def effects(self, **typed):
        """The reason of each control that is dimmed, by its input's name."""
        found = re.findall(
            r'id="id_([\w-]+)_reason"[^>]*>(.*?)</div>',
            self.post("/t/acme/profiles/preview/effects/", typed).text,
            re.S,
        )
        return {name: plain(html) for name, html in found if html.strip()}

    def save(self, **typed):
        self.page = self.post(self.address, typed)
        self.values = Fields(self.page).values
        return self.page


def publish(client, profile, note="", **typed):
    Editor(client, profile).save(**typed)
    address = f"/t/acme/profiles/{profile.pk}/publish/"
    return client.post(address, Fields(client.get(address)).values | {"note": note}, follow=True)


def working(profile):
    profile.refresh_from_db()
    return profile.working
