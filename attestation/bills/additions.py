from collections import defaultdict
from datetime import date
from decimal import Decimal

from django.http import HttpRequest

from attestation.bills.check import CheckScope, check_bills
from attestation.bills.comparison.cells import ZERO
from attestation.bills.comparison.overlap import split_doubles, split_overlaps
from attestation.bills.presenting import address, check_context
from attestation.bills.storage import bill_days
from attestation.currency.currencies import currency_of
from attestation.months import Month
from attestation.queries.totals import totals
from attestation.reports.coverage import BillCoverage, Omission
from attestation.reports.hooks import BilledAmounts, bill_coverage, billed_amounts, month_panels
from budgetui.base.hooks import Panel
from budgetui.base.teams.models import Team
from budgetui.ledger.filters import Filter


@month_panels.add
def bill_check(request: HttpRequest, team: Team, first: date, last: date) -> Panel:
    scope = CheckScope(first, last)
    charged = Filter(first=first, last=last, utc=True, only="charged")
    # With nothing to compare them with, a month of logs would be priced and paired for nothing.
    can_compare = bill_days(team, first, last) or totals(team, charged)
    context = check_context(team, scope, request.get_full_path()) if can_compare else {}
    return Panel("bills/month_check.html", context | {"details_url": address(team, scope)})


@billed_amounts.add
def amounts_to_sign(team: Team, month: Month) -> BilledAmounts:
    amounts: defaultdict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for day in split_doubles(split_overlaps(bill_days(team, month.first, month.last))[0])[0]:
        amounts[day.provider, day.currency] += day.amount
    written = defaultdict(list)
    for (provider, code), amount in sorted(amounts.items()):
        written[provider].append(currency_of(code).exact_money(amount))
    return {provider: " + ".join(texts) for provider, texts in written.items()}


@bill_coverage.add
def coverage_to_charge_back(team: Team, month: Month) -> BillCoverage | None:
    """Billed days that have no logs are part of the difference, since someone has to pay for them."""
    sellers = {day.provider for day in bill_days(team, month.first, month.last)}
    if not sellers:
        return None
    check = check_bills(team, CheckScope(month.first, month.last))
    unmatched = {each.provider for each in check.kept_out if each.reason is Omission.UNMATCHED}
    cells = [cell for cell in check.sums.cells if cell.provider not in unmatched]
    unlogged = [each for each in check.without_logs if each.provider not in unmatched]
    if not (unlogged or any(cell.provider in sellers for cell in cells)):
        return BillCoverage(kept_out=tuple(check.kept_out))
    return BillCoverage(
        sum((cell.billed for cell in cells), ZERO) + sum(each.amount for each in unlogged),
        sum((cell.actual for cell in cells), ZERO),
        covers_every_call=not (check.without_bill or unmatched),
        kept_out=tuple(check.kept_out),
    )
