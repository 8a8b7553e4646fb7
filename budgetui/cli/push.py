"""`budgetui push`: read logs here, and send a server the usage that it does not have yet."""

import gzip
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import click
from rich.console import Console
from rich.text import Text

from budgetui.cli.errors import InputError
from budgetui.cli.log_files import files_in
from budgetui.client.server import Server, state_folder
from budgetui.client.unsent import Choices, Memory, Unsent
from budgetui.client.uploads import Answer, FileRefused, OtherServer, ServerDown, ServerError, Uploader
from budgetui.readers import UnreadableLog, fields
from budgetui.readers.problems import Rejected

POLL_SECONDS = 1.0
_LONGEST_POLL_SECONDS = 30.0
_ATTRIBUTES_SECONDS = 60
_OUTAGE_SECONDS = 5
_REQUEST_SECONDS = 300
_LINES_A_REQUEST = 5000
_PROBLEMS_SHOWN = 5


def _tags(ctx: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = [tag.partition(":" if ":" in tag.partition("=")[0] else "=") for tag in given]
    if not all(key.strip() and value.strip() for key, _, value in pairs):
        raise click.BadParameter("Write a tag as KEY:VALUE, such as project:support.")
    try:
        return fields.tags("--tag", {key: value for key, _, value in pairs}) or {}
    except Rejected as error:
        raise click.BadParameter(str(error.reason)) from None


@click.command()
@click.argument(
    "paths", metavar="FILE_OR_FOLDER...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--url",
    metavar="URL",
    envvar="BUDGETUI_URL",
    show_envvar=True,
    required=True,
    help="The server's URL.",
)
@click.option(
    "--key",
    metavar="KEY",
    envvar="BUDGETUI_KEY",
    show_envvar=True,
    required=True,
    help="An upload or write key.",
)
@click.option(
    "--tag",
    "tags",
    multiple=True,
    metavar="KEY:VALUE",
    callback=_tags,
    help="Tag each call that lacks this key. Repeat it for several.",
)
@click.option("--follow", is_flag=True, help="Keep watching, and send new calls as they are written.")
@click.option(
    "--source",
    metavar="NAME",
    help="With --follow, the live source that the calls belong to. [default: the key's name]",
)
@click.option("--all", "again", is_flag=True, help="Forget what was sent before, and send everything.")
@click.option(
    "--date",
    "day",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DAY",
    help="The day (2026-11-03) of records that carry no time.",
)
@click.option(
    "--timeout",
    type=click.IntRange(0),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for results.",
)
@click.option("--quiet", is_flag=True, help="Print only what went wrong, as suits cron.")
def command(
    paths: Sequence[Path],
    url: str,
    key: str,
    tags: dict[str, str],
    follow: bool,
    source: str | None,
    again: bool,
    day: datetime | None,
    timeout: int,
    quiet: bool,
) -> None:
    """Send the new calls in logs to a server. Only usage leaves this machine, never a prompt or a reply.

    Exits 1 if any file was not taken in.
    """
    if source and not follow:
        raise click.UsageError("--source goes with --follow.")
    try:
        server = Server(url, key, _REQUEST_SECONDS)
    except ValueError as error:
        raise InputError(str(error)) from error
    choices = Choices(tags=tags, day=day.date() if day else None)
    with closing(_memory_of(server)) as memory:
        push = _Push(Uploader(server, choices.day), memory, paths, choices, quiet)
        push.check_paths(may_come_later=follow)
        try:
            if again:
                memory.forget()
            if follow:
                with suppress(KeyboardInterrupt):
                    push.follow(source)
            elif not push.upload(timeout):
                raise SystemExit(1)
        except ServerError as error:
            raise click.ClickException(str(error)) from error
        except sqlite3.Error as error:
            raise click.ClickException(
                f"Could not note in {state_folder()} what was sent: {error}"
            ) from error


def _memory_of(server: Server) -> Memory:
    file = state_folder() / "push" / f"{server.file_name('push')}.sqlite3"
    try:
        return Memory(file)
    except (OSError, sqlite3.Error) as error:
        _complain(file, f"cannot be used ({error}), so everything is sent again. Set BUDGETUI_STATE_DIR.")
        return Memory(None)


@dataclass
class _Push:
    uploader: Uploader
    memory: Memory
    paths: Sequence[Path]
    choices: Choices
    quiet: bool
    _faults: dict[Path, str] = field(default_factory=dict)
    _not_logs: int = 0

    def check_paths(self, may_come_later: bool) -> None:
        for path in self.paths:
            # A log that was just rotated may not have been made again yet.
            if not path.exists() and not self.memory.bookmark(path):
                if not (may_come_later and path.parent.is_dir()):
                    raise InputError(f"{path} does not exist.")
                _complain(path, "does not exist yet. Waiting for it.")
            if path.exists() and not (path.is_dir() or path.is_file()):
                raise InputError(f"{path} is not a file that can be read again. Save it to one first.")

    def upload(self, timeout: int) -> bool:
        """Make one upload of each file's new calls, and wait for them all."""
        self._ask_for_attributes()
        sent = [started for log in self._logs() if (started := self._start_upload(log))]
        deadline = time.monotonic() + timeout
        for log, digests, upload in sent:
            try:
                if upload:
                    with self._status(f"The server is reading {log.path.name}"):
                        upload = self.uploader.wait(upload, deadline)
            except FileRefused as error:
                self._fault(log.path, f"sent, but the result could not be read: {error}")
            else:
                self._finish_upload(log, digests, upload or {"status": "done"})
        if not (sent or self._faults or self.quiet):
            unknown = f" Files in no known format: {self._not_logs:,}." if self._not_logs else ""
            click.echo(f"There are no calls to send.{unknown}")
        return not self._faults

    def follow(self, source: str | None) -> None:
        asked_at = None
        while True:
            began = time.process_time()
            try:
                if asked_at is None or time.monotonic() - asked_at > _ATTRIBUTES_SECONDS:
                    self._ask_for_attributes()
                    asked_at = time.monotonic()
                for log in self._logs(growing=True):
                    self._send_live(log, source)
            except (ServerDown, OtherServer) as error:
                if isinstance(error, OtherServer) and asked_at is None:
                    raise
                click.echo(f"{str(error).rstrip('.')}. Trying again.", err=True)
                time.sleep(_OUTAGE_SECONDS)
            # A large log that must be read from its start each time is read less often.
            time.sleep(min(POLL_SECONDS + 4 * (time.process_time() - began), _LONGEST_POLL_SECONDS))

    def _ask_for_attributes(self) -> None:
        self.choices = replace(self.choices, attributes=self.uploader.tag_attributes())

    def _logs(self, growing: bool = False) -> Iterator[Unsent]:
        files: list[Path] = []
        for path in self.paths:
            with suppress(FileNotFoundError):
                files += files_in(path) if path.is_dir() else [*self.memory.rotated_from(path), path]
        return (Unsent(file, self.memory, self.choices, growing=growing) for file in dict.fromkeys(files))

    def _start_upload(self, log: Unsent) -> tuple[Unsent, list[bytes], Answer | None] | None:
        digests: list[bytes] = []
        packed = []
        try:
            with self._status(f"Sending {log.path.name}"):
                for lines in log.batches():
                    digests += lines
                    packed.append(gzip.compress(b"".join(lines.values()), 3))
                upload = self.uploader.upload(log.path.name, b"".join(packed)) if packed else None
        except (OSError, UnreadableLog, FileRefused) as error:
            self._could_not_send(log, error)
            return None
        if upload or log.calls or log.rejected:
            return log, digests, upload
        log.finish()
        return None

    def _finish_upload(self, log: Unsent, digests: list[bytes], upload: Answer) -> None:
        if upload["status"] == "failed":
            self._fault(log.path, f"failed. {upload.get('error', '')}")
        elif upload["status"] != "done":
            self._fault(
                log.path, f"still {upload['status']} as upload {upload['id']}. The server will finish it."
            )
        else:
            self.memory.note_sent(digests)
            log.finish()
            duplicates = log.calls - log.new_calls + upload.get("duplicates", 0)
            self._show(log, f"{upload.get('added', 0):,} added, {duplicates:,} duplicates", [upload])

    def _send_live(self, log: Unsent, source: str | None) -> None:
        answers = []
        try:
            for lines in log.batches():
                digests = list(lines)
                for start in range(0, len(digests), _LINES_A_REQUEST):
                    some = digests[start : start + _LINES_A_REQUEST]
                    body = gzip.compress(b"".join(map(lines.__getitem__, some)), 3)
                    answers.append(self.uploader.send_live(source, body))
                    self.memory.note_sent(some)
        except (OSError, UnreadableLog, FileRefused) as error:
            self._could_not_send(log, error)
            if isinstance(error, UnreadableLog):
                log.finish()  # not to be read again until it changes
            return
        self._faults.pop(log.path, None)
        log.finish()
        if answers or log.rejected:
            self._show(log, f"{log.new_calls:,} sent", answers)

    def _could_not_send(self, log: Unsent, error: Exception) -> None:
        if isinstance(error, FileNotFoundError):
            return  # rotated since it was listed
        if not isinstance(error, UnreadableLog):
            self._fault(log.path, f"not sent: {error}")
        elif log.path in self.paths or log.rejected or log.calls:
            self._fault(log.path, f"failed. {error}")
        else:
            self._not_logs += 1  # a folder's other JSON, such as settings

    def _show(self, log: Unsent, counts: str, answers: list[Answer]) -> None:
        rejected = log.rejected + sum(answer.get("rejected", 0) for answer in answers)
        if rejected or not self.quiet:
            click.echo(f"{click.format_filename(log.path)}: {counts}, {rejected:,} rejected")
        problems = [f"line {problem.line}: {problem.message}" for problem in log.problems]
        for answer in answers:
            problems += (f"the server says: {problem['message']}" for problem in answer.get("problems", ()))
        for problem in problems[:_PROBLEMS_SHOWN]:
            _complain(log.path, problem)

    def _fault(self, path: Path, text: str) -> None:
        if self._faults.get(path) != text:
            self._faults[path] = text
            _complain(path, text)

    def _status(self, text: str) -> AbstractContextManager[object]:
        console = Console(stderr=True)
        return console.status(Text(text)) if console.is_terminal and not self.quiet else nullcontext()


def _complain(path: Path, text: str) -> None:
    click.echo(f"{click.format_filename(path)}: {text}", err=True)
