import click


class InputError(click.ClickException):
    """Input that cannot be used at all: one line on standard error, and exit status 2."""

    exit_code = 2
