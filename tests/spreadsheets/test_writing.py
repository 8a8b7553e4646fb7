import csv
import io
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from budgetui.spreadsheets import Column, read_table, write_csv


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "＝1", "a;=1", "a\n=1"])
def test_no_cell_starts_a_formula_whatever_separator_the_spreadsheet_expects(text, separator):
    written = write_csv(["id", "name"], [[1, text]]).decode("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(written), delimiter=separator) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell in cells)


def test_numbers_and_days_stay_what_they_are():
    written = write_csv(["a", "b", "c", "d"], [[Decimal("-1E-7"), -3, date(2026, 11, 3), None]])
    assert written.decode("utf-8-sig") == "a,b,c,d\r\n-0.0000001,-3,2026-11-03,\r\n"


@settings(derandomize=True, deadline=None, database=None)
@given(
    text=st.text("=+-@'\";,\t\r\n #aé日").map(str.strip),
    amount=st.decimals(-(10**9), 10**9, places=3),
)
def test_an_export_reads_back_unchanged(text, amount):
    written = write_csv(["name", "amount"], [[text, amount]])
    [row] = read_table(written, [Column("name"), Column("amount", "number")]).rows
    assert (row.text("name"), row.number("amount")) == (text, amount)
