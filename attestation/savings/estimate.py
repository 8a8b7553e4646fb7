"""What a profile would save on one agent's calls, from nothing but the size of each prompt.

It plays the profile's rule for cuts on those sizes. What they cannot show, such as how much text repeats and
how often the agent must read again, is given a poor and a good value, which make the ends of a range.
`docs/benchmarks/prompts.md` compares it with full replays.
"""

from collections.abc import Sequence
from typing import NamedTuple

from budgetui.context.history.cutting import CARRIED_BEFORE_A_CUT
from budgetui.context.profile import Profile

# A prompt that falls below this share of the one before was compacted by the application itself.
COMPACTED_BELOW = 0.95


class PromptSize(NamedTuple):
    tokens: int
    cold: bool  # after a pause longer than the cache lives


class Guess(NamedTuple):
    repeats: float  # the share of new tokens that the request already holds
    weight: float  # how much a token of history counts towards the profile's size
    kept: float  # what a cut keeps, as a share of that size
    again: float  # the share of what is cut that is read again


POOR = Guess(repeats=0, weight=0.7, kept=0.7, again=0.2)
GOOD = Guess(repeats=0.2, weight=1, kept=0.45, again=0.03)


def input_cost(prompts: Sequence[PromptSize], write: float, read: float) -> float:
    """Of sending everything through a cache that works. The rates are those of one token."""
    cost, before = 0.0, 0
    for tokens, cold in prompts:
        hit = 0 if cold or tokens < before * COMPACTED_BELOW else min(before, tokens)
        cost, before = cost + hit * read + (tokens - hit) * write, tokens
    return cost


def fitted_cost(
    prompts: Sequence[PromptSize], write: float, read: float, profile: Profile, guess: Guess
) -> float:
    """The first prompt stands for the instructions and the task, which are never cut."""
    start = before = prompts[0].tokens
    size = (profile.history_tokens or float("inf")) / guess.weight
    kept, new = (profile.history_tokens or 0) * guess.kept, 1 - guess.repeats * profile.skip_repeats
    cost, history, requests = start * write, 0.0, 0
    for tokens, cold in prompts[1:]:
        hit, requests = start + history, requests + 1
        if tokens < before * COMPACTED_BELOW:
            start, hit, requests = min(start, tokens), 0, 0
            history = (tokens - start) * new
        added = max(tokens - before, 0) * new
        freed = history - kept
        if history + added > size and freed * read * requests / 2 >= CARRIED_BEFORE_A_CUT * kept * (
            write - read
        ):
            history, hit, requests = kept + freed * guess.again, min(hit, start), 0
        history, before, hit = history + added, tokens, 0 if cold else hit
        cost += hit * read + (start + history - hit) * write
    return cost


def saving(prompts: Sequence[PromptSize], write: float, read: float, profile: Profile) -> tuple[float, float]:
    """The low and the high end. The low one can be a loss."""
    whole = input_cost(prompts, write, read)
    low, high = sorted(whole - fitted_cost(prompts, write, read, profile, guess) for guess in (POOR, GOOD))
    return low, high
