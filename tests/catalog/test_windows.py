from datetime import date

import pytest

from budgetui.catalog.book import PriceBook
from budgetui.catalog.windows import COMMON_MODELS, window_of


@pytest.mark.parametrize(
    ("model", "window"),
    [
        (" GPT-4o ", 128_000),
        ("claude-sonnet-4-5-20250929", 200_000),
        ("claude-sonnet-4-5[1m]", 1_000_000),
        ("us.anthropic.claude-opus-4-8", 1_000_000),
        ("models/gemini-2.5-pro", 1_048_576),
        ("ft:gpt-4o-mini-2024-07-18:acme::A1", 128_000),
        ("claude-opus-4-80", None),
        ("acme-7", None),
        ("", None),
        pytest.param("1/" * 200_000, None, id="far too long"),
    ],
)
def test_window(model, window):
    assert window_of(model) == window


@pytest.mark.parametrize("model", COMMON_MODELS)
def test_a_common_model_has_a_window_and_a_price(model):
    assert window_of(model)
    assert PriceBook().input_cost(model, 1000, date(2026, 11, 10))
