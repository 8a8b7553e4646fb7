"""The overview names the saving that What to cut lists first."""

from datetime import date

from django.utils.translation import gettext

from attestation.reports.hooks import Headline, LargestSaving, largest_saving
from attestation.reports.selection import Selection
from attestation.savings.basis import Basis
from attestation.savings.profiles import profile_savings
from attestation.savings.ranking import find_savings, ranked
from attestation.savings.saving import SMALL_SHARE, Saving, SavingKind
from budgetui.figures import percent
from budgetui.ledger.sums import Sums


@largest_saving.add
def first_listed(chosen: Selection, days: tuple[date, date], span: tuple[date, date]) -> LargestSaving:
    basis = Basis.of(chosen.but(only=None, usage=(), id=None), days, span)
    found, url = find_savings(basis), chosen.savings_url
    for kind, saving in ranked(found):
        if saving.monthly > 0 and not saving.is_small:
            return _of_saving(kind, saving, url)
    if not all(each.is_small for each in profile_savings(basis)):
        note = gettext("A profile may lower the cost of the long conversations.")
        return LargestSaving(gettext("A profile"), note, f"{url}#profiles")
    if any(each.blind for each in found):
        note = gettext("These logs cannot tell about some kinds of saving.")
        return LargestSaving(gettext("Cannot tell"), note, f"{url}#kinds")
    note = gettext("None that comes to %(share)s of the spend") % {"share": percent(SMALL_SHARE, 0)}
    return LargestSaving(gettext("None found"), note, url)


def _of_saving(kind: SavingKind, saving: Saving, url: str) -> LargestSaving:
    basis = saving.basis
    money = basis.exchange.currency.money(saving.monthly)
    if not saving.is_exact:
        money = gettext("up to %(money)s") % {"money": money}
    # A month's saving may come from one incident, which need not happen again.
    if basis.is_scaled:
        text, per = gettext("You could save %(money)s a month: “%(kind)s”."), gettext("a month")
    else:
        text, per = gettext("You could have saved %(money)s on these calls: “%(kind)s”."), ""
    values = {"money": money, "kind": kind.title}
    dollars = saving.difference.saved / basis.sums.actual * Sums.of(basis.rows).actual
    headline = Headline(
        "saving", text % values, gettext("See what to cut"), url, dollars, detail=lambda: kind.advice
    )
    return LargestSaving(money, str(kind.title), url, per, headline)
