"""Time `budgetui report` on generated Claude Code transcripts, and show what its memory follows.

python benchmarks/transcripts.py race --ccusage node_modules/.bin/ccusage
python benchmarks/transcripts.py race --ccusage node_modules/.bin/ccusage --shape many --keep /tmp/transcripts
python benchmarks/transcripts.py memory
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click

BUDGETUI = str(Path(sys.executable).with_name("budgetui"))
MODELS = ("claude-sonnet-4-5-20250929", "claude-opus-4-5-20251101", "claude-haiku-4-5-20251001")
CODE = 'def area(shape: dict) -> float:\n    return shape["width"] * shape["height"]  # → m²\n'
PROSE = "I will read the file first, and then change the function that the test names. "
JSON_PASS = "import json, sys\nfor path in sys.argv[1:]:\n  for line in open(path, 'rb'): json.loads(line)"
# The number of files, the calls in each, and the usual number of characters in a block.
SHAPES = {"many": (1000, 25, 5410), "one": (1, 50_000, 300)}
NEW_CALLS = 5


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def exchange(session: int, number: int, text_size: int, chance: random.Random) -> Iterator[dict[str, Any]]:
    """A tool result, then a reply of three blocks that each repeat its id and its usage so far."""
    at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=150 * number)
    size = chance.randint(text_size // 4, text_size * 7 // 4)
    written = chance.randint(0, 5000)
    usage = {
        "input_tokens": chance.randint(1, 50),
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": chance.randint(10_000, 150_000),
        "cache_creation": {"ephemeral_5m_input_tokens": written, "ephemeral_1h_input_tokens": 0},
        "service_tier": "standard",
    }
    reply = {
        "id": f"msg_{number:024}",
        "type": "message",
        "role": "assistant",
        "model": chance.choice(MODELS),
    }
    result = {
        "type": "tool_result",
        "tool_use_id": f"toolu_{number:024}",
        "content": repeated(CODE, size * 3),
    }
    blocks = [
        {"type": "thinking", "thinking": repeated(PROSE, size)},
        {"type": "text", "text": repeated(PROSE, size // 2)},
        {"type": "tool_use", "name": "Edit", "input": {"file_path": "a.py", "new": repeated(CODE, size)}},
    ]
    messages: list[dict[str, Any]] = [{"role": "user", "content": [result]}]
    for block, output in zip(blocks, (4, 4, chance.randint(50, 900)), strict=True):
        messages.append(reply | {"content": [block], "usage": usage | {"output_tokens": output}})
    for second, message in enumerate(messages):
        yield {
            "parentUuid": f"{chance.getrandbits(128):032x}",
            "isSidechain": False,
            "cwd": "/srv/shop",
            "sessionId": f"{session:032x}",
            "version": "2.0.28",
            "message": message,
            **({"requestId": f"req_{number:024}"} if "id" in message else {}),
            "type": message["role"],
            "uuid": f"{chance.getrandbits(128):032x}",
            "timestamp": f"{at + timedelta(seconds=second):%Y-%m-%dT%H:%M:%S}.000Z",
        }


def repeated(text: str, size: int) -> str:
    return (text * (size // len(text) + 1))[:size]


def transcript_path(folder: Path | str, file: int) -> Path:
    return Path(folder, "projects", f"shop-{file % 20}", f"{file:032x}.jsonl")


def append_calls(folder: Path | str, file: int, numbers: range, text_size: int) -> Path:
    path = transcript_path(folder, file)
    path.parent.mkdir(parents=True, exist_ok=True)
    chance = random.Random(numbers.start)
    with path.open("a", encoding="utf-8") as transcript:
        for number in numbers:
            for line in exchange(file, number, text_size, chance):
                transcript.write(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n")
    return path


def run(command: Sequence[str | Path], **settings: str) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | settings) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{command[0]} failed.")
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)


@click.group()
def main() -> None:
    pass


@main.command()
@click.option("--ccusage", required=True, help="The command of ccusage 20.0.24.")
@click.option("--shape", "shapes", type=click.Choice(list(SHAPES)), multiple=True, default=list(SHAPES))
@click.option("--rounds", default=5)
@click.option("--keep", help="A folder in which the transcripts stay for the next race.")
def race(ccusage: str, shapes: Sequence[str], rounds: int, keep: str | None) -> None:
    """Fails if a first report is slower than ccusage, or a repeat takes over half its time."""
    missed = False
    for shape in shapes:
        with tempfile.TemporaryDirectory() as scratch:
            runs = take_turns(ccusage, Path(keep or scratch, shape), scratch, *SHAPES[shape], rounds)
        wall = {name: median(done.seconds for done in runs[name]) for name in runs}
        for name, done in runs.items():
            click.echo(
                f"{name:11} wall {wall[name]:5.2f} s ({wall[name] / wall['ccusage']:.2f} of ccusage)  "
                f"CPU {median(each.cpu_seconds for each in done):5.2f} s  {done[0].megabytes:5.0f} MB"
            )
        theirs = json.loads(runs["ccusage"][-1].output)["totals"]["totalCost"]
        click.echo(f"Cost: ccusage {theirs}, budgetui {json.loads(runs['repeat'][-1].output)['actual']}")
        missed |= wall["first"] > wall["ccusage"] or wall["repeat"] > wall["ccusage"] / 2
    sys.exit(missed)


def take_turns(
    ccusage: str, folder: Path, scratch: str, files: int, calls: int, text_size: int, rounds: int
) -> dict[str, list[Run]]:
    """Each round adds a few calls. The repeat has the last round's cache; the first report has none."""
    paths = [transcript_path(folder, n) for n in range(files)]
    for n, path in enumerate(paths):
        if not path.exists():
            append_calls(folder, n, range(n * calls, (n + 1) * calls), text_size)
    size = sum(path.stat().st_size for path in paths)
    click.echo(f"Files: {files:,}. {files * calls:,} calls, {size / 1e6:,.0f} MB; medians of {rounds} rounds")
    report: list[str | Path] = [BUDGETUI, "report", Path(folder, "projects"), "--json"]
    commands: dict[str, list[str | Path]] = {
        "json.loads": [sys.executable, "-c", JSON_PASS, *paths],
        "ccusage": [ccusage, "claude", "monthly", "--offline", "--json"],
        "first": report,
        "repeat": report,
    }
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    # Python keeps compiled code, as after any install, even where the environment says not to.
    settings = {
        "CLAUDE_CONFIG_DIR": str(folder),
        "PYTHONPYCACHEPREFIX": scratch,
        "PYTHONDONTWRITEBYTECODE": "",
    }
    before = paths[-1].stat().st_size
    for turn in range(rounds + 1):
        start = files * calls + turn * NEW_CALLS
        append_calls(folder, files - 1, range(start, start + NEW_CALLS), text_size)
        for name, command in commands.items():
            cache = Path(scratch, "cache" if name == "repeat" else f"cache-{turn}")
            runs[name].append(run(command, **settings, BUDGETUI_LOG_CACHE=str(cache)))
        if runs["first"][-1].output != runs["repeat"][-1].output:
            raise click.ClickException("The repeat differs from a full read.")
    os.truncate(paths[-1], before)
    return {name: done[1:] for name, done in runs.items()}


@main.command()
@click.option("--calls", default=50_000)
@click.option("--gigabytes", default=2.0)
def memory(calls: int, gigabytes: float) -> None:
    large = int(gigabytes * 1e9 / calls / 6)
    for count, text_size in ((calls // 10, 30), (calls, 30), (calls, large)):
        with tempfile.TemporaryDirectory() as folder:
            path = append_calls(folder, 0, range(count), text_size)
            done = run([BUDGETUI, "report", path, "--json"], BUDGETUI_LOG_CACHE=str(Path(folder, "cache")))
            click.echo(
                f"{path.stat().st_size / 1e6:6,.0f} MB of log, {json.loads(done.output)['calls']:7,} calls: "
                f"{done.megabytes:4.0f} MB of memory, {done.cpu_seconds:.1f} s of CPU"
            )


if __name__ == "__main__":
    main()
