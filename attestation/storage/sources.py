"""Live sources: finding one by name, accepting its calls, and deleting some of its days."""

from datetime import date, timedelta

from django.db import transaction
from django.db.models import F, QuerySet

from attestation.hooks import calls_arrived, deletion_began, figures_changed
from attestation.models import Arrival, Call, Upload
from attestation.storage import arrivals, holdings
from attestation.storage.dimensions import forget_unused
from attestation.storage.rebuilding import current_writer
from attestation.storage.serial_queue import CALLS_QUEUE
from attestation.storage.uploads import queue_for, revise, upload_of
from budgetui.base.jobs.models import Job
from budgetui.base.jobs.running import Run, enqueue_once, job, periodic
from budgetui.base.teams import audit
from budgetui.base.teams.models import Team, Topic
from budgetui.ledger.record import Record
from budgetui.ledger.times import day_start
from budgetui.limits import limits
from budgetui.phrases import sentence

_WRITING = sentence("job.write_arrivals", "Adding live calls")
_DELETING_DAYS = sentence("job.delete_days", "Deleting the calls of %(name)s from %(first)s to %(last)s")
_DELETED_DAYS = sentence("audit.days_deleted", "Deleted the calls of “%(name)s” from %(first)s to %(last)s")


def sources_of(team: Team) -> QuerySet[Upload]:
    return Upload.objects.filter(team=team, source=Upload.Source.LIVE)


def accept(team: Team, name: str, received: arrivals.Received) -> None:
    """Once this returns, no crash loses the calls. Those for whose model there is no room are rejected."""
    new_models = arrivals.keep_within_limit(team, received)
    with transaction.atomic():
        arrivals.store(_source_named(team, name), received, new_models)
    # After the commit, so that a job which is found waiting is sure to see the row.
    _write_soon(team)


def _source_named(team: Team, name: str) -> Upload:
    sources = sources_of(team).filter(deleting=False).only("team")
    if source := sources.filter(name=name).first():
        return source
    limits.check("sources", sources.count() + 1)
    standing = {"status": Upload.Status.DONE, "assigned_day": team.today()}
    return sources.get_or_create(team=team, source=Upload.Source.LIVE, name=name, defaults=standing)[0]


def _write_soon(team: Team) -> None:
    enqueue_once(team, _write_arrivals, title=_WRITING())


@job("attestation.write_arrivals", serial_queue=CALLS_QUEUE, routine=True)
def _write_arrivals(run: Run) -> None:
    arrivals.write_arrivals(run, current_writer(run))
    calls_arrived(run.team)


@periodic(seconds=10)
def write_forgotten_arrivals() -> None:
    """A web process may have died between storing a request and queueing its job."""
    for team in Team.objects.filter(pk__in=Arrival.objects.values("team")):
        _write_soon(team)


def times_of(team: Team, first: date, last: date) -> range:
    return range(day_start(first, team.zone), day_start(last + timedelta(1), team.zone))


def blocks_between(team: Team, times: range) -> set[int]:
    calls = Call.objects.filter(team=team, at__gte=times.start, at__lt=times.stop)
    return set(calls.annotate(block=F("pk") / holdings.BLOCK).values_list("block", flat=True).distinct())


@transaction.atomic
def delete_days(source: Upload, actor: audit.Actor, first: date, last: date) -> Job:
    """Queue the removal of the calls of these days, both included, that only this source holds."""
    times = times_of(source.team, first, last)
    what = {"name": source.name, "first": first, "last": last}
    audit.record(source.team, actor, Topic.UPLOADS, _DELETED_DAYS(**what))
    return queue_for(source, _delete_days, _DELETING_DAYS(**what), start=times.start, stop=times.stop)


@job("attestation.delete_days", serial_queue=CALLS_QUEUE)
def _delete_days(run: Run) -> None:
    if (source := upload_of(run.job)) is None:
        return
    arrivals.write_arrivals(run, current_writer(run))
    times = range(run.args["start"], run.args["stop"])

    def unless_in_range(record: Record, call: Record) -> Record | None:
        return None if call.at in times else record

    deletion_began(run.team)
    revise(run, source, unless_in_range, blocks_between(run.team, times))
    with run.step():
        forget_unused(run.team)
    figures_changed(run.team)
