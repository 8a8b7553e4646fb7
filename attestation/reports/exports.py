"""Reports as CSV. Money keeps every digit, and is empty where there is no price.

Column and section names are English in every language, since programs read them.
"""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice, starmap

from django.http import HttpResponse, StreamingHttpResponse
from django.utils import translation
from django.utils.http import content_disposition_header

from attestation.currency.currencies import DOLLARS, Currency
from attestation.currency.exchange import RateTable
from attestation.months import Month
from attestation.queries.calls import PricedCall
from attestation.queries.totals import tag_keys
from attestation.reports.dimensions import spelled, value_name
from attestation.reports.exploring import Exploration
from attestation.reports.reviews import ReportFigures
from attestation.reports.spending import Spender
from attestation.reports.wording import has_price
from budgetui.base.teams.models import Team
from budgetui.ledger.grouping import Values, tag_dimension
from budgetui.ledger.money import as_text
from budgetui.ledger.sums import Sums
from budgetui.spreadsheets import Cell, csv_lines

CsvRow = list[Cell]

MONEY = ("estimated", "actual", "gap")
FIGURES = ["calls", "unpriced_calls", *(f"{name}_usd" for name in MONEY)]
USAGE_UNKNOWN = "usage_unknown_calls"
_CSV = "text/csv; charset=utf-8"
_LINES_A_BLOCK = 500


def csv_download(name: str, content: bytes | Iterator[bytes]) -> HttpResponse | StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.csv")}
    if isinstance(content, bytes):
        return HttpResponse(content, content_type=_CSV, headers=headers)
    return StreamingHttpResponse(_in_blocks(content), content_type=_CSV, headers=headers)


def _in_blocks(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Each piece of a streamed answer costs a write to the socket."""
    while block := b"".join(islice(lines, _LINES_A_BLOCK)):
        yield block


def exact_cell(amount: Cell, rate: Decimal | None = Decimal(1)) -> Decimal | None:
    return Decimal(as_text(amount * rate)) if isinstance(amount, Decimal) and rate else None


def money_cells(sums: Sums | ReportFigures) -> CsvRow:
    is_unknown = isinstance(sums, Sums) and not has_price(sums)
    return [None if is_unknown else exact_cell(getattr(sums, name)) for name in MONEY]


def figure_cells(sums: Sums | ReportFigures) -> CsvRow:
    return [sums.calls, sums.unpriced_calls, *money_cells(sums)]


def converted_columns(currency: Currency) -> list[str]:
    """They follow the columns that every team has."""
    return (
        []
        if currency == DOLLARS
        else [*(f"{name}_{currency.code.lower()}" for name in MONEY), "exchange_rate"]
    )


def converted_cells(dollars: CsvRow, currency: Currency, rate: Decimal | None) -> CsvRow:
    return [] if currency == DOLLARS else [*(exact_cell(amount, rate) for amount in dollars), rate]


def groups_csv(explored: Exploration) -> Iterator[bytes]:
    """One row a group, and no totals. The database is read now, and each row is made as it is sent."""
    currency, before = explored.exchange.currency, explored.change_exchange.currency
    obstacle, language = explored.obstacle, translation.get_language()

    def row(values: Values, spender: Spender) -> CsvRow:
        usage, change = spender.group.usage, None if obstacle else explored.change_of(values, spender)
        hit_rate = None if (rate := spender.cache_hit_rate) is None else round(Decimal(rate), 4)
        return [
            *(explored.first, explored.last),
            *map(value_name, explored.by, values),
            *figure_cells(spender.group.sums),
            *(usage.prompt_tokens, usage.reply_tokens, hit_rate),
            exact_cell(change.before) if change else None,
            *(() if currency == DOLLARS else money_cells(spender.sums)),
            spender.group.sums.usage_unknown_calls,
        ]

    def rows() -> Iterator[CsvRow]:
        with translation.override(language):
            yield from starmap(row, explored.now.spenders.items())

    header = ["from", "to", *map(spelled, explored.by), *FIGURES, "input_tokens", "output_tokens"]
    header += ["cache_hit_rate", f"actual_before_{before.code.lower()}", *converted_columns(currency)[:-1]]
    return csv_lines([*header, USAGE_UNKNOWN], rows())


def calls_csv(team: Team, calls: Iterable[PricedCall], rates: RateTable) -> Iterator[bytes]:
    """A row at a time, since there may be millions."""
    keys, zone = tag_keys(team), team.zone

    def row(call: PricedCall) -> CsvRow:
        record, usage, tags, money = call.record, call.record.usage, call.tags, money_cells(call.sums)
        return [
            call.time.astimezone(zone).isoformat(" ", "seconds"),
            *(
                record.id,
                record.requested,
                record.served,
                call.route.kind.value if call.is_call else "session",
            ),
            *(call.parts[0].provider, usage.prompt_tokens, usage.cache_read + usage.cache_read_audio),
            *(usage.reply_tokens, *money, "yes" if call.sums.is_lower_bound else None),
            *converted_cells(money, rates.currency, rates.rates.get(Month.of(call.parts[0].day))),
            *(tags.get(key) for key in keys),
        ]

    header = ["time", "id", "requested", "served", "kind", "provider", "input_tokens", "cache_read_tokens"]
    header += ["output_tokens", *FIGURES[2:], "incomplete", *converted_columns(rates.currency)]
    return csv_lines([*header, *map(tag_dimension, keys)], map(row, calls))
