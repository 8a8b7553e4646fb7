"""A row of the calls table, decoded: the call, and the distinct records that it is derived from."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import starmap

import msgspec

from attestation.models import Call
from attestation.storage import bulk
from budgetui.base.teams.models import Team
from budgetui.ledger.merging import merge
from budgetui.ledger.record import Record

STORED_COLUMNS = ("id", "record", "records")

encode = msgspec.json.Encoder().encode
decode_call = msgspec.json.Decoder(Record).decode
_decode_records = msgspec.json.Decoder(list[Record | None]).decode


@dataclass(slots=True)
class StoredCall:
    pk: int
    call: Record
    records: list[Record | None]  # None where no upload holds the record any longer.

    @classmethod
    def decoded(cls, pk: int, record: str, records: str) -> "StoredCall":
        call = decode_call(record)
        return cls(pk, call, _decode_records(records) if records else [call])

    def position_of(self, record: Record) -> int:
        """Where this record stands among the call's records. A new one takes the first free place."""
        if record not in self.records:
            if None not in self.records:
                self.records.append(None)
            self.records[self.records.index(None)] = record
        return self.records.index(record)

    def derive(self) -> Record | None:
        records = [record for record in self.records if record is not None]
        return reduce(merge, records) if records else None


def find_calls(team: Team, column: str, among: Iterable[int]) -> Iterable[StoredCall]:
    return starmap(StoredCall.decoded, bulk.find(Call, STORED_COLUMNS, ("team_id", team.pk), column, among))
