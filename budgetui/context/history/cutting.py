"""When history is cut: seldom, and deep. `keeping` says what a cut keeps.

A provider's prompt cache pays only while each request begins with the one before. So a chat grows until it
passes a limit, is cut far back, and grows again. The chat's requests are replayed from its start, which
finds the same cuts every time, in any process. An earlier walk only spares the steps that it shares.

A cut falls at the first of these:

- `allowance`: history has outgrown its share of the budget;
- `compress_at`: the request has passed that share of the budget, and a cut would soon earn back its cost;
- `history_tokens`: history has passed that size, and carrying it has cost more than a cut would;
- `attachments`: the request holds more images, files or bytes than its provider takes.

For example, take a size of 30,000 tokens, and steps that each add 1,000. The first 31 requests are sent
whole. A later one is cut to about 14,000, as soon as the model's prices make that pay. Those after it only
append, so the provider reads their start from its cache, until history has passed the size again.
"""

from bisect import bisect, bisect_left
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Literal, NamedTuple

from budgetui.context.history.attachments import may_pass_a_limit, without_oldest_attachments
from budgetui.context.history.keeping import (
    LEAST_WORTHWHILE,
    USUALLY_KEPT,
    kept_to_save_money,
    kept_within_limits,
)
from budgetui.context.history.steps import Bounds, Kept, WalkStep

# While there is room, a cut waits until it would earn back its cost in this many requests.
PAYBACK_REQUESTS = 25

# A cut to save money waits until carrying what it frees has cost this many times what the cut does.
CARRIED_BEFORE_A_CUT = 2
# Nobody knows how long a chat will go on. One that ends just after a cut loses at most what earlier cuts
# saved, and this share of what sending everything would have cost.
MOST_AT_RISK = 0.1

Limit = Literal["history_tokens", "compress_at", "allowance", "attachments"]


class HistoryCut(NamedTuple):
    """It fell on the request that had this many of the chat's messages."""

    messages: int
    limit: Limit


class Walk(NamedTuple):
    """The chat's requests, replayed in order."""

    bounds: Bounds
    cuts: list[HistoryCut]
    kept: Kept
    steps: list[WalkStep]
    """The last request, and the earlier ones where the rules have thinking depend on them."""
    states: list["_State"]
    """Where the walk stood at its start, and after each step."""
    crowded: bool
    """Its attachments may pass a limit."""


class _State(NamedTuple):
    turn: int
    kept: Kept
    worth_trying_at: int
    cuts: int
    largest: int
    """The most tokens that a request's turns have taken, before any cut of its own."""


def walk(bounds: Bounds, earlier: Walk | None = None, *, to_first_upper_limit: bool = False) -> Walk:
    turns, crowded = bounds.turns, may_pass_a_limit(bounds)
    cuts, steps, states = list[HistoryCut](), list[WalkStep](), [_State(-1, Kept(), 0, 0, 0)]
    if earlier and earlier.crowded == crowded:
        states = _states_shared(bounds, earlier)
        cuts, steps = earlier.cuts[: states[-1].cuts], earlier.steps[: len(states) - 1]
    turn, kept, worth_trying_at, _, largest = states[-1]
    while turn < len(turns) - 1 and not (to_first_upper_limit and kept.for_room):
        turn = _next_request(bounds, kept, turn, every=crowded or bounds.rules.traces_added_text)
        step = bounds.step(turn, kept)
        largest = max(largest, step.history + step.asked)
        cut, worth_trying_at = _cut_at_an_upper_limit(bounds, kept, step, worth_trying_at)
        cut = cut or _cut_that_pays(bounds, kept, step)
        if crowded and (lighter := without_oldest_attachments(bounds, cut.kept if cut else kept, step)):
            cut = _Cut(cut.limit if cut else "attachments", lighter)
        if cut:
            kept, worth_trying_at = cut.kept, 0
            cuts.append(HistoryCut(turns.end(turn), cut.limit))
            step = step._replace(history=max(0, kept.total - step.asked))
        steps.append(step)
        states.append(_State(turn, kept, worth_trying_at, len(cuts), largest))
    return Walk(bounds, cuts, kept, steps, states, crowded)


def _states_shared(bounds: Bounds, earlier: Walk) -> list[_State]:
    """Each question brings other items. Their size matters only to a request that is near an upper limit."""
    states, other = earlier.states, earlier.bounds
    shared = bisect_left(states, bounds.turns_shared_with(other), key=attrgetter("turn"))
    if (bounds.division, bounds.beside) != (other.division, other.beside):
        clear = -1 if earlier.crowded else min(bounds.clear, other.clear)
        shared = bisect(states, clear, 1, shared, key=attrgetter("largest"))
    return states[:shared]


