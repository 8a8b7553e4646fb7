"""Sends a conversation's requests, one by one, to a simulated cache, and bills what is read again."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from operator import attrgetter

from budgetui.catalog.names import Kind
from budgetui.catalog.windows import window_of
from budgetui.context.allocator import explain
from budgetui.context.messages.form import Message
from budgetui.context.profile import MOST_TOKENS, Profile
from budgetui.context.request import Request
from budgetui.replay.caching import HOUR, Cache, Charge, PromptSegment, rules_for
from budgetui.replay.conversation import ChatCall, Conversation
from budgetui.replay.fitting import Fitter
from budgetui.replay.prompts import Prompter, SentPrompt
from budgetui.replay.rereading import OUTPUT_TOKENS, GrowingChat
from budgetui.replay.results import InputBill, InputPricing, Replay, Step
from budgetui.replay.stopping import stop_if_abandoned

_TOKENS = attrgetter("tokens")


def on_model(request: Request, model: str, window: int | None) -> Request:
    """A window that a request sets belongs to its own model: another model brings its own."""
    model = model or request.model
    return replace(
        request, model=model, window=window or (request.window if model == request.model else None)
    )


class Player:
    """One conversation on one model. It keeps the side that sends everything, so make it once."""

    def __init__(
        self, conversation: Conversation, pricing: InputPricing, *, model: str = "", window: int | None = None
    ) -> None:
        self._whole = whole = on_model(conversation.request, model, window)
        self.conversation, self.pricing = conversation, pricing
        self.model, self.window = whole.model, whole.window
        # One request has nothing before it to be read from a cache, and nothing after to write for.
        self.caching = pricing.caching and len(conversation.calls) > 1
        self._prompter = Prompter(whole)
        rules = rules_for(self.model)
        asked = self._prompter.asks_for_an_hour or any(
            c.logged.cache_write_1h_tokens for c in conversation.calls
        )
        self.for_an_hour = asked and rules.offers_an_hour
        self.rules = replace(rules, lifetime=HOUR) if self.for_an_hour else rules

    def request_at(self, step: int, profile: Profile, remaining_budget: float | None = None) -> Request:
        return replace(
            self.conversation.request_at(step),
            model=self.model,
            window=self.window,
            profile=profile,
            remaining_budget=remaining_budget,
        )

    def replayed_request(self, step: int, profile: Profile, remaining_budget: float | None = None) -> Request:
        """As the replay sends it, with what the agent read again on the steps before."""
        chat, whole = self._chat(), self.request_at(step, profile, remaining_budget)
        deque(islice(self._steps(chat, Fitter(whole, self._prompter)), step - 1), maxlen=0)
        return replace(whole, messages=chat.messages[: chat.ends[step - 1]])

    def under(self, profile: Profile, remaining_budget: float | None = None) -> Replay:
        """Raises `AllocationError` if some step cannot be fitted."""
        last = self.request_at(len(self.conversation.calls), profile, remaining_budget)
        marks = self.conversation.marks
        if len(self.conversation.calls) == 1:
            fitted = explain(last)
            steps = self._steps(self._chat(), lambda *_: self._prompter.prompt(last, fitted.sent))
            return Replay(list(steps), fitted.lost(marks))
        steps = self._steps(self._chat(), Fitter(last, self._prompter))
        return Replay(list(steps), explain(last).lost(marks) if marks else ())

    def sending(self, choose: Callable[[Request], Sequence[Message]]) -> Replay:
        """Under another way to choose which of each request's messages are sent."""

        def chosen(chat: GrowingChat, step: int) -> SentPrompt:
            request = replace(self._whole, messages=chat.messages[: chat.ends[step]])
            return self._prompter.chosen(request, choose(request))

        return Replay(list(self._steps(self._chat(), chosen)))

    def _chat(self) -> GrowingChat:
        return GrowingChat(self._whole, [call.messages for call in self.conversation.calls])

    @cached_property
    def _unfitted(self) -> list[InputBill]:
        cache, prompts = Cache(self.rules), self._prompter.every_request(self._whole, self._chat().ends)
        return [self._bill(cache, *pair) for pair in zip(prompts, self.conversation.calls, strict=True)]

    def _bill(self, cache: Cache, prompt: list[PromptSegment], call: ChatCall) -> InputBill:
        charge = cache.send(prompt, call.at) if self.caching else Charge(sum(map(_TOKENS, prompt)))
        return self.pricing.bill(self.model, charge, for_an_hour=self.for_an_hour)

    def _steps(self, chat: GrowingChat, fit: Callable[[GrowingChat, int], SentPrompt]) -> Iterator[Step]:
        window = self.window or window_of(self.model) or MOST_TOKENS
        cache, before = Cache(self.rules), None
        for n, (call, unfitted) in enumerate(zip(self.conversation.calls, self._unfitted, strict=True)):
            stop_if_abandoned()
            prompt, copied = fit(chat, n), self.conversation.copied(n + 1)
            fitted, again = self._bill(cache, prompt.segments, call), None
            cut = before is not None and prompt.lacks_some_of(before)
            missing = {piece: source for piece, source in copied.items() if not prompt.holds(piece)}
            if self.conversation.calls[1:] and chat.read_again(n, missing):
                first, prompt = prompt, fit(chat, n)
                again = self._with_its_reply(self._bill(cache, prompt.segments, call))
                cut = cut or prompt.lacks_some_of(first)
            yield Step(
                n + 1,
                fitted,
                unfitted,
                self._logged(call),
                again,
                self.pricing.output(self.model, call.logged.output_tokens),
                cut=cut,
                past_window=unfitted.charge.tokens > window,
                uses=bool(copied),
                missed=tuple(missing),
            )
            before = prompt

    def _with_its_reply(self, bill: InputBill) -> InputBill:
        reply = self.pricing.output(self.model, OUTPUT_TOKENS)
        return bill if bill.cost is None or reply is None else replace(bill, cost=bill.cost + reply)

    def _logged(self, call: ChatCall) -> InputBill | None:
        """Another model's usage says nothing of how well this one is simulated."""
        logged = call.logged
        same = self.pricing.book.kind(self.model, logged.model or self.conversation.request.model)
        if not (logged.prompt_tokens and self.caching and same in (Kind.SAME, Kind.ALIAS)):
            return None
        read = min(logged.cache_read_tokens or 0, logged.prompt_tokens)
        fresh, written = logged.prompt_tokens - read, logged.cache_write_tokens
        if written is None:
            written = fresh if self.rules.at_breakpoints else 0
        charge = Charge(logged.prompt_tokens, read, min(written, fresh))
        return self.pricing.bill(self.model, charge, for_an_hour=bool(logged.cache_write_1h_tokens))
