import pytest

from tests.client.provider import serving


@pytest.fixture
def server():
    with serving() as running:
        yield running
