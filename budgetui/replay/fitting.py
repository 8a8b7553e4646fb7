"""Fitting each request of a conversation, without asking the allocator about every one.

Between two cuts, a request is the one before it with more at its end: that is what keeps the prompt cache. So
the last request before a cut is fitted, and those before it are its beginnings.
"""

from bisect import bisect_left
from dataclasses import replace

from budgetui.context.allocator import explain
from budgetui.context.plan import cuts_of
from budgetui.context.progress import Progress
from budgetui.context.request import Request
from budgetui.replay.prompts import GrowingPrompt, Prompter, SentPrompt
from budgetui.replay.rereading import GrowingChat

# How many steps ahead the next cut is looked for. Reading again outdates what was found.
LOOK_AHEAD = 64


class Fitter:
    """Call it for each step in order. Raises `AllocationError` where a request cannot be fitted."""

    def __init__(self, whole: Request, prompter: Prompter) -> None:
        self._whole, self._prompter = replace(whole, progress=Progress(keeps=True)), prompter
        # Documents and recalled turns are chosen anew for each input.
        self._only_grows = not (whole.items or whole.profile.history_search)
        self._looked_at: object = None
        self._horizon = self._last = -1
        self._cuts: list[int] = []
        self._stretch: GrowingPrompt | None = None

    def __call__(self, chat: GrowingChat, step: int) -> SentPrompt:
        if self._only_grows and (chat.messages is not self._looked_at or step > self._last):
            self._fit_ahead(chat, step)
        if self._stretch:
            return self._stretch.up_to(chat.ends[step])
        request = self._request(chat, step)
        return self._prompter.prompt(request, explain(request).sent)

    def _fit_ahead(self, chat: GrowingChat, step: int) -> None:
        if chat.messages is not self._looked_at or step > self._horizon:
            self._looked_at, self._horizon = chat.messages, min(step + LOOK_AHEAD, len(chat.ends) - 1)
            cuts = cuts_of(self._request(chat, self._horizon))
            self._cuts = [bisect_left(chat.ends, cut.messages) for cut in cuts]
        self._last = next((cut - 1 for cut in self._cuts if step < cut <= self._horizon), self._horizon)
        request = self._request(chat, self._last)
        fitted = explain(request)
        # An input that had to be shortened was whole in the requests before.
        shortened = step < self._last and fitted.limits.get("user")
        self._stretch = None if shortened else self._prompter.growing(request, fitted.sent, chat.ends[step])

    def _request(self, chat: GrowingChat, step: int) -> Request:
        return replace(self._whole, messages=chat.messages[: chat.ends[step]])
