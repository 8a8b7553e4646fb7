"""Choosing the sentences of several items that are worth most for their tokens."""

from collections.abc import Sequence

from budgetui.catalog.tokenizers import Tokenizer
from budgetui.context.allocation import Span
from budgetui.context.ranking import Ranked

SHORTEST_SENTENCE = 3


def best_sentences(
    entries: Sequence[Ranked], room: int, tokenizer: Tokenizer
) -> tuple[dict[Ranked, list[Span]], int]:
    """The spans to keep of each item, and the room left."""
    candidates = [
        (-worth, place, n)
        for place, entry in enumerate(entries)
        for n, worth in enumerate(entry.relevance.sentences)
    ]
    taken: dict[Ranked, set[int]] = {}
    for _, place, n in sorted(candidates):
        if room < SHORTEST_SENTENCE:
            break
        entry = entries[place]
        if (cost := _cost(entry, n, taken.get(entry, set()), tokenizer)) <= room:
            room -= cost
            taken.setdefault(entry, set()).add(n)
    return {entry: [entry.document.spans[n] for n in its] for entry, its in taken.items()}, room


def _cost(entry: Ranked, n: int, taken: set[int], tokenizer: Tokenizer) -> int:
    """The sentence, the marks of any gaps that it opens or closes, and the title if it is the item's first."""
    spans = entry.document.spans
    start, end = spans[n]
    gaps = sum(0 <= side < len(spans) and side not in taken for side in (n - 1, n + 1))
    opening = -1 if taken else tokenizer.count(entry.item.heading)
    return tokenizer.count(entry.item.text[max(0, start - 1) : end]) + gaps + opening
