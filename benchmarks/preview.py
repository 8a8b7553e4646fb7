"""Does the editor's preview keep up with a dragged slider on a large sample?

    python -m benchmarks.preview [--tokens 100000] [--moves 20] [--steps 200]

Each move is a whole request through Django, with a fill cap that has not been seen before. The baseline
is tiktoken counting the sample once, the least that a preview without caches would have to do. A generated
agent run then times the two parts that follow a slider's rest: the replay, and which controls are dimmed.
"""

import json
import os
import random
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import click

from budgetui.catalog.tokenizers import tokenizer_for
from budgetui.cli.install import open_install

MODEL = "gpt-4o"
EXAMPLE = Path(__file__).parent.parent / "budgetui/prompts/profiles/examples/support.json"
FIRST_CAP, LAST_CAP = 75, 35
# Each part of the page, with its URL and something that only a finished answer holds.
PARTS = {
    "preview": ("", b'id="used"'),
    "replay": ("replay/", b"This profile"),
    "effects": ("effects/", b"<p>"),
}
# With no limit on items or turns, every move has to cut the text anew.
CASES: dict[str, dict[str, str]] = {
    "medium": {"view": "decisions"},
    "no limits": {"view": "decisions", "top_k": "", "history_turns": ""},
    "no limits, text": {"view": "text", "top_k": "", "history_turns": ""},
}


def passages(rng: random.Random, sentences: int) -> Iterator[str]:
    """Prose that never repeats, so that no cache is helped by the sample itself."""
    prose = " ".join(item["text"] for item in json.loads(EXAMPLE.read_text())["items"])
    words = re.findall(r"[a-z]{2,}", prose)
    while True:
        yield " ".join(
            f"{' '.join(rng.choices(words, k=rng.randint(8, 22))).capitalize()} {rng.randrange(9999)}."
            for _ in range(sentences)
        )


def texts(tokens: int, sentences: int) -> list[str]:
    found, source = [], passages(random.Random(tokens + sentences), sentences)
    while tokens > 0:
        found.append(next(source))
        tokens -= tokenizer_for(MODEL).count(found[-1])
    return found


def request(turns: list[str], documents: list[str]) -> dict[str, Any]:
    history = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
    return {
        "model": MODEL,
        "messages": [
            *history,
            {"role": "user", "content": "How long does a replacement tent take to arrive?"},
        ],
        "items": [{"id": f"d{n}", "slot": "retrieval", "text": text} for n, text in enumerate(documents)],
        "must_survive": [(documents or turns)[0].split(".")[0]],
    }


def shapes(tokens: int) -> dict[str, dict[str, Any]]:
    return {
        "A chat with documents": request(texts(tokens // 2, 5), texts(tokens // 2, 25)),
        "One long chat": request(texts(tokens, 6), []),
        "One long document": request([], [" ".join(texts(tokens, 20))]),
    }


def milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def opened_editor(given: dict[str, Any]) -> Callable[..., None]:
    """A function that asks for a part of the page with some controls changed."""
    from django.test import Client

    from budgetui.base.teams.founding import create_team
    from budgetui.base.teams.models import Membership, Role, User
    from budgetui.prompts.profiles import library, samples
    from budgetui.prompts.profiles.controls import Controls
    from budgetui.prompts.profiles.drafts import sealed
    from budgetui.prompts.profiles.models import Sample, TeamProfile

    team, user = create_team("Benchmark"), User.objects.get_or_create(email="benchmark@example.com")[0]
    Membership.objects.create(team=team, user=user, role=Role.OWNER)
    sample = library.fill(Sample(team=team, name="Large"), samples.from_json(given))
    sample.save()
    settings = TeamProfile.objects.get(team=team, name="medium").working
    controls = Controls(team, settings.to_json())
    forms = [controls.form, controls.slots.management_form, *controls.slots]
    fields = {field.html_name: field.value() or "" for form in forms for field in form}
    fields |= {"seen": sealed(settings), "sample": sample.pk, "calls": 1000}
    client = Client(SERVER_NAME="localhost")
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")

    def preview(part: str = "preview", **changed: object) -> None:
        body, kind = urlencode(fields | changed), "application/x-www-form-urlencoded"
        address, sign = PARTS[part]
        assert sign in client.post(f"/t/{team.slug}/profiles/preview/{address}", body, kind).content

    return preview


def counting_time(given: dict[str, Any]) -> float:
    whole = "\n".join([*(m["content"] for m in given["messages"]), *(i["text"] for i in given["items"])])
    fresh = (f"{n} {whole}".replace("\n", f"\n{n}") for n in range(5))
    return statistics.median(milliseconds(partial(tokenizer_for(MODEL).count, text)) for text in fresh)


def drag(name: str, given: dict[str, Any], caps: list[float]) -> None:
    preview, baseline = opened_editor(given), counting_time(given)
    for offset, (case, typed) in enumerate(CASES.items()):
        first, *moves = (milliseconds(partial(preview, fill_cap=cap + offset / 4, **typed)) for cap in caps)
        median = statistics.median(moves)
        times = f"{first:6.0f} {median:7.0f} {max(moves):8.0f} {baseline:9.0f}"
        print(f"{name:22} {case:15} {times} {median / baseline:8.1f}")


def agent_run(steps: int, caps: list[float]) -> None:
    from budgetui.prompts.profiles.agent_run import generated

    editor = partial(opened_editor(generated(steps)), view="decisions")
    moves = [[milliseconds(partial(editor, part, fill_cap=cap)) for part in PARTS] for cap in caps]
    for part, times in zip(PARTS, zip(*moves, strict=True), strict=True):
        figures = f"{times[0]:6.0f} {statistics.median(times[1:]):7.0f} {max(times[1:]):8.0f}"
        print(f"{f'A run of {steps} steps':22} {part:15} {figures}")


@click.command()
@click.option("--tokens", default=100_000)
@click.option("--moves", default=20, type=click.IntRange(2, FIRST_CAP - LAST_CAP))
@click.option("--steps", default=200)
def main(tokens: int, moves: int, steps: int) -> None:
    caps = [float(FIRST_CAP - n * (FIRST_CAP - LAST_CAP) // moves) for n in range(moves)]
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"BUDGETUI_DATA_DIR": folder, "DATABASE_URL": ""}
        open_install()
        small = partial(opened_editor(request(texts(500, 4), texts(500, 7))), view="decisions")
        print(f"A sample of 1,000 tokens: {statistics.median(milliseconds(small) for _ in caps):.0f} ms")
        print("CPU milliseconds       case             first  median  slowest  counting  median ÷ counting")
        for name, given in shapes(tokens).items():
            drag(name, given, caps)
        agent_run(steps, caps[::4] if moves > 4 else caps)


if __name__ == "__main__":
    main()
