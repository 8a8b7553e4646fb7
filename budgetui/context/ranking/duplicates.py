"""Finding items that repeat an earlier one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from heapq import nsmallest
from itertools import chain, pairwise
from threading import Lock
from typing import NamedTuple
from zlib import crc32

from cachetools import LRUCache, cached

from budgetui.context.ranking.documents import Document, content_key
from budgetui.context.text.search_terms import terms

SIMILARITY = 0.8
SKETCH = 4
COMPARED = 10
PAIRS_KEPT = 400_000

_FIGURE = re.compile(r"\d+")


class _Print(NamedTuple):
    pairs: frozenset[int]
    sketch: list[int]
    figures: frozenset[str]


@cached(LRUCache(100_000, lambda found: 10 + len(found)), content_key, Lock())
def duplicates(query: str, documents: Sequence[Document]) -> dict[int, int]:
    """The index of each near-duplicate, with that of the earlier document that it repeats."""
    return _duplicates(set(terms(query)), documents)


def _duplicates(asked: set[str], documents: Sequence[Document]) -> dict[int, int]:
    prints = [_print(document) for document in documents]
    # Texts that share most of their pairs almost surely share one of the few that hash lowest.
    holders: dict[int, list[int]] = defaultdict(list)
    repeats = {}
    for n, mine in enumerate(prints):
        for other in sorted({other for pair in mine.sketch for other in holders[pair][-COMPARED:]}):
            if _alike(mine, prints[other]) and not _answers_more(documents[n], documents[other], asked):
                repeats[n] = other
                break
        else:
            for pair in mine.sketch:
                holders[pair].append(n)
    return repeats


@cached(LRUCache(PAIRS_KEPT, lambda its: 10 + len(its.pairs)), lambda its: hash(its.text), Lock())
def _print(document: Document) -> _Print:
    sequence = list(chain.from_iterable(document.sentence_terms))
    pairs = (
        map("".join, pairwise(sequence)) if len(sequence) > 20 else [" ".join(document.text.lower().split())]
    )
    hashes = frozenset(crc32(pair.encode(errors="replace")) for pair in pairs)
    return _Print(hashes, nsmallest(SKETCH, hashes), frozenset(_FIGURE.findall(document.text)))


def _alike(one: _Print, other: _Print) -> bool:
    # The same form filled in with other figures is another fact.
    if not (one.figures <= other.figures or other.figures <= one.figures):
        return False
    shared = len(one.pairs & other.pairs)
    return shared >= SIMILARITY * (len(one.pairs) + len(other.pairs) - shared)


def _answers_more(one: Document, other: Document, asked: set[str]) -> bool:
    return any(term not in other.frequencies for term in one.frequencies.keys() & asked)
