"""The profiles worth trying on a set of requests, and the steps from one to the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import product, starmap
from operator import attrgetter
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from budgetui.context.profile import BUILT_IN, Profile, exact

RUNGS = 7
SMALLEST_BUDGET = 64
# Below this, whole percents of the window are too coarse, and `max_tokens` sets the budget.
SMALLEST_CAP = 0.10
# Recall falls as the window fills, which marks cannot show.
LARGEST_CAP = BUILT_IN["low"].fill_cap
LEAST_RATIO = exact(0.05)
FEWEST_TURNS = 2
BUDGET_STEPS = (0.6, 0.75, 0.85, 0.92, 1.08, 1.2, 1.4)
TRIGGERS = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95)
TRIGGER_STEPS = (1.3, 1, 0.85, 0.7, 0.5)
TURNS = (2, 5, 12)
SIZE_STEPS = (0.35, 0.5, 0.7, 0.85, 1.2, 1.5, 2, 3)
SMALLEST_HISTORY = 2000
SEARCH_SHARES = (0, 0.1, 0.2, 0.35)
SCORES = (None, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
# Each is undone as one. Instructions and the input are never cut to their shares, so those stay.
KNOBS = (
    ("fill_cap", "max_tokens"),
    ("top_k",),
    ("min_score",),
    ("history_tokens",),
    ("keep_working_set",),
    ("skip_repeats",),
    ("history_turns",),
    ("compress_at",),
    ("history_search",),
    ("layout",),
    ("slots",),
)
FIXED_SLOTS = ("system", "user")


class Extent(Struct, frozen=True):
    """Of the samples searched on: typical tokens, the most of anything, and the slots that they fill."""

    window: int
    uncuttable: int
    offered: int
    items: int
    turns: int
    slots: tuple[str, ...]
    steps: int = 1


@dataclass(frozen=True)
class Space:
    start: Profile
    extent: Extent

    def ladder(self) -> Iterator[Profile]:
        """From little more than what cannot be cut up to everything, with and without the limits by count."""
        most = min(self.extent.offered, self._cap * self.extent.window)
        spare = max(0, most - self.extent.uncuttable)
        unlimited = replace(
            self.start,
            top_k=self.extent.items or self.start.top_k,
            history_turns=None if self.extent.turns else self.start.history_turns,
        )
        # A cut that keeps every turn it can frees little, and the cache pays for the next one soon.
        cached_history = self.extent.steps > 1 and not self.extent.items
        for rung, base in product(range(RUNGS), (self.start,) if cached_history else (self.start, unlimited)):
            yield self._with_budget(base, self.extent.uncuttable + spare * 0.55**rung)
        yield self._with_budget(unlimited, self._cap * self.extent.window)
        if self.extent.items:
            for top_k in (1, 2, 3):
                yield replace(self.start, top_k=top_k)
        if self._scores_count:
            for score in (0.3, 0.5):
                yield replace(unlimited, min_score=score)
        if self.extent.steps > 1:
            yield from self._for_conversations()

    def _for_conversations(self) -> Iterator[Profile]:
        """With a prompt cache, the cost follows when history is cut, how far, and what stands before it."""
        start = replace(self.start, layout="cache") if self.extent.items else self.start
        yield start
        thrifty = replace(start, keep_working_set=True, skip_repeats=True)
        yield thrifty
        yield from (self._with_size(thrifty, step) for step in (1, *SIZE_STEPS) if self._size_counts)
        for step, turns in product(TRIGGER_STEPS, TURNS) if self._trigger_counts(start) else ():
            yield replace(start, compress_at=_trigger(start.compress_at * step), history_turns=turns)

    def neighbour(self, profile: Profile, random: Random) -> Profile:
        steps = [self._step_budget, self._step_budget]
        steps += [self._step_top_k] if self.extent.items else []
        steps += [self._step_score] if self._scores_count else []
        steps += [self._step_size, self._step_size] if self._size_counts else []
        steps += [self._step_turns] if self.extent.turns else []
        steps += [self._step_trigger] if self.extent.turns and self._trigger_counts(profile) else []
        steps += [self._step_search] if self.extent.turns else []
        steps += [self._step_layout] if self.extent.items and self.extent.steps > 1 else []
        steps += [self._step_ratios] if self._adjustable and len(self._donors) > 1 else []
        for step in random.sample(steps, random.choice((1, 2, 2))):
            profile = step(profile, random)
        return profile

    def plainer(self, profile: Profile) -> Iterator[Profile]:
        """With each of its changes undone, to find those that do nothing."""
        for fields in KNOBS:
            yield replace(profile, **{field: getattr(self.start, field) for field in fields})

    def distance(self, profile: Profile) -> int:
        """How many of the knobs it has changed."""
        return sum(knob(profile) != knob(self.start) for knob in starmap(attrgetter, KNOBS))

    @property
    def _cap(self) -> float:
        return max(self.start.fill_cap, LARGEST_CAP)

    @property
    def _scores_count(self) -> bool:
        """No connection is asked, and a threshold found on built-in scores would not carry over to one."""
        return bool(self.extent.items) and not self.start.ranking_connection

    @property
    def _size_counts(self) -> bool:
        return bool(self.extent.turns) and self.extent.offered - self.extent.uncuttable > SMALLEST_HISTORY

    def _trigger_counts(self, profile: Profile) -> bool:
        """In a large window, no sample comes near the share at which history is compressed."""
        trigger = profile.budget(self.extent.window) * profile.compress_at
        return trigger * min(TRIGGER_STEPS) < self.extent.offered

    @property
    def _adjustable(self) -> list[str]:
        return [name for name in self.extent.slots if name not in FIXED_SLOTS and self.start.slot(name)]

    @property
    def _donors(self) -> list[str]:
        """An empty slot's share is already free where shares are lent."""
        if self.start.lend_spare:
            return self._adjustable
        return [slot.name for slot in self.start.slots if slot.name not in FIXED_SLOTS]

    def _with_budget(self, profile: Profile, tokens: float) -> Profile:
        cap = min(round(tokens / self.extent.window, 2), self._cap)
        if cap >= SMALLEST_CAP:
            stays = (self.start.max_tokens or 0) >= tokens
            return replace(profile, fill_cap=cap, max_tokens=self.start.max_tokens if stays else None)
        rounded = max(SMALLEST_BUDGET, int(float(f"{tokens:.2g}")))
        return replace(profile, fill_cap=max(self.start.fill_cap, cap), max_tokens=rounded)

    def _step_budget(self, profile: Profile, random: Random) -> Profile:
        binding = min(profile.budget(self.extent.window), self.extent.offered)
        return self._with_budget(profile, binding * random.choice(BUDGET_STEPS))

    def _with_size(self, profile: Profile, factor: float) -> Profile:
        size = profile.history_tokens or BUILT_IN[profile.sensitivity].history_tokens or self.extent.offered
        size = min(size, self.extent.offered)
        return replace(profile, history_tokens=max(SMALLEST_HISTORY, int(float(f"{size * factor:.2g}"))))

    def _step_size(self, profile: Profile, random: Random) -> Profile:
        return self._with_size(profile, random.choice(BUDGET_STEPS))

    def _step_top_k(self, profile: Profile, random: Random) -> Profile:
        return replace(profile, top_k=_near(profile.top_k, 1, self.extent.items, random))

    def _step_score(self, profile: Profile, random: Random) -> Profile:
        return replace(profile, min_score=random.choice(SCORES))

    def _step_turns(self, profile: Profile, random: Random) -> Profile:
        turns = _near(profile.history_turns, FEWEST_TURNS, self.extent.turns, random)
        return replace(profile, history_turns=turns)

    def _step_trigger(self, profile: Profile, random: Random) -> Profile:
        near = profile.compress_at * random.choice(BUDGET_STEPS)
        trigger = near if self.extent.steps > 1 and random.random() < 0.7 else random.choice(TRIGGERS)
        return replace(profile, compress_at=_trigger(trigger))

    def _step_search(self, profile: Profile, random: Random) -> Profile:
        return replace(profile, history_search=random.choice(SEARCH_SHARES))

    def _step_layout(self, profile: Profile, random: Random) -> Profile:
        return replace(profile, layout="cache")

    def _step_ratios(self, profile: Profile, random: Random) -> Profile:
        ratios = {slot.name: exact(slot.max_ratio) for slot in profile.slots}
        taker = random.choice(self._adjustable)
        giver = random.choice([name for name in self._donors if name != taker])
        spare = max(Decimal(0), ratios[giver] - LEAST_RATIO)
        moved = min(LEAST_RATIO * random.randint(1, 4), spare)
        ratios[giver] -= moved
        ratios[taker] += moved
        return replace(
            profile, slots=tuple(replace(s, max_ratio=float(ratios[s.name])) for s in profile.slots)
        )


def _trigger(share: float) -> float:
    return max(TRIGGERS[0], min(round(share, 2), TRIGGERS[-1]))


def _near(count: int | None, least: int, most: int, random: Random) -> int:
    count = most if count is None else min(count, most)
    step = max(1, round(count * random.choice((0.15, 0.3, 0.5)))) * random.choice((-1, 1))
    return max(least, min(most, count + step))
