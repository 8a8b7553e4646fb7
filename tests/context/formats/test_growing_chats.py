"""Seeded chats grow step by step, and every fitted request goes to a stand-in for its provider."""

import copy
import os
from random import Random

import pytest

from budgetui import allocate
from budgetui.context.messages.reading import read
from tests.context.formats.stand_ins import STAND_INS, Anthropic
from tests.context.making import filler, item

# For a deeper run: BUDGETUI_TEST_SEEDS=100 pytest tests/context/formats
SEEDS = range(int(os.environ.get("BUDGETUI_TEST_SEEDS", "4")))
STEPS = 30
TASK = "Rename every report to quarterly-7731."


def requests(provider, random):
    """What the caller adds before each request: a reply, and then its results or the user's next words."""
    asked = TASK
    yield [*provider.opening(), *provider.user(TASK, image=False, marked=False)], asked
    markers = 0
    for step in range(STEPS):
        calls = [f"call{step}x{n}" for n in range(random.choice((0, 0, 1, 1, 1, 3)))]
        said = filler(random.randint(1, 8), f"reply{step}")
        added = provider.reply(said, calls, thinks=random.random() < 0.8, searches=random.random() < 0.2)
        if calls:
            added += provider.results({call: filler(random.choice((1, 5, 40, 100)), call) for call in calls})
        else:
            asked = f"Question {step}: {filler(random.randint(1, 6), f'reply{random.randint(0, step)}')}"
            marked = markers < 5 and random.random() < 0.3
            markers += marked
            added += provider.user(asked, image=random.random() < 0.1, marked=marked)
        if random.random() < 0.1:
            added += provider.instruction(f"From step {step} on, be formal.")
        yield added, asked


def settings(random):
    profile = {
        "base": random.choice(("low", "medium", "high")),
        "fill_cap": 1,
        "output_reserve": 0,
        "layout": random.choice(("attention", "cache")),
        "history_method": random.choice(("keywords", "keywords", "truncate")),
        "history_search": random.choice((0, 0, 0.3)),
    }
    return {"profile": profile, "window": random.choice((5000, 8000))}


@pytest.mark.parametrize("fed_back", [False, True], ids=["whole", "fed back"])
@pytest.mark.parametrize("kind", STAND_INS)
@pytest.mark.parametrize("seed", SEEDS)
def test_every_request_of_a_growing_chat_is_accepted(seed, kind, fed_back):
    random, provider, chat, cut = Random(f"{seed} {kind.__name__}"), kind(), [], False
    options = settings(random) | {"model": provider.model, "system": provider.system}
    for added, asked in requests(provider, random):
        chat = [*chat, *added]
        given = copy.deepcopy(added)
        items = [item("a", f"A note on {asked}"), item("b", "Cite.", "system")] if seed % 2 else []
        result = allocate(messages=chat, items=items, **options)
        provider.accept(result.system, result.messages)

        sent = "\n".join(message.text for message in read(result.messages, model=provider.model).messages)
        assert (asked in sent, "Secretly" in sent) == (True, False)
        # With no summary after it, nothing tells the task from the items that were fed back around it.
        assert TASK in sent or (fed_back and items and options["profile"]["history_method"] == "truncate")
        assert result.used_tokens <= result.budget
        assert added == given
        cut |= len(result.messages) < len(chat)
        chat = list(result.messages) if fed_back else chat
    assert cut


@pytest.mark.parametrize("kind", STAND_INS)
def test_a_chat_that_fits_comes_back_as_it_was(kind):
    provider, chat = kind(), []
    for added, _ in requests(provider, Random(4)):
        chat += added
        if len(chat) > 20:
            break
    result = allocate(model=provider.model, messages=chat, system=provider.system, window=10**6)
    assert (result.messages, result.system, result.warnings) == (chat, provider.system, [])


@pytest.mark.parametrize("kind", STAND_INS)
def test_a_stand_in_refuses_a_chat_that_was_merely_sliced(kind):
    provider = kind()
    chat = [*provider.opening(), *provider.user("Go.", image=False, marked=False)]
    provider.accept(provider.system, chat)
    chat += provider.reply("Looking.", ["a"], thinks=True, searches=False) + provider.results({"a": "Found."})
    provider.accept(provider.system, chat)
    with pytest.raises(AssertionError):
        provider.accept(provider.system, chat[-1:])


def test_claudes_stand_in_refuses_thinking_after_a_changed_prefix():
    provider = Anthropic()
    provider.accept(provider.system, provider.user("Go.", image=False, marked=False))
    rest = provider.reply("Looking.", ["a"], thinks=True, searches=False) + provider.results({"a": "Found."})
    with pytest.raises(AssertionError, match="another prefix"):
        provider.accept(provider.system, provider.user("Stop.", image=False, marked=False) + rest)
