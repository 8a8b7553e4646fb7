"""An estimate of Claude's token counts, whose tokenizer is not public.

It is a weighted sum of what a text holds. Outside the Latin script that is the characters of each script.
For Latin text and code it is tiktoken's count, and the kinds of character that the two treat differently.
`benchmarks/allocation/claude_counts.py` fits the weights and measures their error.
"""

import json
import math
import string
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import regex

from budgetui.catalog.tokenizers.vocabularies import count_tokens

WEIGHTS_FILE = Path(__file__).with_name("claude_weights.json")
# Weights fitted on pages can go astray on one character repeated, so tiktoken's count sets a floor.
LEAST_SHARE_OF_TIKTOKEN = 0.8

SCRIPTS = {
    # The letters that Kazakh and Urdu, among others, add to their scripts are rare enough to cost far more.
    "rare_cyrillic": r"\u0460-\u052f",
    "rare_arabic": r"\u0679-\u067d\u0688-\u0697\u06ba-\u06cb\u06d0-\u06d5",
    "cyrillic": r"\u0400-\u045f",
    "arabic": r"\u0600-\u0678\u067e-\u0687\u0698-\u06b9\u06cc-\u06cf\u06d6-\u06ff",
    "han": r"\u3005-\u3007\u4e00-\u9fff",
    "rare_han": r"\u3400-\u4dbf\U00020000-\U0003ffff",
    "kana": r"\p{Hiragana}\p{Katakana}ー",
    "hangul": r"\p{Hangul}",
    "greek_armenian": r"\p{Greek}\p{Armenian}",
    "hebrew_georgian": r"\p{Hebrew}\p{Georgian}",
    "devanagari": r"\p{Devanagari}",
    "bengali_tamil_telugu": r"\p{Bengali}\p{Tamil}\p{Telugu}",
    "thai": r"\p{Thai}",
    "malayalam_myanmar": r"\p{Malayalam}\p{Myanmar}",
    "khmer": r"\p{Khmer}",
    "kannada_gurmukhi": r"\p{Kannada}\p{Gurmukhi}",
    "ethiopic": r"\p{Ethiopic}",
}
# These stay in the text that tiktoken counts, and their weights correct its count.
OTHER_LETTERS = {
    "western_accent": r"\u00c0-\u00ff",
    "central_accent": r"\u0100-\u017f",
    "rare_latin": r"\u0180-\u02ff",
    "combining_mark": r"\u0300-\u036f",
    "stacked_accent": r"\u1e00-\u1eff",
    "other_script": r"\p{L}\p{M}",
}
_SCRIPT_RUN = regex.compile(
    " ?(?=[^\x00-\u036f])(?:" + "|".join(f"(?P<{name}>[{its}]+)" for name, its in SCRIPTS.items()) + ")"
)
_OTHER_LETTER = regex.compile(
    "(?=[^\x00-\xbf])(?:" + "|".join(f"(?P<{name}>[{its}])" for name, its in OTHER_LETTERS.items()) + ")"
)
_ASCII = bytes(range(128))
_KINDS = {"a": string.ascii_lowercase, "A": string.ascii_uppercase, ".": string.punctuation, " ": " \t"}
# Turns each byte into its kind, so that `bytes.count` finds kinds and pairs with no loop in Python.
_KIND_OF_BYTE = "".join(
    next((kind for kind, members in _KINDS.items() if chr(byte) in members), "?") for byte in range(256)
).encode()


def estimate(generation: str, text: str) -> int:
    return weighed(features(text), _weights()[generation])


def weighed(found: Mapping[str, int], weights: Mapping[str, float]) -> int:
    scripts = sum(weights[name] * n for name, n in found.items() if name in SCRIPTS)
    rest = sum(weights[name] * n for name, n in found.items() if name not in SCRIPTS)
    return math.ceil(scripts + max(rest, found["tiktoken"] * LEAST_SHARE_OF_TIKTOKEN))


def features(text: str) -> dict[str, int]:
    found: Counter[str] = Counter()

    def set_aside(run: regex.Match[str]) -> str:
        found[str(run.lastgroup)] += len(run[0])
        return ""

    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
        # Often there is only a dash or a gap's mark, and the patterns are slow to pass over the rest.
        if _SCRIPT_RUN.search(_outside_ascii(text)):
            text = _SCRIPT_RUN.sub(set_aside, text)
        found.update(str(letter.lastgroup) for letter in _OTHER_LETTER.finditer(_outside_ascii(text)))
    count = text.encode("utf-8", "replace").translate(_KIND_OF_BYTE).count
    return {
        **found,
        "tiktoken": count_tokens("cl100k_base", text),
        "lower_case": count(b"a"),
        "upper_case": count(b"A"),
        "punctuation": count(b"."),
        "punctuation_pair": count(b".."),
        "word": count(b" a") + count(b" A"),
        "line": text.count("\n"),
    }


def _outside_ascii(text: str) -> str:
    return text.encode("utf-8", "replace").translate(None, _ASCII).decode()


@cache
def _weights() -> dict[str, dict[str, float]]:
    weights: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_text())
    return weights
