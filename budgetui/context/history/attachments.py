"""Keeping a request within its provider's limits on images, files and bytes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from math import inf
from operator import add

from budgetui.catalog.attachments import LARGE_IMAGE_PIXELS, RequestLimits
from budgetui.context.history.keeping import without_stale_thinking
from budgetui.context.history.steps import Bounds, Kept, WalkStep
from budgetui.context.history.turns import Attached

# Text as JSON takes fewer bytes than this for a token, escapes included.
BYTES_A_TOKEN = 8
# Leaving one out at each step would lose the cache at each step, so this much of a limit is left after a cut.
LEFT_AFTER_A_CUT = 0.5

_Use = tuple[float, ...]
"""Bytes, images, images where one is large, documents and pages, as in `RequestLimits`."""


def without_oldest_attachments(bounds: Bounds, kept: Kept, step: WalkStep) -> Kept | None:
    """None while the request is within the limits. The input's go last, and the newest never."""
    turns, limits = bounds.turns, bounds.rules.request_limits
    held = [its for its in kept.attached_through(step.turn, turns) if kept.size(its.turn, turns)]
    held.sort(key=lambda its: its.turn in step.inputs)
    text = (
        step.load.instructions + step.history + step.asked + bounds.beside - sum(its.tokens for its in held)
    )
    limits = limits._replace(bytes=limits.bytes - BYTES_A_TOKEN * text)
    if (fitting := _newest_within(held, limits, 1)) == len(held):
        return None
    of_input = sum(its.turn in step.inputs for its in held)
    staying = max(1, _newest_within(held, limits, LEFT_AFTER_A_CUT), min(of_input, fitting))
    return _without(bounds, kept, step, held[:-staying]) if staying < len(held) else None


def may_pass_a_limit(bounds: Bounds) -> bool:
    held, limits = bounds.turns.attachments, bounds.rules.request_limits
    limits = limits._replace(bytes=limits.bytes - BYTES_A_TOKEN * bounds.division.budget)
    return bool(held) and _newest_within(held, limits, 1) < len(held)


def _newest_within(held: Sequence[Attached], limits: RequestLimits, share: float) -> int:
    uses = accumulate(map(_use, reversed(held)), lambda a, b: tuple(map(add, a, b)))
    for count, (size, images, large, documents, pages) in enumerate(uses):
        most_images = min(limits.images, limits.images_beside_a_large_one if large else inf)
        pairs = (
            (size, limits.bytes),
            (images, most_images),
            (documents, limits.documents),
            (pages, limits.pages),
        )
        if any(used > most * share for used, most in pairs):
            return count
    return len(held)


def _use(attached: Attached) -> _Use:
    its = attached.attachment
    large = bool(its.pixels and max(its.pixels) > LARGE_IMAGE_PIXELS)
    return its.size, its.kind == "image", large, its.kind == "document", its.pages


def _without(bounds: Bounds, kept: Kept, step: WalkStep, going: list[Attached]) -> Kept:
    turns, before = bounds.turns, kept.through(step.turn, bounds.turns)
    gone = kept.without_attachments | {its.place for its in going}
    tokens, changed = dict(before), {its.turn for its in going}
    for n in changed:
        messages = turns.messages(n, n not in kept.without_thinking, gone).values()
        whole = sum(message.tokens(turns.tokenizer) for message in messages)
        tokens[n] = min(whole, before[n]) if n in kept.shortened else whole
    added = sum(bounds.weight(n, size) for n, size in tokens.items() if n >= kept.since)
    after = replace(
        kept,
        since=step.turn + 1,
        tokens=tokens,
        without_attachments=gone,
        attachments=[its for its in kept.attached_through(step.turn, turns) if its.place not in gone],
        weight=kept.weight + added,
    )
    return without_stale_thinking(bounds, kept, after, changed)
