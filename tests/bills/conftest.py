import pytest

from tests.attestation.logs import ingest, line


@pytest.fixture
def logs(team):
    """One call a day from 10 to 13 November 2025, estimated at $1.50 and costing $0.75."""
    usage = {"input_tokens": 100_000, "output_tokens": 10_000, "cache_read_input_tokens": 0}
    return ingest(team, [line(at=f"2025-11-{day}T23:30:00Z", usage=usage) for day in range(10, 14)])
