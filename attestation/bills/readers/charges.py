"""How each provider words a charge, in its API and its CSV export alike."""

import re
from datetime import date
from decimal import Decimal

from attestation.bills.readers.statement import Line, dollars, item_name, name

# "gpt-4o-2024-08-06, input", sometimes after a product: "batch api | gpt-4o-2024-08-06, cached input".
_TOKEN_ITEM = re.compile(r"(?:.*\| ?)?(?P<model>[^\s,|]+)[^,|]*, .*(?:input|output|cache).*", re.IGNORECASE)
_BARE_MODEL = re.compile(r"[^\s,|]*\d[^\s,|]*")


def anthropic_line(day: date, amount: Decimal, model: str | None, cost_type: str | None) -> Line:
    if name(cost_type).lower() in ("", "token", "tokens"):
        return Line(day, "anthropic", dollars(amount), model=name(model))
    return Line(day, "anthropic", dollars(amount), item=item_name(cost_type))


def openai_line(day: date, amount: Decimal, line_item: str | None) -> Line:
    text = name(line_item)
    tokens = _TOKEN_ITEM.fullmatch(text)
    model = tokens["model"] if tokens else text
    if _BARE_MODEL.fullmatch(model) or (tokens and text.partition(",")[0].endswith(model)):
        return Line(day, "openai", dollars(amount), model=model)
    return Line(day, "openai", dollars(amount), item=item_name(text))
