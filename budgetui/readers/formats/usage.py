"""What `budgetui push` sends: records that were read from a log elsewhere, with none of its text."""

from decimal import Decimal

import msgspec
from msgspec import Struct, field
from msgspec.structs import astuple

from budgetui.ledger.record import MAX_CHARGE, OWN_FILE, Record, Span, Usage
from budgetui.ledger.tags import GUESSED, LOGGED
from budgetui.phrases import sentence
from budgetui.readers import fields
from budgetui.readers.fields import Json
from budgetui.readers.problems import MISSING, Rejected

_KEY = "budgetuiUsage"
_MOST_ITEMS = 1000
_MOST_SMALL = 2**31 - 1
_IMPOSSIBLE = sentence("log.impossible_usage", "This holds a value that no log gives.")
_NEWER = sentence("log.newer_usage", "This was written by a newer budgetui. Upgrade the server.")


class _Line(Struct, gc=False, forbid_unknown_fields=True):
    record: Record = field(name=_KEY)


_encoder = msgspec.json.Encoder(order="deterministic")
_decode_lines = msgspec.json.Decoder(_Line).decode_lines
_RECORD_KEYS = dict(zip(Record.__struct_encode_fields__, Record.__struct_fields__, strict=True))
_USAGE_KEYS = [key for key, name in _RECORD_KEYS.items() if name in ("usage", "session_usage")]
_UNIT_KEYS = set(Usage.__struct_encode_fields__)


def line_of(record: Record) -> bytes:
    return _encoder.encode(_Line(record)) + b"\n"


def is_line(document: Json) -> bool:
    return _KEY in document


def read_line(document: Json) -> list[Record]:
    given = document[_KEY]
    record = fields.parse(given, Record, _KEY)
    # To skip a field or a unit could be to lose spend without a word.
    units = {unit for key in _USAGE_KEYS for unit in given.get(key) or ()}
    if given.keys() - _RECORD_KEYS or units - _UNIT_KEYS:
        raise Rejected(_KEY, _NEWER())
    return [_checked(record)]


def read_clean_lines(data: bytes) -> tuple[list[Record], int]:
    """Lines exactly as `line_of` writes them, which therefore hold no key that is not known."""
    lines = _decode_lines(data)
    if _encoder.encode_lines(lines) != data:
        raise ValueError("The keys need checking.")
    return [_checked(line.record) for line in lines], 0


def _checked(record: Record) -> Record:
    if not record.model:
        raise Rejected(_KEY, MISSING())
    if not _is_possible(record):
        raise Rejected(_KEY, _IMPOSSIBLE())
    names = (record.requested, record.served, record.provider, record.session, record.profile)
    for name in filter(None, (*names, record.service_tier, record.region, record.digest, record.forked_from)):
        fields.name(_KEY, name)
    for extra in record.extras:
        fields.name(_KEY, extra.model)
    for alias in record.aliases:
        fields.text(_KEY, alias)
    record.id = fields.text(_KEY, record.id)
    record.tags = fields.tags(_KEY, record.tags) if record.tags else None
    return record


def _is_possible(record: Record) -> bool:
    """Anyone with a key can write these lines, so they get the bounds that each reader gives its own."""
    ranks = record.tag_ranks or {}
    counts = (*astuple(record.usage), record.reasoning, record.tool_prompt, record.estimated_tokens or 0)
    for extra in record.extras[:_MOST_ITEMS]:
        counts += astuple(extra.usage)
    if record.session_usage is not None:
        counts += astuple(record.session_usage)
    return (
        0 <= min(counts) <= max(counts) <= fields.MAX_COUNT
        and 0 <= (record.profile_version or 0) <= _MOST_SMALL
        and 0 <= record.occurrence <= _MOST_SMALL
        and abs(record.served_rank or 0) <= _MOST_SMALL
        and (record.at is None or record.at in fields.TIMES)
        and not (record.time_assigned or record.also_seen_in or record.cost_is_share or record.repeats)
        and 0 <= record.seen_in < 2 * OWN_FILE
        and len(record.aliases) <= _MOST_ITEMS
        and (record.forked_from is None or bool(record.seen_in and record.session and record.id))
        and record.given_day is None
        and all(key in (record.tags or ()) and GUESSED <= rank < LOGGED for key, rank in ranks.items())
        and len(record.extras) <= _MOST_ITEMS
        and (record.session_usage is None or bool(record.session))
        and (record.charge is None or _is_an_amount(record.charge))
        and (record.logged_cost is None or _is_an_amount(record.logged_cost))
        and (record.span is None or _is_a_span(record.span))
    )


def _is_an_amount(amount: Decimal) -> bool:
    return (
        amount.is_finite()
        and 0 <= amount <= MAX_CHARGE
        and len(str(amount)) < 40
        and abs(amount.adjusted()) < 400
    )


def _is_a_span(span: Span) -> bool:
    for name in (span.trace, span.id, *span.above[:_MOST_ITEMS]):
        fields.text(_KEY, name)
    return len(span.above) <= _MOST_ITEMS and 0 <= (span.end or 0) < 2**63
