"""Reads the logs that teams have into the ledger's records."""

from importlib import import_module
from typing import TYPE_CHECKING

from budgetui.readers.findings import Findings
from budgetui.readers.problems import EmptyLog, Problem, UnreadableLog

if TYPE_CHECKING:
    from budgetui.readers.stream import Batch, read_documents, read_log

__all__ = ["Batch", "EmptyLog", "Findings", "Problem", "UnreadableLog", "read_documents", "read_log"]


def __getattr__(name: str) -> object:
    """The stream imports every format, and a report on clean or cached lines starts sooner without them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.stream"), name)
