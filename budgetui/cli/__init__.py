"""The `budgetui` command. Each subcommand is a module, imported only when it is run."""

import atexit
import gc
from importlib import import_module
from importlib.util import find_spec

import click

from budgetui.cli.errors import InputError

CLIENT_COMMANDS = {
    "report": "Show what the calls in logs cost.",
    "gate": "Fail if other models answered too many of the calls in logs.",
    "push": "Send the new calls in logs to a server.",
    "allocate": "Fit one request to a profile, and show what was kept.",
    "replay": "Show what a profile does to the cost of conversations.",
}
SERVER_COMMANDS = {
    "serve": "Run the dashboard.",
    "worker": "Run background jobs, without the web server.",
    "create-key": "Make an API key for a team.",
    "reset-password": "Print a link that sets a user's password.",
    "sign-in-link": "Print a link that signs a user in.",
    "load-prices": "Load a newer price list, after showing what it changes.",
    "check-totals": "Check the stored totals against the calls.",
    "backup": "Save everything to a file.",
    "restore": "Bring back everything in a backup.",
    "accept-secret-key": "Go on with a new secret key, when the old one is lost.",
}
COMMANDS = (*CLIENT_COMMANDS, *SERVER_COMMANDS)

# budgetui-client is built from these same files, less the server.
_HAS_SERVER = find_spec("budgetui.server") is not None


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            from difflib import get_close_matches

            if not ctx.resilient_parsing and (close := get_close_matches(cmd_name, COMMANDS, 1)):
                ctx.fail(f"No such command {cmd_name!r}. Did you mean {close[0]!r}?")
            return None
        if cmd_name in SERVER_COMMANDS and not _HAS_SERVER:
            return _asking_for_the_server(cmd_name)
        if cmd_name in CLIENT_COMMANDS:
            _collect_seldom()
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        server = "The server's commands" if _HAS_SERVER else "The server's commands (it is not installed)"
        for heading, commands in {"Commands for files": CLIENT_COMMANDS, server: SERVER_COMMANDS}.items():
            with formatter.section(heading):
                formatter.write_dl(list(commands.items()))


def _collect_seldom() -> None:
    """These commands end soon, and looking for cycles while they start and exit takes a tenth of a report."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _asking_for_the_server(name: str) -> click.Command:
    @click.command(name, add_help_option=False, context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1)
    def command(arguments: object) -> None:
        raise InputError(
            f"`budgetui {name}` needs the server, and only budgetui-client is installed. Install the whole "
            "product in an environment of its own: run `pip install .` at the top of budgetui's repository."
        )

    return command


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="`budgetui COMMAND --help` shows a command's options.",
)
@click.version_option(package_name="budgetui" if _HAS_SERVER else "budgetui-client")
def main() -> None:
    """Decide what goes into a prompt, and see which model answered and what it cost."""
