"""A stand-in for a model, whose recall is planted: perfect up to a size, and then lost from the middle."""

import re
from random import Random

from tests.client import provider

WINDOW = 4000
DESIGN = {
    "window": WINDOW,
    "needle": "lookalikes",
    "language": "en",
    "filler": "generated",
    "fills": "10, 90",
    "depths": 3,
    "repeats": 1,
    "reply_tokens": 16,
    "seed": 1,
}


def tokens_in(prompt):
    """On purpose far from tiktoken's count, as another model's tokenizer and chat template are."""
    return 60 + len(prompt.encode()) // 3


def planted_recall(fill, depth):
    if fill < 0.45:
        return 1.0
    return 1.0 if depth < 0.1 or depth > 0.9 else (0.5 if fill < 0.75 else 0.0)


def answer(request, served=None, build=provider.completion):
    prompt = request["messages"][0]["content"]
    text, tokens = "OK", tokens_in(prompt)
    if asked := re.search(r"What is the door code for the (\w+)\?", prompt):
        fact = re.search(rf"door code for the {asked[1]} is (\d+)", prompt)
        found = Random(prompt).random() < planted_recall(tokens / WINDOW, fact.start() / len(prompt))
        text = fact[1] if found else "I cannot find it."
    names = (
        ("input_tokens", "output_tokens")
        if build is provider.message
        else ("prompt_tokens", "completion_tokens")
    )
    return build(served or request["model"], text, usage=dict(zip(names, (tokens, 5), strict=True)))
