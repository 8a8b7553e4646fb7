"""Seeded chats and logs. Their text is drawn from Python's manual and source, and from Django's Japanese."""

import json
import re
import sysconfig
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count, islice
from pathlib import Path
from pydoc_data.topics import topics
from random import Random
from typing import Any

import django

from benchmarks.allocation.inputs import Json

MODELS = ["claude-sonnet-4-6", "claude-haiku-4-5", "claude-opus-4-6"]
DAYS = 90
TOP_CUSTOMER, RUNAWAY = "customer-0", "runaway"


@cache
def _sentences(japanese: bool) -> list[str]:
    if japanese:
        catalogues = sorted(Path(django.__file__).parent.glob("**/ja/LC_MESSAGES/*.po"))
        return re.findall(r"[ぁ-ヿ一-鿿、]{8,}。", "".join(its.read_text("utf-8") for its in catalogues))
    return re.findall(r"[A-Z][a-z][^.*=|]{30,250}\.", " ".join(" ".join(topics.values()).split()))


@cache
def _modules() -> list[list[str]]:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return [lines for file in files if len(lines := file.read_text("utf-8").splitlines()) > 300]


def _about(chance: Random, usual: int) -> int:
    """Most are small, and a few are many times the usual."""
    return 1 + int(usual * min(chance.lognormvariate(-0.3, 0.8), 8))


def prose(chance: Random, sentences: int, japanese: bool = False) -> str:
    drawn = chance.choices(_sentences(japanese), k=_about(chance, sentences))
    fact = "注文番号は{}です。" if japanese else "See ticket OPS-{}."
    return ("" if japanese else " ").join([*drawn, fact.format(chance.randrange(10**6))])


def code(chance: Random, lines: int) -> str:
    start = chance.randrange(len(module := chance.choice(_modules())) - 100)
    return "\n".join(f"{n:6}\t{line}" for n, line in enumerate(module[start : start + lines], start + 1))


def _tool_output(chance: Random) -> str:
    if (kind := chance.random()) < 0.6:
        return code(chance, _about(chance, 60))
    if kind < 0.8:
        return json.dumps([{"id": chance.getrandbits(40), "note": prose(chance, 1)} for _ in range(8)])
    return prose(chance, 15)


def talk(chance: Random, messages: int, japanese: bool = False) -> list[Json]:
    """It ends with a question."""
    turns = (("assistant", 10) if n % 2 else ("user", 2) for n in range(messages | 1))
    return [{"role": role, "content": prose(chance, length, japanese)} for role, length in turns]


def agent(chance: Random, steps: int, provider: Any, screenshots: bool = False) -> list[list[Any]]:
    """What each step adds, in the stand-in's message format. Later calls quote what earlier results named."""
    names = [
        [f"job_{chance.getrandbits(40):x}" for _ in range(chance.choice([1, 1, 2]))] for _ in range(steps)
    ]
    added = [provider.opening() + provider.user(prose(chance, 8), False, False)]
    for step, calls in enumerate(names):
        if screenshots or chance.random() < 0.08:
            answer = provider.reply(prose(chance, 4), [], False, False)
            added.append(answer + provider.user(prose(chance, 2), screenshots, False))
            continue
        later = names[min(steps - 1, step + _about(chance, 6))][0]
        results = {name: f"{_tool_output(chance)}\nNext: {later}" for name in calls}
        added.append(provider.reply(prose(chance, 1), calls, False, False) + provider.results(results))
    return added


def joined(steps: Iterable[list[Any]]) -> list[Any]:
    return [message for step in steps for message in step]


def documents(chance: Random, number: int, japanese: bool = False) -> list[Json]:
    return [
        {"id": f"d{n}", "slot": "retrieval", "title": f"Note {n}", "text": prose(chance, 10, japanese)}
        for n in range(number)
    ]


def conversation(
    chance: Random, name: str, at: datetime, steps: int, model: str = "", **tags: str
) -> Iterator[Json]:
    """Log lines of a chat that grows, is cut now and then, and sometimes pauses for longer than its cache."""
    requested, prompt = model or chance.choice(MODELS), 0
    for _ in range(steps):
        paused, before = chance.random() < 0.05, prompt
        at += timedelta(seconds=400 if paused else chance.uniform(1, 20))
        prompt = prompt + _about(chance, 1500) if 0 < prompt < 150_000 else chance.randint(3000, 30_000)
        read = 0 if paused or prompt < before else before
        usage = {"input_tokens": 3, "output_tokens": _about(chance, 300), "cache_read_input_tokens": read}
        yield {
            "at": at.isoformat(),
            "requestId": f"msg_{chance.getrandbits(96):024x}",
            "requestedModel": requested,
            "servedModel": MODELS[0] if chance.random() < 0.02 else requested,
            "usage": usage | {"cache_creation_input_tokens": prompt - read},
            "tags": {"conversation": name, **tags},
        }


def days_ago(days: float) -> datetime:
    return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days)


def traffic(chance: Random, calls: int) -> list[Json]:
    """In no order of time. Customers grow with the calls, and one conversation makes a spike."""

    def lines() -> Iterator[Json]:
        # On the cheapest model it could be too small for a spike.
        yield from conversation(
            chance, RUNAWAY, days_ago(5), calls // 20, "claude-opus-4-6", customer=TOP_CUSTOMER
        )
        for n in count():
            customer = f"customer-{int((calls / 20) ** chance.random()) - 1}"
            tags = {"customer": customer, "project": f"project-{chance.randrange(8)}"}
            yield from conversation(
                chance, f"chat-{n}", days_ago(chance.uniform(1, DAYS)), _about(chance, 4), **tags
            )

    return list(islice(lines(), calls))


def jsonl(lines: Iterable[Any]) -> bytes:
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()
