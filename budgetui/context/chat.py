"""A chat as turns: which messages are instructions, which are the input, and which are history."""

from budgetui.context.allocation import Json
from budgetui.context.shapes import RESULT_ROLES, SYSTEM_ROLES

Turn = list[int]

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document")


class Chat:
    """Messages are named by their index. `unpaired` ones would make a provider refuse the request."""

    def __init__(self, messages: list[Json]) -> None:
        self.messages = messages
        self.instructions: list[int] = []
        self.unpaired: list[int] = []
        self.question: int | None = None
        self._exchange: Turn | None = None
        turns = self._turns()
        self.input = self._input(turns)
        self.history = [turn for turn in turns if turn[0] not in self.input]

    def _turns(self) -> list[Turn]:
        turns: list[Turn] = []
        waiting: list[object] = []
        for index, message in enumerate(self.messages):
            role = message["role"]
            bare = len(message) == 2 and type(message.get("content")) is str
            if role in SYSTEM_ROLES:
                self.instructions.append(index)
            elif (role in RESULT_ROLES or not bare) and (answered := _answered(message)):
                waiting = self._take_result(turns, index, answered, waiting)
            else:
                if waiting:
                    self.unpaired += turns.pop()
                turns.append([index])
                waiting = [] if bare else _called(message)
                if role == "user":
                    self.question, self._exchange = index, None
        return turns

    def _take_result(
        self, turns: list[Turn], index: int, answered: list[object], waiting: list[object]
    ) -> list[object]:
        if all(call in waiting for call in answered):
            turns[-1].append(index)
            for call in answered:
                if call in waiting:
                    waiting.remove(call)
            if not waiting:
                self._exchange = turns[-1]
        elif index == len(self.messages) - 1:
            # The newest message always stays, even one that answers nothing.
            turns.append([index])
        else:
            self.unpaired.append(index)
        return waiting

    def _input(self, turns: list[Turn]) -> list[int]:
        asked = [] if self.question is None else [self.question]
        return sorted({*asked, *(self._exchange or ()), *(turns[-1] if turns else ())})

    def is_anthropic(self) -> bool:
        return any(
            block["type"] in _ANTHROPIC_BLOCKS for message in self.messages for block in _blocks(message)
        )

    def is_openai(self) -> bool:
        return bool(self.instructions) or any(
            message.get("tool_calls") or any(block["type"] == "image_url" for block in _blocks(message))
            for message in self.messages
        )


def _blocks(message: Json) -> list[Json]:
    content = message.get("content")
    return content if isinstance(content, list) else []


def _called(message: Json) -> list[object]:
    calls = [*(message.get("tool_calls") or ()), *(b for b in _blocks(message) if b["type"] == "tool_use")]
    # OpenAI's older function calls have no id, and nor do their results.
    return [call.get("id") for call in calls] + ([None] if message.get("function_call") else [])


def _answered(message: Json) -> list[object]:
    if message["role"] in RESULT_ROLES:
        return [message.get("tool_call_id")]
    return [block.get("tool_use_id") for block in _blocks(message) if block["type"] == "tool_result"]
