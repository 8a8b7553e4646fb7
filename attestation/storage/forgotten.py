"""What a team has let go of, known only by digests, so that sending it again does not bring it back."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from datetime import date, timedelta
from hashlib import blake2b

from django.utils.crypto import salted_hmac

from attestation.models import ErasedTag, ExpiredCall
from attestation.storage import bulk
from budgetui.base.teams.models import Team
from budgetui.ledger.identity import identity, seal
from budgetui.ledger.record import Record
from budgetui.ledger.tags import remove_tags
from budgetui.ledger.times import day_start, micros

# In `ErasedTag.key`, for a session whose id has given way to its digest. Logged keys are stripped.
_SESSION = " session"
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NEVER_BY_CHANCE = 12  # characters, for one id to stand inside another


def _digest(name: str, of: bytes = b"call") -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8, person=of).digest(), signed=True)


def _known(team: Team, digests: Iterable[int]) -> set[int]:
    return {row[0] for row in bulk.find(ExpiredCall, ("digest",), ("team_id", team.pk), "digest", digests)}


def _aliases(call: Record) -> tuple[str, ...]:
    return () if call.is_total else call.aliases


def remember_expired(team: Team, calls: Sequence[Record]) -> None:
    groups = {_digest(call.group, b"group") for call in calls if call.group}
    own = set(map(_digest, map(identity, calls)))
    shared = groups | {_digest(alias, b"alias") for call in calls for alias in _aliases(call)}
    digests = own | (shared - _known(team, shared))
    bulk.insert(ExpiredCall, ("team_id", "digest"), ((team.pk, digest) for digest in sorted(digests)))


def expired_among(team: Team, identities: Iterable[str]) -> set[str]:
    names = {_digest(name): name for name in identities}
    return {names[digest] for digest in _known(team, names)}


def drop_expired(team: Team, until: date, new: dict[str, Record]) -> None:
    """Take out of these records, which are by identity, those that the totals have already counted.

    What a session's total or an old span adds depends on calls that are gone, so it is taken to add nothing.
    """
    kept_from = day_start(until + timedelta(1), team.zone)
    digests = {name: {_digest(name), *map(_digest, _aliases(record))} for name, record in new.items()}
    for name, record in new.items():
        if record.seen_in:
            digests[name].add(_digest(name, b"alias"))
        if record.group and (record.session_usage is not None or (record.at or 0) < kept_from):
            digests[name].add(_digest(record.group, b"group"))
    known = _known(team, set().union(*digests.values()))
    for name, own in digests.items():
        if not known.isdisjoint(own):
            del new[name]


def value_digest(team: Team, value: str) -> str:
    return salted_hmac(f"erased tag {team.pk}", value, algorithm="sha256").hexdigest()


def disguise_sessions(team: Team, records: Sequence[Record], digests: Container[str]) -> None:
    """Put its digest wherever a record has the id of one of these sessions. Readers make up ids from it."""
    named = [(record, _sessions_in(record)) for record in records]
    known = {name: value_digest(team, name) for name in set().union(*(names for _, names in named))}
    for record, names in named:
        for name in names:
            if known[name] in digests:
                _rename_session(record, name, known[name])


def _sessions_in(record: Record) -> set[str]:
    inside = _UUID.findall(" ".join((record.id or "", *record.aliases)))
    included = record.aliases if record.is_total else ()
    return set(filter(None, (record.session, record.forked_from, *included, *inside)))


def _rename_session(record: Record, old: str, new: str) -> None:
    def renamed(name: str) -> str:
        return name.replace(old, new) if name == old or len(old) >= _NEVER_BY_CHANCE else name

    seal(record)
    record.id, record.aliases = record.id and renamed(record.id), tuple(sorted(map(renamed, record.aliases)))
    record.session = new if record.session == old else record.session
    record.forked_from = new if record.forked_from == old else record.forked_from


def remember_disguise(team: Team, session: str) -> None:
    """If some of the session has expired, it is known by its digest too."""
    disguise = value_digest(team, session)
    ErasedTag.objects.get_or_create(team=team, key=_SESSION, digest=disguise)
    if _known(team, [_digest(session, b"group")]):
        ExpiredCall.objects.get_or_create(team=team, digest=_digest(disguise, b"group"))


class ErasedTags:
    def __init__(self, team: Team) -> None:
        self._team = team
        self._times: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for tag in ErasedTag.objects.filter(team=team).order_by("erased_at"):
            self._times[tag.key][tag.digest] = micros(tag.erased_at)
        self._disguised = self._times.pop(_SESSION, {})

    def may_be_among(self, keys: Iterable[str]) -> bool:
        """Whether `remove_from` could change records that have these tag keys."""
        return bool(self._disguised) or not self._times.keys().isdisjoint(keys)

    def remove_from(self, records: Sequence[Record]) -> None:
        """A call that was made after the erasure may have the value again."""
        if self._disguised:
            disguise_sessions(self._team, records, self._disguised)
        for key, times in self._times.items():
            tagged = [(record, record.tags[key]) for record in records if record.tags and key in record.tags]
            values = {value for _, value in tagged}
            erased = {value: times.get(value_digest(self._team, value)) for value in values}
            for record, value in tagged:
                if (at := erased[value]) and (record.time_assigned or (record.at or 0) <= at):
                    remove_tags(record, {key})
