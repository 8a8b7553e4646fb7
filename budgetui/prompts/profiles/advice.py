"""The usual range of each value, and what goes wrong outside it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.utils.translation import gettext, gettext_lazy

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

Range = tuple[int, int]


@dataclass(frozen=True)
class Guide:
    """Shares are in percent, as they are typed."""

    by_sensitivity: dict[str, Range]
    unit: str
    too_little: "StrOrPromise"
    too_much: "StrOrPromise"


@dataclass(frozen=True)
class Advice:
    usual: str
    caution: str


GUIDES = {
    "history_tokens": Guide(
        {"low": (60_000, 150_000), "medium": (25_000, 50_000), "high": (10_000, 25_000)},
        "",
        gettext_lazy("Less than usual: an agent has to read more again."),
        gettext_lazy("More than usual: old results are paid for on every step."),
    ),
    "top_k": Guide(
        {"low": (6, 8), "medium": (4, 6), "high": (3, 4)},
        "",
        gettext_lazy("Less than usual: evidence is missed."),
        gettext_lazy("More than usual: noise and cost."),
    ),
    "retrieval": Guide(
        {"low": (30, 40), "medium": (25, 35), "high": (20, 25)},
        "%",
        gettext_lazy("Less than usual: answers lack grounds."),
        gettext_lazy("More than usual: it crowds out history and instructions. Past half, compress instead."),
    ),
    "history_turns": Guide(
        {"low": (10, 15), "medium": (8, 12), "high": (5, 8)},
        "",
        gettext_lazy("Less than usual: the thread is lost."),
        gettext_lazy("More than usual: cost, and stale facts interfere."),
    ),
    "compress_at": Guide(
        {"low": (65, 70), "medium": (62, 68), "high": (60, 65)},
        "%",
        gettext_lazy("Less than usual: detail is lost early."),
        gettext_lazy("More than usual: the budget overflows."),
    ),
    "system": Guide(
        {"low": (10, 15), "medium": (10, 20), "high": (15, 20)},
        "%",
        gettext_lazy("Less than usual: behaviour degrades."),
        gettext_lazy("More than usual: little room for the rest."),
    ),
}


def advise(name: str, value: float | None, sensitivity: str) -> Advice:
    """Advice on a field or a slot's share. A value of None is no limit."""
    guide = GUIDES[name]
    least, most = guide.by_sensitivity[sensitivity]
    caution = guide.too_much if value is None or value > most else guide.too_little if value < least else ""
    usual = gettext("Usually %(range)s.") % {"range": f"{least:,}–{most:,}{guide.unit}"}
    return Advice(usual, str(caution))
