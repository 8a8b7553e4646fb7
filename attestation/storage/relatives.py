"""Finds the stored calls that may be other views of some changed ones. `ledger/views.py` decides.

They lie in the same session, under an alias, or close in time. A team with no two kinds of log that could
show one call pays nothing for this, since its shapes say so.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from attestation.models import Call
from attestation.storage import bulk
from attestation.storage.stored_calls import StoredCall, find_calls
from budgetui.base.teams.models import Team
from budgetui.ledger import views
from budgetui.ledger.identity import fingerprint
from budgetui.ledger.record import Record
from budgetui.ledger.shapes import Shape, shapes_of
from budgetui.ledger.sums import rows_by

_SLOTS_A_WINDOW = 2
_SLOT = views.WINDOW // _SLOTS_A_WINDOW


def members(team: Team, groups: Iterable[str]) -> dict[int, list[tuple[int, int]]]:
    """The key and the shape of each call, by the fingerprint of its session or trace."""
    found = defaultdict(list)
    marks = set(map(fingerprint, groups))
    for mark, pk, shape in bulk.find(
        Call, ("session", "id", "shape_id"), ("team_id", team.pk), "session", marks
    ):
        found[mark].append((pk, shape))
    return found


class _Kind(NamedTuple):
    """All that pairing asks of a shape. A team has far fewer of these."""

    seen_in: int
    requested: str | None
    served: str | None
    is_call: bool

    @classmethod
    def of(cls, shape: Shape) -> "_Kind":
        return cls(shape.seen_in, shape.requested, shape.served, shape.part != "session")

    def is_kin(self, other: "_Kind") -> bool:
        """A repeat has lost its requested name, and a tool's views of one call are paired by id as well."""
        by_model = self.is_call and other.is_call and not (self.seen_in and other.seen_in)
        return not by_model or views.share_a_model(self, other)

    def may_pair(self, other: "_Kind") -> bool:
        return views.are_other_views(self, other) and self.is_kin(other)


def has_views(shapes: Iterable[Shape]) -> bool:
    return any(shape.seen_in for shape in shapes)


def relatives(team: Team, shapes: Mapping[Shape, int], changed: Sequence[Record]) -> list[StoredCall]:
    """A set that is closed: no call outside it can change what one inside it becomes."""
    if not has_views(shapes):
        return []
    kinds = rows_by(shapes, _Kind.of)
    by_kind = rows_by(zip(shapes_of(changed), changed, strict=True), lambda pair: _Kind.of(pair[0]))

    def numbers(related: Callable[[_Kind, _Kind], bool]) -> set[int]:
        found = (kind for kind in kinds if any(related(own, kind) for own in by_kind))
        return {shapes[shape] for kind in found for shape in kinds[kind]}

    seeds = [call for own, pairs in by_kind.items() if any(map(own.may_pair, kinds)) for _, call in pairs]
    first = _Search(team, numbers(_Kind.may_pair)).around(seeds) | _forks(team, changed)
    return (
        list(find_calls(team, "id", _linked(_Search(team, numbers(_Kind.is_kin)), changed, first)))
        if first
        else []
    )


def _linked(search: "_Search", changed: Sequence[Record], candidates: dict[int, Record]) -> set[int]:
    """Those of the candidates that share a link with a changed call, and so on from each of them."""
    wanted = set().union(*map(views.links, changed), (call.session for call in changed))
    found: set[int] = set()
    while new := {
        pk: call
        for pk, call in candidates.items()
        if pk not in found and not wanted.isdisjoint(views.links(call))
    }:
        found.update(new)
        wanted.update(*map(views.links, new.values()))
        candidates = candidates | search.around(new.values()) | _forks(search.team, new.values())
    return found


def _forks(team: Team, calls: Collection[Record]) -> dict[int, Record]:
    """Forks are stored in their parent's group. These are the calls' forks, siblings and parents."""
    groups = {name for call in calls if call.seen_in for name in (call.session, call.forked_from) if name}
    marks = sorted(map(fingerprint, groups))
    rows = Call.objects.filter(team=team, record__contains='"forked_from"').values_list("pk", flat=True)
    pks = {
        pk
        for start in range(0, len(marks), 500)
        for pk in rows.filter(session__in=marks[start : start + 500])
    }
    parents = {fingerprint(alias) for call in calls if call.forked_from for alias in call.aliases}
    return _derived(team, "id", pks) | _derived(team, "fingerprint", parents)


def _derived(team: Team, column: str, among: set[int]) -> dict[int, Record]:
    """The calls as their own records make them, but still linked to those that they now repeat."""
    return {
        each.pk: replace(each.derive() or each.call, repeats=each.call.repeats)
        for each in find_calls(team, column, among)
        if not each.call.is_total
    }


class _Search:
    """Finds calls of these shapes, and looks in no place twice."""

    def __init__(self, team: Team, shapes: Collection[int]) -> None:
        self.team, self._shapes = team, set(shapes)
        self._slots: set[int] = set()
        self._groups: set[str] = set()

    def around(self, calls: Collection[Record]) -> dict[int, Record]:
        if not self._shapes:
            return {}
        pks = {*self._near(calls), *self._in_groups({call.session for call in calls})}
        aliases = {fingerprint(alias) for call in calls for alias in call.aliases}
        rows = bulk.find(Call, ("id", "shape_id"), ("team_id", self.team.pk), "fingerprint", aliases)
        return _derived(self.team, "id", pks | {pk for pk, shape in rows if shape in self._shapes})

    def _in_groups(self, names: set[str | None]) -> Iterator[int]:
        new = {name for name in names if name} - self._groups
        self._groups |= new
        for rows in members(self.team, new).values():
            yield from (pk for pk, shape in rows if shape in self._shapes)

    def _near(self, calls: Iterable[Record]) -> Iterator[int]:
        own = {(call.at or 0) // _SLOT for call in calls if not call.time_assigned}
        slots = {
            slot + step for slot in own for step in range(-_SLOTS_A_WINDOW, _SLOTS_A_WINDOW + 1)
        } - self._slots
        self._slots |= slots
        starts = sorted(slot for slot in slots if slot - 1 not in slots)
        ends = sorted(slot + 1 for slot in slots if slot + 1 not in slots)
        rows = Call.objects.filter(team=self.team, shape__in=self._shapes).values_list("pk", flat=True)
        for start, end in zip(starts, ends, strict=True):
            yield from rows.filter(at__gte=start * _SLOT, at__lt=end * _SLOT)
