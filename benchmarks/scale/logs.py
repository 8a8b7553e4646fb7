"""Generated attestation logs, and the loop that ingest is compared with."""

import json
import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

# Requested, served, and how often.
ROUTES = [
    ("claude-sonnet-4-6", "claude-sonnet-4-6", 35),
    ("claude-haiku-4-5", "claude-haiku-4-5-20251001", 25),
    ("gpt-4o", "gpt-4o-2024-08-06", 15),
    ("gpt-4o-mini", "gpt-4o-mini-2024-07-18", 12),
    ("claude-opus-4-6", "claude-opus-4-6", 10),
    ("gpt-4o", "gpt-4o-mini-2024-07-18", 2),
    ("claude-opus-4-6", "claude-sonnet-4-6", 1),
]
DOLLARS_A_MILLION = {
    "claude-sonnet-4-6": (3, 15),
    "claude-haiku-4-5-20251001": (1, 5),
    "gpt-4o-2024-08-06": (2.5, 10),
    "gpt-4o-mini-2024-07-18": (0.15, 0.6),
    "claude-opus-4-6": (5, 25),
}


def lines(count: int, *, days: int = 270, seed: int = 0, tagged: bool = False) -> Iterator[str]:
    """Calls with random ids, evenly spread over the days up to now."""
    chance = random.Random(seed)
    step = timedelta(days=days) / count
    first = datetime.now(UTC).replace(microsecond=0) - timedelta(days=days)
    routes = [(requested, served) for requested, served, weight in ROUTES for _ in range(weight)]
    for number in range(count):
        requested, served = chance.choice(routes)
        at = (first + number * step).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        tags = f',"tags":{{"project":"p{number % 5}","user":"u{chance.getrandbits(20)}"}}' if tagged else ""
        drift = "false" if requested == served else "true"
        yield (
            f'{{"at":"{at}","requestId":"msg_{chance.getrandbits(96):024x}","requestedModel":"{requested}",'
            f'"servedModel":"{served}","inputTokens":{50 + chance.getrandbits(14)},'
            f'"outputTokens":{1 + chance.getrandbits(10)},"drift":{drift}{tags}}}\n'
        )


def write(path: Path, text: Iterator[str]) -> Path:
    with path.open("w") as file:
        file.writelines(text)
    return path


def baseline_seconds(path: Path) -> tuple[float, float]:
    """The CPU and the elapsed time of a `json.loads` loop that sums the cost, in floats."""
    rates = {model: (a / 1e6, b / 1e6) for model, (a, b) in DOLLARS_A_MILLION.items()}
    cpu, started, cost = time.process_time(), time.perf_counter(), 0.0
    with path.open() as file:
        for line in file:
            call = json.loads(line)
            input_rate, output_rate = rates[call["servedModel"]]
            cost += call["inputTokens"] * input_rate + call["outputTokens"] * output_rate
    return time.process_time() - cpu, time.perf_counter() - started
