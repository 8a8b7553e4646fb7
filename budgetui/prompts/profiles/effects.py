"""Which controls have no effect on a sample, and why. It is found by trying, so it follows the allocator.

A switch or a choice has none if every other setting sends the same prompts. Any limit bites when it is near
enough to zero, so a limit has none if both half of it and no limit at all send the same.
"""

import time
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext

from budgetui.context.allocator import explain
from budgetui.context.errors import AllocationError
from budgetui.context.explanation import Explanation, SlotUse
from budgetui.context.plan import cuts_of
from budgetui.context.profile import FIELDS, Profile
from budgetui.context.progress import Progress
from budgetui.context.request import Request
from budgetui.figures import number
from budgetui.prompts.profiles.trial import Scene

# Only a very large sample takes this much work. The controls that are not reached are not dimmed.
SECONDS = 4.0
MOST_STEPS = 16
# These act outside the allocator, so its result cannot show that they do nothing.
UNTRIED = {"sensitivity", "prompt_cache", *(name for name, about in FIELDS.items() if about.names)}


class Effects:
    """`of_field` and `of_share` give the reason why a control has no effect, or else an empty text."""

    def __init__(self, scene: Scene, settings: Profile) -> None:
        self._settings, self._deadline = settings, time.thread_time() + SECONDS
        self._last = last = scene.request(settings)
        self._now = explain(last)
        self._slots = {slot.name: slot for slot in self._now.slots if slot.offered}
        replayed = scene.player.replayed_request(scene.steps, settings, last.remaining_budget)
        tried = [replace(its, progress=Progress(keeps=True)) for its in (last, *_telling_requests(replayed))]
        self._sent = [(request, _digest(request)) for request in tried]

    def of_field(self, name: str) -> str:
        # The cross-encoder needs a model that the server may lack, so other rankings cannot all be tried.
        if name in UNTRIED or (name == "ranking" and self._last.items):
            return ""
        if self._matters({name: value} for value in _other_values(name, getattr(self._settings, name))):
            return ""
        return self._why_field(name) or gettext("Makes no difference to this sample.")

    def of_share(self, name: str) -> str:
        if (slot := self._settings.slot(name)) is None or self._now.limits.get(name) == "share":
            return ""
        if (use := self._slots.get(name)) is None:
            return _nothing_in(name)
        slots = self._settings.to_json()["slots"]
        most = min(1, max(slot.max_ratio, 1 - sum(s["max_ratio"] for s in slots if s["name"] != name)))
        changes = (
            {"slots": [each | {"max_ratio": ratio} if each["name"] == name else each for each in slots]}
            for ratio in {slot.max_ratio / 2, round(most, 9)}
        )
        return "" if self._matters(changes) else _why_share(use)

    def _matters(self, changes: Iterable[dict[str, Any]]) -> bool:
        others = {self._settings.changed(**change) for change in changes} - {self._settings}
        return any(
            time.thread_time() > self._deadline or _digest(replace(request, profile=other)) != sent
            for request, sent in self._sent
            for other in others
        )

    def _why_field(self, name: str) -> str | None:
        now, group = self._now, FIELDS[name].group
        slot = {"top_k": "retrieval", "memory_tiers": "memory"}.get(name)
        if name in ("ranking", "min_score", "layout"):
            return None if self._last.items else _nothing_in("retrieval")
        if slot := slot or ("history" if group == "history" else None):
            return _why_slot_field(name, self._slots[slot], now) if slot in self._slots else _nothing_in(slot)
        if group == "money" and now.profile == self._settings:
            return gettext("It counts only when money runs low.")
        if group == "slots" and all(use.used <= use.share for use in self._slots.values()):
            return gettext("No slot needs more than its own share.")
        if name == "fill_cap" and now.profile.max_tokens == now.allocation.budget:
            return _tighter("max_tokens")
        if name == "output_reserve" and now.window - now.allocation.budget > now.profile.output_reserve:
            return gettext("The token budget already leaves more than this free.")
        return _well_under(now) if group == "budget" else None


def _telling_requests(last: Request) -> list[Request]:
    """A chat only grows between cuts, so the request before each tells all. Items differ by question."""
    replies = [message.role == "assistant" for message in last.messages]
    ends = [n for n in range(1, len(replies)) if replies[n] and not replies[n - 1]]
    if not (last.items or last.profile.history_search):
        ends = [ends[n - 1] for cut in cuts_of(last) if (n := bisect_left(ends, cut.messages))]
    return [
        last,
        *(replace(last, messages=last.messages[:end]) for end in ends[:: -1 - len(ends) // MOST_STEPS]),
    ]


def _digest(request: Request) -> int | None:
    """Of what is sent, and of where the chat was cut on the way. None where it cannot be fitted."""
    with suppress(AllocationError):
        tried = explain(request)
        cuts = () if request.items else tried.cuts
        return hash((*(its.message.text for its in tried.sent), *(cut.messages for cut in cuts)))
    return None


def _other_values(name: str, value: Any) -> list[Any]:
    about = FIELDS[name]
    if about.choices:
        return [choice for choice in about.choices if choice != "cross-encoder"]
    if about.bounds is None:
        return [not value] if isinstance(value, bool) else [None, ()]
    least, most = about.bounds
    # What is switched off has no half, and the last two are looser the smaller they are.
    if not value or name in ("output_reserve", "min_score"):
        return [least, most]
    return [max(least, type(value)(value / 2)), most]


def _why_share(use: SlotUse) -> str:
    if use.name in ("system", "user"):
        return (
            gettext("Instructions are never cut.")
            if use.name == "system"
            else gettext("The input is served first.")
        )
    if use.limit:
        return (
            _tighter(use.limit) if use.limit in FIELDS else gettext("The token budget is the tighter limit.")
        )
    return (
        gettext("It borrows what other slots leave.") if use.used > use.share else gettext("All of it fits.")
    )


def _why_slot_field(name: str, use: SlotUse, now: Explanation) -> str | None:
    if name == "skip_repeats":
        return gettext("No tool result repeats a long run of lines.")
    if name in ("history_tokens", "compress_at", "top_k") and use.limit in FIELDS.keys() - {name}:
        return _tighter(use.limit)
    if name == "history_tokens" and use.offered < (now.profile.history_tokens or 0):
        return gettext("This sample has only %(tokens)s tokens of history.") % {"tokens": number(use.offered)}
    if use.name != "history":
        few = sum(entry.decision.slot == use.name for entry in now.entries) <= (now.profile.top_k or 0)
        return gettext("This sample has no more documents than this.") if name == "top_k" and few else None
    if not now.cuts:
        return gettext("History is not cut in this sample.")
    if name == "search_passages" and not now.profile.history_search:
        return gettext("“%(control)s” is 0.") % {"control": FIELDS["history_search"].label()}
    return gettext("A cut keeps fewer turns than this.") if name == "history_turns" else None


def _well_under(now: Explanation) -> str | None:
    if now.allocation.used_tokens > now.allocation.budget / 2:
        return None
    said = gettext("The prompt stays well under the budget of %(tokens)s tokens.")
    return said % {"tokens": number(now.allocation.budget)}


def _nothing_in(slot: str) -> str:
    return gettext("This sample has nothing in %(slot)s.") % {"slot": slot}


def _tighter(field: str) -> str:
    return gettext("“%(control)s” is the tighter limit.") % {"control": FIELDS[field].label()}
