"""What could lead the overview, each as one sentence with a link."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from decimal import Decimal
from functools import partial

from django.urls import reverse
from django.utils.translation import gettext, ngettext

from attestation.months import day_name
from attestation.reports.analysis.gap import Gap, explain_gap
from attestation.reports.analysis.spikes import Spike
from attestation.reports.hooks import Headline, Urgency
from attestation.reports.period import Period
from attestation.reports.recent import RecentDays
from attestation.reports.spikes import about_cause, causes_of, size_of
from attestation.reports.summary import gap_cause
from attestation.reports.wording import at_least, call_count
from budgetui.figures import number, percent
from budgetui.ledger.costs import ZERO
from budgetui.ledger.filters import UNPRICED
from budgetui.ledger.gate import Gate
from budgetui.ledger.sums import Sums
from budgetui.ledger.times import moment

# How long a spike or a breach is urgent. After that it competes by its money.
URGENT_FOR = timedelta(days=7)
# Shares of the spend, or of the calls.
SMALL, LARGE = Decimal("0.01"), Decimal("0.1")


def most_useful_first(headlines: Iterable[Headline]) -> list[Headline]:
    return sorted(headlines, key=lambda each: (-each.urgency, -each.at_stake))


def from_totals(period: Period, gate: Gate) -> Iterator[Headline]:
    """Those that are quick to find, however many calls there are. The last is always there."""
    yield from _breach(period, gate)
    yield from _spikes(period)
    yield from _gap(period)
    yield from _uncosted(period)
    yield _top_spender(period)


def gap_matters(period: Period) -> bool:
    size = period.gap.more_expensive - period.gap.cheaper
    return size > 0 and size >= SMALL * period.sums.actual


def _dollars(period: Period) -> Decimal:
    return Sums.of(period.dollars_joined).actual


def _breach(period: Period, gate: Gate) -> Iterator[Headline]:
    if gate.ok or period.page.is_narrowed:
        return
    text = ngettext(
        "The drift gate is breached: another model answered %(drifted)s of the newest %(count)s call.",
        "The drift gate is breached: another model answered %(drifted)s of the newest %(count)s calls.",
        gate.calls,
    )
    gap, age = explain_gap(period.dollars_joined), period.team.today() - moment(gate.last_at or 0).date()
    yield Headline(
        "gate",
        text % {"drifted": number(gate.drifted), "count": number(gate.calls)},
        gettext("See the drift"),
        f"{period.selection.drift_url}#gate",
        # Where the gap has a sentence of its own, an old breach yields to it.
        gap.more_expensive - gap.cheaper if age <= URGENT_FOR else ZERO,
        Urgency.NOW if age <= URGENT_FOR else Urgency.NONE,
        lambda: " ".join(_gap_text(period) if period.gap.steps else ()),
    )


def _spikes(period: Period) -> Iterator[Headline]:
    text = gettext("Spend spiked on %(day)s to %(cost)s, %(times)s times the usual %(usual)s.")
    for spike in period.spikes(period.first, period.last):
        yield Headline(
            f"spike-{spike.day}",
            text % {"day": day_name(spike.day), **size_of(period.team, spike)},
            gettext("See what made it"),
            period.page.spike_url(spike.day),
            spike.excess,
            Urgency.NOW if period.team.today() - spike.day <= URGENT_FOR else Urgency.NONE,
            partial(_cause_of, period, spike),
        )


def _cause_of(period: Period, spike: Spike) -> object:
    return about_cause(causes_of(period.team, period.page.where, spike))


def _gap(period: Period) -> Iterator[Headline]:
    if gap_matters(period):
        (text, cause), gap, chosen = _gap_text(period), explain_gap(period.dollars_joined), period.selection
        url = chosen.drift_url if period.sums.verified_calls else chosen.calls_url
        at_stake = max(gap.more_expensive, -gap.cheaper)
        yield Headline("gap", text, gettext("See the drift"), url, at_stake, detail=lambda: cause)


def _gap_text(period: Period) -> tuple[str, str]:
    """The larger side of the gap, and its cause. The two sides would hide each other in one sum."""
    more, less = period.gap.more_expensive, -period.gap.cheaper
    if more >= less:
        text = gettext("Some calls cost %(gap)s more than the requested models would have.")
    else:
        text = gettext("Some calls cost %(gap)s less than the requested models would have.")
    side = Gap([step for step in period.gap.steps if (step.amount > 0) == (more >= less)])
    return text % {"gap": period.currency.money(max(more, less))}, gap_cause(side)


def _uncosted(period: Period) -> Iterator[Headline]:
    sums, prices = period.sums, reverse("prices:list", args=[period.team.slug])
    models = {"models": ", ".join(sorted(sums.unpriced_models)[:3])}
    if sums.unpriced_calls >= sums.usage_unknown_calls:
        kind, calls, action, url = UNPRICED, sums.unpriced_calls, gettext("See the prices"), prices
        text = gettext("The spend leaves out %(calls)s that no price is known for.")
        detail = gettext("Add a price for %(models)s, and they are counted at once.") % models
    else:
        kind, calls, action = "usage_unknown", sums.usage_unknown_calls, gettext("See the calls")
        text = gettext("The spend is too low: %(calls)s logged no usage, or only part of it.")
        detail, url = "", period.selection.but(only=kind).calls_url
    if calls and (share := Decimal(calls) / sums.calls) >= SMALL:
        urgency = Urgency.TOTAL_IN_DOUBT if share >= LARGE else Urgency.NONE
        at_stake = share * _dollars(period)
        yield Headline(
            kind, text % {"calls": call_count(calls)}, action, url, at_stake, urgency, lambda: detail
        )


def _top_spender(period: Period) -> Headline:
    (model, own), *others = period.models.items()
    values = {"model": model, "calls": call_count(own.calls), "cost": period.currency.money(own.actual)}
    if others and period.sums.actual:
        text = gettext("%(model)s accounts for %(cost)s, %(share)s of the total.")
        values["share"] = percent(own.actual / period.sums.actual, 0)
    else:
        text = gettext("%(calls)s to %(model)s cost %(cost)s.")
        values["cost"] = at_least(own, values["cost"])
    url = period.selection.but(answered=model).calls_url + "&sort=cost"
    return Headline("spender", text % values, gettext("See the calls"), url, ZERO)


def from_change(recent: RecentDays) -> Iterator[Headline]:
    """A change counts half, since a spike or a saving of its size also says what to do."""
    if not (mover := recent.mover) or not (change := recent.change):
        return
    size, whole = abs(mover.change.amount), max(change.before, change.after)
    if size < LARGE * whole:
        return
    if mover.change.amount > 0:
        text = gettext("“%(name)s” cost %(change)s more than in the 30 days before.")
    else:
        text = gettext("“%(name)s” cost %(change)s less than in the 30 days before.")
    values = {"name": mover.name, "change": recent.later.currency.money(size)}
    dollars = size / whole * max(_dollars(recent.earlier), _dollars(recent.later))
    yield Headline("move", text % values, gettext("Explore it"), mover.url, dollars / 2)
