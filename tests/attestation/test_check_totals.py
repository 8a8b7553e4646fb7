import pytest
from click.testing import CliRunner

from attestation.models import DayTotal
from attestation.storage.uploads import accept
from budgetui.cli import check_totals
from tests.attestation.logs import ingest, line, log_file


@pytest.fixture
def check(db, monkeypatch):
    monkeypatch.setattr(check_totals, "open_install", lambda: None)

    def run(*arguments):
        result = CliRunner().invoke(check_totals.command, arguments, catch_exceptions=False)
        return result.exit_code, result.output

    return run


def test_it_names_the_wrong_days_and_rebuilds_them_with_no_worker(team, other_team, check):
    ingest(team, [line()])
    DayTotal.objects.update(input=1)
    status, output = check()
    assert status == 1
    assert "acme: the totals differ from the calls on 2026-11-10" in output
    assert "other: the totals are exact" in output
    assert check("--team", "acme", "--rebuild") == (0, "acme: the totals are exact.\n")


def test_it_first_finishes_the_jobs_that_wait(team, check):
    accept(team, log_file([line()]))
    assert (check()[0], DayTotal.objects.count()) == (0, 1)


def test_an_unknown_team_is_an_error(check):
    assert check("--team", "nobody") == (2, "Error: There is no team nobody.\n")
