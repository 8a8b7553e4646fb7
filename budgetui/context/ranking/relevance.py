"""The built-in ranking: how much each document, and each sentence in it, bears on a question.

Documents are scored by BM25 and by whether the question names their title. A second pass follows the names
in the best sentences to other documents, because the second step of a two-step question often shares no
word with the question itself.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from heapq import nlargest
from itertools import accumulate, chain, islice, pairwise, repeat
from math import fsum, log, sqrt
from operator import add
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from budgetui.context.ranking.documents import Document, content_key
from budgetui.context.text.names import names_in
from budgetui.context.text.search_terms import is_caseless, terms
from budgetui.context.text.sentences import LONGEST
from budgetui.limits import limits

BM25_K1 = 1.2
BM25_B = 0.75
TITLE_NAMED = 0.8
# A sentence is about its document's subject even where it says only "it".
TITLE_IMPLIED = 0.8
SENTENCE_MATCH = 0.6
OPENING = 0.3
OPENING_IF_NAMED = 0.2
LENGTH_PENALTY = 0.1
SHORT_SENTENCE = 40

LEADS = 4
LEAD_DECAY = 0.7
LINK_TITLE = 0.5
LINK_WITHOUT_TITLE = 0.7
LINKED_DOCUMENT = 0.9
MATCHED_AND_LINKED = 0.3
LINKED_SENTENCE = 0.3
BRIDGE = 0.2
OUTSIDE_SCORE = 2.0

_HALVINGS = [2.0**n for n in range(21)]
_LENGTH_PENALTIES = [LENGTH_PENALTY * log(max(length, SHORT_SENTENCE)) for length in range(LONGEST + 1)]

Weights = dict[str, float]


@dataclass(frozen=True)
class Relevance:
    """`score` is 1 for the best document and 0 for one with no bearing. `sentences` are only for ordering."""

    score: float
    sentences: list[float]


def _size(found: list[Relevance]) -> int:
    return sum(5 + len(its.sentences) for its in found)


# Room for the largest request, or the editor would rank a large sample again on every move of a slider.
@cached(LRUCache(limits.sample_bytes, _size), content_key, Lock())
def relevance(query: str, documents: Sequence[Document], given: Sequence[float | None]) -> list[Relevance]:
    """A given score replaces a document's own. Its sentences are still told apart by the query."""
    index = _Index(documents)
    asked = index.weights(terms(query))
    named = index.titles_in(set(asked))
    own = _scaled(
        [a + TITLE_NAMED * b for a, b in zip(_scaled(index.documents_by(asked)), named, strict=True)]
    )
    outside = _within_one(given)
    matched = [a if b is None else b for a, b in zip(own, outside, strict=True)]
    halvings = list(chain.from_iterable(map(_halvings, index.sizes)))
    worth = [
        SENTENCE_MATCH * match + OPENING / halving
        for match, halving in zip(_scaled(index.sentences_by(asked)), halvings, strict=True)
    ]
    links = _Links(index, asked, list(map(add, index.spread(matched), worth)))
    overall = [
        max(match, LINKED_DOCUMENT * link) + MATCHED_AND_LINKED * min(match, link)
        for match, link in zip(matched, links.documents, strict=True)
    ]
    base = [a if b is None else OUTSIDE_SCORE * b for a, b in zip(overall, outside, strict=True)]
    openings = [OPENING_IF_NAMED * max(pair) for pair in zip(named, links.named, strict=True)]
    spans = chain.from_iterable(document.spans for document in documents)
    sentences = [
        whole + its + linked + opening / halving - _LENGTH_PENALTIES[end - start]
        for whole, its, linked, opening, halving, (start, end) in zip(
            index.spread(base), worth, links.worth(), index.spread(openings), halvings, spans, strict=True
        )
    ]
    by_document = [sentences[start:end] for start, end in pairwise(index.starts)]
    scores = [a if b is None else b for a, b in zip(_scaled(overall), given, strict=True)]
    return list(map(Relevance, scores, by_document))


def _halvings(sentences: int) -> Iterator[float]:
    """Each sentence is half as much an opening as the one before it."""
    return islice(chain(_HALVINGS, repeat(_HALVINGS[-1])), sentences)


def _scaled(scores: list[float]) -> list[float]:
    best = max(scores, default=0) or 1
    return [score / best for score in scores]


