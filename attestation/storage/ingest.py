"""Reading an upload's file. Each batch, its totals and the place in the file are committed together.

A team's calls have one writer at a time, so between its batches a long job writes the live calls and the
small files that would otherwise wait for its end.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import msgspec

from attestation.hooks import calls_arrived
from attestation.models import Arrival, Call, Occurrence, TagAttribute, Upload
from attestation.storage import bulk, files
from attestation.storage.arrivals import write_arrivals
from attestation.storage.intake import Intake
from attestation.storage.reading import PackedBatch, ReadingOptions, read_ahead
from attestation.storage.writer import Writer
from budgetui.base.jobs.running import RetryLater, Run
from budgetui.base.teams.models import Team
from budgetui.limits import LimitExceeded
from budgetui.phrases import Phrase, in_columns, message_of, plural
from budgetui.readers import Batch, UnreadableLog

MANY_CALLS = 10_000
SMALL_BYTES = 512 * 1024

_PART_KEPT = plural(
    "upload.part_kept",
    "%(error)s The %(count)s record before that point is kept; deleting the upload takes it out.",
    "%(error)s The %(count)s records before that point are kept; deleting the upload takes them out.",
)

# Python runs one thread at a time, so large files lose little by taking turns, and small work gets the gaps.
_large_files_turn = threading.Lock()
# Each holds one of the worker's 16 threads while it waits for its turn, so some must wait in the queue.
_large_files_open = threading.BoundedSemaphore(10)
_SECONDS_IN_THE_QUEUE = 2


def chosen_attributes(team: Team) -> list[str]:
    return list(TagAttribute.objects.filter(team=team).values_list("name", flat=True))


@contextmanager
def thread_for(run: Run, writer: Writer, upload: Upload) -> Iterator[None]:
    """Send a large file back to the queue if it would take a thread that small work needs."""
    if upload.size <= SMALL_BYTES:
        yield
        return
    if not _large_files_open.acquire(blocking=False):
        let_small_work_pass(run, writer)
        raise RetryLater(_SECONDS_IN_THE_QUEUE)
    try:
        yield
    finally:
        _large_files_open.release()


def read_upload(run: Run, writer: Writer, upload: Upload, file: IO[bytes], *, progress: bool = True) -> None:
    """Read on from where the upload stands, until it is done, has failed or is being deleted."""
    wanted = Upload.objects.filter(pk=upload.pk, deleting=False)
    with run.step():
        wanted.update(status=Upload.Status.RUNNING)
    error: Phrase | str = ""
    options = ReadingOptions(chosen_attributes(run.team), upload.tags, writer.team.zone)
    batches = read_ahead(file, upload.position, options)
    try:
        while True:
            with _turn(run, writer, upload) as writer:
                if not _write_next(run, writer, upload, batches, file if progress else None):
                    break
            if not wanted.exists():
                return
    except (UnreadableLog, LimitExceeded) as refusal:
        error = message_of(refusal)
    finally:
        batches.close()
    if upload.added >= MANY_CALLS:
        bulk.refresh_statistics(Call)
    with run.step():
        close(upload, error)


def let_small_work_pass(run: Run, writer: Writer) -> Writer:
    """For between the steps of a long job in the calls' queue, which goes on with the writer returned."""
    queued = Upload.objects.filter(team=run.team, status=Upload.Status.QUEUED, deleting=False)
    small = [upload for upload in queued.filter(size__lte=SMALL_BYTES).order_by("pk") if files.exists(upload)]
    for upload in small:
        with upload.file.open("rb") as file:
            read_upload(run, writer, upload, file, progress=False)
        files.discard(upload)
        writer = Writer(run.team)  # The upload may have failed and spoiled the last one.
    if arrived := Arrival.objects.filter(team=run.team).exists():
        writer = write_arrivals(run, writer)
    if small or arrived:
        calls_arrived(run.team)
    return writer


@contextmanager
def _turn(run: Run, writer: Writer, upload: Upload) -> Iterator[Writer]:
    if upload.size <= SMALL_BYTES:
        yield writer
        return
    writer = let_small_work_pass(run, writer)
    while not _large_files_turn.acquire(timeout=1):
        writer = let_small_work_pass(run, writer)
    try:
        yield writer
    finally:
        _large_files_turn.release()


def _write_next(
    run: Run, writer: Writer, upload: Upload, batches: Iterator[PackedBatch], measured: IO[bytes] | None
) -> bool:
    """False at the end of the file. The job's progress is the place in `measured`."""
    batch = next(batches, None)
    if batch and batch.position != upload.position:
        intake = Intake(writer, upload, batch.records, batch.packed)
        with run.step(**({"done": measured.tell(), "total": upload.size} if measured else {})):
            intake.write()
            _note(upload, batch)
    return batch is not None


def _note(upload: Upload, batch: Batch) -> None:
    upload.position = batch.position
    upload.rejected = batch.findings.rejected
    upload.findings = msgspec.to_builtins(batch.findings)
    upload.problems += [problem.stored() for problem in batch.problems]
    upload.save(update_fields=["position", "rejected", "findings", *(["problems"] if batch.problems else [])])


def close(upload: Upload, error: Phrase | str) -> None:
    upload.refresh_from_db()
    if error and (kept := upload.added + upload.duplicates):
        error = _PART_KEPT(error=error, count=kept)
    status = Upload.Status.FAILED if error else Upload.Status.DONE
    Upload.objects.filter(pk=upload.pk).update(status=status, **in_columns("error", error))
    upload.refresh_from_db()
    Occurrence.objects.filter(upload=upload).delete()
