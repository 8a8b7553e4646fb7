"""Read providers' bills. The format is recognised by its shape."""

import json
from collections.abc import Sequence
from dataclasses import replace

from attestation.bills.readers.cost_reports import read_cost_report
from attestation.bills.readers.statement import Statement, UnreadableBill, merged
from attestation.bills.readers.tables import read_bill_table
from budgetui.limits import LimitExceeded, limits
from budgetui.spreadsheets import DayOrder, SpreadsheetError


def read_bills(files: Sequence[tuple[str, bytes]], day_order: DayOrder | None = None) -> list[Statement]:
    """A statement for each (name, content). They come together, since they may be one report's pages."""
    statements = []
    for file_name, data in files:
        try:
            statements.append(_read_bill(data, day_order))
        except (UnreadableBill, SpreadsheetError, LimitExceeded) as error:
            raise UnreadableBill(f"{file_name}: {error}") from None
    held = {(statement.source, line.day) for statement in statements for line in statement.lines}
    for (file_name, _), statement in zip(files, statements, strict=True):
        if missing := [day for day in statement.awaited if (statement.source, day) not in held]:
            raise UnreadableBill(
                f"{file_name}: A page is missing. The report says has_more, but nothing here covers "
                f"{min(missing)}. Fetch the next page too and upload the pages together."
            )
    return statements


def _read_bill(data: bytes, day_order: DayOrder | None) -> Statement:
    text = data.decode(json.detect_encoding(data), "replace")
    is_json = text.lstrip().startswith(("{", "["))
    statement = read_cost_report(text) if is_json else read_bill_table(data, day_order)
    limits.check("models", len({(line.provider, line.model, line.item) for line in statement.lines}))
    return replace(statement, lines=merged(statement.lines))
