"""A chat as turns: which messages are instructions, which are the input, and which are history."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import NamedTuple

from budgetui.context.messages.form import Message
from budgetui.context.progress import shared_length

Turn = list[int]
MESSAGES_BETWEEN_RESTS = 16


class _Rest(NamedTuple):
    """A place where no call is open, so that no later message can change the turns before it."""

    messages: int
    turns: int
    question: int | None
    exchange: int | None


class Chat:
    """Messages are named by their index. A turn's messages stay or go together.

    `instructions` are never dropped: system messages, and turns that hold compaction or state. `opening` is
    those that come before everything else. `unpaired` messages would make a provider refuse the request.
    """

    def __init__(self, messages: Sequence[Message], earlier: "Chat | None" = None) -> None:
        """It goes on from the `earlier` chat, as far as they have the same messages."""
        self.messages = messages
        self.unpaired: list[int] = []
        self.marked: list[int] = []
        """The messages that have a cache marker."""
        self.turns: list[Turn] = []
        self.question: int | None = None
        self._system: list[int] = []
        self._waiting: list[str | None] = []
        self._running: dict[str | None, int] = {}
        self._exchange: int | None = None
        self._staying: set[int] = set()
        self._rests = [_Rest(0, 0, None, None)]
        if earlier:
            self._take_up(earlier)
        for index in range(self._rests[-1].messages, len(messages)):
            if index - self._rests[-1].messages >= MESSAGES_BETWEEN_RESTS and self._is_at_rest():
                self._rests.append(_Rest(index, len(self.turns), self.question, self._exchange))
            self._add(index, messages[index])
        self.instructions = self._system
        self._join_unfinished()
        self.input = self._input()
        self.history = self._history()
        fixed = set(self.instructions)
        self.opening = list(range(next((n for n in range(len(messages)) if n not in fixed), len(messages))))

    def name(self, index: int) -> str:
        """The id of its decision, after its place in the caller's list."""
        origin, first = self.messages[index].origin, index
        while first and self.messages[first - 1].origin == origin:
            first -= 1
        if origin < 0:
            return "instructions"
        return f"message-{origin}" if first == index else f"message-{origin}.{index - first}"

    def turns_shared_with(self, other: "Chat") -> int:
        messages = shared_length(self.messages, other.messages)
        return min(
            shared_length(self.turns, other.turns), bisect_left(self.turns, messages, key=itemgetter(-1))
        )

    def _take_up(self, earlier: "Chat") -> None:
        shared = shared_length(self.messages, earlier.messages)
        self._rests = earlier._rests[: bisect_left(earlier._rests, shared, 1, key=attrgetter("messages"))]
        done, turns, self.question, self._exchange = self._rests[-1]
        self.turns = earlier.turns[:turns]
        self._system = [index for index in earlier._system if index < done]
        self.unpaired = [index for index in earlier.unpaired if index < done]
        self.marked = [index for index in earlier.marked if index < done]
        self._staying = {index for index in earlier._staying if index < done}

    def _is_at_rest(self) -> bool:
        may_go_on = (
            self.turns
            and (last := self.messages[self.turns[-1][-1]]).role == "assistant"
            and last.chat_format.splits_replies
        )
        return not (self._waiting or self._running or may_go_on)

    def _add(self, index: int, message: Message) -> None:
        if message.detail and message.has("marker"):
            self.marked.append(index)
        if message.role == "system":
            self._system.append(index)
        elif message.role == "tool":
            self._take_result(index, message)
        else:
            self._take(index, message)

    def _take(self, index: int, message: Message) -> None:
        if message.chat_format.splits_replies and self._continues_reply(message):
            self.turns[-1].append(index)
        else:
            if self._waiting:
                self.unpaired += self.turns.pop()
                self._waiting = []
            self.turns.append([index])
        if message.role == "user" and not message.is_note:
            self.question, self._exchange = index, None
        if message.detail is not None:
            self._waiting += message.ids("call")
            self._follow(index, message)

    def _continues_reply(self, message: Message) -> bool:
        return bool(self.turns) and message.role == self.messages[self.turns[-1][-1]].role == "assistant"

    def _take_result(self, index: int, message: Message) -> None:
        answered = message.ids("answer")
        if answered and all(call in self._waiting for call in answered):
            self.turns[-1].append(index)
            for call in answered:
                if call in self._waiting:
                    self._waiting.remove(call)
            if not self._waiting:
                self._exchange = index
        elif index == len(self.messages) - 1 or message.stays:
            # The newest message always stays, even one that answers nothing.
            self.turns.append([index])
        else:
            self.unpaired.append(index)
        self._follow(index, message)

    def _follow(self, index: int, message: Message) -> None:
        """A server tool's answer may come several messages after its call."""
        for part in message.parts:
            if part.kind == "server_call":
                self._running[part.id] = index
            elif part.kind == "server_answer" and part.id in self._running:
                self._join_from(self._running.pop(part.id))
            elif part.kind in ("compaction", "state"):
                self._staying.add(index)

    def _join_unfinished(self) -> None:
        since_question = [n for n in self._running.values() if self.question is None or n > self.question]
        if since_question:
            self._join_from(min(since_question))

    def _join_from(self, index: int) -> None:
        while len(self.turns) > 1 and self.turns[-2][-1] >= index:
            last = self.turns.pop()
            self.turns[-1] += last

    def _input(self) -> list[int]:
        wanted = {self.question, self._exchange, *(self.turns[-1] if self.turns else ())} - {None}
        found: list[int] = []
        for turn in reversed(self.turns):
            if not wanted:
                break
            if not wanted.isdisjoint(turn):
                found += turn
                wanted.difference_update(turn)
        return sorted(found)

    def _history(self) -> list[Turn]:
        in_input = set(self.input)
        turns = [turn for turn in self.turns if turn[0] not in in_input]
        if not self._staying:
            return turns
        staying = [index for turn in turns if not self._staying.isdisjoint(turn) for index in turn]
        self.instructions = sorted(self.instructions + staying)
        return [turn for turn in turns if self._staying.isdisjoint(turn)]
