"""Walking a team's calls in order of time, a few at a time, along their index."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q, QuerySet

from attestation.models import Call

# Time, then fingerprint so that ties do not depend on the order of uploads, then the primary key.
Place = tuple[int, int, int]

_ORDER = ("at", "fingerprint", "pk")
_LARGEST_READ = 5000


def walk(
    calls: QuerySet[Call],
    times: range,
    *columns: str,
    after: Place | None = None,
    forward: bool = False,
    first: int = _LARGEST_READ,
) -> Iterator[Any]:
    """Rows of a place and then `columns`, newest first unless `forward`. No read is left open."""
    rows = calls.order_by(*(name if forward else f"-{name}" for name in _ORDER)).values_list(
        *_ORDER, *columns
    )
    size = min(first, _LARGEST_READ)
    while True:
        found: list[Any] = []
        # Ties are read apart, since an OR would start again at the first of what may be millions.
        if after and after[0] in times:
            found += rows.filter(_ties(after, forward))[:size]
        rest = _beyond(times, after[0], forward) if after else times
        if rest and len(found) < size:
            found += rows.filter(at__gte=rest.start, at__lt=rest.stop)[: size - len(found)]
        yield from found
        if len(found) < size:
            return
        after, size = found[-1][:3], min(4 * size, _LARGEST_READ)


def _ties(after: Place, forward: bool) -> Q:
    at, fingerprint, pk = after
    if forward:
        return Q(at=at, fingerprint__gte=fingerprint) & (~Q(fingerprint=fingerprint) | Q(pk__gt=pk))
    return Q(at=at, fingerprint__lte=fingerprint) & (~Q(fingerprint=fingerprint) | Q(pk__lt=pk))


def _beyond(times: range, at: int, forward: bool) -> range:
    return range(max(times.start, at + 1), times.stop) if forward else range(times.start, min(times.stop, at))
