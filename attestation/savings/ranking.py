"""Every kind of saving, looked for in one team's calls."""

from dataclasses import dataclass
from decimal import Decimal

from django.utils.translation import gettext

from attestation.savings import caching, long_context, premiums, routing
from attestation.savings.basis import Basis
from attestation.savings.saving import Saving, SavingKind
from budgetui.ledger.costs import ZERO

KINDS = (
    caching.CHANGED,
    caching.EXPIRED,
    caching.OFF,
    premiums.PRIORITY,
    premiums.FAST,
    premiums.REGIONAL,
    long_context.LONG_CONTEXT,
    routing.ATTEMPTS,
    routing.SUBSTITUTIONS,
)


@dataclass(frozen=True)
class SavingsOfKind:
    kind: SavingKind
    savings: list[Saving]
    blind: str  # why none could be looked for

    @property
    def monthly(self) -> Decimal:
        return sum((saving.monthly for saving in self.savings), ZERO)


def find_savings(basis: Basis) -> list[SavingsOfKind]:
    """Largest first, and then the kinds of which there are none."""
    return sorted(
        (_of_kind(basis, kind) for kind in KINDS), key=lambda each: (not each.savings, -each.monthly)
    )


def _of_kind(basis: Basis, kind: SavingKind) -> SavingsOfKind:
    if not basis.sums.actual and (basis.sums.unpriced_calls or basis.sums.usage_unknown_calls):
        return SavingsOfKind(kind, [], gettext("These calls have no price, or no token counts."))
    savings = [saving for saving in kind.find(basis) if saving.at_stake > 0]
    return SavingsOfKind(kind, savings, "" if savings else kind.blind(basis))


def ranked(found: list[SavingsOfKind]) -> list[tuple[SavingKind, Saving]]:
    savings = ((each.kind, saving) for each in found for saving in each.savings)
    return sorted(savings, key=lambda pair: (-pair[1].monthly, pair[1].subject))
