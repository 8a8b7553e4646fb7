import time
from datetime import date
from typing import TYPE_CHECKING

import click

from budgetui.cli.errors import InputError
from budgetui.cli.install import open_install

if TYPE_CHECKING:
    from budgetui.base.teams.models import Team


@click.command()
@click.option("--team", "slug", metavar="SLUG", help="One team. The default is all of them.")
@click.option("--rebuild", is_flag=True, help="Make the totals and the columnar copy anew, then check them.")
def command(slug: str | None, rebuild: bool) -> None:
    """Check the daily totals and the columnar copy against the calls. Exits 1 if any differ."""
    open_install()
    from budgetui.base.teams.models import Team

    teams = Team.objects.filter(slug=slug) if slug else Team.objects.all()
    if slug and not teams:
        raise InputError(f"There is no team {slug}.")
    agree = True
    for team in teams:
        if rebuild:
            _rebuild(team)
        wrong = _wrong_days(team)
        agree &= not wrong
        days = ", ".join(map(str, wrong[:10])) + (f" and {len(wrong) - 10} more" if len(wrong) > 10 else "")
        verdict = f"differ from the calls on {days} (UTC). --rebuild fixes them" if wrong else "are exact"
        click.echo(f"{team.slug}: the totals {verdict}.")
    raise SystemExit(0 if agree else 1)


def _rebuild(team: "Team") -> None:
    from attestation.storage.rebuilding import rebuild

    job = rebuild(team)
    _finish_jobs(team)
    job.refresh_from_db()
    if job.error:
        raise InputError(f"{team.slug}: {job.error}")


def _wrong_days(team: "Team") -> list[date]:
    """A difference counts only if no job changed the calls while they were being counted."""
    from attestation.models import LedgerState
    from attestation.storage.recounting import wrong_days

    revision = LedgerState.objects.filter(team=team).values_list("revision", flat=True)
    while True:
        _finish_jobs(team)
        team.refresh_from_db()
        before = revision.first() or 0
        wrong = wrong_days(team)
        if not wrong or before == (revision.first() or 0):
            return wrong


def _finish_jobs(team: "Team") -> None:
    """Wait for the team's jobs, and do here those that no worker takes."""
    from attestation.storage.serial_queue import CALLS_QUEUE
    from budgetui.base.jobs.execution import execute
    from budgetui.base.jobs.running import unfinished_jobs
    from budgetui.base.jobs.sweep import release_stale

    while job := unfinished_jobs(team, CALLS_QUEUE).first():
        release_stale()
        if not execute(job.pk):
            time.sleep(0.5)
