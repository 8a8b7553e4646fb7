"""A chat's turns, with what cutting needs to know of each. A turn is named by its number."""

from bisect import bisect, bisect_left
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import accumulate
from operator import attrgetter, itemgetter
from typing import Literal, NamedTuple

from budgetui.catalog.tokenizers import Tokenizer
from budgetui.context.history.tool_text import is_tool_output
from budgetui.context.messages.chat import Chat
from budgetui.context.messages.form import (
    RECALLED_HEADING,
    WORKING_SET_HEADING,
    Attachment,
    Message,
)
from budgetui.context.shortening import READABLE, Place, Shortener

Kind = Literal["user", "reply", "exchange", "note"]


class Attached(NamedTuple):
    turn: int
    place: Place
    attachment: Attachment
    tokens: int


class Turns:
    def __init__(
        self, chat: Chat, tokenizer: Tokenizer, earlier: "Turns | None" = None, *, finds_outputs: bool = False
    ) -> None:
        """`finds_outputs` looks for tool output that came back as user messages.

        The turns that it shares with `earlier` are not looked at again.
        """
        self.chat = chat
        self.tokenizer = tokenizer
        self.finds_outputs = finds_outputs
        self.indexes = turns = chat.turns
        self.input = self._beginning_at(chat.input)
        self.staying = self._staying()
        self.fixed = sorted({*chat.instructions, *(index for n in self.staying for index in turns[n])})
        """The messages that are never cut. Their tokens count as instructions, and not as their turn's."""
        self.input_messages = [index for index in chat.input if index not in self.fixed]
        self._instructions = [0, *accumulate(chat.messages[index].tokens(tokenizer) for index in self.fixed)]
        self.kinds: list[Kind] = []
        self.tokens: list[int] = []
        self.outputs: set[int] = set()
        self.attachments: list[Attached] = []
        self._said: list[int] = []
        if earlier:
            self._take_up(earlier)
        for turn in range(len(self.kinds), len(turns)):
            self._add(turn)
        self.before = [0, *accumulate(self.tokens)]
        """The tokens of all the turns before each."""

    def shared_with(self, other: "Turns") -> int:
        """How many turns they begin with that are alike in every way."""
        if (self.tokenizer, self.finds_outputs) != (other.tokenizer, other.finds_outputs):
            return 0
        return min([self.chat.turns_shared_with(other.chat), *(self.staying ^ other.staying)])

    def _take_up(self, earlier: "Turns") -> None:
        shared = self.shared_with(earlier)
        self.kinds, self.tokens = earlier.kinds[:shared], earlier.tokens[:shared]
        self._said = earlier._said[:shared]
        self.outputs = {n for n in earlier.outputs if n < shared}
        self.attachments = [its for its in earlier.attachments if its.turn < shared]

    def _add(self, turn: int) -> None:
        messages, indexes, kind = self.chat.messages, self.indexes[turn], self._kind(turn)
        may_be_output = self.finds_outputs and kind == "user" and self.kinds[-1:] == ["reply"]
        if may_be_output and is_tool_output(messages[self.indexes[turn - 1][-1]], messages[indexes[0]]):
            self.outputs.add(turn)
        self.kinds.append(kind)
        tokens = 0
        for index in () if turn in self.staying else indexes:
            tokens += messages[index].tokens(self.tokenizer)
            for n, part in enumerate(messages[index].detail or ()):
                if (its := part.attachment) and its.path:
                    self.attachments.append(Attached(turn, (index, n), its, part.tokens(self.tokenizer)))
        self.tokens.append(tokens)
        self._said.append(self._said_in(turn))

    def __len__(self) -> int:
        return len(self.indexes)

    def end(self, turn: int) -> int:
        """How many messages the request has in which this turn is the newest."""
        return self.indexes[turn + 1][0] if turn + 1 < len(self.indexes) else len(self.chat.messages)

    def instructions(self, turn: int) -> int:
        """Their tokens in the request in which this turn is the newest."""
        return self._instructions[bisect(self.fixed, self.end(turn) - 1)]

    def question_at(self, newest: int) -> int | None:
        """The user's last turn in the request that ends with this one."""
        asked = bisect(self._questions, newest)
        return self._questions[asked - 1] if asked else None

    def input_at(self, newest: int) -> set[int]:
        """The question, and the tool exchange that the request ends with."""
        if newest == len(self) - 1:
            return self.input
        return {n for n in (self.question_at(newest), newest) if n is not None}

    def requests_between(self, first: int, last: int) -> int:
        kinds = self.kinds[first : last + 1]
        return kinds.count("user") + kinds.count("exchange")

    def attached_between(self, first: int, last: int) -> list[Attached]:
        every, turn = self.attachments, attrgetter("turn")
        return every[bisect_left(every, first, key=turn) : bisect(every, last, key=turn)]

    def used_tools_by(self, newest: int) -> bool:
        return self._first_use_of_a_tool <= newest

    @property
    def uses_tools(self) -> bool:
        return self.used_tools_by(len(self) - 1)

    def is_work(self, turn: int) -> bool:
        """A tool call or its result, in whichever way the agent sends them."""
        return self.kinds[turn] == "exchange" or turn in self.outputs or turn + 1 in self.outputs

    def last_word_of_a_person(self, newest: int) -> int | None:
        asked = reversed(self._questions[: bisect(self._questions, newest)])
        return next((n for n in asked if n not in self.outputs), None)

    def recalled_between(self, first: int, last: int) -> int:
        """The tokens of earlier requests' recalled turns, where the caller kept those as history."""
        return sum([self.tokens[n] for n in self._recalled if first <= n <= last])

    def task(self, room: int, *, may_be_second: bool, after_items: bool) -> list[int]:
        """The first user message, and the last before any reply: agents often open with their surroundings.

        `after_items` says that the first may be the items of a result that was kept as history.
        """
        if "user" not in self.kinds:
            return []
        first = self.kinds.index("user")
        last = next((n - 1 for n in range(first, len(self)) if self.kinds[n] != "user"), first)
        if last == first or not (may_be_second or after_items):
            return [first]
        if self.tokens[first] + self.tokens[last] <= room:
            return [first, last]
        return [last if after_items else first]

    def messages(
        self, turn: int, thinking: bool = True, left_out: Collection[Place] = ()
    ) -> dict[int, Message]:
        """`left_out` is attachments."""
        messages = {index: self.chat.messages[index] for index in self.indexes[turn]}
        for index in messages if left_out else ():
            going = {n for n in range(len(messages[index].parts)) if (index, n) in left_out}
            messages[index] = messages[index].without_attachments(going)
        if thinking:
            return messages
        return {index: bare for index, its in messages.items() if (bare := its.without("thinking"))}

    def thinks(self, turn: int) -> bool:
        return any(self.chat.messages[index].has("thinking") for index in self.indexes[turn])

    def said(self, turns: Iterable[int]) -> int:
        """The tokens of the user's words in them, which can stand beside tool results."""
        return sum(map(self._said.__getitem__, turns))

    def _said_in(self, turn: int) -> int:
        match self.kinds[turn]:
            case "user" if turn not in self.outputs:
                return self.tokens[turn]
            case "note" if not self._opening(turn).startswith(WORKING_SET_HEADING):
                return self.tokens[turn]
            case "exchange":
                results = (message for message in self.messages(turn).values() if message.role == "tool")
                return sum(self.tokenizer.count(message.said) for message in results if message.said)
        return 0

    def shortener(self, turn: int, thinking: bool) -> Shortener:
        return Shortener(self.messages(turn, thinking), self.tokenizer)

    def least_input(self, inputs: set[int], room: int) -> int:
        """How small the input can get: by its tool results alone, where that is enough for the room."""
        messages = {index: message for n in sorted(inputs) for index, message in self.messages(n).items()}
        shortener = Shortener(messages, self.tokenizer)
        cleared = shortener.least_with_results_cleared()
        return cleared if cleared <= room else shortener.least(2 * READABLE)

    def _opening(self, turn: int) -> str:
        return self.chat.messages[self.indexes[turn][0]].text

    def _of_kind(self, wanted: Kind) -> list[int]:
        return [n for n, kind in enumerate(self.kinds) if kind == wanted] if wanted in self.kinds else []

    @cached_property
    def output_messages(self) -> set[int]:
        return {self.indexes[n][0] for n in self.outputs}

    @cached_property
    def _first_use_of_a_tool(self) -> int:
        return min([*self.outputs, self.kinds.index("exchange") if "exchange" in self.kinds else len(self)])

    @cached_property
    def _recalled(self) -> list[int]:
        return [n for n in self._of_kind("note") if self._opening(n).startswith(RECALLED_HEADING)]

    @cached_property
    def _questions(self) -> list[int]:
        return self._of_kind("user")

    def _beginning_at(self, indexes: Iterable[int]) -> set[int]:
        """The turns whose first message is one of these."""
        places = ((bisect(self.indexes, index, key=itemgetter(0)) - 1, index) for index in indexes)
        return {n for n, index in places if n >= 0 and self.indexes[n][0] == index}

    def _staying(self) -> set[int]:
        """A compaction's output is passed on whole, with the user's messages that it put before itself."""
        messages, fixed = self.chat.messages, self._beginning_at([*self.chat.instructions, *self.chat.input])
        staying = {n for n in fixed if any(messages[index].stays for index in self.indexes[n])}
        first = next((n for n in range(len(self)) if self._kind(n) != "user" or n in staying), None)
        if first in staying and any(messages[index].has("compaction") for index in self.indexes[first]):
            staying.update(range(first))
        return staying

    def _kind(self, turn: int) -> Kind:
        messages, indexes = self.chat.messages, self.indexes[turn]
        if (last := messages[indexes[-1]]).role == "user":
            return "note" if last.is_note else "user"
        has_results = last.role == "tool" or (
            len(indexes) > 1 and any(messages[i].role == "tool" for i in indexes)
        )
        return "exchange" if has_results else "reply"
