"""Erasing one value of a tag, such as a customer, from all that a team has. Its spend stays, as untagged."""

from collections.abc import Callable
from copy import copy
from functools import reduce
from operator import or_

from django.db import transaction
from django.db.models import Q, QuerySet
from msgspec.structs import replace

from attestation.hooks import figures_changed, tag_erased
from attestation.models import Call, DayTotal, ErasedTag, Upload
from attestation.models.totals import EXPIRED
from attestation.storage import forgotten
from attestation.storage.arrivals import write_arrivals
from attestation.storage.compacting import compact_soon
from attestation.storage.copying import purge
from attestation.storage.dimensions import forget_unused, stored_shapes
from attestation.storage.ingest import let_small_work_pass
from attestation.storage.mentions import ValueMentions
from attestation.storage.rebuilding import current_writer
from attestation.storage.serial_queue import CALLS_QUEUE
from attestation.storage.stored_calls import encode, find_calls
from attestation.storage.totals import add_to_totals, read_totals
from attestation.storage.writer import PendingWrite, Writer, first_number
from budgetui.base.jobs.models import Job
from budgetui.base.jobs.running import Run, enqueue, job
from budgetui.base.teams import audit
from budgetui.base.teams.models import ApiKey, AuditEvent, Submission, Team, Topic
from budgetui.ledger.record import Record
from budgetui.ledger.tags import CONVERSATION, remove_tags
from budgetui.ledger.tally import Tally
from budgetui.phrases import sentence

CALLS_A_STEP = 50_000
# The audit of members, prices, profiles and settings quotes no tag, and an erasure must not rewrite it.
_QUOTING_TAGS = (Topic.BUDGETS, Topic.KEYS, Topic.UPLOADS)

# Neither names the value.
_ERASING = sentence("job.erase_tag", "Erasing a value of the tag “%(key)s”")
_ERASED = sentence("audit.tag_erased", "Erased a value of the tag “%(key)s”")


@transaction.atomic
def erase_value(team: Team, key: str, value: str, actor: audit.Actor) -> Job:
    ErasedTag.objects.create(team=team, key=key, digest=forgotten.value_digest(team, value))
    # A source is often named after its key, and a key after its customer. Each call has its source's name.
    live = Upload.objects.filter(team=team, source=Upload.Source.LIVE).values_list("name", flat=True)
    names = {*live, *(shape.source for shape in stored_shapes(team).values())}
    sources = list(filter(ValueMentions(team, key, value).are_in, names))
    _erase_outside_calls(team, key, value)
    audit.record(team, actor, Topic.SETTINGS, _ERASED(key=key))
    return enqueue(team, erase, title=_ERASING(key=key), key=key, value=value, sources=sources)


def _erase_outside_calls(team: Team, key: str, value: str) -> None:
    tag_erased(team, key, value)
    mentions = ValueMentions(team, key, value)
    for model in (Upload, ApiKey):
        for pk, name, tags in model.objects.filter(team=team).values_list("pk", "name", "tags"):
            if tags.get(key) == value:
                model.objects.filter(pk=pk).update(tags={k: v for k, v in tags.items() if k != key})
            if mentions.are_in(name):
                erased = mentions.erased(name)[:100]
                taken = model is Upload and Upload.objects.filter(team=team, name=erased).exists()
                model.objects.filter(pk=pk).update(name=f"{erased} ({pk})" if taken else erased)
    mentions.erase_from(Upload.objects.filter(team=team), "uploaded_by")
    mentions.erase_from(Job.objects.filter(team=team), "title")
    events = AuditEvent.objects.filter(team=team)
    mentions.erase_from(events.filter(topic__in=_QUOTING_TAGS), "text")
    mentions.erase_from(events.filter(actor_phrase__isnull=False), "actor")  # A key, and never a person.
    # Where a form led, which may be a page that is filtered by the value.
    sent = Submission.objects.filter(location__contains=f"/{team.slug}/").values_list("pk", "location")
    Submission.objects.filter(pk__in=[pk for pk, url in sent if mentions.are_in_query_of(url)]).delete()


