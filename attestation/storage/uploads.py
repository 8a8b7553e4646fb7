"""What can be asked of an upload, and the jobs that do it."""

from collections.abc import Callable
from datetime import date
from io import BytesIO
from typing import Any

from django.core.files import File
from django.db import transaction
from django.db.models import QuerySet
from msgspec.structs import replace

from attestation.hooks import deletion_began, figures_changed
from attestation.models import Upload
from attestation.storage import files
from attestation.storage.copying import purge
from attestation.storage.dimensions import forget_unused
from attestation.storage.ingest import close, let_small_work_pass, read_upload, thread_for
from attestation.storage.intake import Intake
from attestation.storage.rebuilding import current_writer
from attestation.storage.revising import Revision, Rewrite, batches_of_blocks
from attestation.storage.serial_queue import CALLS_QUEUE
from budgetui.base.jobs.models import Job
from budgetui.base.jobs.running import JobFailed, JobKind, Run, enqueue, job
from budgetui.base.teams import audit
from budgetui.base.teams.models import Team, Topic
from budgetui.ledger.record import Record
from budgetui.ledger.times import DAY, MINUTE, assigned_time, moment
from budgetui.limits import LimitExceeded, limits
from budgetui.phrases import Phrase, in_columns, message_of, restored, sentence
from budgetui.readers import read_log

_FILE_GONE = sentence(
    "upload.file_gone",
    "The file was lost before it was read, as happens when a backup is restored. Upload it again.",
)
_READING = sentence("job.read_upload", "Reading %(name)s")
_DELETING = sentence("job.delete_upload", "Deleting %(name)s")
_DATING = sentence("job.date_upload", "Dating %(name)s")
_KEEPING_DAYS = sentence("job.keep_days", "Keeping the dates that were given to calls with no time")
_RECORDING = sentence("job.record_lines", "Recording budgetui’s own calls")
_DELETED_UPLOAD = sentence("audit.upload_deleted", "Deleted the upload “%(name)s”")
_DELETED_SOURCE = sentence("audit.source_deleted", "Deleted the source “%(name)s”")


def files_of(team: Team) -> QuerySet[Upload]:
    return Upload.objects.filter(team=team).exclude(source=Upload.Source.LIVE)


def is_busy(upload: Upload) -> bool:
    """A small file that was read between another's batches is finished before its own job has run."""
    own = upload.job
    return own is not None and not own.finished and not (own.kind == _ingest.name and upload.finished)


def accept(
    team: Team,
    file: "File[bytes]",
    *,
    day: date | None = None,
    tags: dict[str, str] | None = None,
    uploaded_by: Phrase | str = "",
) -> Upload:
    """Keep the file and queue its reading. `day` dates the records that have no time."""
    limits.check("upload_bytes", file.size)
    name = "".join(filter(str.isprintable, file.name or ""))[:255] or "log"
    sender = in_columns("uploaded_by", uploaded_by)
    upload = Upload(team=team, name=name, size=file.size, tags=tags or {}, **sender)
    upload.day, upload.assigned_day = day, day or team.today()
    files.keep(upload, file)
    try:
        with transaction.atomic():
            upload.save()
            queue_for(upload, _ingest, _READING(name=name))
    except Exception:
        upload.file.delete(save=False)
        raise
    return upload


@transaction.atomic
def delete(upload: Upload, actor: audit.Actor | None = None) -> Job:
    """Queue the removal of the upload, and of the calls that no other upload holds."""
    upload.deleting = True
    Upload.objects.filter(pk=upload.pk).update(deleting=True)
    if actor:
        deleted = _DELETED_SOURCE if upload.is_live else _DELETED_UPLOAD
        audit.record(upload.team, actor, Topic.UPLOADS, deleted(name=upload.name))
    return queue_for(upload, _delete, _DELETING(name=upload.name))


@transaction.atomic
def set_date(upload: Upload, day: date) -> Job:
    """Queue the move of the upload's records that have no time to `day`."""
    upload.day = day
    Upload.objects.filter(pk=upload.pk).update(day=day)
    return queue_for(upload, _set_date, _DATING(name=upload.name), day=day.isoformat())


def keep_given_days(team: Team) -> None:
    """The time that stands for a day depends on the time zone, so a new zone needs new ones."""
    if any(upload.found.undated for upload in Upload.objects.filter(team=team).only("findings")):
        enqueue(team, _keep_days, title=_KEEPING_DAYS())


def record_lines(team: Team, lines: bytes) -> Job:
    """Queue a few lines of an attestation log, for calls that the product itself made."""
    return enqueue(team, _record_lines, title=_RECORDING(), lines=lines.decode())


