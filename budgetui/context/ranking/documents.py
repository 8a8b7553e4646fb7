"""An item's text, split and indexed once however many requests and profiles it meets."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from threading import Lock

from cachetools import LRUCache, cached

from budgetui.catalog.tokenizers import Tokenizer
from budgetui.context.allocation import Span
from budgetui.context.text.search_terms import terms
from budgetui.context.text.sentences import sentences

CHARACTERS_KEPT = 2_000_000

_BRACKETS = re.compile(r"[(（][^()（）]*[)）]")


@dataclass(frozen=True, eq=False)
class Document:
    title: str
    text: str
    _tokens: dict[Tokenizer, list[int]] = field(default_factory=dict)
    _sentences: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def sentence_tokens(self, tokenizer: Tokenizer) -> list[int]:
        """Each with the character before it, since a leading space changes how a word is split."""
        if tokenizer not in self._tokens:
            self._tokens[tokenizer] = [tokenizer.measure(self.text[max(0, a - 1) : b]) for a, b in self.spans]
        return self._tokens[tokenizer]

    @cached_property
    def spans(self) -> list[Span]:
        return sentences(self.text)

    @cached_property
    def title_terms(self) -> list[str]:
        return terms(self.title)

    @cached_property
    def name_terms(self) -> list[str]:
        """What is in brackets tells a title from its namesakes, and nobody says it when naming the thing."""
        return terms(_BRACKETS.sub(" ", self.title))

    @cached_property
    def sentence_terms(self) -> list[list[str]]:
        return [terms(self.text[start:end]) for start, end in self.spans]

    @cached_property
    def frequencies(self) -> Counter[str]:
        return Counter(chain(self.title_terms, *self.sentence_terms))

    @cached_property
    def length(self) -> int:
        """In terms."""
        return self.frequencies.total()

    def sentences_with(self, term: str) -> tuple[int, ...]:
        """Ask only for its own terms, since each answer is kept."""
        if (found := self._sentences.get(term)) is None:
            found = tuple([n for n, its in enumerate(self.sentence_terms) if term in its])
            self._sentences[term] = found
        return found


@cached(LRUCache(CHARACTERS_KEPT, lambda its: 200 + len(its.title) + len(its.text)), lambda *key: key, Lock())
def document(title: str, text: str) -> Document:
    return Document(title, text)


def content_key(query: str, documents: Sequence[Document], given: object = None) -> int:
    """A cache key that holds none of the text."""
    return hash((query, repr(given), *((its.title, its.text) for its in documents)))