class _Cut(NamedTuple):
    limit: Limit
    kept: Kept


def _cut_at_an_upper_limit(
    bounds: Bounds, kept: Kept, step: WalkStep, worth_trying_at: int
) -> tuple[_Cut | None, int]:
    """Also gives the size of history from which a cut that did not pay is worth trying again."""
    limit = _limit_passed(bounds, kept, step)
    history = step.history - bounds.turns.recalled_between(kept.since, step.turn)
    if not limit or (limit == "compress_at" and history < worth_trying_at):
        return None, worth_trying_at
    after = kept_within_limits(bounds, kept, step)
    worth_trying_at = _worthwhile_history(bounds, step, after)
    return _Cut(limit, after) if limit == "allowance" or history >= worth_trying_at else None, worth_trying_at


def _limit_passed(bounds: Bounds, kept: Kept, step: WalkStep) -> Limit | None:
    total = step.load.instructions + step.history + step.asked
    search = bounds.search if kept.dropped else 0
    # The first test is quick, and spares most requests the division of the budget.
    if total + search > bounds.most and step.history > bounds.allowance(step.load, search):
        return "allowance"
    trigger, recalled = bounds.rules.trigger, bounds.turns.recalled_between(kept.since, step.turn)
    return "compress_at" if trigger is not None and total - recalled + bounds.beside > trigger else None


def _worthwhile_history(bounds: Bounds, step: WalkStep, after: Kept) -> int:
    """The size of history from which this cut pays.

    What stays must be written to the cache again, and what goes is no longer read from it.
    """
    left = after.total - step.asked
    rewritten = (left - step.load.task) * max(1, bounds.rules.rewrite_cost / PAYBACK_REQUESTS)
    return left + int(max(rewritten, (bounds.rules.trigger or 0) * LEAST_WORTHWHILE, 1))


def _cut_that_pays(bounds: Bounds, kept: Kept, step: WalkStep) -> _Cut | None:
    """Money is counted in reads of one cached token."""
    if not (size := bounds.rules.size) or _weight(bounds, kept, step.turn) <= size:
        return None
    turns, rewrite = bounds.turns, bounds.rules.rewrite_cost
    requests = turns.requests_between(kept.since, step.turn)
    saved = kept.saved + (turns.before[kept.since] - kept.total) * requests
    at_stake = saved + MOST_AT_RISK * _cost_of_sending_everything(bounds, step)

    def pays(left: float) -> bool:
        # What it frees has piled up evenly since the last cut, and every request has read it.
        carried = (freed := step.history - left) * requests / 2
        return freed >= size * LEAST_WORTHWHILE and left * rewrite <= min(
            carried / CARRIED_BEFORE_A_CUT, at_stake
        )

    # Working a cut out takes time, so it is first tried with what one usually keeps.
    if not pays(size * USUALLY_KEPT):
        return None
    after = kept_to_save_money(bounds, kept, step)
    left = after.total - step.asked
    return _Cut("history_tokens", replace(after, saved=saved - left * rewrite)) if pays(left) else None


def _cost_of_sending_everything(bounds: Bounds, step: WalkStep) -> float:
    """Up to this request. Each token was written once, and the chat grew evenly."""
    fixed, chat = bounds.instructions + step.load.instructions, bounds.turns.before[step.turn + 1]
    read = (fixed + chat / 2) * bounds.turns.requests_between(0, step.turn)
    return read + (fixed + chat) * bounds.rules.rewrite_cost


def _weight(bounds: Bounds, kept: Kept, newest: int) -> float:
    return kept.weight + bounds.weight_between(kept.since, newest)


def _next_request(bounds: Bounds, kept: Kept, after: int, *, every: bool) -> int:
    """The next turn that ends a request. Without `every`, those far from the limits are skipped."""
    turns, last = bounds.turns, len(bounds.turns) - 1
    clear = -1 if every else bounds.clear
    first = bisect(turns.before, clear - kept.total + turns.before[kept.since]) - 1
    if size := bounds.rules.size:
        first = min(
            first,
            bisect(
                range(last),
                float(size),
                kept.since,
                max(last, kept.since),
                key=partial(_weight, bounds, kept),
            ),
        )
    return next(
        (n for n in range(max(first, after + 1), last) if turns.kinds[n] in ("user", "exchange")), last
    )
