"""What a summary must not lose: decisions, ids, dates, amounts, names and other numbers."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import regex

from budgetui.catalog.memo import Memo
from budgetui.context.allocation import Span
from budgetui.context.sentences import sentences
from budgetui.context.terms import FUNCTION_WORDS

LONGEST_DECISION = 240
LONGEST_KEYWORD = 80

_DECISION_CUES = (
    *("decid", "decision", "agreed", "approved", "chose", "settled on", "go with", "going with"),
    *("will use", "'ll use", "let's use", "from now on", "deadline", "i prefer", "remember"),
    *(
        "must ",
        "do not ",
        "don't ever",
        "never ",
        "always ",
        "make sure",
        "ないでください",
        "必ず",
        "不要",
        "必须",
    ),
    *("entschied", "beschlossen", "vereinbart", "décid", "convenu", "acordamos", "решил", "договорил"),
    *("決定", "決め", "合意", "ことにし", "决定", "同意", "결정", "합의", "ตัดสินใจ", "ตกลง", "قرر", "फैसला"),
)
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_WORD = re.compile(r"[A-Za-z0-9]+")
_DIGIT = re.compile(r"[\d@]")
_BEFORE = regex.compile(rf"(?r)(?:{_MONTH} |[$€£¥₹#]|[A-Za-z_][A-Za-z_.:/+-]{{0,60}})?")
_DATE = re.compile(
    rf"{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?(?:,? \d{{4}})?(?!\d)|{_MONTH} \d{{4}}"
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)? (?:of )?{_MONTH}(?:,? \d{{4}})?(?![a-z])"
    r"|(?:\d{1,4}[年月日時時时分년월일] ?){1,5}(?<! )"
    r"|[$€£¥₹]\d+(?:[.,]\d+)*[kKmM]?|\d+(?:[.,]\d+)*(?:[万億]?[%円元원]| ?(?:€|USD|EUR|dollars|euros))"
)
_TOKEN = re.compile(r"#?[\dA-Za-z_@]+(?:(?:[.:/+-]|,(?=\d{3}))[\dA-Za-z_@]+)*")
_PLAIN_NUMBER = re.compile(r"\d{1,4}(?:\.\d+)?")
_NAME = regex.compile(
    r"\p{Lu}(?<![\p{L}\p{N}_-].)[\p{L}\p{M}]++(?:[ -]\p{Lu}[\p{L}\p{M}]++){0,3}(?![\d_]|-\d)"
    r"|[\p{Katakana}ー]{3,}+|\p{Han}{1,4}+(?=さん|様|氏|先生|女士|社)"
)
_OPENS_SENTENCE = regex.compile(r"""(?r)(?:^|[.!?:\n])[\s"'*#>(-]{0,6}""")


class Keyword(NamedTuple):
    text: str
    source: int
    span: Span
    is_sentence: bool = False


_spans: Memo[list[Span]] = Memo(500_000)


class Mentions:
    """Whether a text holds a keyword as such: "2014" does not mention 14."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._words = set(_WORD.findall(text))

    def __contains__(self, keyword: str) -> bool:
        return self._words.issuperset(_WORD.findall(keyword)) and keyword in self._text


def keywords(texts: Sequence[str], order: Sequence[int], decisions: bool = True) -> Iterator[Keyword]:
    """Each keyword once, lazily. The kinds take turns, so that a flood of one cannot crowd out another."""
    numbers: list[Keyword] = []

    def found(find: Callable[[str], Iterator[Span]]) -> Iterator[Keyword]:
        seen = set()
        for source in order:
            for start, end in _spans_in(texts[source], find):
                if (text := texts[source][start:end]) not in seen:
                    seen.add(text)
                    keyword = Keyword(text, source, (start, end), find is _decisions)
                    if find is _figures and _PLAIN_NUMBER.fullmatch(text):
                        numbers.append(keyword)
                    else:
                        yield keyword

    figures = found(_figures)
    rounds = zip_longest(found(_decisions) if decisions else (), figures, figures, found(_names))
    yield from filter(None, chain.from_iterable(rounds))
    yield from numbers


def _spans_in(text: str, find: Callable[[str], Iterator[Span]]) -> list[Span]:
    return _spans.get((hash(text), find), lambda: list(find(text)), weight=3 + len(text) // 50)


def _decisions(text: str) -> Iterator[Span]:
    lowered = text.lower()
    if not (cues := [cue for cue in _DECISION_CUES if cue in lowered]):
        return
    for start, end in sentences(text):
        sentence = text[start:end].lower()
        if end - start <= LONGEST_DECISION and sentence[-1] not in "?？" and any(c in sentence for c in cues):
            yield start, end


def _figures(text: str) -> Iterator[Span]:
    """Ids, addresses, dates and numbers. Widening from a digit is far quicker than one large pattern."""
    done = 0
    while digit := _DIGIT.search(text, done):
        before = _BEFORE.match(text, done, digit.start())
        start = before.start() if before else digit.start()
        token = _TOKEN.match(text, start)
        whole = token if token and token.end() > digit.start() else _TOKEN.match(text, digit.start())
        date = _DATE.match(text, start)
        match = date if date and whole and date.end() >= whole.end() else whole
        done = match.end() if match else digit.end()
        if match and match[0] != "@" and len(match[0]) <= LONGEST_KEYWORD:
            yield match.span()


def _names(text: str) -> Iterator[Span]:
    for match in _NAME.finditer(text):
        start, end = match.span()
        first, space, _ = match[0].partition(" ")
        if first.lower() in FUNCTION_WORDS:
            start += len(first) + 1
        elif not space and first.istitle() and _OPENS_SENTENCE.match(text, 0, start):
            continue
        if 0 < end - start <= LONGEST_KEYWORD:
            yield start, end
