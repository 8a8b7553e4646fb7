"""Time `budgetui report` on a generated Claude Code transcript, and show what its memory follows.

python benchmarks/transcripts.py race --ccusage node_modules/.bin/ccusage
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
JSON_PASS = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
LINES_A_CALL = 4


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def exchange(number: int, text_size: int, chance: random.Random) -> Iterator[dict[str, Any]]:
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
            "sessionId": f"{number // 200:032x}",
            "version": "2.0.28",
            "message": message,
            **({"requestId": f"req_{number:024}"} if "id" in message else {}),
            "type": message["role"],
            "uuid": f"{chance.getrandbits(128):032x}",
            "timestamp": f"{at + timedelta(seconds=second):%Y-%m-%dT%H:%M:%S}.000Z",
        }


def repeated(text: str, size: int) -> str:
    return (text * (size // len(text) + 1))[:size]


def write_transcript(folder: str, calls: int, text_size: int) -> Path:
    path = Path(folder, "projects", "shop", "session.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    chance = random.Random(1)
    with path.open("w", encoding="utf-8") as file:
        for number in range(calls):
            for line in exchange(number, text_size, chance):
                file.write(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n")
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
@click.option("--lines", default=200_000)
@click.option("--text-size", default=300, help="The usual number of characters in a block.")
@click.option("--rounds", default=5)
def race(ccusage: str, lines: int, text_size: int, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = write_transcript(folder, lines // LINES_A_CALL, text_size)
        click.echo(f"{lines:,} lines, {path.stat().st_size / 1e6:,.0f} MB; medians of {rounds} rounds")
        commands: dict[str, list[str | Path]] = {
            "json.loads": [sys.executable, "-c", JSON_PASS, path],
            "ccusage": [ccusage, "claude", "monthly", "--offline", "--json"],
            "budgetui": [BUDGETUI, "report", path, "--json"],
        }
        runs: dict[str, list[Run]] = {name: [] for name in commands}
        # Python keeps compiled code, as after any install, even where the environment says not to.
        settings = {"CLAUDE_CONFIG_DIR": folder, "PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        for warmed_up in (False, *[True] * rounds):
            for name, command in commands.items():
                done = run(command, **settings)
                runs[name] += [done] if warmed_up else []
    wall = {name: median(done.seconds for done in runs[name]) for name in runs}
    cpu = {name: median(done.cpu_seconds for done in runs[name]) for name in runs}
    for name in runs:
        click.echo(
            f"{name:11} wall {wall[name]:5.2f} s  CPU {cpu[name]:5.2f} s  {runs[name][0].megabytes:5.0f} MB"
        )
    theirs = json.loads(runs["ccusage"][0].output)["totals"]["totalCost"]
    click.echo(f"Cost: ccusage {theirs}, budgetui {json.loads(runs['budgetui'][0].output)['actual']}")
    sys.exit(wall["budgetui"] >= wall["ccusage"])


@main.command()
@click.option("--calls", default=50_000)
@click.option("--gigabytes", default=2.0)
def memory(calls: int, gigabytes: float) -> None:
    large = int(gigabytes * 1e9 / calls / 6)
    for count, text_size in ((calls // 10, 30), (calls, 30), (calls, large)):
        with tempfile.TemporaryDirectory() as folder:
            path = write_transcript(folder, count, text_size)
            done = run([BUDGETUI, "report", path, "--json"])
            click.echo(
                f"{path.stat().st_size / 1e6:6,.0f} MB of log, {json.loads(done.output)['calls']:7,} calls: "
                f"{done.megabytes:4.0f} MB of memory, {done.cpu_seconds:.1f} s of CPU"
            )


if __name__ == "__main__":
    main()
