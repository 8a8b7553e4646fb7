import click

from budgetui.cli.install import open_install
from budgetui.serving.supervisor import background_services, supervise


@click.command()
def command() -> None:
    """Run a worker and the sweep, without the web server."""
    open_install()
    from django.db import connections

    from budgetui.jobs import broker

    broker.create()
    connections.close_all()
    click.echo("The worker is running. Ctrl-C stops it.")
    supervise(background_services(), click.echo)
