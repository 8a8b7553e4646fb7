"""The built-in ranking: how much each document, and each sentence in it, bears on a question.

Documents are scored by BM25 and by whether the question names their title. A second pass follows the names
in the best sentences to other documents, because the second step of a two-step question often shares no
word with the question itself.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain
from math import fsum, log, sqrt
from threading import Lock

from cachetools import LRUCache, cached

from budgetui.context.ranking.documents import Document, content_key
from budgetui.context.text.names import names_in
from budgetui.context.text.search_terms import is_caseless, terms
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
    named = index.titles_in(asked.keys())
    own = _scaled(
        [a + TITLE_NAMED * b for a, b in zip(_scaled(index.documents_by(asked)), named, strict=True)]
    )
    outside = _within_one(given)
    matched = [a if b is None else b for a, b in zip(own, outside, strict=True)]
    worth = [
        SENTENCE_MATCH * match + OPENING / 2 ** min(n, 20)
        for match, (_, n) in zip(_scaled(index.sentences_by(asked)), index.places, strict=True)
    ]
    links = _Links(index, asked, [matched[d] + its for its, (d, _) in zip(worth, index.places, strict=True)])
    overall = [
        max(match, LINKED_DOCUMENT * link) + MATCHED_AND_LINKED * min(match, link)
        for match, link in zip(matched, links.documents, strict=True)
    ]
    base = [a if b is None else OUTSIDE_SCORE * b for a, b in zip(overall, outside, strict=True)]
    by_document: list[list[float]] = [[] for _ in documents]
    for s, (d, n) in enumerate(index.places):
        start, end = documents[d].spans[n]
        opening = OPENING_IF_NAMED * max(named[d], links.named[d]) / 2 ** min(n, 20)
        length = LENGTH_PENALTY * log(max(end - start, SHORT_SENTENCE))
        by_document[d].append(base[d] + worth[s] + links.worth(s) + opening - length)
    scores = [a if b is None else b for a, b in zip(_scaled(overall), given, strict=True)]
    return list(map(Relevance, scores, by_document))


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


class _Index:
    """Sentences are numbered across all documents; `places` gives each one's document and place in it."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.places = [(d, n) for d, document in enumerate(documents) for n in range(len(document.spans))]
        self.holders = Counter(chain.from_iterable(document.frequencies for document in documents))
        self.titles = [self.weights(document.name_terms) for document in documents]
        self.in_titles = {term for title in self.titles for term in title}
        lengths = [document.frequencies.total() for document in documents]
        average = sum(lengths) / len(lengths) or 1
        self._saturation = [BM25_K1 * (1 - BM25_B + BM25_B * length / average) for length in lengths]

    def weights(self, wanted: Sequence[str]) -> Weights:
        return {term: self.rarity(n) for term in wanted if (n := self.holders[term])}

    def rarity(self, holders: int) -> float:
        return log(1 + (len(self.documents) - holders + 0.5) / (holders + 0.5))

    def documents_by(self, weights: Weights) -> list[float]:
        # A set's order differs between processes, and only fsum gives the same total in any order.
        scores = []
        for document, saturation in zip(self.documents, self._saturation, strict=True):
            found = document.frequencies
            scores.append(
                fsum(weights[t] * found[t] / (found[t] + saturation) for t in weights.keys() & found.keys())
            )
        return scores

    def sentences_by(self, weights: Weights) -> list[float]:
        scores: list[float] = []
        wanted = set(weights)
        for document in self.documents:
            if not (present := wanted & document.frequencies.keys()):
                scores += [0.0] * len(document.spans)
                continue
            in_title = present.intersection(document.title_terms)
            implied = TITLE_IMPLIED * fsum(weights[term] for term in in_title)
            stated = {t: weights[t] * (1 - TITLE_IMPLIED * (t in in_title)) for t in present}.__getitem__
            scores += [
                implied + fsum(map(stated, found)) if found else implied
                for found in map(present.intersection, document.sentence_terms)
            ]
        return scores

    def titles_in(self, said: Collection[str]) -> list[float]:
        """How fully each title is among these terms. Squared, since half a name is usually another name."""
        return [
            (sum(weight for term, weight in title.items() if term in said) / (sum(title.values()) or 1)) ** 2
            for title in self.titles
        ]


class _Links:
    """What the names in the best sentences lead to."""

    def __init__(self, index: _Index, asked: Weights, first_pass: list[float]) -> None:
        self._index = index
        self._asked = asked
        self.documents = [0.0] * len(index.documents)
        self.named = [0.0] * len(index.documents)
        self._sentences = [0.0] * len(index.places)
        self._bridges: dict[int, float] = {}
        leads = nlargest(LEADS, range(len(first_pass)), key=first_pass.__getitem__) if asked else []
        for place, lead in enumerate(leads):
            self._follow(lead, LEAD_DECAY**place * first_pass[lead] / (first_pass[leads[0]] or 1))

    def worth(self, sentence: int) -> float:
        return LINKED_SENTENCE * self._sentences[sentence] + BRIDGE * self._bridges.get(sentence, 0)

    def _follow(self, lead: int, weight: float) -> None:
        index = self._index
        source, n = index.places[lead]
        document = index.documents[source]
        said = {*document.title_terms, *document.sentence_terms[n]}
        sentence = document.text[slice(*document.spans[n])]
        found = document.title_terms + terms(" ".join(sentence[a:b] for a, b in names_in(sentence)))
        found += sorted(term for term in said & index.in_titles if is_caseless(term))
        names = index.weights([term for term in found if term not in self._asked and index.holders[term] > 1])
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
        elsewhere = zip(index.sentences_by(names | unanswered), index.places, strict=True)

        # Scaling hides how little a name that is everywhere says, so the rarest one sets the weight.
        telling = sqrt(max(names.values()) / index.rarity(2)) if names else 0
        self.documents = _larger(self.documents, linked, weight * telling)
        self.named = _larger(self.named, named, weight)
        self._sentences = _larger(
            self._sentences, _scaled([score * (d != source) for score, (d, _) in elsewhere]), weight
        )
        self._bridges[lead] = weight * max(named)
