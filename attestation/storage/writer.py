"""One batch of changes to a team's calls and totals, worked out first and then written at once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from django.db.models import F

from attestation.models import Call, LedgerState, Segment
from attestation.storage import bulk, columns
from attestation.storage.columns import Rows
from attestation.storage.dimensions import ShapeNumbers, TagKeys
from attestation.storage.forgotten import ErasedTags
from attestation.storage.packing import PackedCalls
from attestation.storage.relatives import has_views
from attestation.storage.settling import unsettled
from attestation.storage.stored_calls import StoredCall, encode
from attestation.storage.totals import add_to_totals
from budgetui.base.teams.models import Team
from budgetui.ledger.record import Record
from budgetui.ledger.tally import Tally

_NUMBERS_A_TEAM = 1 << 36


def first_number(team: Team) -> int:
    return team.pk * _NUMBERS_A_TEAM


class Writer:
    """What a job keeps from batch to batch. Its lease makes it the team's only writer, so it may read
    outside a transaction. After a rollback it is out of date, and must be dropped."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self.state = LedgerState.objects.get_or_create(team=team)[0]
        self.shapes = ShapeNumbers(team)
        self.left_out_keys: set[str] = set()
        self._tag_keys = TagKeys(team)
        self._erased = ErasedTags(team)
        bulk.tune_for_writing()

    def admit(self, records: Sequence[Record]) -> None:
        """Take off new records the tags that may not be stored."""
        self._erased.remove_from(records)
        self.left_out_keys |= self._tag_keys.admit(records)

    def admits_whole(self, calls: PackedCalls) -> bool:
        """Whether `admit` would leave these calls as they are. If so, they are admitted."""
        keys = calls.columns.tags.keys()
        return not self._erased.may_be_among(keys) and self._tag_keys.admit_all(keys)

    def save_totals(self, tally: Tally) -> None:
        add_to_totals(self.team, tally, self.shapes)
        state = LedgerState.objects.filter(pk=self.state.pk)
        state.update(revision=F("revision") + 1, numbered=self.state.numbered)


class PendingWrite:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._removed: list[StoredCall] = []
        self._revised: list[tuple[StoredCall, Record]] = []
        self._added: list[tuple[Rows, Sequence[str]]] = []  # each with its `records` column, if it has one
        self._cancelled: list[Rows] = []
        self._created: list[range] = []
        self._values: list[tuple[PackedCalls, dict[str, Sequence[object]]]] = []

    def create(self, calls: PackedCalls) -> range:
        """Add new calls, each derived from one record, and return their primary keys."""
        state = self._writer.state
        first = first_number(self._writer.team) + state.numbered
        state.numbered += len(calls)
        pks = range(first, first + len(calls))
        if calls:
            self._created.append(pks)
            self._added.append((Rows(1, pks, calls), ()))
        return pks

    def derive_again(self, stored: StoredCall) -> None:
        """Merge the call's records anew, after one was added or withdrawn."""
        self._revise(stored, stored.derive())

    def prepare(self) -> None:
        """Do what remains to be done outside the transaction."""
        zone = self._writer.team.zone
        if removed := self._removed:
            before = PackedCalls([stored.call for stored in removed], zone)
            self._cancelled.append(Rows(-1, [stored.pk for stored in removed], before))
        if revised := self._revised:
            after = PackedCalls([call for _, call in revised], zone)
            records = ["" if old.records == [new] else encode(old.records).decode() for old, new in revised]
            self._added.append((Rows(1, [stored.pk for stored, _ in revised], after), records))
        self._values = [(rows.calls, _values_of(rows, records)) for rows, records in self._added]

    def write(self, *, settle: bool = True) -> int:
        """Returns how many calls have turned out to repeat others."""
        self._write_rows()
        changed = self._unsettled() if settle else []
        if changed:
            pending = PendingWrite(self._writer)
            for stored, call in changed:
                pending._revise(stored, call)
            pending.prepare()
            pending._write_rows()
        return sum(old.call.session_usage is None and new.session_usage is not None for old, new in changed)

    def _revise(self, stored: StoredCall, call: Record | None) -> None:
        self._removed.append(stored)
        if call is not None:
            self._revised.append((stored, call))

    def _unsettled(self) -> list[tuple[StoredCall, Record]]:
        shapes = self._writer.shapes.numbers
        added = (rows.calls for rows, _ in self._added)
        after = [call for calls in added if calls.groups or has_views(shapes) for call in calls.records]
        return unsettled(self._writer.team, shapes, [stored.call for stored in self._removed], after)

    def _write_rows(self) -> None:
        changes = [*self._cancelled, *(rows for rows, _ in self._added)]
        self._writer.shapes.register(shape for rows in changes for shape in rows.calls.shapes)
        # While the database takes the calls, a second thread works out what is derived from them.
        with ThreadPoolExecutor(1) as beside:
            derived = beside.submit(self._derive, changes)
            self._write_calls()
            tally, segments = derived.result()
        self._writer.save_totals(tally)
        for segment in segments:
            last = (segment.partition + 1) * columns.PARTITION_SIZE - 1
            columns.save_segment(segment, filled=any(last in pks for pks in self._created))

    def _derive(self, changes: list[Rows]) -> tuple[Tally, list[Segment]]:
        team, tally = self._writer.team, Tally(self._writer.team.zone)
        with ThreadPoolExecutor(1) as duckdb:
            drafts = columns.drafts_of(team, changes, self._writer.shapes.numbers)
            segments = duckdb.map(columns.Draft.finish, drafts)
            for rows in changes:
                tally.include(rows.calls.tally, rows.sign)
            return tally, list(segments)

    def _write_calls(self) -> None:
        pks = [stored.pk for stored in self._removed]
        for start in range(0, len(pks), 10_000):
            Call.objects.filter(pk__in=pks[start : start + 10_000]).delete()
        for calls, values in self._values:
            numbers = [self._writer.shapes.numbers[shape] for shape in calls.shapes]
            shapes = list(map(numbers.__getitem__, calls.shape_places))
            same: dict[str, int | Literal[""]] = {} if "records" in values else {"records": ""}
            bulk.insert_columns(Call, values | {"shape_id": shapes}, same | {"team_id": self._writer.team.pk})


def _values_of(rows: Rows, records: Sequence[str]) -> dict[str, Sequence[object]]:
    """Without the columns that no call has: Python's SQLite driver is slow to pass a NULL."""
    calls = rows.calls
    columns: dict[str, Sequence[object]] = {
        "id": rows.pks,
        "fingerprint": calls.fingerprints,
        "at": calls.times,
        "session": calls.groups,
        "record": calls.texts,
        "records": records,
    }
    return {name: values for name, values in columns.items() if values}
