"""Over a growing chat, how often a request begins as the one before did, and how full history is.

python -m benchmarks.allocation.cache_stability
"""

import random
import sys
from statistics import mean
from typing import NamedTuple

import click

from benchmarks.allocation.inputs import Json, chat, documents
from budgetui.context.allocator import explain
from budgetui.context.request import parse_request


class Stability(NamedTuple):
    requests: int
    unchanged: float
    fill: float


def stability(messages: list[Json], profile: Json, window: int, retrieval: bool) -> Stability:
    """Counts only requests whose history is cut: before that, every method is stable."""
    chance = random.Random(0)
    unchanged, fills, previous = [], [], list[Json]()
    for end in range(2, len(messages) + 1, 2):
        items = (
            documents(chance.randint(1, 5), chance.randint(window // 400, window // 100), seed=end)
            if retrieval
            else []
        )
        request = {"model": "gpt-4o", "profile": profile, "messages": messages[:end], "window": window}
        result = explain(parse_request(request | {"items": items}))
        sent, history = result.allocation.messages, next(s for s in result.slots if s.name == "history")
        if history.overflowed:
            unchanged.append(sent[: len(previous)] == previous)
            fills.append(history.used / history.allowance)
        previous = sent[: -2 if retrieval else -1]
    return Stability(len(fills), mean(unchanged), mean(fills))


@click.command(help=__doc__)
@click.option("--messages", default=1000)
@click.option("--window", default=64_000)
def main(messages: int, window: int) -> None:
    growing, met = chat(messages, tokens_each=100, seed=1), True
    for method, retrieval in (("truncate", False), ("keywords", False), ("keywords", True)):
        profile = {"base": "medium", "layout": "cache", "history_turns": None, "history_method": method}
        found = stability(growing, profile, window, retrieval)
        met &= found.unchanged >= 0.90 and found.fill >= 0.85
        print(
            f"{method}{', new documents each turn' if retrieval else ''}: of {found.requests} requests, "
            f"{found.unchanged:.1%} begin unchanged (target 90%); "
            f"history is {found.fill:.1%} full (target 85%)"
        )
    sys.exit(not met)


if __name__ == "__main__":
    main()
