import pytest
from django.db import connection

from attestation.models import Call
from attestation.storage.ingest import MANY_CALLS
from tests.attestation.logs import ingest, line


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite plans well without statistics.")
def test_the_planner_knows_of_a_large_upload_as_soon_as_it_is_done(team):
    with connection.cursor() as cursor:
        # An upload leaves the statistics to autovacuum if that has the table, as it may after other tests.
        cursor.execute("LOCK TABLE attestation_call IN SHARE UPDATE EXCLUSIVE MODE")
        ingest(team, [line() for _ in range(MANY_CALLS)])
        cursor.execute("SELECT reltuples FROM pg_class WHERE relname = 'attestation_call'")
        # It is an estimate, from a sample of the table's pages.
        assert cursor.fetchone()[0] == pytest.approx(Call.objects.count(), rel=0.2)