def _forget_value(ended: Job) -> None:
    Job.objects.filter(pk=ended.pk).update(args={})


@job("attestation.erase_tag", serial_queue=CALLS_QUEUE, on_failure=_forget_value)
def erase(run: Run) -> None:
    """It reads the calls and not the copy, since a record that a call was not derived from is not there."""
    if not run.args:
        return
    team, key, value = run.team, run.args["key"], run.args["value"]
    sources = {
        name: ValueMentions(team, key, value).erased(name)[:100] for name in run.args.get("sources", ())
    }
    writer = write_arrivals(run, current_writer(run))
    if key == CONVERSATION:
        writer = _disguise_session(run, writer, value)
    total = writer.state.numbered
    for done in range(run.job.done, total, CALLS_A_STEP):
        start = first_number(team) + done
        pending = _without(writer, range(start, start + CALLS_A_STEP), key, value, sources)
        with run.step(done=min(done + CALLS_A_STEP, total), total=total):
            pending.write()
        writer = let_small_work_pass(run, writer)
    purge(run)
    with run.step():
        _rename_in_expired_totals(writer, sources)
        forget_unused(team)
        # Again, for what was written from the calls while they still had the value.
        _erase_outside_calls(team, key, value)
        _forget_value(run.job)
        compact_soon(team)
    figures_changed(team)


def _without(writer: Writer, pks: range, key: str, value: str, sources: dict[str, str]) -> PendingWrite:
    texts = [encode(pair)[1:-1].decode() for pair in ({key: value}, *({"source": name} for name in sources))]

    def change(records: list[Record]) -> None:
        for record in records:
            record.source = sources.get(record.source, record.source)
            if record.tags and record.tags.get(key) == value:
                remove_tags(record, {key})

    return _changed(writer, _holding(texts, pk__range=(pks[0], pks[-1])), change)


def _holding(texts: list[str], **where: object) -> QuerySet[Call]:
    either = reduce(or_, (Q(record__contains=text) | Q(records__contains=text) for text in texts))
    return Call.objects.filter(either, **where)


def _disguise_session(run: Run, writer: Writer, session: str) -> Writer:
    """A conversation's id may be its session's too, which counting needs, so a digest takes its place.
    All the session's calls change in one step, and from that step on so do the records that arrive."""
    team, digests = run.team, {forgotten.value_digest(run.team, session)}
    calls = _holding([encode(session)[1:-1].decode()], team=team)
    pending = _changed(writer, calls, lambda records: forgotten.disguise_sessions(team, records, digests))
    with run.step():
        pending.write()
        forgotten.remember_disguise(run.team, session)
    return Writer(run.team)


def _changed(writer: Writer, calls: QuerySet[Call], change: Callable[[list[Record]], None]) -> PendingWrite:
    pending = PendingWrite(writer)
    for stored in find_calls(writer.team, "id", calls.values_list("pk", flat=True)):
        # The call may be its own record, and must stay as it is until the totals have counted it out.
        before, stored.records = stored.records, [record and copy(record) for record in stored.records]
        change(list(filter(None, stored.records)))
        if stored.records != before:
            pending.derive_again(stored)
    pending.prepare()
    return pending


def _rename_in_expired_totals(writer: Writer, sources: dict[str, str]) -> None:
    named = [number for shape, number in writer.shapes.numbers.items() if shape.source in sources]
    old = DayTotal.objects.filter(team=writer.team, expired=EXPIRED, shape__in=named)
    tally = Tally(writer.team.zone)
    for bucket, counts in read_totals(writer.team, old):
        shape = replace(bucket.shape, source=sources[bucket.shape.source])
        tally.counts[bucket._replace(shape=shape)] = list(counts)
    old.delete()
    add_to_totals(writer.team, tally, writer.shapes, expired=EXPIRED)
    writer.save_totals(Tally(writer.team.zone))  # Raises the revision, by which sums are cached.
