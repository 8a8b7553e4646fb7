import pytest
from django.db import connection

from attestation.storage.ingest import MANY_CALLS
from tests.attestation.logs import ingest, line


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite plans well without statistics.")
def test_the_planner_knows_of_a_large_upload_as_soon_as_it_is_done(team):
    ingest(team, [line() for _ in range(MANY_CALLS)])
    with connection.cursor() as cursor:
        cursor.execute("SELECT reltuples FROM pg_class WHERE relname = 'attestation_call'")
        assert cursor.fetchone()[0] == MANY_CALLS
