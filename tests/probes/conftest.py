import uuid
from urllib.parse import urlencode

import pytest

from budgetui.base.teams.secrets import seal
from budgetui.prompts.probes.models import Connection, Curve
from tests.client.provider import serving
from tests.probes import planted
from tests.probes.planted import DESIGN

KEY = "sk-test-Zq81xW0pLm4v"


@pytest.fixture
def server(settings):
    settings.ALLOW_PRIVATE_ADDRESSES = ["127.0.0.1"]
    with serving() as running:
        running.answer = planted.answer
        yield running


@pytest.fixture
def connection(team, server):
    return Connection.objects.create(
        team=team, name="gateway", address=server.url, model="gpt-4o", sealed_key=seal(KEY)
    )


@pytest.fixture
def review_url(connection):
    return lambda **design: (
        f"/t/acme/recall/new/review/?{urlencode(DESIGN | {'connection': connection.pk} | design)}"
    )


@pytest.fixture
def start(as_editor, review_url):
    def started(limit="5", **design):
        terms = {"limit": limit} if limit else {"unbilled": "on"}
        response = as_editor.post(review_url(**design), terms | {"ticket": uuid.uuid4()})
        assert response.status_code == 302, response.context["form"].errors
        return Curve.objects.first()

    return started