def ingest_now(run: Run, name: str, data: bytes, source: str = Upload.Source.DEMO) -> Upload:
    """Read a log inside another job of this serial queue. A repeat finds the finished upload and keeps it."""
    for earlier in Upload.objects.filter(team=run.team, source=source, name=name):
        if earlier.status == Upload.Status.DONE and not earlier.deleting:
            return earlier
        delete_now(run, earlier)
    with run.step():
        upload = Upload.objects.create(
            team=run.team, name=name, size=len(data), source=source, assigned_day=run.team.today()
        )
    read_upload(run, current_writer(run), upload, BytesIO(data), progress=False)
    figures_changed(run.team)
    return upload


def delete_now(run: Run, upload: Upload, *, progress: bool = False) -> None:
    """Delete an upload inside a job of this serial queue. What it still holds says how far this has come."""
    deletion_began(run.team)
    revise(run, upload, None, progress=progress)
    files.discard(upload)
    purge(run)
    with run.step():
        forget_unused(run.team)
        Upload.objects.filter(pk=upload.pk).delete()
    figures_changed(run.team)


def revise(
    run: Run,
    upload: Upload,
    rewrite: Rewrite | None,
    blocks: set[int] | None = None,
    *,
    progress: bool = True,
) -> None:
    """Rewrite or withdraw the upload's records, a few blocks a step. Repeating it changes nothing more."""
    writer, batches = current_writer(run), batches_of_blocks(upload, blocks)
    for done, batch in enumerate(batches):
        if done:
            writer = let_small_work_pass(run, writer)
        revision = Revision(writer, upload, batch, rewrite)
        with run.step(**({"done": done + 1, "total": len(batches)} if progress else {})):
            revision.write()


def _redate(run: Run, upload: Upload, new_time: Callable[[int], int]) -> None:
    def dated(record: Record, call: Record) -> Record:
        if not record.time_assigned:
            return record
        at = new_time(record.at or 0)
        return replace(record, at=at, given_day=record.given_day or (upload.day and at // DAY))

    revise(run, upload, dated)


def queue_for(upload: Upload, kind: JobKind, title: Phrase, **args: Any) -> Job:
    upload.job = enqueue(upload.team, kind, title=title, upload=upload.pk, **args)
    Upload.objects.filter(pk=upload.pk).update(job=upload.job)
    return upload.job


def upload_of(queued: Job) -> Upload | None:
    return Upload.objects.filter(team=queued.team, pk=queued.args["upload"]).first()


def _give_up_reading(failed: Job) -> None:
    if (upload := upload_of(failed)) and not upload.finished:
        close(upload, restored(failed.error_phrase, failed.error))
        files.discard(upload)


@job("attestation.ingest", serial_queue=CALLS_QUEUE, on_failure=_give_up_reading)
def _ingest(run: Run) -> None:
    upload = upload_of(run.job)
    if upload is None or upload.deleting:
        return
    if not upload.finished:
        if not files.exists(upload):
            raise JobFailed(_FILE_GONE())
        writer = current_writer(run)
        with thread_for(run, writer, upload), upload.file.open("rb") as file:
            read_upload(run, writer, upload, file)
    files.discard(upload)
    figures_changed(run.team)


@job("attestation.delete", serial_queue=CALLS_QUEUE)
def _delete(run: Run) -> None:
    if upload := upload_of(run.job):
        delete_now(run, upload, progress=True)


@job("attestation.set_date", serial_queue=CALLS_QUEUE)
def _set_date(run: Run) -> None:
    upload = upload_of(run.job)
    if upload is None or upload.deleting:
        return
    day = date.fromisoformat(run.args["day"])
    _redate(run, upload, lambda _: assigned_time(day, run.team.zone))
    with run.step():
        Upload.objects.filter(pk=upload.pk).update(assigned_day=day)
    figures_changed(run.team)


@job("attestation.keep_days", serial_queue=CALLS_QUEUE)
def _keep_days(run: Run) -> None:
    def in_new_zone(at: int) -> int:
        # A given day is a whole hour of that day in UTC. Any other time is when a live call arrived.
        return at if at % (60 * MINUTE) else assigned_time(moment(at).date(), run.team.zone)

    for upload in Upload.objects.filter(team=run.team).defer("problems"):
        if upload.found.undated:
            _redate(run, upload, in_new_zone)
    figures_changed(run.team)


@job("attestation.record_lines", serial_queue=CALLS_QUEUE)
def _record_lines(run: Run) -> None:
    if run.job.done:
        return
    records = [record for batch in read_log(BytesIO(run.args["lines"].encode())) for record in batch.records]
    writer = current_writer(run)
    try:
        with run.step(done=1, total=1):
            upload = _standing_upload(run.team)
            Intake(writer, upload, records).write()
    except LimitExceeded as refusal:
        raise JobFailed(message_of(refusal)) from refusal
    figures_changed(run.team)


def _standing_upload(team: Team) -> Upload:
    standing = {"name": "Calls made by budgetui", "status": Upload.Status.DONE, "assigned_day": team.today()}
    source = Upload.Source.PRODUCT
    return Upload.objects.get_or_create(team=team, source=source, deleting=False, defaults=standing)[0]
