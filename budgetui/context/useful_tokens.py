"""What input costs once the tokens that the model fails to use are discounted."""

from decimal import Decimal

Number = Decimal | float | str


def effective_cost(*, input_tokens: int, recall: Number, price_per_million: Number) -> Decimal | None:
    """Dollars of input for each 1,000 useful tokens (input tokens × recall). None if none is useful."""
    share, price = _number("recall", recall), _number("price_per_million", price_per_million)
    tokens = _number("input_tokens", input_tokens)
    if share > 1:
        raise ValueError("recall must be between 0 and 1.")
    if not tokens * share:
        return None
    return (tokens * price / 1_000_000) / (tokens * share / 1000)


def _number(name: str, given: Number) -> Decimal:
    try:
        if (number := Decimal(str(given))).is_finite() and number >= 0:
            return number
    except ArithmeticError:
        pass
    raise ValueError(f"{name} must be a number, 0 or more.")
