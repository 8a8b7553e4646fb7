"""Does every feature keep its pace at ten times its usual size?

    python -m benchmarks.sweep [PART...] [--seed N]

It prints a Markdown table of CPU time, worst ratio first, and exits 1 when a ratio passes 15.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import click

from benchmarks.sweep import calls, library, prompts, reports
from benchmarks.sweep.trials import Servers, Timing, Trial

WORST_RATIO = 15


class Part(NamedTuple):
    run: Callable[[Trial], None]
    usual: int
    grows: str


PARTS = {
    "formats": Part(library.formats, 120, "steps"),
    "chats": Part(library.chats, 200, "messages"),
    "items": Part(library.items, 100, "items"),
    "attachments": Part(library.attachments, 150, "screenshots"),
    "tools": Part(library.tools, 50, "tools"),
    "input": Part(library.long_input, 2000, "lines of one input"),
    "admit": Part(library.admission, 5000, "candidates"),
    "wrapped": Part(library.wrapped, 30, "calls"),
    "recorder": Part(library.recorder, 500, "calls"),
    "replay": Part(partial(library.replay, "an agent", library.agent_run), 100, "steps"),
    "replay-chat": Part(partial(library.replay, "a chat", library.small_chat), 40, "steps"),
    "editor": Part(partial(prompts.editor, "an agent", library.agent_run, 0), 100, "steps"),
    "editor-chat": Part(partial(prompts.editor, "a chat with items", library.small_chat, 20), 20, "steps"),
    "sets": Part(prompts.sample_sets, 10, "requests"),
    "probes": Part(prompts.probes, 12, "calls"),
    "rollouts": Part(prompts.rollouts, 500, "conversations"),
    "uploads": Part(calls.uploads, 2000, "calls"),
    "live": Part(calls.live, 1000, "calls"),
    "logs": Part(calls.logs, 5000, "calls"),
    "files": Part(calls.transcripts, 10, "files"),
    "prices": Part(calls.prices, 50, "rates"),
    "budgets": Part(calls.budgets, 5, "budgets"),
    "bills": Part(calls.bills, 500, "lines"),
    "conversation": Part(reports.long_conversation, 500, "steps"),
    "reports": Part(reports.reading, 10_000, "calls"),
    "upkeep": Part(reports.upkeep, 10_000, "calls"),
}


def timings(name: str, size: int, seed: int, servers: Servers) -> dict[tuple[str, str], Timing]:
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(size, Random(f"{name} {size} {seed}"), Path(folder), servers)
        PARTS[name].run(trial)
    return trial.timings


def rows_of(name: str, seed: int, servers: Servers) -> list[tuple[float, str]]:
    """A small run comes first, so that loading code does not count as the usual size's time."""
    _, usual, grows = PARTS[name]
    _, small, large = (timings(name, size, seed, servers) for size in (usual // 4, usual, 10 * usual))
    rows = []
    for row, (cpu, elapsed) in small.items():
        ratio = large[row].cpu / cpu
        times = (f"{1000 * seconds:,.0f}" for seconds in (elapsed, cpu, large[row].cpu))
        rows.append((ratio, f"| {' | '.join([*row, f'{usual:,} {grows}', *times])} | {ratio:.1f} |"))
    return rows


@click.command(help=__doc__)
@click.argument("names", metavar="[PART]...", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--seed", default=0, help="Another seed gives other inputs.")
def main(names: tuple[str, ...], seed: int) -> None:
    rows = []
    with Servers() as servers:
        for name in names or PARTS:
            click.echo(f"Timing {name}", err=True)
            rows += rows_of(name, seed, servers)
    print("| Feature | Through | Usual size | Elapsed, ms | CPU, ms | CPU at ten times | Ratio |")
    print("|---|---|---|--:|--:|--:|--:|")
    print(*(line for _, line in sorted(rows, reverse=True)), sep="\n")
    sys.exit(max(rows)[0] > WORST_RATIO)


if __name__ == "__main__":
    main()
