"""What a cut keeps. `cutting` says when one falls.

In order: the input and the task; the turns that the work under way cannot do without; room for a summary and
for the working set; and then the newest turns. A cut at an upper limit measures these by the room that there
is, and a cut to save money by the size of history.
"""

from collections.abc import Callable, Iterable, Set
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from budgetui.context.history.steps import Bounds, Kept, WalkStep
from budgetui.context.history.summary import LONGEST_SUMMARY, LONGEST_WITH_TOOLS, SHORTEST_SUMMARY
from budgetui.context.history.turns import Turns
from budgetui.context.messages.form import MESSAGE_FRAMING
from budgetui.context.shortening import LEAST

# What a cut keeps, as a share of the room that history has until the next one.
KEPT_SHARE = 0.4
# To keep the newest turn of history it may keep more, since the input often answers that turn.
NEWEST_SHARE = 0.6
# Of what a cut keeps, the summary may take this much, and the user's words in it this much more.
SUMMARY_SHARE = 0.3
SUMMARY_SHARE_WITH_TOOLS = 0.55
SAID_SHARE = 0.25
LONGEST_SAID = 8000
# Where tools were used, the working set takes this much of the summary's room.
WORKING_SET_SHARE = 0.7
LEAST_WORKING_SET = 300
# What a cut to save money keeps, as shares of the size of history. The newest two turns may take more.
WORKING_SET_OF_SIZE = 0.25
NAMES_OF_SIZE = 0.07
RECENT_OF_SIZE = 0.15
NEWEST_OF_SIZE = 0.3
NEWEST_TURNS = 2
DOCUMENT_OF_SIZE = 0.25
USUALLY_KEPT = 0.4
# Below this share of a limit, neither room for history nor what a cut frees is worth a cut.
LEAST_WORTHWHILE = 0.1

Sizes = dict[int, int]
"""The tokens of each turn."""


def kept_to_save_money(bounds: Bounds, kept: Kept, step: WalkStep) -> Kept:
    """There is room for everything, so no turn is shortened: each stays whole, or goes."""
    turns, before, size = bounds.turns, kept.through(step.turn, bounds.turns), bounds.rules.size or 0
    staying = {
        *step.inputs,
        *turns.staying,
        *bounds.task,
        *_needed(bounds, step, before),
        *_documents(bounds, before),
    }
    others = [n for n in reversed(before) if n not in staying and turns.kinds[n] != "note"]
    recent = _recent_whole(bounds, {n: before[n] for n in others}, size)
    sizes = {n: tokens for n, tokens in before.items() if n in staying or n in recent}

    def notes(said: int) -> _Notes:
        if not turns.used_tools_by(step.turn):
            return _Notes(min(LONGEST_SAID, said) + LONGEST_SUMMARY, 0)
        return _Notes(min(LONGEST_SAID, said) + int(size * NAMES_OF_SIZE), int(size * WORKING_SET_OF_SIZE))

    return _after(bounds, kept, step, before, sizes, notes, kept.shortened & sizes.keys())


