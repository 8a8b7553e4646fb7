"""Adding a batch of one upload's records to a team's calls."""

from collections import Counter
from itertools import compress, starmap

from attestation.models import Call, Occurrence, Upload
from attestation.storage import bulk, holdings
from attestation.storage.forgotten import drop_expired
from attestation.storage.given_days import tell_days_apart
from attestation.storage.packing import PackedCalls
from attestation.storage.stored_calls import STORED_COLUMNS, StoredCall
from attestation.storage.writer import PendingWrite, Writer
from budgetui.ledger.identity import anonymous, assign_time, identity, number_occurrences
from budgetui.ledger.merging import merge
from budgetui.ledger.record import Record
from budgetui.ledger.tags import add_tags
from budgetui.ledger.times import assigned_time, moment

_COUNTED = ("added", "duplicates", "first_at", "last_at", "left_out_keys")
_KEYS_NAMED = 20


class Intake:
    """Made outside the transaction, where the work is; `write` is called inside it.

    `packed` are further records, each of which is a whole call and has the upload's tags.
    """

    def __init__(
        self, writer: Writer, upload: Upload, records: list[Record], packed: PackedCalls | None = None
    ) -> None:
        self._writer, self._upload = writer, upload
        self._pending = PendingWrite(writer)
        self._held = holdings.bitmaps()
        self._note_times([record.at for record in records if record.at is not None])
        self._note_times(packed.times if packed else [])
        # A live source's records were dated and numbered as each request came.
        self._repeats = Counter[str]() if upload.is_live else self._date_and_number(records)
        tell_days_apart(writer, records)
        add_tags(records, upload.tags)
        if packed and writer.admits_whole(packed):
            self._add(packed, packed.count)
        elif packed:
            records = packed.records + records
        writer.admit(records)
        upload.left_out_keys = sorted({*upload.left_out_keys, *writer.left_out_keys})[:_KEYS_NAMED]
        writer.left_out_keys.clear()
        self._add(self._packed(_by_identity(records)), _count_calls(records))
        self._pending.prepare()

    def write(self) -> None:
        upload = self._upload
        repeats = min(self._pending.write(), upload.added)
        upload.added, upload.duplicates = upload.added - repeats, upload.duplicates + repeats
        holdings.add(upload, self._held)
        if self._repeats:
            rows = ((upload.pk, content, upload.team_id, count) for content, count in self._repeats.items())
            bulk.add_to(Occurrence, ("upload_id", "content"), ("count",), rows, also=("team_id",))
        upload.save(update_fields=_COUNTED)

    def _note_times(self, times: list[int]) -> None:
        upload = self._upload
        if times:
            first, last = moment(min(times)), moment(max(times))
            upload.first_at = min(first, upload.first_at or first)
            upload.last_at = max(last, upload.last_at or last)

    def _date_and_number(self, records: list[Record]) -> Counter[str]:
        at = assigned_time(self._upload.assigned_day, self._writer.team.zone)
        assign_time(records, at, given=self._upload.day is not None)
        unnamed = anonymous(records)
        repeats = Counter(content for content, _ in unnamed)
        seen = bulk.find(Occurrence, ("content", "count"), ("upload_id", self._upload.pk), "content", repeats)
        number_occurrences(unnamed, Counter(dict(seen)))
        return repeats

    def _add(self, calls: PackedCalls, logged: int) -> None:
        """`logged` counts the records of calls that these were merged from."""
        new = self._new_among(calls)
        holdings.mark_new(self._held, self._pending.create(new))
        self._upload.added += new.count
        self._upload.duplicates += logged - new.count

    def _new_among(self, calls: PackedCalls) -> PackedCalls:
        known, until = self._merge_known(calls), self._writer.state.expired_until
        if not (known or until):
            return calls
        new = calls.by_identity([place for place in range(len(calls)) if place not in known])
        if until:
            drop_expired(self._writer.team, until, new)
        return calls if len(new) == len(calls) else self._packed(new)

    def _merge_known(self, calls: PackedCalls) -> set[int]:
        """Merge the records of stored calls into them, and return their positions."""
        owner, marks = ("team_id", self._upload.team_id), calls.fingerprints
        rows = bulk.find(Call, ("fingerprint", *STORED_COLUMNS), owner, "fingerprint", calls.sought)
        taken = {row[0] for row in rows}
        alike = {calls.texts[p]: p for p in compress(range(len(calls)), map(taken.__contains__, marks))}
        known, others = set(), []
        for _, pk, text, records in rows:
            # A line that was sent before is known by its text, so a log that has grown is not decoded again.
            if not records and text in alike:
                known.add(alike.pop(text))
                holdings.mark(self._held, pk, 0)
            else:
                others.append((pk, text, records))
        places = list(alike.values())
        named = calls.by_identity(places)
        place_of = dict(zip(named, places, strict=True))
        for stored in starmap(StoredCall.decoded, others):
            if record := named.pop(name := identity(stored.call), None):
                known.add(place_of[name])
                self._merge(record, stored)
        return known

    def _merge(self, record: Record, stored: StoredCall) -> None:
        known = record in stored.records
        holdings.mark(self._held, stored.pk, stored.position_of(record))
        if not known:
            self._pending.derive_again(stored)

    def _packed(self, calls: dict[str, Record]) -> PackedCalls:
        return PackedCalls(list(calls.values()), self._writer.team.zone, list(calls))


def _by_identity(records: list[Record]) -> dict[str, Record]:
    names = list(map(identity, records))
    calls = dict(zip(names, records, strict=True))
    if len(calls) < len(records):
        for name, record in zip(names, records, strict=True):
            if calls[name] is not record:
                calls[name] = merge(calls[name], record)
    return calls


def _count_calls(records: list[Record]) -> int:
    return [record.session_usage for record in records].count(None)
