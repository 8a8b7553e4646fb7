"""Bringing back the dropped passages that match the input."""

from array import array
from bisect import bisect
from collections import Counter
from collections.abc import Collection, Sequence
from heapq import nlargest
from itertools import accumulate, chain
from math import fsum, log
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from budgetui.catalog.tokenizers import Tokenizer
from budgetui.context.history.summary import Summary, remembered
from budgetui.context.history.transcript import DroppedTranscript
from budgetui.context.messages.form import RECALLED_HEADING
from budgetui.context.ranking.compression import best_sentences
from budgetui.context.ranking.documents import Document, document
from budgetui.context.ranking.relevance import Relevance, relevance
from budgetui.context.text.cuts import joined
from budgetui.context.text.search_terms import terms

# Ranking reads every sentence, so a long chat's passages first compete on their words alone. At least this
# many are ranked, and enough of them to fill the room twice.
LEAST_RANKED = 150
CHARACTERS_A_TOKEN = 4
# Where only a few passages may come back, none is far below the best.
LEAST_SCORE = 0.25
# People answer over several turns, and seldom repeat the question's words. So where there is room, a passage
# gains this much of the score of the passage beside it, and of the one beyond.
FROM_NEIGHBOURS = (0.3, 0.15)
# A user's message of up to this many characters says what the replies to it are about.
LONGEST_TOPIC = 200
TERMS_KEPT = 4_000_000

Matches = dict[int, tuple[Document, list[float]]]
"""By passage, with the worth of each of its sentences."""


class _Index(NamedTuple):
    topics: list[str]
    """The title of each passage."""
    terms: dict[int, Sequence[int]]
    """By passage. Of those that are alike, only the newest."""


@remembered
def recall(
    transcript: DroppedTranscript, query: str, tokens: int, tokenizer: Tokenizer, most: int | None
) -> Summary:
    """The best sentences of the matching passages, in the chat's order. With no match, no text."""

    matches = _best(transcript, query, most) if most else _all_near(transcript, query, tokens)
    room = tokens - tokenizer.count(RECALLED_HEADING)
    while matches and room > 0:
        recalled = _written(transcript, matches, room, tokenizer)
        if (excess := tokenizer.count(recalled.text) - tokens) <= 0:
            return recalled
        room -= excess + tokens // 100
    return Summary("", {})


def _best(transcript: DroppedTranscript, query: str, most: int) -> Matches:
    index = _index_of(transcript)
    ranked = _ranked(transcript, index, query, _candidates(index, query)[:LEAST_RANKED])
    best = nlargest(most, ranked.items(), key=lambda pair: pair[1][1].score)
    return {n: (text, its.sentences) for n, (text, its) in best if its.score >= LEAST_SCORE}


def _all_near(transcript: DroppedTranscript, query: str, tokens: int) -> Matches:
    """Every passage that matches, and those around it."""
    index = _index_of(transcript)
    candidates = _candidates(index, query)
    lengths = list(accumulate(len(transcript.texts[n]) for n in candidates))
    best = candidates[: max(LEAST_RANKED, bisect(lengths, 2 * tokens * CHARACTERS_A_TOKEN))]
    around = {n + step for n in best[: len(best) // 4] for step in (-2, -1, 1, 2)}.intersection(candidates)
    ranked, matches = _ranked(transcript, index, query, {*best, *around}), {}
    for n, (text, its) in ranked.items():
        shares = [(n + side * far, share) for far, share in enumerate(FROM_NEIGHBOURS, 1) for side in (-1, 1)]
        gain = max([share * ranked[near][1].score for near, share in shares if near in ranked], default=0)
        if its.score or gain:
            matches[n] = text, [worth + gain for worth in its.sentences]
    return matches


def _ranked(
    transcript: DroppedTranscript, index: _Index, query: str, places: Collection[int]
) -> dict[int, tuple[Document, Relevance]]:
    documents = {n: document(index.topics[n], transcript.texts[n]) for n in sorted(places)}
    found = relevance(query, list(documents.values()), [None] * len(places)) if places else []
    return {n: (text, its) for (n, text), its in zip(documents.items(), found, strict=True)}


def _index_of(transcript: DroppedTranscript) -> _Index:
    topics, topic = [], ""
    for speaker, text in zip(transcript.speakers, transcript.texts, strict=True):
        topics.append(topic if speaker == "assistant" else "")
        if speaker == "user":
            topic = text if len(text) <= LONGEST_TOPIC else ""
    newest = {passage: n for n, passage in enumerate(zip(topics, transcript.texts, strict=True))}
    return _Index(topics, {n: _terms_of(*passage) for passage, n in newest.items()})


@cached(LRUCache(TERMS_KEPT, lambda its: 20 + len(its)), lambda *key: hash(key), Lock())
def _terms_of(topic: str, text: str) -> Sequence[int]:
    """Every search reads every passage's terms. As hashes, a chat's fit where its documents would not."""
    return array("q", map(hash, document(topic, text).frequencies))


def _candidates(index: _Index, query: str) -> list[int]:
    """The passages by their rare words in the query, best first."""
    asked = set(map(hash, terms(query)))
    found = {n: asked.intersection(its) for n, its in index.terms.items()}
    holders = Counter(chain.from_iterable(found.values()))
    rarity = {term: log(1 + len(found) / count) for term, count in holders.items()}
    return sorted(found, key=lambda n: (fsum(map(rarity.__getitem__, found[n])), n), reverse=True)


def _written(
    transcript: DroppedTranscript,
    matches: Matches,
    room: int,
    tokenizer: Tokenizer,
) -> Summary:
    labels = {n: f"\n{transcript.speakers[n]}: " for n in matches}
    chosen, _ = best_sentences([(labels[n], *its) for n, its in matches.items()], room, tokenizer)
    spans = {n: its for n, its in sorted(zip(matches, chosen, strict=True)) if its}
    lines = [labels[n] + joined(transcript.texts[n], its).text for n, its in spans.items()]
    quoted = transcript.in_messages((n, span) for n, its in spans.items() for span in its)
    return Summary(RECALLED_HEADING + "".join(lines) if lines else "", quoted)
