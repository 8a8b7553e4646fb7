"""Whether a request gains enough from allocation to be worth the trouble."""

from collections.abc import Mapping
from dataclasses import dataclass

from budgetui.context.profile import Sensitivity
from budgetui.phrases import Phrase, sentence

LARGE_WINDOW = 100_000

PAST_HALF = sentence(
    "verdict.past_half",
    "This request takes %(share)s of the window. Past half, allocation is worth it: cost climbs and recall "
    "tends to fall.",
)
CUT_PAYS = sentence(
    "verdict.cut_pays",
    "This request takes %(share)s of the window. It fits, but its history is long enough for a cut to pay, "
    "so allocation is worth it.",
)
ANY_SAVING = sentence(
    "verdict.any_saving",
    "This request takes %(share)s of the window. It fits, but at high cost sensitivity any saving counts.",
)
SIMPLE = sentence(
    "verdict.simple",
    "This request takes %(share)s of the window, with only system text and one input. Allocation is not "
    "worth it here.",
)
ROOMY = sentence(
    "verdict.roomy",
    "This request takes %(share)s of the window, and the window is large. Allocation is not worth it here.",
)
FITS = sentence(
    "verdict.fits",
    "This request takes %(share)s of the window. It fits, so allocate if the saving matters or the request "
    "will grow.",
)
TINY_SHARE = sentence("verdict.tiny_share", "under 1%%")


@dataclass(frozen=True)
class Verdict:
    """`worth_it` is None where the size alone does not settle it."""

    worth_it: bool | None
    reason: Phrase


def verdict_on(
    offered: Mapping[str, int], window: int, sensitivity: Sensitivity, *, cut_pays: bool = False
) -> Verdict:
    """`offered` is tokens by slot. `cut_pays` says that history was cut to save money, and not for room."""
    total = sum(offered.values())
    share = f"{total / window:.0%}" if total * 100 >= window else TINY_SHARE()
    if total * 2 > window:
        return Verdict(True, PAST_HALF(share=share))
    if cut_pays:
        return Verdict(True, CUT_PAYS(share=share))
    if sensitivity == "high":
        return Verdict(None, ANY_SAVING(share=share))
    simple = not any(tokens for slot, tokens in offered.items() if slot not in ("system", "user"))
    if simple and total * 10 < window * 3:
        return Verdict(False, SIMPLE(share=share))
    if window >= LARGE_WINDOW and total * 5 < window:
        return Verdict(False, ROOMY(share=share))
    return Verdict(None, FITS(share=share))
