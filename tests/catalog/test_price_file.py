from datetime import date
from decimal import Decimal

import pytest

from budgetui.catalog.price_file import PriceFileError, read_price_file, write_price_file
from budgetui.catalog.terms import Alias, Discount, ExpectedRoute, OwnRate

ACME = OwnRate(model="acme-7", input=Decimal("1.5"), output=Decimal(6), first_day=date(2026, 11, 20))


def test_what_is_written_reads_back():
    terms = [
        ACME,
        OwnRate(
            model="@cf/acme",
            provider="aws",
            service="batch",
            above_tokens=200_000,
            input=Decimal("0.0000001"),
            output=Decimal(0),
            cache_read=Decimal("1.125"),
            last_day=date(2027, 1, 2),
        ),
        Discount(percent=Decimal("0.5"), provider="openai"),
        Alias(name="=prod", model="gpt-4o"),
        ExpectedRoute(requested="claude-fable-5", served="claude-opus-4-8"),
    ]
    assert read_price_file(write_price_file(terms)) == terms


@pytest.mark.parametrize(
    "data",
    [
        b"model,input,output,from,notes\nacme-7,1.5,6,2026-11-20,agreed by phone\n",
        b"\xef\xbb\xbfModel,Input (USD per million),Output price,Start date\r\n"
        b' acme-7 ,$1.50,"6.00",11/20/2026\r\n,,,\r\n',
        b"model;input;output;from\nacme-7;1,5;6;20.11.2026\nacme-7;1,50;6;20.11.2026\n",
        "Model\tInput per MTok\tOutput per MTok\tFrom\nacme-7\t1.5\t6\t2026-11-20".encode("utf-16"),
    ],
)
def test_a_file_as_a_spreadsheet_saves_it(data):
    assert read_price_file(data) == [ACME]


@pytest.mark.parametrize("cell", ["15", "15%", "15.0 %"])
def test_a_percentage(cell):
    assert read_price_file(f"type,model,percent\ndiscount,,{cell}".encode()) == [
        Discount(percent=Decimal(15))
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("model,input,output\nm,-1,2", "Line 2: The input rate must be between"),
        ("model,input,output\nm,NaN,2", "Line 2: input"),
        ("model,input,output\nm,1,", "Line 2: output is empty"),
        ("model,input,output\nm,1,2\nM,1,3", "Line 3: this contradicts line 2"),
        ("model,input,output,from\nm,1,2,03/04/2026", "Line 2: from"),
        ("model,input,output,from,until\nm,1,2,2026-02-01,2026-01-01", "before the first"),
        ("model,input,output,above_tokens\nm,1,2,5", "200000"),
        ("model,input,output,cache raed\nm,1,2,0.1", "“cache raed”"),
        ("type,model,percent\ndiscount,,0.15", "could mean 0.15% or 15%"),
        ("type,model,percent\ndiscount,gpt-4o,15", "no meaning"),
        ("type,model,target\nalias,a,b\nalias,b,a", "circle"),
        ("type,model,provider,percent\ndiscount,,antropic,15", "no provider “antropic”"),
        ("model,input per 1K,output per 1K\nm,1,2", "“input per 1K”.*a million tokens"),
        ("type,model\nrebate,m", "not one of"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(text, message):
    with pytest.raises(PriceFileError, match=message):
        read_price_file(text.encode())
