"""A provider's prompt cache, simulated: how much of each prompt is read from it, and how much written."""

import re
from bisect import bisect
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from budgetui.catalog.spelling import parse
from budgetui.context.progress import shared_length
from budgetui.phrases import Sentence, sentence

MINUTE = 60
HOUR = 60 * MINUTE
# How many positions before a breakpoint are searched for an entry.
LOOKBACK = 20

ANTHROPIC = sentence(
    "cache.anthropic",
    "Anthropic’s cache is simulated, with breakpoints after the instructions and at the end of each request.",
)
OPENAI_BREAKPOINTS = sentence(
    "cache.openai_breakpoints", "OpenAI’s cache is simulated, with a breakpoint at the end of each request."
)
OPENAI_PREFIX = sentence(
    "cache.openai_prefix", "OpenAI’s automatic cache is simulated: the unchanged start of a request is a hit."
)
ASSUMED = sentence(
    "cache.assumed",
    "No cache hit is promised for %(model)s. The unchanged start of a request is assumed to be one for five "
    "minutes.",
)

# The shortest prompt that is cached, by the first pattern that a model's name matches.
_CLAUDE_MINIMUM = {
    r"opus-4\.[56]|haiku-4\.5": 4096,
    r"opus-4\.7|mythos-preview|haiku-3": 2048,
    r"(fable|mythos|opus)-[5-9]|(sonnet|haiku)-(5\.[5-9]|[6-9])": 512,
}


@dataclass(frozen=True)
class CacheRules:
    about: Sentence
    lifetime: int
    """Seconds since an entry was last used."""
    minimum: int = 1024
    at_breakpoints: bool = False
    """Entries exist only at breakpoints, and cost the write rate. Otherwise any shared start is a hit."""
    rounded_to: int = 1
    offers_an_hour: bool = False


def rules_for(model: str) -> CacheRules:
    """`docs/replay.md` summarises these."""
    name = parse(model)
    if name.maker == "anthropic":
        minimum = next((n for known, n in _CLAUDE_MINIMUM.items() if re.search(known, name.model)), 1024)
        return CacheRules(ANTHROPIC, 5 * MINUTE, minimum, at_breakpoints=True, offers_an_hour=True)
    if name.maker == "openai":
        found = re.match(r"gpt-(\d+)(?:\.(\d+))?", name.model)
        version = (int(found[1]), int(found[2] or 0)) if found else (0, 0)
        if (5, 6) <= version < (35, 0):  # Azure spells GPT-3.5 as gpt-35.
            return CacheRules(OPENAI_BREAKPOINTS, 30 * MINUTE, at_breakpoints=True)
        return CacheRules(OPENAI_PREFIX, 30 * MINUTE, rounded_to=2048 if version == (5, 5) else 128)
    if name.maker == "google":
        return CacheRules(ASSUMED, 5 * MINUTE, 2048 if "2.5" in name.model else 4096)
    return CacheRules(ASSUMED, 5 * MINUTE)


class PromptSegment(NamedTuple):
    """A stretch of a prompt that is cached whole or not at all. Equal content has an equal `key`."""

    key: int
    tokens: int
    positions: int = 1
    """How far it moves a breakpoint from the entries before it."""
    breakpoint: bool = False


class Charge(NamedTuple):
    """One request's input tokens. Those neither read nor written cost the plain input rate."""

    tokens: int
    read: int = 0
    written: int = 0

    @property
    def fresh(self) -> int:
        return self.tokens - self.read


class _Prefix(NamedTuple):
    key: int
    tokens: int
    place: int


class Cache:
    """One conversation's entries. It starts empty.

    It keeps the running sums of the last prompt, so a request costs the work of what is new in it.
    """

    def __init__(self, rules: CacheRules) -> None:
        self._rules = rules
        self._expiry: dict[int, float] = {}
        self._prompt: list[PromptSegment] = []
        self._prefixes = [_Prefix(0, 0, 0)]
        self._marks: list[int] = []
        self._prompt_expiry = -inf

    def send(self, prompt: list[PromptSegment], at: float) -> Charge:
        """`at` is in seconds, from any origin."""
        rules, shared = self._rules, self._move_to(prompt)
        tokens = self._prefixes[-1].tokens
        hit = self._at_breakpoints(at) if rules.at_breakpoints else self._shared_start(shared, at)
        if tokens < rules.minimum:
            return Charge(tokens)
        read = hit // rules.rounded_to * rules.rounded_to if hit >= rules.minimum else 0
        return Charge(tokens, read, tokens - read if rules.at_breakpoints else 0)

    def _move_to(self, prompt: list[PromptSegment]) -> int:
        """Gives how many segments it shares with the last prompt."""
        shared = shared_length(prompt, self._prompt)
        if not self._rules.at_breakpoints:
            self._expiry.update((left.key, self._prompt_expiry) for left in self._prefixes[shared + 1 :])
        del self._prefixes[shared + 1 :], self._marks[bisect(self._marks, shared) :]
        for length, segment in enumerate(prompt[shared:], shared + 1):
            key, tokens, place = self._prefixes[-1]
            self._prefixes.append(
                _Prefix(hash((key, segment.key)), tokens + segment.tokens, place + segment.positions)
            )
            self._marks += [length] * segment.breakpoint
        self._prompt = prompt
        return shared

    def _at_breakpoints(self, at: float) -> int:
        prefixes, marks = self._prefixes, [*self._marks, len(self._prompt)]
        near = (
            prefix
            for mark in reversed(marks)
            for prefix in reversed(prefixes[max(0, mark - LOOKBACK) : mark + 1])
            if prefixes[mark].place - prefix.place < LOOKBACK
        )
        hit = next((prefix for prefix in near if self._is_live(prefix, at)), prefixes[0])
        stored = (hit, *(prefixes[mark] for mark in marks))
        self._expiry.update(
            (p.key, at + self._rules.lifetime) for p in stored if p.tokens >= self._rules.minimum
        )
        return hit.tokens

    def _shared_start(self, shared: int, at: float) -> int:
        """Every start of the last prompt is an entry. One is listed only once a prompt has left it behind."""
        of_the_last = self._prefixes[shared if self._prompt_expiry >= at else 0]
        self._prompt_expiry = at + self._rules.lifetime
        longer = reversed(self._prefixes[shared + 1 :])
        return next((prefix for prefix in longer if self._is_live(prefix, at)), of_the_last).tokens

    def _is_live(self, prefix: _Prefix, at: float) -> bool:
        return self._expiry.get(prefix.key, -inf) >= at