def kept_within_limits(bounds: Bounds, kept: Kept, step: WalkStep) -> Kept:
    turns, before = bounds.turns, kept.through(step.turn, bounds.turns)
    fixed = {n: before[n] for n in step.inputs | turns.staying if n in before}
    task = _task(bounds, step)
    others = dict(before)
    for n in (*fixed, *bounds.task):
        others.pop(n, None)

    allowance = bounds.allowance(step.load, bounds.search) - sum(task.values())
    room = _room_to_grow(bounds, step, before, allowance)
    target = int(room * KEPT_SHARE)
    notes = partial(_notes_within, bounds, step, target)
    reserved = sum(_allowed(bounds, notes(kept.dropped_said + turns.said(others))))

    fit = _Fitter(turns, others, kept.without_thinking)
    needed = fit.each(_needed(bounds, step, before), (target - reserved) // 3, allowance - reserved)
    used = reserved + sum(needed.values())
    newest_first = (n for n in reversed(others) if n not in needed and turns.kinds[n] != "note")
    most_turns = None if bounds.rules.most_turns is None else max(0, bounds.rules.most_turns - len(needed))
    recent = fit.newest(islice(newest_first, most_turns), target - used, int(room * NEWEST_SHARE) - used)

    history = needed | recent
    shortened = {n for n, size in task.items() if size < turns.tokens[n]}
    shortened |= {n for n, size in history.items() if size < before[n]}
    shortened |= kept.shortened & {*fixed, *history} - set(bounds.task)
    return replace(
        _after(bounds, kept, step, before, fixed | task | history, notes, shortened), for_room=True
    )


class _Notes(NamedTuple):
    """The tokens for what stands in for the dropped turns."""

    summary: int
    working_set: int


def _after(
    bounds: Bounds,
    kept: Kept,
    step: WalkStep,
    before: Sizes,
    sizes: Sizes,
    notes: Callable[[int], _Notes],
    shortened: Set[int],
) -> Kept:
    """The state after a cut that keeps these turns. `notes` takes the tokens of the user's dropped words."""
    turns, gone = bounds.turns, before.keys() - sizes.keys() - set(bounds.task)
    dropped, said = (
        kept.dropped + sum(map(turns.tokens.__getitem__, gone)),
        kept.dropped_said + turns.said(gone),
    )
    summary, working_set = _allowed(bounds, notes(said))
    summary, working_set = (
        min(summary, _worth_summarising(dropped, said)),
        min(working_set, (dropped - said) // 3),
    )
    weight = working_set + bounds.weight(step.turn, summary)
    after = replace(
        kept,
        since=step.turn + 1,
        tokens=dict(sorted(sizes.items())),
        shortened=frozenset(shortened),
        summary=summary,
        working_set=working_set,
        weight=weight + bounds.weight_of(sizes),
        dropped=dropped,
        dropped_said=said,
        attachments=[
            its
            for n in sorted(sizes)
            for its in turns.attached_between(n, n)
            if its.place not in kept.without_attachments
        ],
    )
    changed = [n for n in {*before, *sizes} if before.get(n) != sizes.get(n)]
    return without_stale_thinking(bounds, kept, after, changed)


def _allowed(bounds: Bounds, notes: _Notes) -> _Notes:
    """Without a working set, the summary has its room too."""
    if not bounds.rules.summarises or sum(notes) < SHORTEST_SUMMARY + MESSAGE_FRAMING:
        return _Notes(0, 0)
    return (
        notes
        if bounds.rules.keeps_working_set and notes.working_set >= LEAST_WORKING_SET
        else _Notes(sum(notes), 0)
    )


def _documents(bounds: Bounds, before: Sizes) -> list[int]:
    """The newest long text that a person gave, and a turn of any kind that is most of the chat so far."""
    turns, size = bounds.turns, bounds.rules.size or 0
    large = [
        n for n, tokens in before.items() if tokens > size * DOCUMENT_OF_SIZE and turns.kinds[n] != "note"
    ]
    given = [n for n in large if turns.kinds[n] == "user" and n not in turns.outputs]
    return [*given[-1:], *(n for n in large if before[n] > max(size, turns.before[max(before) + 1] / 2))]


def _recent_whole(bounds: Bounds, newest_first: Sizes, size: int) -> set[int]:
    """The newest steps stay even where they are large. `history_turns` counts an agent's steps, not talk."""
    recent, weight, steps = set[int](), 0.0, 0
    for n, tokens in newest_first.items():
        weight += bounds.weight(n, tokens)
        steps += bounds.turns.kinds[n] == "exchange" or n + 1 in bounds.turns.outputs
        room = size * (NEWEST_OF_SIZE if len(recent) < NEWEST_TURNS else RECENT_OF_SIZE)
        if weight > room or (bounds.rules.most_turns is not None and steps > bounds.rules.most_turns):
            break
        recent.add(n)
    return recent


def _task(bounds: Bounds, step: WalkStep) -> Sizes:
    """Word for word, or shortened to the room that the task has."""
    turns, room, sizes = bounds.turns, step.load.task, {}
    for n in bounds.task:
        if n in step.inputs or n > max(step.inputs):
            continue
        if turns.tokens[n] <= room or turns.shortener(n, thinking=True).least(LEAST) <= room:
            sizes[n] = min(turns.tokens[n], room)
            room -= sizes[n]
    return sizes


def _room_to_grow(bounds: Bounds, step: WalkStep, before: Sizes, allowance: int) -> int:
    """How far history can grow before the next cut. A trigger that cannot be met does not count."""
    if (trigger := bounds.rules.trigger) is None:
        return allowance
    task = min(sum(bounds.turns.tokens[n] for n in bounds.task), bounds.division.task_room())
    under_trigger = trigger - bounds.beside - step.load.instructions - task
    if under_trigger <= trigger * LEAST_WORTHWHILE:
        return allowance
    question = bounds.turns.question_at(step.turn)
    asked = 0 if question is None or question in bounds.task else before[question]
    return min(allowance, max(under_trigger - asked, under_trigger // 2))


def _notes_within(bounds: Bounds, step: WalkStep, target: int, said: int) -> _Notes:
    words = min(LONGEST_SAID, int(target * SAID_SHARE), said)
    if not bounds.turns.used_tools_by(step.turn):
        return _Notes(words + min(LONGEST_SUMMARY, int(target * SUMMARY_SHARE)), 0)
    room = min(LONGEST_WITH_TOOLS, int(target * SUMMARY_SHARE_WITH_TOOLS))
    return _Notes(words + room - (quoted := int(room * WORKING_SET_SHARE)), quoted)


def _worth_summarising(dropped: int, said: int) -> int:
    """Besides the user's words, a summary is at most half of what it replaces, unless that is little."""
    others = dropped - said
    return dropped and SHORTEST_SUMMARY + said + max(others // 2, min(others, 200))


def _needed(bounds: Bounds, step: WalkStep, before: Sizes) -> list[int]:
    """The turns that stay however old they are.

    The task under way is the last in which a person spoke, also beside a tool's result. Some models require
    the turn that opened the tool loop with thinking.
    """
    turns, question = bounds.turns, bounds.turns.question_at(step.turn)
    loop = [n for n in before if question is None or n > question]
    needed = [n for n in loop if turns.kinds[n] == "exchange" and turns.said([n])][-1:]
    if (asked := turns.last_word_of_a_person(step.turn)) is not None and asked != question:
        needed.append(asked)
    replies = [n for n in loop if turns.kinds[n] != "note"] if bounds.rules.opens_with_thinking else []
    if replies and turns.thinks(replies[0]) and not all(map(turns.thinks, replies)):
        needed.append(replies[0])
    return needed


class _Fitter:
    """Fits turns into some room. A turn that does not fit loses its tool results before it is lost."""

    def __init__(self, turns: Turns, sizes: Sizes, without_thinking: frozenset[int]) -> None:
        self._turns, self._sizes, self._without_thinking = turns, sizes, without_thinking

    def each(self, wanted: Iterable[int], target_each: int, most: int) -> Sizes:
        sizes = {}
        for n in dict.fromkeys(wanted):
            if n in self._sizes and (size := self._smallest_above(n, target_each)) <= most:
                sizes[n] = size
                most -= size
        return sizes

    def newest(self, newest_first: Iterable[int], target: int, for_newest: int) -> Sizes:
        """Up to the first that does not fit, so that the thread has no gap."""
        sizes: Sizes = {}
        for n in newest_first:
            most = target if sizes else for_newest
            size = self._smallest_above(n, most if self._sizes[n] <= most else target // 2)
            if size > most:
                break
            sizes[n] = size
            target -= size
        return sizes

    def _smallest_above(self, turn: int, target: int) -> int:
        """The turn's tokens when shortened to the target, or as near as its results allow."""
        size = self._sizes[turn]
        if size <= target or self._turns.kinds[turn] != "exchange":
            return size
        shortener = self._turns.shortener(turn, thinking=turn not in self._without_thinking)
        return min(size, max(target, shortener.least_with_results_cleared()))


def without_stale_thinking(bounds: Bounds, kept: Kept, after: Kept, changed: Iterable[int]) -> Kept:
    """Some models refuse thinking that follows a change. What is ahead of the first change is still valid."""
    if not bounds.rules.binds_thinking:
        return after
    turns = bounds.turns
    notes_changed = after.working_set or (after.dropped, after.summary) != (kept.dropped, kept.summary)
    first = 0 if notes_changed else min(changed, default=len(turns))
    stale = {n for n in after.tokens if n >= first and n not in after.without_thinking and turns.thinks(n)}
    thought = {n: turns.tokens[n] - turns.shortener(n, thinking=False).whole for n in stale}
    tokens = {n: size and size - thought.get(n, 0) for n, size in after.tokens.items()}
    return replace(after, tokens=tokens, without_thinking=after.without_thinking | stale)
