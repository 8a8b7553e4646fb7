"""The check in words, with a link to what would fix each difference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from attestation.bills.check import Check
from attestation.bills.comparison.causes import Cause
from attestation.bills.comparison.cells import ALL_MODELS
from attestation.bills.comparison.ratios import SteadyRatio
from attestation.bills.comparison.summary import Reason, Uncompared
from attestation.bills.readers.statement import ANY_CLAUDE, WEB_SEARCH
from attestation.currency.currencies import Currency
from attestation.currency.exchange import Exchange
from attestation.months import Month
from attestation.prices.book import book_for
from attestation.reports.coverage import Omission, on_days
from attestation.reports.selection import Selection
from budgetui.base.teams.models import Team
from budgetui.catalog.providers import provider_label
from budgetui.figures import number, percent
from budgetui.ledger.filters import Filter

TITLES = {
    Cause.UNLOGGED: _("Unlogged traffic"),
    Cause.UNPRICED: _("Unpriced calls"),
    Cause.CACHE_UNKNOWN: _("Calls with unknown cache use"),
    Cause.OTHER_CHARGES: _("Charges other than tokens"),
    Cause.DISCOUNT: _("A likely discount"),
    Cause.SURCHARGE: _("A steady surcharge"),
    Cause.NOT_BILLED: _("Calls that are not on the bill"),
    Cause.UNFINISHED: _("An unfinished day"),
    Cause.ROUNDING: _("Rounding"),
    Cause.UNEXPLAINED: _("Unexplained"),
    Cause.EXCHANGE: _("Another exchange rate"),
}
_DETAILS = {
    Cause.UNLOGGED: _(
        "Billed for %(what)s %(when)s, where the logs have no such calls or far fewer than usual."
    ),
    Cause.UNPRICED: _("Calls to %(what)s have no price, so actual leaves them out."),
    Cause.CACHE_UNKNOWN: _("Some calls to %(what)s were logged without their cached tokens, or any usage."),
    Cause.OTHER_CHARGES: _("%(what)s: billed beyond what the logs count."),
    Cause.SURCHARGE: _(
        "A price may be too low, the bill may include tax, or a share of the calls is not logged."
    ),
    Cause.NOT_BILLED: _("Nothing was billed for %(what)s %(when)s. Another account or a plan may have paid."),
    Cause.UNFINISHED: _("The bill was uploaded before the day had ended. Upload a later one."),
    Cause.ROUNDING: _("The bill rounds each of its rows."),
    Cause.UNEXPLAINED: _("Nothing in the logs or the bill accounts for this: %(what)s %(when)s."),
    Cause.EXCHANGE: _("The provider may have converted dollars at a slightly different rate from yours."),
}
_LABELS = {ALL_MODELS: _("All models"), ANY_CLAUDE: _("Claude models"), WEB_SEARCH: _("Web search")}
OMISSIONS = {
    Omission.DOUBLED: _("Repeats another bill"),
    Omission.NO_RATE: _("No exchange rate"),
    Omission.REPLACED: _("Replaced by a later bill"),
    Omission.IN_TOTAL: _("Covered by a month’s total"),
}
# A bill of which the logs cover less than this has that said before anything else.
_WELL_COVERED = Decimal("0.99")


@dataclass(frozen=True)
class Remedy:
    text: str
    url: str
    edits: bool = True


@dataclass(frozen=True)
class BillExplanation:
    reason: Reason
    title: str
    detail: str
    remedy: Remedy | None


def label_of(label: str) -> str:
    return str(_LABELS.get(label, label))


def headline(check: Check) -> str:
    sums, money = check.converted, check.exchange.currency.money
    reasons = [reason for reason in sums.reasons if reason.cause is not Cause.ROUNDING]
    told = [_coverage(check), _comparison(check, agrees=not reasons)]
    if reasons and reasons[0].cause is not Cause.UNEXPLAINED:
        told.append(gettext("The largest cause is %(cause)s.") % {"cause": TITLES[reasons[0].cause].lower()})
    if sums.unexplained.size:
        told.append(gettext("%(amount)s is unexplained.") % {"amount": money(sums.unexplained.size)})
    elif reasons:
        told.append(gettext("Nothing is unexplained."))
    return " ".join(filter(None, told))


def _coverage(check: Check) -> str:
    covered = [(cell.day, cell.billed) for cell in check.sums.cells]
    whole = [*covered, *(each for part in check.without_logs for each in part.by_day.items())]
    billed = sum(amount for _, amount in whole)
    if billed <= 0 or check.sums.billed >= billed * _WELL_COVERED:
        return ""
    text = gettext(
        "The logs cover only %(covered)s of the %(whole)s that was billed, so the rest is unchecked."
    )
    exchange = check.rates.over(Month.of(day) for day, _ in whole)
    return text % {"covered": _written(covered, exchange), "whole": _written(whole, exchange)}


def _written(dollars: Iterable[tuple[date, Decimal]], exchange: Exchange) -> str:
    return exchange.currency.money(sum(exchange.convert(amount, day) for day, amount in dollars))


def _comparison(check: Check, *, agrees: bool) -> str:
    sums, money, days = check.converted, check.exchange.currency.money, len(check.sums.days)
    if agrees and sums.reasons:
        text = ngettext(
            "On the one day that both cover, the bill of %(billed)s agrees with the logs "
            "apart from rounding.",
            "Over the %(days)s days that both cover, the bill of %(billed)s agrees with the logs "
            "apart from rounding.",
            days,
        )
    elif agrees:
        text = ngettext(
            "On the one day that both cover, the bill of %(billed)s agrees with the logs exactly.",
            "Over the %(days)s days that both cover, the bill of %(billed)s agrees with the logs exactly.",
            days,
        )
    elif sums.difference > 0:
        text = ngettext(
            "On the one day that both cover, the bill of %(billed)s is %(difference)s more than "
            "the logs come to.",
            "Over the %(days)s days that both cover, the bill of %(billed)s is %(difference)s more than "
            "the logs come to.",
            days,
        )
    elif sums.difference < 0:
        text = ngettext(
            "On the one day that both cover, the bill of %(billed)s is %(difference)s less than "
            "the logs come to.",
            "Over the %(days)s days that both cover, the bill of %(billed)s is %(difference)s less than "
            "the logs come to.",
            days,
        )
    else:
        text = ngettext(
            "On the one day that both cover, the bill of %(billed)s is the same in all as the logs come to.",
            "Over the %(days)s days that both cover, the bill of %(billed)s is the same in all as "
            "the logs come to.",
            days,
        )
    return text % {
        "days": number(days),
        "billed": money(sums.billed),
        "difference": money(abs(sums.difference)),
    }


def left_out_notes(check: Check) -> list[str]:
    no_logs = gettext("%(provider)s billed %(amount)s %(when)s, outside the days that the logs cover.")
    no_bill = gettext("No bill covers %(amount)s of %(provider)s calls %(when)s.")
    return [*_about(no_logs, check.without_logs, check), *_about(no_bill, check.without_bill, check)]


def _about(text: str, parts: list[Uncompared], check: Check) -> list[str]:
    return [
        text
        % {
            "provider": provider_label(part.provider),
            "when": on_days(part.days),
            "amount": _written(part.by_day.items(), check.rates.over(map(Month.of, part.days))),
        }
        for part in parts
    ]


def explanations(team: Team, check: Check, back: str) -> list[BillExplanation]:
    """`back` is the page to return to after a price is set."""
    currency = check.exchange.currency
    return [
        BillExplanation(
            reason, str(TITLES[reason.cause]), describe(reason, currency), _remedy(team, reason, back)
        )
        for reason in check.converted.reasons
    ]


def describe(reason: Reason, currency: Currency) -> str:
    told = [_steadily(reason.steady)] if reason.steady else []
    if reason.cause in _DETAILS:
        told.append(_DETAILS[reason.cause] % {"what": _some(reason.labels), "when": on_days(reason.days)})
    if reason.above and reason.below:
        text = gettext("The bill is %(above)s above the logs in places, and %(below)s below them in others.")
        told.append(text % {"above": currency.money(reason.above), "below": currency.money(reason.below)})
    return " ".join(told)


def _steadily(steady: SteadyRatio) -> str:
    text = gettext("Day after day, %(provider)s bills %(ratio)s of the logged cost.")
    if steady.label:
        text = gettext("Day after day, %(provider)s bills %(ratio)s of the logged cost of %(model)s.")
    return text % {
        "provider": provider_label(steady.provider),
        "ratio": percent(steady.ratio),
        "model": steady.label,
    }


def suggested_discount(team: Team, steady: SteadyRatio) -> Decimal:
    """The percentage off list prices that would close the gap. Actual is already net of any discount set."""
    in_force = book_for(team).discount(steady.provider, steady.first_day) or 0
    return round(100 - (100 - in_force) * steady.ratio, 1)


def _some(labels: Sequence[str]) -> str:
    named = list(map(label_of, labels))
    if len(named) > 3:
        return gettext("%(names)s and %(more)s more") % {
            "names": ", ".join(named[:2]),
            "more": number(len(named) - 2),
        }
    return (
        gettext("%(names)s and %(last)s") % {"names": ", ".join(named[:-1]), "last": named[-1]}
        if named[1:]
        else named[0]
    )


def _remedy(team: Team, reason: Reason, back: str) -> Remedy | None:
    def link(name: str, **query: object) -> str:
        return f"{reverse(name, args=[team.slug])}?{urlencode(query)}".rstrip("?")

    steady = reason.steady
    logged = [row for share in reason.shares for row in share.cell.logged]
    if reason.cause is Cause.EXCHANGE:
        return Remedy(gettext("Check the exchange rates"), link("currency:rates"), edits=False)
    if steady and steady.label is None and steady.provider and steady.ratio < 1:
        off = f"{suggested_discount(team, steady).normalize():f}"
        terms = {"provider": steady.provider, "percent": off, "first_day": steady.first_day}
        text = gettext("Set a %(percent)s discount") % {"percent": f"{off}%"}
        return Remedy(text, link("prices:add_discount", **terms, next=back))
    if steady and steady.label and len({row.model for row in logged}) == 1:
        return Remedy(gettext("Set its price"), link("prices:add_rate", model=logged[0].model, next=back))
    if reason.cause is Cause.UNPRICED:
        model = next(row.model for row in logged if row.unpriced)
        return Remedy(
            gettext("Price %(model)s") % {"model": model}, link("prices:add_rate", model=model, next=back)
        )
    if steady:
        return Remedy(gettext("Check the prices"), link("prices:list"), edits=False)
    if reason.cause is Cause.CACHE_UNKNOWN:
        calls = Filter(first=reason.days[0], last=reason.days[-1], utc=True, only="cache_unknown")
        return Remedy(gettext("See the calls"), Selection(team, calls, "").calls_url, edits=False)
    return Remedy(gettext("Upload a log"), link("uploads:list")) if reason.cause is Cause.UNLOGGED else None
