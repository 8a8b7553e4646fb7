from collections.abc import Collection
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from attestation.prices.book import book_for
from attestation.queries.snapshot import one_moment
from attestation.reports.views.filtering import near_tags, ranged_context
from attestation.savings.basis import Basis
from attestation.savings.forms import WhatIfForm
from attestation.savings.profiles import profile_savings
from attestation.savings.ranking import find_savings, ranked
from attestation.savings.what_if import WhatIf
from budgetui.base.teams.access import team_page
from budgetui.base.teams.models import Team
from budgetui.catalog.windows import COMMON_MODELS

LISTED, MOST_FOLDED = 12, 30
WHAT_IF_FIELDS = tuple(WhatIfForm.base_fields)


@team_page()
@one_moment()
def savings(request: HttpRequest, team: Team) -> HttpResponse:
    # Each kind of saving sets these for its own calls.
    context, basis = _filtered(request, team, ("from", "to", "model"), only=None, usage=(), id=None)
    if basis and basis.rows:
        found, wanted = find_savings(basis), request.GET.get("saving")
        chosen = [each for each in found if each.kind.key == wanted]
        every = ranked(chosen or found)
        largest = every[0][1].monthly if every else 0
        bars = [(kind, saving, largest and saving.monthly / largest) for kind, saving in every]
        listed = bars if chosen else [each for each in bars if not each[1].is_small][:LISTED]
        profiles = profile_savings(basis)
        context |= {
            "profiles": profiles,
            "profiles_pay": not all(each.is_small for each in profiles),
            "kinds": found,
            "not_found": [each for each in found if not each.savings],
            "kind_chosen": chosen[0].kind if chosen else None,
            "savings": listed,
            "folded": [each for each in bars if each not in listed][:MOST_FOLDED],
            "blind": sum(bool(each.blind) for each in found),
        }
    return render(request, "savings/list.html", context)


@team_page()
@one_moment()
def what_if(request: HttpRequest, team: Team) -> HttpResponse:
    context, basis = _filtered(request, team, ("from", "to", "model", *WHAT_IF_FIELDS))
    if basis:
        form = WhatIfForm(request.GET, basis.pricing.book, basis.last)
        used = sorted({row.model for row in basis.rows if row.priced})
        context |= {"change": form, "used": used, "models": dict.fromkeys([*used, *COMMON_MODELS])}
        given = form.cleaned_data if form.is_valid() else {}
        if basis.rows and (given.get("on") or given.get("batch")):
            context["what_if"] = WhatIf(
                basis, given["on"], batch=given["batch"], token_factor=given["factor"]
            )
    elif context:
        context["change"] = WhatIfForm(request.GET, book_for(team), team.today())
    return render(request, "savings/what_if.html", context)


def _filtered(
    request: HttpRequest, team: Team, shown: Collection[str], **fixed: Any
) -> tuple[dict[str, Any], Basis | None]:
    """No basis where the team has no calls, or the filter has a mistake."""
    kept = [name for name in WHAT_IF_FIELDS if name in shown]
    context, chosen = ranged_context(request, team, shown, kept, **fixed)
    if chosen is None:
        return context, None
    basis = Basis.of(chosen, context["days"], context["span"])
    return context | {
        "basis": basis,
        "chosen": basis.chosen,
        "sums": basis.sums,
        "exchange": basis.exchange,
        "currency": basis.exchange.currency,
        "near_tags": [] if basis.rows else near_tags(chosen),
    }, basis