def _within_one(given: Sequence[float | None]) -> list[float | None]:
    """Scores on any scale, spread over 0 to 1 so that they can be weighed against a sentence's own."""
    known = [score for score in given if score is not None]
    low, high = min(known, default=0), max(known, default=0)
    return [
        None if s is None else (s / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 1
        for s in given
    ]


def _larger(so_far: list[float], scores: list[float], weight: float) -> list[float]:
    return [b if (b := weight * score) > a else a for a, score in zip(so_far, scores, strict=True)]


class _Holders(NamedTuple):
    """Where a term is. A sentence states it or, where its document's title has it too, restates it."""

    documents: list[int]
    titled: list[int]
    stating: list[int]
    restating: list[int]


class _Index:
    """Sentences are numbered across all documents; `starts` gives each document's first."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.sizes = [len(document.spans) for document in documents]
        self.starts = [0, *accumulate(self.sizes)]
        self._frequencies = [document.frequencies for document in documents]
        self._holders: dict[str, _Holders] = {}
        self.in_titles = {term for document in documents for term in document.name_terms}
        counts = Counter(chain.from_iterable(its.keys() & self.in_titles for its in self._frequencies))
        rarities = {term: self.rarity(count) for term, count in counts.items()}
        self.titles = [{t: rarities[t] for t in its.name_terms if t in rarities} for its in documents]
        lengths = [document.length for document in documents]
        average = sum(lengths) / len(lengths) or 1
        self._saturation = [BM25_K1 * (1 - BM25_B + BM25_B * length / average) for length in lengths]

    def place(self, sentence: int) -> tuple[int, int]:
        """Its document, and its number there."""
        return (d := bisect(self.starts, sentence) - 1), sentence - self.starts[d]

    def spread(self, by_document: Iterable[float]) -> Iterator[float]:
        """Each document's value, for each of its sentences."""
        return chain.from_iterable(map(repeat, by_document, self.sizes))

    def holders(self, term: str) -> _Holders:
        if term not in self._holders:
            found = _Holders([d for d, its in enumerate(self._frequencies) if term in its], [], [], [])
            for d in found.documents:
                document, start, sentences = self.documents[d], self.starts[d], found.stating
                if term in document.title_terms:
                    found.titled.append(d)
                    sentences = found.restating
                for n in document.sentences_with(term):
                    sentences.append(start + n)
            self._holders[term] = found
        return self._holders[term]

    def weights(self, wanted: Sequence[str], least_holders: int = 1) -> Weights:
        counts = {term: len(self.holders(term).documents) for term in wanted}
        return {term: self.rarity(count) for term, count in counts.items() if count >= least_holders}

    def rarity(self, holders: int) -> float:
        return log(1 + (len(self.documents) - holders + 0.5) / (holders + 0.5))

    def documents_by(self, weights: Weights) -> list[float]:
        # fsum gives the same total in any order, so documents that match alike score alike.
        parts: list[list[float]] = [[] for _ in self.documents]
        for term, weight in weights.items():
            for d in self.holders(term).documents:
                found = self._frequencies[d][term]
                parts[d].append(weight * found / (found + self._saturation[d]))
        return list(map(fsum, parts))

    def sentences_by(self, weights: Weights) -> list[float]:
        implied: list[list[float]] = [[] for _ in self.documents]
        stated = defaultdict(list)
        for term, weight in weights.items():
            holders = self.holders(term)
            for d in holders.titled:
                implied[d].append(weight)
            for sentence in holders.stating:
                stated[sentence].append(weight)
            for sentence in holders.restating:
                stated[sentence].append(weight * (1 - TITLE_IMPLIED))
        scores = list(self.spread([TITLE_IMPLIED * its for its in map(fsum, implied)]))
        for sentence, parts in stated.items():
            scores[sentence] += fsum(parts)
        return scores

    def titles_in(self, said: Set[str]) -> list[float]:
        """How fully each title is among these terms. Squared, since half a name is usually another name."""
        return [
            0.0
            if said.isdisjoint(title)
            else (sum([weight for term, weight in title.items() if term in said]) / sum(title.values())) ** 2
            for title in self.titles
        ]


class _Links:
    """What the names in the best sentences lead to."""

    def __init__(self, index: _Index, asked: Weights, first_pass: list[float]) -> None:
        self._index = index
        self._asked = asked
        self.documents = [0.0] * len(index.documents)
        self.named = [0.0] * len(index.documents)
        self._sentences = [0.0] * len(first_pass)
        self._bridges: dict[int, float] = {}
        leads = nlargest(LEADS, range(len(first_pass)), key=first_pass.__getitem__) if asked else []
        for place, lead in enumerate(leads):
            self._follow(lead, LEAD_DECAY**place * first_pass[lead] / (first_pass[leads[0]] or 1))

    def worth(self) -> list[float]:
        """Of each sentence."""
        worth = [LINKED_SENTENCE * its for its in self._sentences]
        for lead, its in self._bridges.items():
            worth[lead] += BRIDGE * its
        return worth

    def _follow(self, lead: int, weight: float) -> None:
        index = self._index
        source, n = index.place(lead)
        document = index.documents[source]
        said = {*document.title_terms, *document.sentence_terms[n]}
        sentence = document.text[slice(*document.spans[n])]
        found = document.title_terms + terms(" ".join(sentence[a:b] for a, b in names_in(sentence)))
        found += sorted(term for term in said & index.in_titles if is_caseless(term))
        names = index.weights([term for term in found if term not in self._asked], least_holders=2)
        unanswered = {term: its for term, its in self._asked.items() if term not in said}

        named = [
            share if title != index.titles[source] and not names.keys().isdisjoint(title) else 0
            for share, title in zip(index.titles_in(said), index.titles, strict=True)
        ]
        mentions = index.documents_by(names)
        mentions[source] = 0
        linked = _scaled([a + LINK_TITLE * b for a, b in zip(_scaled(mentions), named, strict=True)])
        linked = [
            a * (LINK_WITHOUT_TITLE + (1 - LINK_WITHOUT_TITLE) * b)
            for a, b in zip(linked, named, strict=True)
        ]
        elsewhere = index.sentences_by(names | unanswered)
        elsewhere[index.starts[source] : index.starts[source + 1]] = [0.0] * index.sizes[source]

        # Scaling hides how little a name that is everywhere says, so the rarest one sets the weight.
        telling = sqrt(max(names.values()) / index.rarity(2)) if names else 0
        self.documents = _larger(self.documents, linked, weight * telling)
        self.named = _larger(self.named, named, weight)
        self._sentences = _larger(self._sentences, _scaled(elsewhere), weight)
        self._bridges[lead] = weight * max(named)
