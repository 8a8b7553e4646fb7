"""Writing the finished request from a plan."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from budgetui.context.markers import with_markers_placed
from budgetui.context.messages.form import ADDED, REPLY_FRAMING, Message
from budgetui.context.messages.repairs import repair
from budgetui.context.plan import Plan, items_follow_history, system_tokens
from budgetui.context.ranking.shortlist import RERANKED_SLOTS
from budgetui.context.thinking import with_valid_thinking
from budgetui.context.token_limits import CHAT_SLOTS
from budgetui.phrases import Phrase


class Sent(NamedTuple):
    message: Message
    slot: str
    moves: bool = False
    """It was chosen for this input, so the next input's request will not repeat it in this place."""


@dataclass(frozen=True)
class Assembled:
    system: Message | None
    sent: list[Sent]
    used: dict[str, int]
    warnings: list[Phrase]
    fillers: int
    """The tokens of the messages added to put the roles in an order that the provider accepts."""


def assemble(plan: Plan) -> Assembled:
    request = plan.request
    system, added = request.system, _Added(plan)
    in_chat = list(added.items(["system"]))
    if in_chat and (system is not None or request.chat_format.separate_system):
        system, in_chat = request.chat_format.extended(system, plan.packing.blocks["system"].text), []
    own, warnings = with_valid_thinking(plan)
    in_order = _in_order(plan, own, in_chat, added)
    beside = system.markers if system else []
    marked = with_markers_placed(
        [(its.message, its.moves) for its in in_order],
        [request.messages[index] for index in plan.turns.chat.marked],
        beside,
        request.tools.markers,
        request.cache_control,
    )
    messages, repairs = repair(request.chat_format, marked, len(beside) + request.tools.markers)
    labels = {id(message): its for message, its in zip(marked, in_order, strict=True)}
    sent = [_labelled(plan, message, labels.get(id(message))) for message in messages]
    fillers = sum(
        m.tokens(plan.limits.tokenizer) for m in messages if m.position == ADDED and id(m) not in labels
    )
    return Assembled(system, sent, _used(plan, system, sent), warnings + repairs, fillers)


class _Added:
    """The messages that the allocator writes."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._format = plan.request.chat_format

    def items(self, slots: Iterable[str]) -> Iterator[Sent]:
        for slot in slots:
            if (
                (block := self._plan.packing.blocks.get(slot))
                and block.text
                and not self._plan.is_given_back(block, self._plan.messages.values())
            ):
                write = self._format.instruction if slot == "system" else self._format.user
                yield Sent(write(block.text), slot, moves=slot not in ("system", "history"))

    def note(self, text: str, moves: bool) -> list[Sent]:
        return [Sent(self._format.user(text), "history", moves)] if text else []


def _in_order(plan: Plan, own: dict[int, Message], instructions: list[Sent], added: _Added) -> list[Sent]:
    """Added text goes at the top, after the task, or just before the question: never inside a tool loop."""
    custom = [s.name for s in plan.limits.profile.slots if s.name not in (*CHAT_SLOTS, *RERANKED_SLOTS)]
    context = list(added.items([*RERANKED_SLOTS, *custom]))
    early, late = ([], context) if items_follow_history(plan.limits.profile, plan.turns) else (context, [])
    top = len(plan.turns.chat.opening)
    question = plan.turns.chat.question
    at_question = top if question is None else max(top, question)
    after_task = max([top, *(index + 1 for index in plan.history.task)])
    # Each is placed before the message with this index. Sorting keeps the order of those at one place.
    placed = [
        *((top, its) for its in [*instructions, *early, *added.items(["history"])]),
        *((after_task, its) for its in added.note(plan.history.summary.text, moves=False)),
        *((after_task, its) for its in added.note(plan.history.working_set.text, moves=False)),
        *((at_question, its) for its in [*late, *added.note(plan.history.recalled.text, moves=True)]),
        *(
            (len(plan.turns.chat.messages) if question is None else at_question, its)
            for its in added.items(["user"])
        ),
    ]
    slots = dict.fromkeys(plan.turns.input_messages, "user") | dict.fromkeys(plan.turns.fixed, "system")
    placed += [(index, Sent(message, slots.get(index, "history"))) for index, message in own.items()]
    return [its for _, its in sorted(placed, key=lambda pair: pair[0])]


def _labelled(plan: Plan, message: Message, before_repair: Sent | None) -> Sent:
    if before_repair:
        return before_repair if before_repair.message is message else before_repair._replace(message=message)
    if message.position == ADDED:
        return Sent(message, "user")
    is_input, is_fixed = message.position in plan.turns.input_messages, message.position in plan.turns.fixed
    return Sent(message, "system" if is_fixed else "user" if is_input else "history")


def _used(plan: Plan, system: Message | None, sent: list[Sent]) -> dict[str, int]:
    used = {slot.name: 0 for slot in plan.limits.slots}
    used["system"] = system_tokens(system, plan.limits.tokenizer) + plan.request.tools.tokens(
        plan.limits.tokenizer
    )
    used["user"] = REPLY_FRAMING
    for message, slot, _ in sent:
        used[slot] += message.tokens(plan.limits.tokenizer)
    return used
