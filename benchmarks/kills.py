"""SIGKILL the worker or the whole server during its jobs, many times. DATABASE_URL runs it on PostgreSQL."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.attestation.crashes import KINDS, Storm
from tests.attestation.installs import Site


def summary(storm: Storm) -> str:
    by_job = ", ".join(
        f"{kind} {storm.kills[kind, 'worker']}+{storm.kills[kind, 'server']}" for kind in KINDS
    )
    return (
        f"{storm.kills.total()} kills (of the worker+the server: {by_job}), and every figure is exact. "
        f"The longest wait for a job to resume was {storm.longest_pause:.0f} s."
    )


@click.command()
@click.option("--kills", default=200, help="How many must find a job running.")
@click.option("--seed", default=0)
@click.option("--lease", default=3.0, help="BUDGETUI_LEASE_SECONDS. The server's own default is 30.")
@click.option("--kills-a-job", default=8, help="After this many a job is left to finish.")
def main(kills: int, seed: int, lease: float, kills_a_job: int) -> None:
    with (
        TemporaryDirectory() as folder,
        Site(Path(folder) / "data", BUDGETUI_LEASE_SECONDS=str(lease)) as site,
    ):
        storm = Storm(site.open(), seed=seed, lines=45_000, kills_a_job=kills_a_job, first_delay=1.0)
        while storm.kills.total() < kills:
            storm.round()
            click.echo(summary(storm))


if __name__ == "__main__":
    main()
