import json
from collections.abc import Iterator, Sequence
from datetime import UTC, date, tzinfo
from typing import Any

import click

from budgetui.catalog.book import PriceBook
from budgetui.cli.logs import Logs, Tags, log_options
from budgetui.cli.own_costs import print_own_costs
from budgetui.cli.tables import print_notes, print_table
from budgetui.figures import MISSING, money, number, signed_money
from budgetui.ledger.costs import Total
from budgetui.ledger.grouping import Grouping, dimensions_named, tag_key
from budgetui.ledger.sums import Sums, report, sums_by
from budgetui.readers.findings import TITLES, counted

_FIGURES = ("Calls", "Estimated", "Actual", "Gap")


def _zone(_context: click.Context, _option: click.Parameter, name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise click.BadParameter(f"{name} is not a time zone. Write it like Europe/Paris.") from None


def _dimensions(_context: click.Context, _option: click.Parameter, names: Sequence[str]) -> list[str]:
    try:
        return dimensions_named([name.strip() for name in names])
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@log_options
@click.option("--tz", "zone", default="UTC", metavar="ZONE", callback=_zone, help="Where months begin (UTC).")
@click.option(
    "--by",
    multiple=True,
    metavar="KEY",
    callback=_dimensions,
    help="Group by a tag, or by model, provider, day, week or month. Give it twice to cross two.",
)
@click.option("--limit", type=click.IntRange(0), metavar="N", help="List only the N most expensive groups.")
def command(
    paths: Sequence[str],
    as_json: bool,
    day: date | None,
    book: PriceBook,
    tags: Tags,
    zone: tzinfo,
    by: list[str],
    limit: int | None,
) -> None:
    """Report estimated and actual cost from log files, folders or standard input (-)."""
    logs = Logs.read(paths, book, zone, day)
    totals = logs.ledger.totals(tags)
    grouped = logs.ledger.groups(tags, by, limit) if by else None
    if as_json:
        answer = report(totals) | (grouped.as_json(by) if grouped else {})
        click.echo(json.dumps(answer | _about_reading(logs), indent=2))
        return
    whole = Sums.of(totals)
    print_notes(_summary(logs, whole))
    if totals:
        _print_months_and_routes(totals)
        if grouped:
            _print_groups(by, grouped)
    print_own_costs(totals)
    print_notes([*_left_out(whole), *logs.notes()])
    for line in logs.problem_lines():
        click.echo(line)


def _print_groups(by: Sequence[str], grouping: Grouping) -> None:
    blanks = ["(untagged)" if tag_key(dimension) else MISSING for dimension in by]
    rows = [
        (
            *(value or blank for value, blank in zip(group.written(by), blanks, strict=True)),
            *_cells(group.sums),
        )
        for group in grouping.groups
    ]
    if grouping.rest:
        more = f"({grouping.count - len(grouping.groups):,} more)"
        rows.append((more, *[""] * (len(by) - 1), *_cells(grouping.rest.sums)))
    print_table([tag_key(dimension) or dimension.capitalize() for dimension in by], _FIGURES, rows)


def _most_expensive_first(groups: dict[Any, Sums]) -> list[tuple[Any, Sums]]:
    return sorted(groups.items(), key=lambda item: (-item[1].actual, -item[1].calls, str(item[0])))


def _about_reading(logs: Logs) -> dict[str, Any]:
    return {
        "duplicates": logs.ledger.duplicates,
        "rejected": logs.findings.rejected,
        "problems": [{"file": name, "line": p.line, "message": p.message} for name, p in logs.problems],
        "notes": list(logs.notes()),
    }


def _summary(logs: Logs, whole: Sums) -> Iterator[str]:
    calls = counted(whole.calls, "call")
    if whole.is_lower_bound and not whole.actual:
        yield f"{calls}, with no known cost."
    elif whole.calls or whole.actual:
        cost = f"{calls} cost {'at least ' if whole.is_lower_bound else ''}{money(whole.actual)}"
        if whole.gap:
            yield f"{cost}, {money(abs(whole.gap))} {'more' if whole.gap > 0 else 'less'} than estimated."
        else:
            yield f"{cost}{', the same as at the requested models' if whole.verified_calls else ''}."
    else:
        yield "No calls match." if logs.findings.records else "No calls were found."
    if whole.verified_calls:
        yield f"{whole.substituted_calls:,} of the {whole.verified_calls:,} that name both models drifted."
    if logs.findings.formats:
        repeats = f" Merged {counted(logs.ledger.duplicates, 'duplicate')}." if logs.ledger.duplicates else ""
        yield f"Read: {', '.join(TITLES[key].english for key in logs.findings.formats)}.{repeats}"


def _print_months_and_routes(totals: list[Total]) -> None:
    months = sorted(sums_by(totals, lambda row: f"{row.day:%Y-%m}").items())
    print_table(["Month"], _FIGURES, [(month, *_cells(sums)) for month, sums in months])
    routes = [
        (route.requested or MISSING, route.served or MISSING, route.kind.value, *_cells(sums))
        for route, sums in _most_expensive_first(sums_by(totals, lambda row: row.route))
    ]
    print_table(["Requested", "Served", "Kind"], _FIGURES, routes)
    if any(row.part == "session" for row in totals):
        print_notes(
            ["What Claude Code's total for a session has beyond its calls is spend, but no further call."]
        )


def _cells(sums: Sums) -> tuple[str, ...]:
    if sums.unpriced_models and not sums.actual:
        return number(sums.calls), MISSING, "unpriced", MISSING
    actual = f"{'*' if sums.is_lower_bound else ''}{money(sums.actual)}"
    return number(sums.calls), money(sums.estimated), actual, signed_money(sums.gap)


def _left_out(whole: Sums) -> Iterator[str]:
    if whole.unpriced_models:
        calls = counted(whole.unpriced_calls, "call") if whole.unpriced_calls else "some work"
        models = ", ".join(sorted(whole.unpriced_models))
        yield f"* Incomplete: the sums leave out {calls} with no price ({models}). --prices adds yours."
    for label, count in whole.unpriced_charges:
        yield f"* Incomplete: the sums leave out {label.english.lower()} with no price ({count:,})."
    if whole.usage_unknown_calls:
        yield f"* Incomplete: {counted(whole.usage_unknown_calls, 'call')} logged no usage, or only part."
