"""CSV as people and spreadsheets save it, and CSV that is safe to open in one."""

from budgetui.spreadsheets.days import DayOrder, read_day
from budgetui.spreadsheets.numbers import read_number
from budgetui.spreadsheets.reading import Column, Row, SpreadsheetError, Table, read_table
from budgetui.spreadsheets.writing import Cell, csv_lines, write_csv

__all__ = [
    "Cell",
    "Column",
    "DayOrder",
    "Row",
    "SpreadsheetError",
    "Table",
    "csv_lines",
    "read_day",
    "read_number",
    "read_table",
    "write_csv",
]
