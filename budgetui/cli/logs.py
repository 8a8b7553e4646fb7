"""What `report` and `gate` share: their options, and reading the files into a ledger."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from pathlib import Path
from typing import Any, TypeVar

import click

from budgetui.catalog.book import PriceBook
from budgetui.catalog.price_list import bundled
from budgetui.catalog.terms import Term
from budgetui.cli.errors import InputError
from budgetui.cli.log_cache import LogCache
from budgetui.cli.log_files import names_in
from budgetui.cli.price_lists import given_list
from budgetui.ledger.memory import Ledger
from budgetui.ledger.times import FIRST_DAY, LAST_DAY
from budgetui.readers import Findings, Problem
from budgetui.readers.findings import counted
from budgetui.readers.owners import may_be_tag
from budgetui.readers.pieces import LogPiece, pieces_of

Command = TypeVar("Command", bound=Callable[..., Any])
Tags = tuple[tuple[str, str], ...]

STANDARD_INPUT = "-"
# What these options give is kept in the context, for the options and the reading that depend on it.
_PRICE_LIST, _ATTRIBUTES = "budgetui.price_list", "budgetui.attributes"


def _price_list(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    context.meta[_PRICE_LIST] = given_list(path).over(bundled()) if path else None


def _book(context: click.Context, _option: click.Parameter, path: Path | None) -> PriceBook:
    return PriceBook(_terms_in(path) if path else (), context.meta.get(_PRICE_LIST))


def _terms_in(path: Path) -> list[Term]:
    from budgetui.catalog.price_file import PriceFileError, read_price_file

    try:
        return read_price_file(path.read_bytes())
    except (PriceFileError, OSError) as error:
        raise InputError(f"{path}: {error}") from None


def _tags(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> Tags:
    pairs = [tag.partition("=" if "=" in tag else ":") for tag in given]
    if not all(key.strip() and sign for key, sign, _ in pairs):
        raise click.BadParameter("write it as KEY=VALUE or KEY:VALUE, such as project=search.")
    return tuple((key.strip(), value.strip()) for key, _, value in pairs)


def _attributes(context: click.Context, _option: click.Parameter, given: Sequence[str]) -> None:
    for name in given:
        if not may_be_tag(name):
            raise click.BadParameter(f"{name} looks as if it holds a prompt or a secret.")
    context.meta[_ATTRIBUTES] = given


def _day(_context: click.Context, _option: click.Parameter, given: datetime | None) -> date | None:
    if given and not FIRST_DAY <= given.date() <= LAST_DAY:
        raise click.BadParameter(f"it must be in the years {FIRST_DAY.year} to {LAST_DAY.year}.")
    return given.date() if given else None


_OPTIONS = (
    click.argument("paths", metavar="FILE...", nargs=-1, type=click.Path(exists=True, allow_dash=True)),
    click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables."),
    click.option(
        "--date",
        "day",
        type=click.DateTime(["%Y-%m-%d"]),
        metavar="DAY",
        callback=_day,
        help="The day (2026-11-03) of records that carry no time. Today by default.",
    ),
    click.option(
        "--prices",
        "book",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        callback=_book,
        help="Your own rates, discounts and aliases, as the Prices page exports them.",
    ),
    click.option(
        "--price-list",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        callback=_price_list,
        is_eager=True,
        expose_value=False,
        help="A newer list than the bundled one: genai-prices' data.json.",
    ),
    click.option(
        "--attribute",
        metavar="NAME",
        multiple=True,
        callback=_attributes,
        expose_value=False,
        help="An attribute of spans or of a gateway's log to take as a tag. Repeat it for several.",
    ),
    click.option(
        "--tag",
        "tags",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_tags,
        help="Only calls with this tag. Repeat it to require several.",
    ),
)


def log_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def _unreadable(path: str, error: OSError) -> InputError:
    return InputError(f"{error.filename or path}: {error.strerror}.")


def _files_of(path: str) -> list[str]:
    if path == STANDARD_INPUT:
        return []
    try:
        return names_in(Path(path)) if Path(path).is_dir() else [path]
    except OSError as error:
        raise _unreadable(path, error) from None


@dataclass
class Logs:
    ledger: Ledger
    day: date
    day_given: bool
    findings: Findings = field(default_factory=Findings)
    problems: list[tuple[str, Problem]] = field(default_factory=list)
    skipped_files: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)  # why, for those that are not empty

    @classmethod
    def read(cls, paths: Sequence[str], book: PriceBook, zone: tzinfo, day: date | None) -> "Logs":
        if not paths and sys.stdin.isatty():
            raise click.UsageError("Name a file or a folder, or pipe a log in.")
        logs = cls(Ledger(book, zone), day or datetime.now(zone).date(), day is not None)
        attributes = click.get_current_context().meta.get(_ATTRIBUTES, ())
        named = [(path, _files_of(path)) for path in paths or [STANDARD_INPUT]]
        cache = LogCache(paths, attributes)
        with closing(cache.read([file for _, files in named for file in files])) as read:
            for path, files in named:
                if path == STANDARD_INPUT:
                    from budgetui.readers import read_log

                    logs._add("standard input", pieces_of(read_log(sys.stdin.buffer, attributes=attributes)))
                elif files == [path]:
                    logs._add(path, next(read))
                else:
                    logs._add_folder(path, files, read)
        cache.save()
        return logs

    def _add_folder(self, folder: str, files: Sequence[str], read: Iterator[Iterable[LogPiece]]) -> None:
        known = len(self.unusable)
        used = [self._add(path, next(read), may_be_no_log=True) for path in files]
        if not used:
            raise InputError(f"{folder}: It holds no log that ends in .jsonl, .ndjson, .json or .log.")
        if not any(used):
            raise InputError(
                f"{folder}: Of its {counted(len(used), 'file')}, none can be read. {self.unusable[known]}"
            )

    def _add(self, path: str, pieces: Iterable[LogPiece], may_be_no_log: bool = False) -> bool:
        name = click.format_filename(path)
        last, problems = LogPiece([], Findings()), []
        self.ledger.start_file(self.day)
        try:
            for last in pieces:
                self.ledger.add(last.records, last.repeats)
                problems += last.problems
        except OSError as error:
            raise _unreadable(path, error) from None
        if last.is_empty:
            self.skipped_files.append(f"{name} (empty)")
        elif last.refusal:
            if last.findings.records or not may_be_no_log:
                raise InputError(f"{name}: {last.refusal}")
            self.skipped_files.append(name)
            self.unusable.append(f"{name}: {last.refusal}")
            # A file that is no log is skipped, but not one that holds usage which cannot be read.
            self._note_rejects(name, [problem for problem in problems if problem.is_lost_usage])
            return False
        self.findings.add(last.findings)
        self.problems += [(name, problem) for problem in problems]
        return True

    def _note_rejects(self, name: str, problems: list[Problem]) -> None:
        self.findings.rejected += len(problems)
        self.problems += [(name, problem) for problem in problems]

    def notes(self, about_cost: bool = True) -> Iterator[str]:
        """What the figures cannot show."""
        if self.findings.undated:
            undated = f"There is no time in {counted(self.findings.undated, 'record')}"
            if self.day_given:
                yield f"{undated}. The day given, {self.day}, was used."
            else:
                yield f"{undated}. Today's date, {self.day}, was used; --date sets another."
        yield from (sentences.english for _, sentences in self.findings.notes(about_cost))
        if self.skipped_files:
            names = ", ".join(self.skipped_files[:5]) + (", …" if self.skipped_files[5:] else "")
            yield f"Skipped {counted(len(self.skipped_files), 'file')} with no usable line: {names}"

    def problem_lines(self, most: int = 10) -> Iterator[str]:
        if self.findings.rejected:
            yield f"Rejected {counted(self.findings.rejected, 'line')}:"
        for name, problem in self.problems[:most]:
            yield f"  {name}, line {problem.line}: {problem.message}"
        if self.findings.rejected > most:
            yield f"  and {self.findings.rejected - most:,} more; `budgetui report --json` lists them."
