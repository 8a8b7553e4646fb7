"""Cutting a long chat to half, beside LangChain's trim_messages with an exact counter. Needs langchain-core.

python -m benchmarks.allocation.speed
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from statistics import median
from time import process_time
from typing import Any

import click
from langchain_core.messages import convert_to_messages, trim_messages

from benchmarks.allocation.inputs import Json, chat, open_profile
from budgetui import allocate
from budgetui.catalog.tokenizers.vocabularies import encoding


def exact_count(messages: list[Any]) -> int:
    encode = encoding("o200k_base").encode_ordinary
    return 3 + sum(4 + len(encode(message.content)) for message in messages)


def seconds(work: Callable[[], object]) -> float:
    start = process_time()
    work()
    return process_time() - start


def ours(messages: list[Json], window: int, method: str) -> float:
    # As a server would get them: new strings, whose hashes Python has not yet kept.
    fresh = json.loads(json.dumps(messages))
    profile = open_profile("history", history_method=method)
    return seconds(partial(allocate, model="gpt-4o", profile=profile, messages=fresh, window=window))


def theirs(messages: list[Json], window: int) -> float:
    converted = convert_to_messages(messages)
    options = {"max_tokens": window, "token_counter": exact_count, "strategy": "last", "include_system": True}
    return seconds(partial(trim_messages, converted, **options))


@click.command(help=__doc__)
@click.option("--messages", default=1000)
@click.option("--rounds", default=5)
def main(messages: int, rounds: int) -> None:
    ours(chat(50, 200, seed=-1), 4000, "keywords")
    met = True
    for m, method in enumerate(("keywords", "truncate")):
        times = []
        for n in range(rounds):
            longer = chat(messages + 2, 200, seed=2 + m * rounds + n)
            first = longer[:messages]
            size = exact_count(convert_to_messages(first))
            half = size // 2
            times.append(
                [
                    theirs(first, half),
                    ours(first, half, method),
                    theirs(longer, half),
                    ours(longer, half, method),
                ]
            )
        base, cold, next_base, warm = (median(column) * 1000 for column in zip(*times, strict=True))
        met &= base / cold >= 4 and next_base / warm >= 40
        print(f"{method}, {messages:,} messages, {size:,} tokens (CPU time, median of {rounds})")
        print(f"  first call {cold:.0f} ms against {base:.0f} ms: {base / cold:.1f} times as fast (target 4)")
        print(
            f"  next turn {warm:.1f} ms against {next_base:.0f} ms: {next_base / warm:.0f} times (target 40)"
        )
    sys.exit(not met)


if __name__ == "__main__":
    main()
