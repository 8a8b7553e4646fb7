"""Bills as CSV: Anthropic's console export, OpenAI's, or a plain table of date, model and amount."""

import re
from dataclasses import replace
from decimal import Decimal

from attestation.bills.readers.charges import anthropic_line, model_in, openai_line
from attestation.bills.readers.statement import (
    Line,
    Statement,
    UnreadableBill,
    dollars,
    item_name,
    name,
    require_dollars,
)
from budgetui.spreadsheets import Column, DayOrder, Row, read_table

_COLUMNS = (
    Column("date", "day", ("day", "usage date", "billing date", "utc day", "start time")),
    Column("amount", "number", ("cost", "total cost", "amount value", "billed", "charge", "spend")),
    Column("model", aliases=("model name", "model id"), required=False),
    Column("line item", required=False),
    Column("cost type", required=False),
    Column("token type", required=False),
    Column("provider", aliases=("vendor",), required=False),
    Column("currency", aliases=("amount currency",), required=False),
)
# What people type in a plain table's model column that is no model.
_OTHER_CHARGE = re.compile(
    r"(?!\S*-)\D*\b(?:search(?:es)?|tax(?:es)?|vat|support|storage|credits?|refunds?|fees?|seats?|subscription"
    r"|execution|interpreter|runtime|discount)\b.*|web[-_]search|code[-_]execution",
    re.IGNORECASE,
)
_CENT = Decimal("0.01")


def read_bill_table(data: bytes, day_order: DayOrder | None) -> Statement:
    table = read_table(data, _COLUMNS, day_order=day_order)
    if "line item" in table.headings and re.search("value", table.headings["amount"], re.IGNORECASE):
        source, read_row = "OpenAI costs CSV", _openai_row
    elif "token type" in table.headings and re.search("usage", table.headings["date"], re.IGNORECASE):
        source, read_row = "Anthropic console CSV", _anthropic_row
    else:
        source, read_row = "CSV", _plain_row
    for currency in {row.text("currency") for row in table.rows}:
        require_dollars(currency)
    lines = [read_row(row) for row in table.rows]
    if source == "CSV" and not {"model", "line item"} & table.headings.keys():
        raise UnreadableBill("No column is headed “model”. The file needs the headings date, model, amount.")
    in_cents = all(line.amount == line.amount.quantize(_CENT) for line in lines)
    return Statement(source, [replace(line, rounded_rows=1) for line in lines] if in_cents else lines)


def _anthropic_row(row: Row) -> Line:
    return anthropic_line(row.day("date"), row.number("amount"), row.text("model"), row.text("cost type"))


def _openai_row(row: Row) -> Line:
    # A day without spend is a row with nothing but its times.
    if not row.text("amount") and not row.text("line item") and not row.text("currency"):
        return Line(row.day("date"), "openai")
    return openai_line(row.day("date"), row.number("amount"), row.text("line item"))


def _plain_row(row: Row) -> Line:
    line = Line(row.day("date"), name(row.text("provider")).lower(), dollars(row.number("amount")))
    line_item = name(row.text("line item"))
    label = name(row.text("model")) or model_in(line_item) or line_item
    if name(row.text("cost type")).lower() not in ("", "token", "tokens"):
        return replace(line, item=item_name(row.text("cost type")))
    if _OTHER_CHARGE.fullmatch(label):
        return replace(line, item=item_name(label))
    return replace(line, model=label)
