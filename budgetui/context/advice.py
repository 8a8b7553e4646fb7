"""Whether a request gains enough from allocation to be worth the trouble."""

from collections.abc import Mapping
from dataclasses import dataclass

from budgetui.context.profile import Sensitivity

LARGE_WINDOW = 100_000


@dataclass(frozen=True)
class Advice:
    worth_it: bool | None
    reason: str


def advise(offered: Mapping[str, int], window: int, sensitivity: Sensitivity) -> Advice:
    """`offered` is tokens by slot. `worth_it` is None where the size alone does not settle it."""
    total = sum(offered.values())
    size = (
        f"This request takes {total / window:.0%} of the window"
        if total * 100 >= window
        else ("This request takes under 1% of the window")
    )
    if total * 2 > window:
        return Advice(
            True, f"{size}. Past half, allocation is worth it: cost climbs and recall tends to fall."
        )
    if sensitivity == "high":
        return Advice(None, f"{size}. It fits, but at high cost sensitivity any saving counts.")
    simple = not any(tokens for slot, tokens in offered.items() if slot not in ("system", "user"))
    if simple and total * 10 < window * 3:
        return Advice(False, f"{size}, with only system text and one input. Allocation is not worth it here.")
    if window >= LARGE_WINDOW and total * 5 < window:
        return Advice(False, f"{size}, and the window is large. Allocation is not worth it here.")
    return Advice(None, f"{size}. It fits, so allocate if the saving matters or the request will grow.")
