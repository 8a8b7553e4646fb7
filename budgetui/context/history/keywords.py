"""What a summary must not lose: decisions, ids, dates, amounts, names and other numbers."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from heapq import merge
from itertools import chain, zip_longest
from math import sqrt
from threading import Lock
from typing import NamedTuple

import regex
from cachetools import LRUCache, cached

from budgetui.context.allocation import Span
from budgetui.context.text.names import names_in
from budgetui.context.text.search_terms import FUNCTION_WORDS
from budgetui.context.text.sentences import sentences

LONGEST_DECISION = 240
LONGEST_KEYWORD = 80
# A shorter text is searched about as quickly as a cache is asked.
SHORTEST_REMEMBERED = 2000
NAMES_KEPT = 300_000
WORDS_KEPT = 50_000

# Decisions and standing instructions. The first kind must begin a word, which also makes it quick to find.
_SPACED_CUE = re.compile(
    " (?:a(?:greed|pproved|lways |cordamos)|beschlossen|c(?:hose|onvenu)"
    "|d(?:[eé]ci(?:d|sion)|eadline|o not |on't ever)|entschied|from now on|go(?:ing)? with|i prefer"
    "|let's use|m(?:ust |ake sure)|never |remember that|settled on|vereinbart|w(?:ill|e'll) use)"
)
_OTHER_CUES = (
    *("決定", "決め", "合意", "ことにし", "ないでください", "必ず", "决定", "同意", "必须", "결정", "합의"),
    *("решил", "договорил", "ตัดสินใจ", "ตกลง", "قرر", "फैसला"),
)
_MONTH = r"(?:May|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)(?:\.|[a-z]{0,6}))"
_MONTH_ALONE = re.compile(
    "January|February|March|April|May|June|July|August|September|October|November|December"
)
_WORD = re.compile(r"[A-Za-z0-9]+")
_DIGIT = re.compile("[0-9０-９٠-٩۰-۹०-९๐-๙@]")
_ASCII_DIGITS = bytes.maketrans(b"123456789@", b"0" * 10)
_BEFORE = regex.compile(rf"(?r)(?:{_MONTH} |[$€£¥₹#]|[A-Za-z_][A-Za-z_.:/+-]{{0,60}})?")
_DATE = re.compile(
    rf"{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?(?:,? \d{{4}})?(?!\d)|{_MONTH} \d{{4}}"
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)? (?:of )?{_MONTH}(?:,? \d{{4}})?(?![a-z])"
    r"|(?:\d{1,4}[年月日時時时分년월일] ?){1,5}(?<! )"
    r"|[$€£¥₹]\d+(?:[.,]\d+)*[kKmM]?|\d+(?:[.,]\d+)*(?:[万億]?[%円元원]| ?(?:€|USD|EUR|dollars|euros))"
)
_TOKEN = re.compile(r"#?[\dA-Za-z_@]+(?:(?:[.:/+-]|,(?=\d{3}))[\dA-Za-z_@]+)*")
# One digit means nothing without the name that it ends, or the thing that it counts.
_NUMBERED = regex.compile(r"(?r)(?<=[\p{Ll},:] )\p{Lu}\p{L}{1,30} \d")
_COUNTED = re.compile(r"\d ?([^\W\d_]{1,12})")
_PLAIN_NUMBER = re.compile(r"\d{1,4}(?:\.\d+)?|\d \w+")
# Arguments are JSON, so a line break in them is a backslash and a letter.
_PATH_OR_WORD = re.compile(r"\\[nrt]|[\w/~@][\w./~@-]{3,200}", re.ASCII)
_FILE = re.compile(r".*/.*\w|[\w.-]+\.[a-z]{1,4}")
_WORD_OF_CODE = re.compile(r"\w[\w-]*\w", re.ASCII)
_SIGN_OF_CODE = re.compile(r"[_/.-]|[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]")
SHORTEST_NAME = 5
# A word with no sign of code may still be a name, such as a module's. Shorter ones are easy to guess.
SHORTEST_PLAIN_NAME = 8
PLAIN_WORTH = 0.5
# The first name in an earlier summary's list counts as six uses, and the hundredth as about half of one.
LISTED_WORTH = 60
PLACES_TO_HALF_WORTH = 10


class Keyword(NamedTuple):
    text: str
    source: int
    span: Span
    is_sentence: bool = False
    separator: int = 1
    """The tokens that set it apart in a summary."""


class Mentions:
    """Whether a text holds a keyword as such: "2014" does not mention 14."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._words = set(_WORD.findall(text))

    def __contains__(self, keyword: str) -> bool:
        return self._words.issuperset(_WORD.findall(keyword)) and keyword in self._text


def keywords(
    texts: Sequence[str],
    order: Sequence[int],
    *,
    for_decisions: Sequence[int],
    for_names: Sequence[int],
    lists: Sequence[int],
) -> Iterator[Keyword]:
    """Each keyword once, lazily. The kinds take turns, so that a flood of one cannot crowd out another.

    The numbers are places in `texts`. Those in `lists` are what earlier summaries listed.
    """
    numbers: list[Keyword] = []

    def found(find: Callable[[str], Iterator[Span]], sources: Sequence[int]) -> Iterator[Keyword]:
        seen = set()
        for source in sources:
            for start, end in _spans_in(texts[source], find):
                if (text := texts[source][start:end]) not in seen:
                    seen.add(text)
                    keyword = Keyword(
                        text, source, (start, end), find is _decisions, 4 if find is _decisions else 1
                    )
                    if find is _figures and _PLAIN_NUMBER.fullmatch(text):
                        numbers.append(keyword)
                    else:
                        yield keyword

    figures = found(_figures, order)
    decisions, names = found(_decisions, for_decisions), found(_names, for_names)
    listed = found(_listed, lists)
    rounds = zip_longest(listed, decisions, figures, figures, listed, names)
    yield from filter(None, chain.from_iterable(rounds))
    yield from numbers


