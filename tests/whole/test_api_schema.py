"""Schemathesis sends each route what its schema allows and what it forbids. Nothing may crash."""

import pytest
import schemathesis
from hypothesis import settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.servers import Install, upload, wait_for
from tests.serving.test_serve import CALL


@pytest.fixture(scope="module")
def served_schema(tmp_path_factory):
    with Install(tmp_path_factory.mktemp("schema") / "data") as install:
        program = install.serve().program()
        status = upload(program, CALL)
        wait_for(lambda: status()["status"] == "done")
        config = schemathesis.Config.from_dict(
            {"headers": {"Authorization": program.headers["Authorization"]}}
        )
        yield schemathesis.openapi.from_url(
            f"{install.url}/api/v1/openapi.json", config=config, headers=program.headers
        )


schema = schemathesis.pytest.from_fixture("served_schema")


@schema.parametrize()
@settings(max_examples=20)
def test_no_request_crashes_a_route_or_breaks_its_schema(case):
    case.call_and_validate(checks=[not_a_server_error, response_schema_conformance])
