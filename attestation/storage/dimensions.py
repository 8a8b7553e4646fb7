"""The shapes and tag keys that a team's calls have, and the limits on their number."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import msgspec

from attestation.models import CallShape, DayTotal
from attestation.storage.columns import tag_keys_of
from budgetui.base.teams.models import Team
from budgetui.ledger.record import Record
from budgetui.ledger.shapes import Shape, shapes_of
from budgetui.ledger.tags import OWN_KEYS, remove_tags
from budgetui.limits import limits

# Few names can still be paired in millions of ways, and every report reads all of a team's shapes.
_SHAPES_A_MODEL = 25
_LEFT_FOR_MERGES = 5  # A call that is merged from two records can have a third shape.
_decode_shape = lru_cache(maxsize=65536)(msgspec.json.Decoder(Shape).decode)


def stored_shapes(team: Team) -> dict[int, Shape]:
    rows = CallShape.objects.filter(team=team).values_list("pk", "description")
    return {pk: _decode_shape(description) for pk, description in rows}


class ShapeNumbers:
    def __init__(self, team: Team) -> None:
        self._team = team
        self.numbers = {shape: pk for pk, shape in stored_shapes(team).items()}

    def register(self, shapes: Iterable[Shape]) -> None:
        new = [shape for shape in dict.fromkeys(shapes) if shape not in self.numbers]
        if not new:
            return
        known = _names(self.numbers)
        if unknown := _names(new) - known:
            limits.check("models", len(known) + len(unknown))
        limits.check("models", (len(self.numbers) + len(new)) // _SHAPES_A_MODEL)
        rows = [CallShape(team=self._team, description=msgspec.json.encode(shape).decode()) for shape in new]
        self.numbers.update(zip(new, (row.pk for row in CallShape.objects.bulk_create(rows)), strict=True))


def _names(shapes: Iterable[Shape]) -> set[str]:
    return {name for shape in shapes for name in (shape.requested, shape.served, shape.part_model) if name}


class ModelRoom:
    """Which records fit under the limit on model names, beside the team's shapes and some promised names."""

    def __init__(self, shapes: Iterable[Shape], promised: Iterable[str] = ()) -> None:
        self._shapes = set(shapes)
        self._names = _names(self._shapes).union(promised)
        self.added: set[str] = set()

    def admit(self, records: Sequence[Record]) -> list[Record]:
        """The room goes first to the models with the most calls, since a flood of names has one call each."""
        needs = [
            (shape, *map(shape.of_extra, record.extras))
            for shape, record in zip(shapes_of(records), records, strict=True)
        ]
        fitting = {shapes for shapes, _ in Counter(needs).most_common() if self._take(shapes)}
        return [record for record, shapes in zip(records, needs, strict=True) if shapes in fitting]

    def _take(self, shapes: Iterable[Shape]) -> bool:
        if not (new := set(shapes) - self._shapes):
            return True
        names = _names(new) - self._names
        if names and len(self._names) + len(names) > limits.models:
            return False
        if len(self._shapes) + len(new) > limits.models * (_SHAPES_A_MODEL - _LEFT_FOR_MERGES):
            return False
        self._shapes |= new
        self._names |= names
        self.added |= names
        return True


class TagKeys:
    """Each key is a column of the copy. Once a team has as many as it may, further ones are left out.
    Those that budgetui fills itself always have room, and take none."""

    def __init__(self, team: Team) -> None:
        self._known = tag_keys_of(team) - OWN_KEYS

    def admit_all(self, keys: Iterable[str]) -> bool:
        """Admit none, unless there is room for all."""
        wanted = self._known.union(keys) - OWN_KEYS
        if fits := len(wanted) <= max(limits.tag_keys, len(self._known)):
            self._known = wanted
        return fits

    def admit(self, records: Sequence[Record]) -> set[str]:
        """Take the keys for which there is no room off the records, and return those keys."""
        tagged = [record.tags for record in records if record.tags]
        if not (new := set().union(*tagged) - self._known - OWN_KEYS):
            return set()
        in_order = [key for key in dict.fromkeys(key for tags in tagged for key in tags) if key in new]
        self._known.update(in_order[: max(0, limits.tag_keys - len(self._known))])
        left_out = new - self._known
        for record in records if left_out else ():
            remove_tags(record, left_out)
        return left_out


def forget_unused(team: Team) -> None:
    """Make room under the limits after a deletion."""
    used = DayTotal.objects.filter(team=team).values("shape")
    CallShape.objects.filter(team=team).exclude(pk__in=used).delete()
