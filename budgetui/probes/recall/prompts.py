"""Which calls a probe makes, and the prompt of each. The same design always gives the same prompts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from budgetui.probes.recall import filler
from budgetui.probes.recall.needles import Needle, make_needle

_FRAME = {
    "en": "Read this text, then answer the question after it.\n\n{text}\n\n{question} Give only the number.",
    "ja": "次の文章を読み、そのあとの質問に答えてください。\n\n{text}\n\n{question}数字だけで答えてください。",
}
_SPACE = {"en": " ", "ja": ""}


class Cell(NamedTuple):
    fill: int  # percent of the window
    depth: int | None  # percent of the way through the text; None for the sizing call


@dataclass(frozen=True)
class Design:
    window: int
    fills: Sequence[int]
    depths: int
    repeats: int
    needle: str
    language: str
    seed: int
    sentences: Sequence[str] = ()  # the team's own filler, if any

    def cells(self) -> list[Cell]:
        """One for each call, in rounds, so that a run which stops early has covered every fill alike.

        The first is not scored: it shows how the provider's token count compares with ours.
        """
        depths = [round(100 * step / (self.depths - 1)) for step in range(self.depths)]
        one_round = [Cell(fill, depth) for depth in depths for fill in self.fills]
        return [Cell(min(self.fills), None), *one_round * self.repeats]

    def tokens(self, cell: Cell) -> int:
        return self.window * cell.fill // 100

    def prompt(self, number: int, cell: Cell, count: Callable[[str], float]) -> tuple[str, Needle]:
        random = Random(f"{self.seed}:{number}")
        needle = make_needle(self.needle, self.language, random)
        spots = [random.random() for _ in needle.distractors]
        frame, space = _FRAME[self.language], " " if self.sentences else _SPACE[self.language]
        planted = space.join([needle.fact, *needle.distractors])
        room = self.tokens(cell) - count(frame.format(text=planted, question=needle.question))
        text = list(_filling(self._filler(random), room, lambda sentence: count(space + sentence)))
        for spot, distractor in zip(spots, needle.distractors, strict=True):
            text.insert(round(spot * len(text)), distractor)
        text.insert(round((cell.depth or 0) / 100 * len(text)), needle.fact)
        return frame.format(text=space.join(text), question=needle.question), needle

    def _filler(self, random: Random) -> Iterator[str]:
        if self.sentences:
            return filler.borrowed(self.sentences, random)
        return filler.generated(self.language, random)


def _filling(sentences: Iterator[str], room: float, count: Callable[[str], float]) -> Iterator[str]:
    for sentence in sentences:
        room -= max(count(sentence), 1)
        if room < 0:
            return
        yield sentence
