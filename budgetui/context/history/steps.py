"""What cutting works on: a chat's fixed bounds, one of its requests, and what the last cut left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, count
from typing import NamedTuple

from budgetui.context.history.rules import Rules
from budgetui.context.history.turns import Attached, Turns
from budgetui.context.shares import Division, Load
from budgetui.context.shortening import Place

# An agent can call a tool again, but what people said is gone for good. So their talk counts this much
# towards the size of history, and they get four times the room.
WEIGHT_OF_TALK = 0.25


@dataclass(frozen=True)
class Kept:
    """What the last cut left. Turns from `since` on came after it, and are whole."""

    since: int = 0
    tokens: Mapping[int, int] = field(default_factory=dict)
    """The most that each earlier turn may take, in the chat's order. A turn that is absent was dropped."""
    shortened: frozenset[int] = frozenset()
    without_thinking: frozenset[int] = frozenset()
    without_attachments: frozenset[Place] = frozenset()
    attachments: Sequence[Attached] = ()
    """Those of the earlier turns that were not left out."""
    summary: int = 0
    """The most that the summary may take."""
    working_set: int = 0
    """The most that the quoted tool calls and results may take."""
    weight: float = 0
    """What all of that counts towards the size of history."""
    saved: float = 0
    """What the cuts so far had saved against sending everything, in reads of one cached token."""
    for_room: bool = False
    """An upper limit has made a cut, where others only saved money."""
    dropped: int = 0
    """The tokens of every turn dropped so far."""
    dropped_said: int = 0
    """The user's words among them."""

    @cached_property
    def total(self) -> int:
        return sum(self.tokens.values()) + self.summary + self.working_set

    def size(self, turn: int, turns: Turns) -> int:
        return turns.tokens[turn] if turn >= self.since else self.tokens.get(turn, 0)

    def through(self, newest: int, turns: Turns) -> dict[int, int]:
        """The tokens of each turn in the request that ends with this one."""
        return {**self.tokens, **dict(enumerate(turns.tokens[self.since : newest + 1], self.since))}

    def attached_through(self, newest: int, turns: Turns) -> list[Attached]:
        return [*self.attachments, *turns.attached_between(self.since, newest)]

    def total_through(self, newest: int, turns: Turns) -> int:
        return self.total + turns.before[newest + 1] - turns.before[self.since]


class WalkStep(NamedTuple):
    """One request of the chat, named by its newest turn."""

    turn: int
    inputs: set[int]
    load: Load
    """What it offers, before any cut."""
    asked: int
    """The tokens of its input, as sent."""
    history: int
    """The tokens of its history, as sent."""


@dataclass(frozen=True)
class Bounds:
    """What every request of one chat is held to."""

    turns: Turns
    rules: Rules
    division: Division
    """The claims of everything but the chat's messages."""
    beside: int
    """What a request sends besides the chat, which counts towards the trigger."""

    @cached_property
    def task(self) -> list[int]:
        # Without a summary, trimming can put a later question second. Don't mistake it for the task.
        return self.turns.task(
            self.division.task_room(), may_be_second=self.rules.summarises, after_items=self.rules.has_items
        )

    @cached_property
    def instructions(self) -> int:
        """The system prompt and the tools, where they are given beside the chat."""
        return self.division.claim("system").fixed

    @cached_property
    def most(self) -> int:
        """History's allowance beside an empty input."""
        return self.division.history_room(Load())

    @cached_property
    def search(self) -> int:
        """The tokens reserved for recalled turns, once any were dropped."""
        return int(self.most * self.rules.search_share)

    @cached_property
    def clear(self) -> int:
        """A request whose turns take this many tokens or fewer is within the upper limits."""
        most = self.most - self.search
        if self.rules.trigger is not None:
            most = min(most, self.rules.trigger - self.beside)
        return most - self.turns.instructions(len(self.turns) - 1)

    def turns_shared_with(self, other: "Bounds") -> int:
        """The requests that end before this many turns are the same, but for the size of their items."""
        ours, theirs = (
            (its.rules, its.task, its.instructions, its.division.budget, its.division.chat_room)
            for its in (self, other)
        )
        # A turn is known to be a tool call, and where its request ends, only from the next.
        return max(0, self.turns.shared_with(other.turns) - 1) if ours == theirs else 0

    def step(self, turn: int, kept: Kept) -> WalkStep:
        inputs = self.turns.input_at(turn)
        asked = sum([kept.size(n, self.turns) for n in inputs])
        history = kept.total_through(turn, self.turns) - asked
        return WalkStep(turn, inputs, self._load(turn, inputs, asked), asked, history)

    def allowance(self, load: Load, search: int) -> int:
        """History's allowance. What is reserved for the search never comes out of the task."""
        return max(self.division.history_room(load) - search, load.task)

    def search_room(self, step: WalkStep, kept: Kept) -> int:
        if not (self.search and kept.dropped):
            return 0
        # Recalled turns are never cached, so they may spend only half of what a cut for money saves.
        pays = self.search if kept.for_room else int(kept.dropped / (1 + self.rules.rewrite_cost) / 2)
        return min(self.search, pays, self.division.history_room(step.load) - step.history)

    def weight(self, turn: int, tokens: int) -> float:
        return tokens if self.turns.is_work(turn) else tokens * WEIGHT_OF_TALK

    def weight_of(self, sizes: Mapping[int, int]) -> float:
        """The first task never goes, so it does not count."""
        task = sum(self.weight(n, sizes.get(n, 0)) for n in self.task)
        if not self.turns.uses_tools:
            return sum(sizes.values()) * WEIGHT_OF_TALK - task
        return sum(map(self.weight, sizes, sizes.values())) - task

    def weight_between(self, first: int, end: int) -> float:
        return self._weights[end] - self._weights[first]

    @cached_property
    def _weights(self) -> list[float]:
        if not self.turns.uses_tools:
            return [tokens * WEIGHT_OF_TALK for tokens in self.turns.before]
        weights = [
            tokens if kind == "exchange" else self.weight(n, tokens)
            for n, kind, tokens in zip(count(), self.turns.kinds, self.turns.tokens)
        ]
        return [0, *accumulate(weights)]

    def _load(self, newest: int, inputs: set[int], asked: int) -> Load:
        turns, division, instructions = self.turns, self.division, self.turns.instructions(newest)
        task = sum([turns.tokens[n] for n in self.task if n <= newest and n not in inputs])
        history, room = turns.before[newest + 1] - asked, division.chat_room - instructions
        if task and asked > room:
            # The input will be shortened in any case, so it leaves room for the task.
            asked = max(room - min(task, division.task_room()), turns.least_input(inputs, room))
        return Load(instructions, asked, min(task, division.task_room(instructions, asked)), history)
