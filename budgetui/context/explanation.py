"""An allocation with the detail behind it, for the preview and the tuner. Each part is made when read."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

from cachetools import LRUCache, cached

from budgetui.context.allocation import Allocation, Messages, Origin, mark_of
from budgetui.context.assembly import Assembled, Sent
from budgetui.context.entries import Entry, entries
from budgetui.context.history.keywords import Mentions
from budgetui.context.history.transcript import DroppedTranscript
from budgetui.context.messages.form import MESSAGE_FRAMING, REPLY_FRAMING, Message
from budgetui.context.packing import SEPARATOR
from budgetui.context.plan import Plan
from budgetui.context.slot_limits import LIMIT_REASONS, SlotLimit, limit_of
from budgetui.context.verdict import Verdict, verdict_on
from budgetui.phrases import Phrase, plural, sentence

OVER_BUDGET = sentence(
    "request.over_budget", "What cannot be cut takes %(tokens)s tokens, %(excess)s over the budget."
)
INPUT_SHORTENED = sentence(
    "request.input_shortened", "The input was shortened, because the budget cannot hold it whole."
)
UNPAIRED = plural(
    "request.unpaired",
    "%(count)s message was left out: a tool call or result without its other half.",
    "%(count)s messages were left out: a tool call or result without its other half.",
)
ATTACHMENTS_LEFT_OUT = plural(
    "request.attachments_left_out",
    "The oldest image or file was left out, since the provider takes no more in one request.",
    "The %(count)s oldest images or files were left out, since the provider takes no more in one request.",
)
IGNORED = sentence("request.ignored", "These keys are not part of a request, and were ignored: %(keys)s.")
HISTORY_CUT = plural(
    "history.cut",
    "History was cut: %(count)s earlier message is not sent word for word.",
    "History was cut: %(count)s earlier messages are not sent word for word.",
)
TASK_CUT = sentence(
    "history.task_cut", "The first user message is not sent whole: it is too long for the budget."
)


@dataclass(frozen=True)
class SlotUse:
    name: str
    share: int
    allowance: int
    offered: int
    used: int
    limit: SlotLimit | None
    """What keeps it from sending more. None where it sends all that was offered."""

    @property
    def overflowed(self) -> bool:
        return self.limit in ("share", "budget")

    @property
    def limit_reason(self) -> Phrase | None:
        return LIMIT_REASONS[self.limit]() if self.limit else None


class Explanation:
    """`sent` is the finished request in the internal form, with a separate system prompt first."""

    def __init__(self, plan: Plan, finished: Assembled) -> None:
        self._plan = plan
        self._used = finished.used
        self.profile = plan.limits.profile
        self.window = plan.limits.window
        self.summary = plan.history.summary.text
        self.cuts = plan.cuts
        self.cut_now = bool(plan.cuts) and plan.cuts[-1].messages == len(plan.turns.chat.messages)
        self.sent = [*([Sent(finished.system, "system")] if finished.system else []), *finished.sent]
        self.warnings = [
            *plan.ranking.warnings,
            *plan.history.warnings,
            *self._warnings(),
            *finished.warnings,
        ]
        self.allocation = self._allocation(finished)

    @cached_property
    def entries(self) -> list[Entry]:
        tokenizer = self._plan.limits.tokenizer
        return entries(self._plan, {its.message.position: its.message.tokens(tokenizer) for its in self.sent})

    @cached_property
    def slots(self) -> list[SlotUse]:
        listed = [slot.name for slot in self.profile.slots]
        plan = self._plan
        return [
            SlotUse(
                name,
                plan.division.claim(name).share,
                max(plan.allowances[name], self._used[name]),
                self._offered(name),
                self._used[name],
                limit_of(name, plan),
            )
            for name in dict.fromkeys([*listed, *plan.allowances])
            if name in listed or self._offered(name)
        ]

    @property
    def limits(self) -> dict[str, SlotLimit | None]:
        """Each slot's limit, without the counting that `slots` takes."""
        return {name: limit_of(name, self._plan) for name in self._plan.allowances}

    @property
    def offered_tokens(self) -> int:
        return sum(slot.offered for slot in self.slots)

    @property
    def advice(self) -> Verdict:
        offered = {slot.name: slot.offered for slot in self.slots}
        cut_pays = any(cut.limit == "history_tokens" for cut in self.cuts)
        return verdict_on(offered, self.window, self.profile.sensitivity, cut_pays=cut_pays)

    @property
    def keywords_kept(self) -> list[str]:
        return list(self._keywords[0])

    @property
    def keywords_lost(self) -> list[str]:
        """Those of the dropped turns that the summary does not hold."""
        return list(self._keywords[1])

    def lost(self, passages: Iterable[str]) -> list[str]:
        return [passage for passage in passages if _squeezed(passage) not in self._sent]

    def absent(self, passages: Iterable[str]) -> list[str]:
        return [passage for passage in passages if _squeezed(passage) not in self._given]

    def _allocation(self, finished: Assembled) -> Allocation:
        plan, used = self._plan, sum(self._used.values())
        messages = [its.message for its in finished.sent]
        chat_format, profile = plan.request.chat_format, plan.limits.profile
        moves = next((n for n, its in enumerate(finished.sent) if its.moves), 0)
        origin = Origin(
            profile.name,
            profile.version,
            used,
            changed=bool(plan.repeats or plan.attachments_left_out) or any(self.limits.values()),
            cut=self.cut_now,
            prompt_cache=profile.prompt_cache,
            moving=mark_of(messages[moves].text) if moves else 0,
        )
        return Allocation(
            messages=Messages(chat_format.write(messages), origin),
            system=chat_format.write_system(finished.system),
            budget=plan.limits.budget,
            used_tokens=used,
            effective_fill=used / plan.limits.window,
            over_budget=used > plan.limits.budget,
            estimated=not plan.limits.tokenizer.exact or any(m.has("media") for m in messages if m.detail),
            warnings=[warning.english for warning in self.warnings],
            _decide=lambda: [entry.decision for entry in self.entries],
        )

    def _warnings(self) -> Iterator[Phrase]:
        plan, used = self._plan, sum(self._used.values())
        if used > plan.limits.budget:
            yield OVER_BUDGET(tokens=used, excess=used - plan.limits.budget)
        if any(index in plan.edits for index in plan.turns.input_messages):
            yield INPUT_SHORTENED()
        if left_out := plan.attachments_left_out:
            yield ATTACHMENTS_LEFT_OUT(count=len(left_out))
        if unpaired := plan.turns.chat.unpaired:
            yield UNPAIRED(count=len(unpaired))
        if ignored := plan.request.ignored:
            yield IGNORED(keys=", ".join(map(repr, ignored)))
        if changed := {*plan.history.dropped, *plan.history.edits}:
            yield HISTORY_CUT(count=len(changed))
            if any(plan.turns.indexes[n][0] in changed for n in plan.walk.bounds.task):
                yield TASK_CUT()

    def _offered(self, slot: str) -> int:
        decisions = [entry.decision for entry in self.entries if entry.decision.slot == slot]
        if all(d.outcome == "admitted" and d.tokens_after == d.tokens_before for d in decisions):
            return self._used[slot]
        count = self._plan.limits.tokenizer.count
        items = [item.whole for item in self._plan.request.items if item.slot == slot]
        messages = sum(decision.tokens_before for decision in decisions) - sum(map(count, items))
        block = MESSAGE_FRAMING + count(SEPARATOR.join(items)) if items else 0
        return messages + block + (REPLY_FRAMING if slot == "user" else 0)

    @cached_property
    def _keywords(self) -> tuple[list[str], list[str]]:
        history = self._plan.history
        return _kept_and_lost(history.transcript(), self.summary + history.working_set.text)

    @cached_property
    def _sent(self) -> str:
        return self._text_of([its.message for its in self.sent], [])

    @cached_property
    def _given(self) -> str:
        request = self._plan.request
        messages = [request.system, *request.messages] if request.system else request.messages
        return self._text_of(messages, [item.whole for item in request.items])

    def _text_of(self, messages: list[Message], items: list[str]) -> str:
        return _squeezed("".join([*(m.text for m in messages), *items, self._plan.request.tools.text]))


@cached(LRUCache(500_000, lambda found: 10 + sum(map(len, found))), lambda *key: hash(key), Lock())
def _kept_and_lost(dropped: DroppedTranscript, summary: str) -> tuple[list[str], list[str]]:
    kept, lost, mentioned = list[str](), list[str](), Mentions(summary)
    for keyword in dropped.keywords():
        (kept if keyword.text in mentioned else lost).append(keyword.text)
    return kept, lost


def _squeezed(text: str) -> str:
    return unicodedata.normalize("NFC", "".join(text.split()))
