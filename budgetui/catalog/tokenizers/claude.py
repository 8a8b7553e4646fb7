"""An estimate of Claude's token counts, whose tokenizer is not public.

Outside the Latin script, Claude's tokens a character vary little between the languages of one script, or
between generations. In Latin text they follow tiktoken's count, corrected for the kinds of character that
the two treat differently. docs/benchmarks/allocation.md says how close it comes.
"""

import math
import string
import unicodedata
from typing import NamedTuple

import regex

from budgetui.catalog.tokenizers.vocabularies import count_tokens


class LatinWeights(NamedTuple):
    token: float
    lower_case: float
    upper_case: float
    accented: float
    word: float
    line: float


UP_TO_4_6 = LatinWeights(
    token=0.829, lower_case=0.045, upper_case=0.45, accented=0.111, word=0.15, line=1.298
)
FROM_4_7 = LatinWeights(
    token=0.927, lower_case=0.206, upper_case=0.905, accented=-0.072, word=-0.057, line=0.264
)

_TOKENS_A_CHARACTER = {
    # The letters that Kazakh and Urdu, among others, add to their scripts are rare enough to cost far more.
    r"\u0460-\u052f": 1.7,
    r"\u0679-\u067d\u0688-\u0697\u06ba-\u06cb\u06d0-\u06d5": 1.4,
    r"\u0400-\u045f": 0.39,
    r"\u0600-\u0678\u067e-\u0687\u0698-\u06b9\u06cc-\u06cf\u06d6-\u06ff": 0.68,
    r"\p{Han}": 1.18,
    r"\p{Hiragana}\p{Katakana}ー": 0.8,
    r"\p{Hangul}": 1.1,
    r"\p{Greek}\p{Armenian}": 0.69,
    r"\p{Hebrew}\p{Georgian}": 0.74,
    r"\p{Devanagari}": 0.77,
    r"\p{Bengali}\p{Tamil}\p{Telugu}": 0.9,
    r"\p{Thai}": 0.94,
    r"\p{Malayalam}\p{Myanmar}": 1.17,
    r"\p{Khmer}": 1.4,
    r"\p{Kannada}\p{Gurmukhi}": 2.0,
}
_RATES = list(_TOKENS_A_CHARACTER.values())
_SCRIPTS = regex.compile(" ?(?=[^\x00-\u036f])(?:" + "|".join(f"([{s}]+)" for s in _TOKENS_A_CHARACTER) + ")")
_ACCENTED = regex.compile("[\u00c0-\u024f\u1e00-\u1eff]")


def estimate(weights: LatinWeights, text: str) -> int:
    tokens, latin = (0.0, text) if text.isascii() else _other_scripts(unicodedata.normalize("NFC", text))
    return math.ceil(
        tokens + sum(weight * n for weight, n in zip(weights, _latin_counts(latin), strict=True))
    )


def _other_scripts(text: str) -> tuple[float, str]:
    """The tokens of what is written in the listed scripts, and the rest of the text."""
    tokens, rest, done = 0.0, [], 0
    for run in _SCRIPTS.finditer(text):
        tokens += len(run[0]) * _RATES[(run.lastindex or 1) - 1]
        rest.append(text[done : run.start()])
        done = run.end()
    return tokens, "".join(rest) + text[done:]


def _latin_counts(text: str) -> LatinWeights:
    letters = text.encode("ascii", "ignore")
    return LatinWeights(
        token=count_tokens("cl100k_base", text),
        lower_case=len(letters) - len(letters.translate(None, string.ascii_lowercase.encode())),
        upper_case=len(letters) - len(letters.translate(None, string.ascii_uppercase.encode())),
        accented=0 if len(letters) == len(text) else len(_ACCENTED.findall(text)),
        word=len(text.split()),
        line=text.count("\n"),
    )
