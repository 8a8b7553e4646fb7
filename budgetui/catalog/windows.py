"""How many tokens a model takes in."""

import re
from functools import lru_cache

from budgetui.catalog import listing
from budgetui.catalog.spelling import parse

# A picker's choices. Their windows are kept here so that allocating for them never loads the price list.
_COMMON = {
    "claude-fable-5": 1_000_000,
    "claude-opus-5": 1_000_000,
    "claude-opus-4-8": 1_000_000,
    "claude-sonnet-5": 1_000_000,
    "claude-sonnet-4-6": 1_000_000,
    "claude-sonnet-4-5": 200_000,
    "claude-haiku-4-5": 200_000,
    "gpt-5.6-sol": 1_050_000,
    "gpt-5.4": 1_050_000,
    "gpt-5.4-mini": 400_000,
    "gpt-5": 400_000,
    "gpt-5-mini": 400_000,
    "gpt-4.1": 1_000_000,
    "gpt-4o": 128_000,
    "gpt-4o-mini": 128_000,
    "gpt-4": 8_192,
    "gpt-3.5-turbo": 16_385,
    "gemini-3.5-flash": 1_000_000,
    "gemini-2.5-pro": 1_048_576,
    "gemini-2.5-flash": 1_048_576,
    "deepseek-v4-flash": 1_000_000,
}
COMMON_MODELS = tuple(_COMMON)


@lru_cache(maxsize=4096)
def window_of(model: str) -> int | None:
    if model.strip().lower().endswith("[1m]"):
        return 1_000_000
    if model in _COMMON:
        return _COMMON[model]
    if tuned := re.match(r"ft:([^:]+)|(.+)\.ft-", parse(model).bare):
        return window_of(tuned[1] or tuned[2])
    # A maker's entry sometimes has no window where a reseller's entry for the same model has.
    entries = (listing.find(model, seller) for seller in ("", "openrouter"))
    return next((entry.info.context_window for entry in entries if entry and entry.info.context_window), None)
