"""CPU time and peak memory at ten times the input, cut to half with nothing cached.

python -m benchmarks.allocation.scaling
"""

import sys
import tracemalloc
from collections.abc import Callable
from itertools import count
from time import process_time

import click

from benchmarks.allocation.inputs import Json, chat, documents, open_profile
from budgetui import allocate

ABOUT_TEN = 13

_seeds = count()


def long_chat(size: int) -> Json:
    return {"profile": open_profile("history"), "messages": chat(size, 200, next(_seeds))}


def many_documents(size: int) -> Json:
    question = [{"role": "user", "content": "Why was the Lisbon shipment delayed?"}]
    return {
        "profile": open_profile("retrieval"),
        "messages": question,
        "items": documents(size, 180, next(_seeds)),
    }


def measure(make: Callable[[int], Json], size: int) -> tuple[float, float]:
    times = []
    for request in (make(size) for _ in range(3)):
        start = process_time()
        allocate(model="gpt-4o", window=size * 100, **request)
        times.append(process_time() - start)
    request = make(size)
    tracemalloc.start()
    allocate(model="gpt-4o", window=size * 100, **request)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak / 2**20


@click.command(help=__doc__)
@click.option("--size", default=500, help="Messages or documents of 200 tokens, in the smaller input.")
def main(size: int) -> None:
    met = True
    for name, make in (("messages", long_chat), ("documents", many_documents)):
        measure(make, 20)
        (time, memory), (large_time, large_memory) = measure(make, size), measure(make, size * 10)
        met &= max(large_time / time, large_memory / memory) <= ABOUT_TEN
        print(
            f"{size:,} → {size * 10:,} {name}: {time:.2f} → {large_time:.2f} s (×{large_time / time:.1f}), "
            f"{memory:.1f} → {large_memory:.1f} MiB (×{large_memory / memory:.1f})"
        )
    sys.exit(not met)


if __name__ == "__main__":
    main()
