"""Plain tables for a terminal or a CI log. No cell is ever cut short or wrapped."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

import click


def print_table(labels: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Columns of `labels` are set to the left, and the `figures` after them to the right."""
    lines = [[_printable(cell) for cell in row] for row in ([*labels, *figures], *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = [(cell, " " * (width - _width(cell))) for cell, width in zip(line, widths, strict=True)]
        left = [cell + padding for cell, padding in cells[: len(labels)]]
        right = [padding + cell for cell, padding in cells[len(labels) :]]
        click.echo("  ".join(left + right))
    click.echo()


def print_notes(notes: Iterable[str], err: bool = False) -> None:
    width = shutil.get_terminal_size((110, 24)).columns
    if wrapped := [textwrap.fill(n, width, subsequent_indent="  ", break_on_hyphens=False) for n in notes]:
        click.echo("\n".join(wrapped) + "\n", err=err)


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    from rich.cells import cell_len

    return cell_len(cell)


def _printable(text: str) -> str:
    """A tag must not be able to send the terminal a command."""
    return text if text.isprintable() else repr(text)[1:-1]
