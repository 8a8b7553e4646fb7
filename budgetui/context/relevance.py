from collections.abc import Sequence
from dataclasses import dataclass
from math import log

from budgetui.context.documents import Document
from budgetui.context.terms import terms


@dataclass(frozen=True)
class Relevance:
    score: float
    sentences: list[float]


def relevance(query: str, documents: Sequence[Document], given: Sequence[float | None]) -> list[Relevance]:
    wanted = dict.fromkeys(terms(query))
    weight = {
        t: log(1 + len(documents) / n) for t in wanted if (n := sum(t in d.frequencies for d in documents))
    }
    scores = [sum(w for t, w in weight.items() if t in d.frequencies) for d in documents]
    top = max(scores) or 1
    scores = [s / top if g is None else g for s, g in zip(scores, given, strict=True)]
    return [
        Relevance(
            s, [s + sum(w for t, w in weight.items() if t in sentence) / top for sentence in d.sentence_terms]
        )
        for d, s in zip(documents, scores, strict=True)
    ]
