"""Calling a ranker or summariser that the caller passed in, and trusting nothing that it does."""

import math
from collections.abc import Callable, Sequence

from budgetui.catalog.tokenizers import Tokenizer

Ranker = Callable[[str, Sequence[str]], Sequence[float]]
Summariser = Callable[[str, int, Sequence[str]], str]


class MethodFailed(Exception):
    """Its text is a warning. It names an error's type alone, since an error's own text can hold a key."""

    def __init__(self, method: str, fault: str) -> None:
        super().__init__(f"The {method} {fault}, so the built-in one ran.")


def scores_from(ranker: Ranker, query: str, texts: Sequence[str]) -> list[float]:
    try:
        answer = ranker(query, tuple(texts))
        scores = [] if answer is None else [float(score) for score in answer]
    except Exception as error:
        raise MethodFailed("ranker", f"failed ({type(error).__name__})") from error
    if len(scores) != len(texts) or not all(map(math.isfinite, scores)):
        raise MethodFailed("ranker", "did not return one number for each item")
    return scores


def summary_from(
    summariser: Summariser, text: str, tokens: int, keywords: Sequence[str], tokenizer: Tokenizer
) -> str:
    try:
        summary = summariser(text, tokens, tuple(keywords))
    except Exception as error:
        raise MethodFailed("summariser", f"failed ({type(error).__name__})") from error
    if not isinstance(summary, str) or not (summary := summary.strip()):
        raise MethodFailed("summariser", "returned nothing")
    if (size := tokenizer.count(summary)) > tokens:
        raise MethodFailed("summariser", f"overran, with {size:,} tokens where {tokens:,} were allowed")
    return summary
