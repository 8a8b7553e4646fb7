"""Priced totals for a filter."""

from datetime import date, timedelta

from duckdb import DuckDBPyConnection

from attestation.models import Call, DayTotal, LedgerState
from attestation.queries.scan import Scan, scanned_counts
from attestation.queries.search import CallSearch
from attestation.queries.snapshot import one_moment, unless_just_read
from attestation.storage.columns import tag_keys_of
from attestation.storage.parquet import literal
from attestation.storage.rebuilding import totals_are_moving
from budgetui.base.teams.models import Team
from budgetui.catalog.book import PriceBook
from budgetui.ledger.costs import Total
from budgetui.ledger.filters import Filter
from budgetui.ledger.grouping import EXPIRED
from budgetui.ledger.tags import UNTAGGED, VERSION
from budgetui.ledger.times import moment

EVERYTHING = Filter()


@one_moment()
def totals(
    team: Team,
    where: Filter = EVERYTHING,
    by_tag: str | None = None,
    *,
    by_month: bool = False,
    book: PriceBook | None = None,
) -> list[Total]:
    """A row for each day, shape and rate class.

    `by_month` joins the days of a month that share their prices, under the first of them. `by_tag` splits the
    rows by that tag's value; for a tag with many values, `groups` is far quicker. `book` prices them by
    other terms than the team's.
    """
    search = CallSearch(team, where, book)
    question = (team.pk, team.zone, where, search.pricing, by_tag, by_month)
    return list(unless_just_read(question, lambda: _totals(search, by_tag, by_month)))


def _totals(search: CallSearch, by_tag: str | None, by_month: bool) -> list[Total]:
    # The copy knows no time zone, so it is right while the totals move to a new one.
    if not (search.where.needs_calls or by_tag or totals_are_moving(search.team)):
        return search.priced(search.read(search.stored_totals(), by_month))
    scanned = scanned_counts(search, by_tag, by_month)
    kept = [total for tag, rows in scanned.items() for total in search.priced(rows, tag)]
    return expired_totals(search, by_month, EXPIRED if by_tag else UNTAGGED) + kept


def expired_totals(search: CallSearch, by_month: bool, tag: str = UNTAGGED) -> list[Total]:
    """What is left of calls that are no longer kept. Nothing says whether they had a tag or an id."""
    kept_from = calls_kept_from(search.team)
    if search.where.needs_calls or kept_from is None or search.first > kept_from:
        return []
    return search.priced(search.read(search.stored_totals().filter(expired__gt=0), by_month), tag)


def calls_kept_from(team: Team) -> date | None:
    """The first day of which every single call is still kept; None if none has expired."""
    last = LedgerState.objects.filter(team=team).values_list("expired_until", flat=True).first()
    return last and last + timedelta(1)


def tag_keys(team: Team) -> list[str]:
    return sorted(tag_keys_of(team) - {VERSION})


@one_moment()
def tag_values(team: Team, key: str, containing: str = "", limit: int = 20) -> list[str]:
    """The values with the most calls that contain this text, in any letter case."""
    scan = Scan(CallSearch(team, EVERYTHING))
    if scan.empty:
        return []
    wanted = f"contains(lower(value), lower({literal(containing)})) AND calls > 0"

    def read(duck: DuckDBPyConnection, rows: str) -> list[str]:
        values = f'SELECT {scan.tag(key)} AS value, sum("count") AS calls {rows} GROUP BY ALL'
        found = duck.execute(f"FROM ({values}) WHERE {wanted} ORDER BY calls DESC, value LIMIT ?", [limit])
        return [value for value, _ in found.fetchall()]

    return scan.run(read)


def day_span(team: Team) -> tuple[date, date] | None:
    """The first and the last of the team's days that have calls."""
    days = DayTotal.objects.filter(team=team).order_by("day").values_list("day", flat=True)
    ends = [days.first(), days.last()]
    if totals_are_moving(team):
        times = Call.objects.filter(team=team).order_by("at").values_list("at", flat=True)
        kept = [
            moment(at).astimezone(team.zone).date() for at in (times.first(), times.last()) if at is not None
        ]
        ends = [*kept, days.filter(expired__gt=0).first(), days.filter(expired__gt=0).last()]
    known = [day for day in ends if day]
    return (min(known), max(known)) if known else None
