"""Walks every route, so that a new one is guarded or fails here."""

import json
import re

import pytest
from django.apps import apps
from django.db.models import Max
from django.test import Client
from django.utils import timezone

from budgetui.base.teams.models import ApiKey, Membership, Role, Scope, Team, TeamOwned, User
from tests.conftest import signed_in, with_key
from tests.whole.routes import operations, pages, team_pages

PUBLIC = {"healthz", "metrics"} | {
    f"accounts:{name}"
    for name in (
        "setup",
        "join",
        "sign-in",
        "sign-out",
        "request-reset",
        "reset",
        "sign-on",
        "sign-on-callback",
        "sign-in-link",
    )
}
# What a viewer may post to. None of it changes a figure or a profile.
VIEWERS_MAY = {
    "teams:leave",
    "profiles:preview",
    "profiles:replay",
    "profiles:effects",
    "profiles:new-defaults-effect",
    "profiles:defaults",
    "reports:add_note",
    "reports:delete_note",
}
# With any other body a route answers 422 before it looks for its row, and so proves nothing.
VALID_BODIES = {
    ("PUT", "/api/v1/budgets/{id}"): {"name": "Taken over", "amount": "1"},
    ("POST", "/api/v1/profiles/{name}/rollout"): {"profile": {}, "share": 0.5},
}
# It makes a profile that it does not find, in the key's own team.
MAKES_ITS_ROW = ("PUT", "/api/v1/profiles/{name}")


def answers(client, address):
    return [client.get(address), client.post(address)]


def api_address(path, pk=1):
    return re.sub(r"\{.*?\}", str(pk), path)


@pytest.fixture
def revoked(team):
    client = with_key(team)
    ApiKey.objects.update(revoked_at=timezone.now())
    return client


def test_every_page_sends_a_stranger_or_a_key_to_sign_in(client, api, revoked):
    for route in (route for route in pages() if route.name not in PUBLIC):
        visitors = [client] if route.is_export else [client, api, revoked]
        for answer in (answer for who in visitors for answer in answers(who, route.address())):
            assert answer.get("Location", "").startswith("/sign-in/?next="), route.name


def test_an_export_takes_a_read_key_of_its_own_team(team, other_team, revoked):
    other_api = with_key(other_team)
    reader, uploader = with_key(team, Scope.READ), with_key(team, Scope.UPLOAD)
    for route in (route for route in pages() if route.is_export):
        statuses = [who.get(route.address()).status_code for who in (revoked, uploader, other_api)]
        assert statuses == [401, 403, 404], route.name
        assert reader.get(route.address() + "?modle=x").status_code == 422


def test_no_page_of_a_team_exists_for_a_member_of_another(team, as_outsider):
    for route in team_pages():
        assert [answer.status_code for answer in answers(as_outsider, route.address())] == [404, 404], (
            route.name
        )


def test_a_viewer_changes_nothing(as_viewer):
    guarded = [route for route in team_pages() if route.name not in VIEWERS_MAY]
    assert [route.name for route in guarded if as_viewer.post(route.address()).status_code != 403] == []


def test_every_api_route_refuses_a_stranger_a_session_and_a_revoked_key(client, as_owner, revoked):
    wrong = Client(headers={"Authorization": "Bearer bui_wrong"})
    for method, path in operations():
        statuses = {
            who.generic(method, api_address(path)).status_code for who in (client, as_owner, revoked, wrong)
        }
        assert statuses == {401}, (method, path)


@pytest.mark.parametrize(
    ("scope", "allowed"),
    [
        (
            Scope.APP,
            lambda method, path: (
                re.search("/otlp/|/tag-attr|/outcomes$|/limits", path)
                or (method, path) in {("POST", "/api/v1/calls"), ("GET", "/api/v1/profiles/{name}")}
            ),
        ),
        (Scope.READ, lambda method, path: method == "GET" or path.endswith("/allocate")),
        (
            Scope.UPLOAD,
            lambda method, path: re.search(
                "(GET|POST) .*(/uploads|/otlp/|/tag-attr|/limits)|POST .*/(calls|outcomes)$",
                f"{method} {path}",
            ),
        ),
    ],
)
def test_a_narrow_key_reaches_no_other_route(team, scope, allowed):
    program = with_key(team, scope)
    others = [(method, path) for method, path in operations() if not allowed(method, path)]
    assert [
        route for route in others if program.generic(route[0], api_address(route[1])).status_code != 403
    ] == []


def test_every_table_belongs_to_a_team():
    ours = [
        model for model in apps.get_models() if model.__module__.startswith(("budgetui.", "attestation."))
    ]
    teamless = {
        model.__name__ for model in ours if not any(field.name == "team" for field in model._meta.fields)
    }
    assert teamless == {
        "Team",
        "User",
        "Identity",
        "Submission",
        "TeamDeletion",
        "PeriodicTask",
        "LoadedPriceList",
        "KeyCheck",
    }


def test_another_teams_rows_are_not_found_under_ones_own_team(demo):
    """The outsider's team has no rows at all, so any answer but 404 came from the demo team's."""
    empty = Team.objects.create(slug="empty", name="Empty")
    outsider = User.objects.create(email="outsider@example.com")
    Membership.objects.create(pk=10**9, team=empty, user=outsider, role=Role.OWNER)
    owned = [model for model in apps.get_models() if issubclass(model, TeamOwned | Membership)]
    ids = {model.objects.filter(team=demo).aggregate(last=Max("pk"))["last"] for model in owned} - {None}
    person, program = signed_in(outsider), with_key(empty)
    ApiKey.objects.filter(team=empty).update(id=10**9)
    for pk in ids:
        for route in (route for route in team_pages() if route.names_a_row):
            statuses = {answer.status_code for answer in answers(person, route.address("empty", pk))}
            assert statuses in ({404}, {404, 405}), (route.name, pk)
        for method, path in (route for route in operations() if "{" in route[1] and route != MAKES_ITS_ROW):
            body = json.dumps(VALID_BODIES.get((method, path), {}))
            status = program.generic(method, api_address(path, pk), body, "application/json").status_code
            assert status == 404, (method, path, pk)