def code_names(
    texts: Sequence[str], weights: Mapping[int, float], lists: Mapping[int, float]
) -> Iterator[Keyword]:
    """Files, functions and ids, which an agent copies from one step into a later one. The likeliest first.

    Each text that holds a name adds its weight to the name's, and a long name must earn its length. `lists`
    weighs what earlier summaries listed, where a name's place says how much it had been used.
    """
    found: dict[str, tuple[int, Mapping[str, int]]] = {}
    worth: dict[str, float] = {}
    for source, weight in weights.items():
        origin = source, _names_in_code(texts[source])
        for name in origin[1]:
            if name in worth:
                worth[name] += weight
            else:
                worth[name], found[name] = weight, origin
    for source, weight in lists.items():
        for place, listed in enumerate(re.finditer(r"\S+", texts[source])):
            found.setdefault(name := listed[0], (source, {name: listed.start()}))
            worth[name] = worth.get(name, 0) + weight * LISTED_WORTH / (place + PLACES_TO_HALF_WORTH)

    for name in _likeliest_first(worth):
        source, starts = found[name]
        yield Keyword(name, source, (starts[name], starts[name] + len(name)), separator=0)


def _likeliest_first(worth: Mapping[str, float]) -> Iterator[str]:
    """A summary has room for few, so a name's spelling is looked at only as its turn nears."""
    names, ranks = list(worth), [-its / sqrt(len(name)) for name, its in worth.items()]
    order = sorted(range(len(names)), key=ranks.__getitem__)
    of_code = ((ranks[n], n) for n in order if _SIGN_OF_CODE.search(names[n]))
    plain = ((ranks[n] * PLAIN_WORTH, n) for n in order if not _SIGN_OF_CODE.search(names[n]))
    return (names[n] for _, n in merge(of_code, plain))


@cached(LRUCache(NAMES_KEPT, lambda names: 3 + len(names)), hash, Lock())
def _names_in_code(text: str) -> dict[str, int]:
    """Where each first stands. Each cut reads mostly what the one before it did."""
    found: dict[str, int] = {}
    for match in _PATH_OR_WORD.finditer(text):
        for name, start in _names_in_word(match[0]):
            if name not in found:
                found[name] = match.start() + start
    return found


@lru_cache(maxsize=WORDS_KEPT)
def _names_in_word(word: str) -> tuple[tuple[str, int], ...]:
    """A path is one name, and `this.session.reload` is three."""
    path = _FILE.fullmatch(word := word.rstrip(".-"))
    return tuple(
        (name[0], name.start())
        for name in ([path] if path else _WORD_OF_CODE.finditer(word))
        if len(name[0]) >= (SHORTEST_NAME if _SIGN_OF_CODE.search(name[0]) else SHORTEST_PLAIN_NAME)
    )


def _names(text: str) -> Iterator[Span]:
    return (span for span in names_in(text) if not _MONTH_ALONE.fullmatch(text, *span))


def _listed(text: str) -> Iterator[Span]:
    return (match.span(1) for match in re.finditer(r"(.+?)(?:; |$)", text))


def _spans_in(text: str, find: Callable[[str], Iterator[Span]]) -> Iterable[Span]:
    return find(text) if len(text) < SHORTEST_REMEMBERED else _remembered_spans(text, find)


@cached(LRUCache(500_000, lambda spans: 3 + len(spans)), lambda text, find: (hash(text), find), Lock())
def _remembered_spans(text: str, find: Callable[[str], Iterator[Span]]) -> list[Span]:
    return list(find(text))


def _decisions(text: str) -> Iterator[Span]:
    if _has_cue(text):
        for start, end in sentences(text):
            if end - start <= LONGEST_DECISION and text[end - 1] not in "?？" and _has_cue(text[start:end]):
                yield start, end


def _has_cue(text: str) -> bool:
    lowered = " " + text.lower().replace("\n", " ")
    return bool(_SPACED_CUE.search(lowered)) or (
        not text.isascii() and any(c in lowered for c in _OTHER_CUES)
    )


def _figures(text: str) -> Iterator[Span]:
    """Ids, addresses, dates and numbers. Widening from a digit is far quicker than one large pattern."""
    done, digits = 0, _digits_marked(text)
    while (digit := digits.find("0", done)) >= 0:
        before = _BEFORE.match(text, done, digit)
        start = before.start() if before else digit
        token = _TOKEN.match(text, start)
        whole = token if token and token.end() > digit else _TOKEN.match(text, digit)
        date = _DATE.match(text, start)
        match = date if date and whole and date.end() >= whole.end() else whole
        done = match.end() if match else digit + 1
        if match and len(match[0]) == 1:
            yield from _with_its_word(text, match.start())
        elif match and len(match[0]) <= LONGEST_KEYWORD:
            yield match.span()


def _digits_marked(text: str) -> str:
    """Each digit as a 0, which `str.find` reaches many times as fast as a pattern does."""
    return text.encode().translate(_ASCII_DIGITS).decode() if text.isascii() else _DIGIT.sub("0", text)


def _with_its_word(text: str, digit: int) -> Iterator[Span]:
    if numbered := _NUMBERED.match(text, max(0, digit - LONGEST_KEYWORD), digit + 1):
        yield numbered.span()
    elif (counted := _COUNTED.match(text, digit)) and counted[1].lower() not in FUNCTION_WORDS:
        yield counted.span()
