"""Calls in the forms in which they are stored: as rows of their table, as totals, and as columns.

None of this needs the database, so the process that reads a large file does it, a batch ahead of the worker.
It cannot know which calls the team has already. Where it has some, the worker packs the others again.
"""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from budgetui.ledger.identity import fingerprint, identity
from budgetui.ledger.money import attodollars
from budgetui.ledger.record import Record, Usage
from budgetui.ledger.shapes import Shape, shapes_of
from budgetui.ledger.tags import tags_of
from budgetui.ledger.tally import CHARGE_REST, Tally

_encode_lines = msgspec.json.Encoder().encode_lines
_decode = msgspec.json.Decoder(Record).decode
_FORMS = (
    "zone",
    "fingerprints",
    "sought",
    "times",
    "count",
    "groups",
    "shapes",
    "shape_places",
    "tally",
    "columns",
)
_NO_TAGS: dict[str, str] = {}


class Columns(NamedTuple):
    """The columnar copy's rows for some calls: one for each call, then one for each piece of extra work."""

    numbers: dict[str, list[int]]  # `shape` is a position among the calls' distinct shapes
    tags: dict[str, list[str | None]]
    extras_of: list[int]  # the position of each extra's call


class PackedCalls:
    """Each form is worked out when it is first asked for. A pickle has every form, but not the records."""

    def __init__(self, records: list[Record], zone: tzinfo, identities: list[str] | None = None) -> None:
        self._records: list[Record] | None = records
        self._identities = identities
        self.zone = zone

    def __len__(self) -> int:
        return len(self.times)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FORMS} | {"texts": _encode_lines(self.records)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, texts=_split(state["texts"]), _records=None, _identities=None)

    @property
    def records(self) -> list[Record]:
        if self._records is None:
            self._records = self._records_at(range(len(self)))
        return self._records

    def by_identity(self, places: Sequence[int]) -> dict[str, Record]:
        """The calls at these positions."""
        records = self._records_at(places)
        names = map(self._identities.__getitem__, places) if self._identities else map(identity, records)
        return dict(zip(names, records, strict=True))

    @cached_property
    def fingerprints(self) -> list[int]:
        return list(map(fingerprint, self._identities or map(identity, self.records)))

    @cached_property
    def sought(self) -> list[int]:
        """The distinct fingerprints, in the order of their index."""
        return sorted(set(self.fingerprints), key=float)  # Floats compare faster than large integers.

    @cached_property
    def times(self) -> list[int]:
        return [call.at or 0 for call in self.records]

    @cached_property
    def count(self) -> int:
        """Not counting sessions' totals."""
        return [call.session_usage for call in self.records].count(None)

    @cached_property
    def texts(self) -> list[str]:
        """The JSON of each call."""
        return _split(_encode_lines(self.records))

    @cached_property
    def groups(self) -> list[int | None]:
        """The fingerprint of each call's session or trace; nothing at all where none has one."""
        names = {call.group for call in self.records if call.session or call.span}
        marks = {name: fingerprint(name) for name in names if name}
        return [marks.get(call.group or "") for call in self.records] if marks else []

    @cached_property
    def shapes(self) -> list[Shape]:
        """Each once, and those of their extra work too."""
        own = dict.fromkeys(self._shape_of_each)
        extras = self._extra_work() if any(shape.has_extras for shape in own) else ()
        return list(own | dict.fromkeys(shape for _, _, shape in extras))

    @cached_property
    def shape_places(self) -> list[int]:
        """Where each call's shape is among `shapes`."""
        return self._places(self._shape_of_each)

    @cached_property
    def tally(self) -> Tally:
        tally = Tally(self.zone)
        tally.add(self.records, 1, self._shape_of_each)
        return tally

    @cached_property
    def columns(self) -> Columns:
        calls, times, marks, places = self.records, self.times, self.fingerprints, self.shape_places
        owners: list[int] = []
        if any(shape.has_extras for shape in self.shapes):
            owners, extras, shapes = map(list[Any], zip(*self._extra_work(), strict=True))
            calls, places = calls + extras, places + self._places(shapes)
            times, marks = (each + [each[owner] for owner in owners] for each in (times, marks))
        numbers = {"at": times, "fingerprint": marks, "shape": places} | _counts_of(calls, self.shapes)
        tags = [tags_of(call) if call.profile else call.tags or _NO_TAGS for call in calls]
        return Columns(numbers, {key: [own.get(key) for own in tags] for key in set().union(*tags)}, owners)

    @cached_property
    def _shape_of_each(self) -> list[Shape]:
        return shapes_of(self.records)

    def _records_at(self, places: Sequence[int]) -> list[Record]:
        if self._records is None:
            return list(map(_decode, map(self.texts.__getitem__, places)))
        return list(map(self._records.__getitem__, places))

    def _places(self, shapes: Sequence[Shape]) -> list[int]:
        return list(map({shape: place for place, shape in enumerate(self.shapes)}.__getitem__, shapes))

    def _extra_work(self) -> Iterator[tuple[int, Record, Shape]]:
        """Each extra as a call of its own with its call's tags, after the position of that call."""
        for place, (call, shape) in enumerate(zip(self.records, self._shape_of_each, strict=True)):
            for extra in call.extras:
                yield place, Record(usage=extra.usage, tags=tags_of(call)), shape.of_extra(extra)


def _split(lines: bytes) -> list[str]:
    return lines.decode().split("\n")[:-1]


def _counts_of(calls: list[Record], shapes: list[Shape]) -> dict[str, list[int]]:
    """Those that are not all zero."""
    units, usages = Usage.__struct_fields__, map(attrgetter("usage"), calls)
    values = list(chain.from_iterable(map(astuple, usages)))
    counts = {name: values[place :: len(units)] for place, name in enumerate(units)}
    if any(shape.has_estimate for shape in shapes):
        counts["estimated_tokens"] = [call.estimated_tokens or 0 for call in calls]
    if any(shape.has_own_cost for shape in shapes):
        charges = [divmod(attodollars(call.own_cost or 0), CHARGE_REST) for call in calls]
        counts["charge_micros"], counts["charge_rest"] = map(list[int], zip(*charges, strict=True))
    return {name: column for name, column in counts.items() if any(column)}
