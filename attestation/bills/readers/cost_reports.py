"""The JSON of Anthropic's cost report and of OpenAI's costs: pages of daily buckets."""

import json
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import msgspec

from attestation.bills.readers.charges import anthropic_line, openai_line
from attestation.bills.readers.statement import (
    Line,
    Statement,
    UnreadableBill,
    dollars,
    name,
    require_dollars,
)
from budgetui.spreadsheets import read_day

_EXPECTED = "Expected Anthropic's cost report or OpenAI's costs, as their APIs return them."


class _AnthropicCost(msgspec.Struct):
    amount: Decimal
    currency: str | None = None
    model: str | None = None
    cost_type: str | None = None

    def line(self, day: date) -> Line:
        require_dollars(self.currency)
        cents = dollars(self.amount)
        return anthropic_line(day, cents.scaleb(-2), self.model, self.cost_type)


class _OpenAIAmount(msgspec.Struct):
    value: Decimal
    currency: str | None = None


class _OpenAICost(msgspec.Struct):
    amount: _OpenAIAmount
    line_item: str | None = None

    def line(self, day: date) -> Line:
        require_dollars(self.amount.currency)
        return openai_line(day, self.amount.value, self.line_item)


class _AnthropicBucket(msgspec.Struct):
    start: str = msgspec.field(name="starting_at")
    results: list[_AnthropicCost]


class _OpenAIBucket(msgspec.Struct):
    start: Decimal = msgspec.field(name="start_time")
    results: list[_OpenAICost]


class _AnthropicPage(msgspec.Struct):
    data: list[_AnthropicBucket]
    has_more: bool = False


class _OpenAIPage(msgspec.Struct):
    data: list[_OpenAIBucket]
    has_more: bool = False


def read_cost_report(text: str) -> Statement:
    """One page, or several in an array or one after another."""
    documents = list(_documents(text))
    provider = "anthropic" if '"starting_at"' in text else "openai"
    try:
        pages: list[_AnthropicPage] | list[_OpenAIPage] = (
            msgspec.convert(documents, list[_AnthropicPage], strict=False)
            if provider == "anthropic"
            else msgspec.convert(documents, list[_OpenAIPage], strict=False)
        )
    except ValueError as error:
        raise UnreadableBill(f"{_EXPECTED} {name(str(error)).replace('$[0].', '')}.") from None

    # Keyed by their start, so that a page pasted twice counts once.
    buckets: dict[str | Decimal, list[Line]] = {}
    awaited = set()
    for page in pages:
        days = []
        for bucket in page.data:
            days.append(day := _day(bucket.start))
            buckets[bucket.start] = [cost.line(day) for cost in bucket.results] or [Line(day, provider)]
        if page.has_more and days:
            awaited.add(max(days) + timedelta(days=1))
    if not buckets:
        raise UnreadableBill("The report holds no days.")
    source = "Anthropic cost report" if provider == "anthropic" else "OpenAI costs"
    return Statement(source, [line for lines in buckets.values() for line in lines], frozenset(awaited))


def _documents(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal)
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        try:
            document, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise UnreadableBill(f"Line {error.lineno}: the JSON is damaged or cut short.") from None
        except (RecursionError, ValueError, ArithmeticError):
            raise UnreadableBill(_EXPECTED) from None
        yield from document if isinstance(document, list) else [document]


def _day(start: str | Decimal) -> date:
    try:
        return read_day(str(start).strip(), None)
    except ValueError:
        raise UnreadableBill(f"A day starts at “{name(str(start))[:40]}”, which is not a time.") from None
