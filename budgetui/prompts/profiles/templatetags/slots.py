import zlib

from django import template
from django.utils.translation import gettext_lazy

register = template.Library()

# Hashing five names into eight colours would give two of them the same one.
SERIES = {"system": 7, "user": 5, "retrieval": 1, "memory": 3, "history": 2}
SPARE_SERIES = (4, 6, 8)
OUTCOMES = {
    "admitted": gettext_lazy("Admitted"),
    "compressed": gettext_lazy("Compressed"),
    "truncated": gettext_lazy("Truncated"),
    "rejected": gettext_lazy("Rejected"),
}


@register.filter
def slot_colour(name: str) -> str:
    series = SERIES.get(name) or SPARE_SERIES[zlib.crc32(name.encode()) % len(SPARE_SERIES)]
    return f"var(--series-{series})"


@register.filter
def part_of(part: float, whole: float) -> str:
    """A CSS percentage."""
    return f"{100 * part / whole:.3f}%" if whole else "0%"


@register.filter
def outcome_label(outcome: str) -> str:
    return str(OUTCOMES[outcome])
