import math

from budgetui.catalog.tokenizers.vocabularies import count_tokens

UP_TO_4_6 = 1.15
FROM_4_7 = 1.6


def estimate(weights: float, text: str) -> int:
    return math.ceil(weights * count_tokens("cl100k_base", text))
