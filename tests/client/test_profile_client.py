import pytest

from budgetui import ProfileClient
from budgetui.context.profile import Profile
from tests.client.provider import QuietHandler, serving

REQUEST = {"model": "gpt-4o", "window": 100_000, "messages": [{"role": "user", "content": "Hello"}]}


class Profiles(QuietHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        status, body = self.server.published
        etag = f'"{body.get("version")}-{body.get("remaining_budget")}"'
        if status == 200 and self.headers["If-None-Match"] == etag:
            self.reply(304)
        else:
            self.reply(status, body, {"ETag": etag})


def version(number, fill_cap, remaining_budget=None):
    fields = Profile.from_json({"fill_cap": fill_cap}).to_json()
    return 200, fields | {"name": "support", "version": number, "remaining_budget": remaining_budget}


@pytest.fixture
def server():
    with serving(Profiles) as running:
        running.published = version(1, 0.5)
        yield running


def budget(client, **options):
    return client.allocate(profile="support", **REQUEST, **options).budget


def test_it_follows_the_published_version_by_etag(server):
    client = ProfileClient(server.url, "key", refresh=0)
    assert [budget(client), budget(client)] == [50_000, 50_000]
    server.published = version(2, 0.25)
    allocation = client.allocate(profile="support", **REQUEST)

    assert allocation.budget == 25_000
    assert (allocation.messages.origin.profile, allocation.messages.origin.version) == ("support", 2)
    assert [headers["If-None-Match"] for _, headers in server.requests] == [None, '"1-None"', '"1-None"']
    path, headers = server.requests[0]
    assert (path, headers["Authorization"]) == ("/api/v1/profiles/support?rollout=true", "Bearer key")


def test_it_asks_once_in_each_refresh_period(server, monkeypatch):
    monkeypatch.setenv("BUDGETUI_URL", f"{server.url}/api/v1/")
    monkeypatch.setenv("BUDGETUI_KEY", "key\n")
    client = ProfileClient()
    assert {budget(client) for _ in range(5)} == {50_000}
    assert len(server.requests) == 1


@pytest.mark.parametrize("trouble", [(503, {}), (401, {}), (200, {}), (200, {"version": 2, "fill_cap": 7})])
def test_it_keeps_the_last_good_version(trouble, server, caplog):
    client = ProfileClient(server.url, "key", refresh=0)
    budget(client)
    server.published = trouble
    assert budget(client) == 50_000
    assert "keeps version 1" in caplog.text


def test_a_cache_folder_serves_a_new_process_of_the_same_team_only(server, tmp_path):
    budget(ProfileClient(server.url, "key", cache=tmp_path))
    server.published = (503, {})
    assert budget(ProfileClient(server.url, "key", cache=tmp_path)) == 50_000
    with pytest.raises(LookupError, match="503"):
        budget(ProfileClient(server.url, "another team's key", cache=tmp_path))


def test_it_outlasts_a_server_that_hangs(server):
    client = ProfileClient(server.url, "key", refresh=0, timeout=0.5)
    budget(client)
    server.shutdown()
    assert budget(client) == 50_000


def test_it_applies_the_budget_that_the_profile_follows(server):
    server.published = version(1, 0.5, remaining_budget=0.2)
    client = ProfileClient(server.url, "key")
    assert budget(client) == budget(client, remaining_budget=0.2) < 40_000
    assert budget(client, remaining_budget=1) == 50_000


@pytest.mark.parametrize(
    ("url", "key"), [("localhost:8000", "key"), ("http://host:port", "key"), ("http://h", "é")]
)
def test_a_wrong_address_or_key_is_refused_at_once(url, key):
    with pytest.raises(ValueError, match=r"URL|key"):
        ProfileClient(url, key)


def test_fields_of_a_newer_server_are_passed_over_with_a_warning(server, caplog):
    status, fields = version(2, 0.25)
    server.published = status, fields | {"cut_by_moonlight": True}
    assert budget(ProfileClient(server.url, "key")) == 25_000
    assert "cut_by_moonlight" in caplog.text
