"""The sentences that open a report."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from django.utils.translation import gettext, ngettext

from attestation.currency.currencies import Currency
from attestation.queries.calls import PricedCall
from attestation.reports.analysis.gap import Gap, GapCause
from attestation.reports.comparison import MonthComparison
from attestation.reports.period import Period
from attestation.reports.wording import at_least, call_count, drift_rate, has_price, lacks_usage
from budgetui.figures import exact_money, number, percent
from budgetui.ledger.sums import Sums


class Highlight(NamedTuple):
    weight: Decimal  # the money at stake
    text: str
    anchor: str  # the part of the month's page that says more
    more: str  # the text of the link to it


def cost_sentence(name: str, sums: Sums, currency: Currency, *, is_open: bool) -> str:
    if not has_price(sums):
        text = gettext("%(month)s has %(calls)s and no price for any of them, so its cost is unknown.")
    elif lacks_usage(sums):
        text = gettext("%(month)s has %(calls)s and no usage for any of them, so its cost is unknown.")
    elif is_open:
        text = gettext("%(month)s has cost %(cost)s so far.")
    else:
        text = gettext("%(month)s cost %(cost)s.")
    cost = at_least(sums, currency.money(sums.actual))
    return text % {"month": name, "calls": call_count(sums.calls), "cost": cost}


def highlights(period: Period, comparison: MonthComparison) -> list[Highlight]:
    """What there is to say of a month, with the most money at stake first. The gap is always among it."""
    if not has_price(period.sums) or lacks_usage(period.sums):
        return []
    gap = period.gap
    found = [
        Highlight(
            max(gap.more_expensive, -gap.cheaper),
            gap_sentences(period.sums, gap, period.currency),
            "gap",
            gettext("See the gap"),
        ),
        *_most_expensive_model(period),
        *_change(comparison, period.currency),
    ]
    return sorted(found, key=lambda highlight: -highlight.weight)


def _most_expensive_model(period: Period) -> Iterator[Highlight]:
    """It weighs as much as it is ahead of the next, since some model always comes first."""
    if len(period.models) > 1 and period.sums.actual:
        (name, first), (_, second), *_ = period.models.items()
        share = percent(first.actual / period.sums.actual, 0)
        text = gettext("%(model)s accounts for %(cost)s, %(share)s of the total.")
        values = {"model": name, "cost": period.currency.money(first.actual), "share": share}
        yield Highlight(first.actual - second.actual, text % values, "spenders", gettext("See who spent it"))


def _change(comparison: MonthComparison, currency: Currency) -> Iterator[Highlight]:
    """Left unsaid where a missing log or a missing exchange rate may be all there is to it."""
    if not comparison.is_possible or comparison.caveats or comparison.later.currency != currency:
        return
    if change := comparison.difference.actual:
        text = (
            gettext("Spend is up %(change)s from %(earlier)s to %(later)s.")
            if change > 0
            else gettext("Spend is down %(change)s from %(earlier)s to %(later)s.")
        )
        names = {"earlier": comparison.earlier_name, "later": comparison.later_name}
        values = {"change": currency.money(abs(change)), **names}
        yield Highlight(abs(change), text % values, "change", gettext("See why"))


def gap_sentences(sums: Sums, gap: Gap, currency: Currency) -> str:
    if not gap.steps and not sums.verified_calls:
        return gettext(
            "No call names both the requested and the served model, so drift and any gap are unknown."
        )
    if not gap.steps and sums.substituted_calls:
        text = gettext("Another model answered %(calls)s, which did not change the cost.")
        return text % {"calls": call_count(sums.substituted_calls)}
    if sums.gap > 0:
        text = gettext("The cost is %(gap)s more than estimated from the requested models’ prices.")
    elif sums.gap < 0:
        text = gettext("The cost is %(gap)s less than estimated from the requested models’ prices.")
    elif gap.steps:
        text = gettext("In all, the cost is what the requested models would have cost.")
    else:
        text = gettext("The requested model answered every call that could be checked, so there is no gap.")
    return " ".join([text % {"gap": currency.money(abs(sums.gap))}, *_reasons(gap, currency)])


def _reasons(gap: Gap, currency: Currency) -> Iterator[str]:
    if not gap.steps:
        return
    if gap.more_expensive and gap.cheaper:
        amounts = {"more": currency.money(gap.more_expensive), "less": currency.money(-gap.cheaper)}
        yield gettext("Some calls cost %(more)s more and others %(less)s less.") % amounts
    yield gap_cause(gap)


def gap_cause(gap: Gap) -> str:
    step, alone = gap.steps[0], len(gap.steps) == 1
    if step.cause is GapCause.ATTEMPTS and alone:
        text = gettext(
            "All of that is attempts that were declined, and billed, in %(calls)s to %(requested)s."
        )
    elif step.cause is GapCause.ATTEMPTS:
        text = gettext(
            "The largest part is attempts that were declined, and billed, in %(calls)s to %(requested)s."
        )
    elif alone:
        text = gettext("All of that is %(calls)s to %(requested)s that %(served)s answered.")
    else:
        text = gettext("The largest part is %(calls)s to %(requested)s that %(served)s answered.")
    requested, served = step.route.requested or step.route.served, step.route.served
    return text % {"calls": call_count(step.calls), "requested": requested, "served": served}


def call_sentence(call: PricedCall) -> str:
    sums = call.sums
    if not call.is_call:
        text = gettext(
            "This is no single call: it is what a session spent on this model beyond the calls in its log."
        )
    elif not has_price(sums):
        text = gettext("This call has no price, so it is left out of every sum.")
    elif lacks_usage(sums):
        text = gettext("What this call cost is unknown, so it adds nothing to the sums.")
    elif sums.gap:
        text = gettext("This call cost %(cost)s, against an estimate of %(estimate)s: a gap of %(gap)s.")
    elif call.route.verified:
        text = gettext("This call cost %(cost)s, the same as at the requested model’s prices.")
    else:
        text = gettext("This call cost %(cost)s.")
    cost, gap = (
        at_least(sums, exact_money(sums.actual)),
        ("+" if sums.gap > 0 else "") + exact_money(sums.gap),
    )
    return text % {"cost": cost, "estimate": exact_money(sums.estimated), "gap": gap}


def drift_summary(sums: Sums) -> str:
    checked, unverified = sums.verified_calls, sums.calls - sums.verified_calls
    if not checked:
        text = gettext("Drift is unknown: none of %(calls)s names both the requested and the served model.")
        return text % {"calls": call_count(sums.calls)}
    if sums.substituted_calls:
        text = ngettext(
            "Another model answered %(drifted)s of %(count)s checked call (%(rate)s).",
            "Another model answered %(drifted)s of %(count)s checked calls (%(rate)s).",
            checked,
        )
    else:
        text = ngettext(
            "None of %(count)s checked call was answered by another model.",
            "None of %(count)s checked calls was answered by another model.",
            checked,
        )
    values = {
        "drifted": number(sums.substituted_calls),
        "count": number(checked),
        "rate": percent(drift_rate(sums)),
    }
    if not unverified:
        return text % values
    more = ngettext(
        "%(count)s more call could not be checked: the log has only one name.",
        "%(count)s more calls could not be checked: the log has only one name.",
        unverified,
    )
    return f"{text % values} {more % {'count': number(unverified)}}"
