import pytest


@pytest.fixture
def demo(team, as_owner, run_jobs):
    as_owner.post("/t/acme/demo/load/")
    run_jobs()
    team.refresh_from_db()
    return team
