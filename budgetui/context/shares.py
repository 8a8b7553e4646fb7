"""Dividing the budget among slots."""

from dataclasses import dataclass


@dataclass
class Claim:
    """In tokens: the slot's ratio of the budget, what it cannot give up, and what it would take."""

    slot: str
    share: int
    fixed: int
    need: int
    allowance: int = 0
    used: int | None = None

    def held(self, lending: bool) -> int:
        """What a slot served before this one must leave for it."""
        if self.used is not None:
            return self.used
        return max(self.fixed, min(self.need, self.share)) if lending else self.fixed


def allowance_of(claim: Claim, claims: list[Claim], budget: int, lend_spare: bool) -> int:
    """Slots ask in order of priority, so any shortfall lands on the lowest and any spare on the highest."""
    others = [other for other in claims if other is not claim]
    most = budget - sum(other.held(lending=False) for other in others)
    if claim.slot == "user":
        return max(claim.fixed, most)
    spare = budget - sum(other.held(lending=True) for other in others) if lend_spare else 0
    return max(claim.fixed, min(claim.share, most), spare)


def steady_allowance(history: Claim, claims: list[Claim], budget: int, lend_spare: bool) -> int:
    """History's allowance with no input, and with every slot that has items taking its whole share."""
    if not lend_spare:
        return history.share
    system = sum(claim.need for claim in claims if claim.slot == "system")
    changing = sum(
        claim.share for claim in claims if claim.need and claim.slot not in ("system", "user", "history")
    )
    return max(budget - system - changing, min(history.share, budget - system))
