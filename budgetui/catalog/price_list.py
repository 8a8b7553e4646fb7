"""The bundled price list: genai-prices' data, kept in a form that loads in milliseconds.

Importing genai-prices itself builds thousands of objects and a pydantic schema, which would be most of
the time that a command takes on a small log. `update_list` writes this file from the installed package.
"""

import gzip
from datetime import date
from decimal import Decimal
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

LIST_FILE = Path(__file__).with_name("price_list.json.gz")


class Period(Struct, omit_defaults=True):
    prices: dict[str, list[tuple[int, Decimal]]]
    """Each charge's steps: past this many input tokens, this rate."""
    start: date = date.min
    service: str = ""
    """Where set, these prices replace some of the standard ones."""
    minutes: tuple[int, int] | None = None
    """Where set, these prices hold only in this part of the UTC day."""


class ListedModel(Struct, omit_defaults=True, eq=False):
    id: str
    names: list[str]
    """Whole names that mean this entry."""
    stems: list[str]
    """Parts of names that the list matches loosely."""
    pattern: str
    """The list's own rule for a match, which is too generous to be trusted alone."""
    periods: list[Period]
    window: int | None = None


class PriceList(Struct):
    version: str
    taken: date
    providers: dict[str, msgspec.Raw]


@cache
def bundled() -> PriceList:
    return msgspec.json.decode(gzip.decompress(LIST_FILE.read_bytes()), type=PriceList)


@cache
def models_of(provider: str) -> list[ListedModel]:
    return msgspec.json.decode(bundled().providers[provider], type=list[ListedModel])
