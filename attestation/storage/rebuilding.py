"""The jobs that follow a new time zone or new prices, and that rebuild totals from the calls."""

from datetime import date, timedelta

from django.db.models.functions import TruncMonth

from attestation.hooks import figures_changed
from attestation.models import DayTotal, LedgerState
from attestation.prices.book import book_for
from attestation.storage import copying
from attestation.storage.ingest import let_small_work_pass
from attestation.storage.recounting import Recount
from attestation.storage.serial_queue import CALLS_QUEUE
from attestation.storage.totals import read_totals
from attestation.storage.writer import Writer
from budgetui.base.jobs.models import Job, State
from budgetui.base.jobs.running import Run, enqueue, job, periodic, unfinished_jobs
from budgetui.base.teams.models import Team
from budgetui.catalog.rates import CLOCK_BOUNDS, TIER_BOUNDS
from budgetui.ledger.costs import pricing_with
from budgetui.ledger.sums import Sums
from budgetui.phrases import sentence

_MOVING = sentence("job.moving_zone", "Moving days and months to %(zone)s")
_REBUILDING = sentence("job.rebuilding", "Rebuilding the totals")
_REPRICING = sentence("job.repricing", "Repricing past calls")
_UPDATING = sentence("job.updating_totals", "Bringing the totals up to date")


def current_writer(run: Run, *, progress: bool = False) -> Writer:
    """A writer whose totals are up to date, since a call could not be taken out of stale ones."""
    writer = Writer(run.team)
    state = writer.state
    if state.basis != _basis(run.team):
        state.basis, state.stale_from = _basis(run.team), date.min
        with run.step():
            state.save(update_fields=["basis", "stale_from"])
    if state.stale_from:
        return _rebuild_from(run, writer, state.stale_from, progress)
    return writer


def move_to_time_zone(team: Team) -> Job:
    return enqueue(team, _rebuild, title=_MOVING(zone=team.time_zone))


def rebuild(team: Team) -> Job:
    return enqueue(team, _rebuild, title=_REBUILDING(), always=True)


def reprice(team: Team) -> Job:
    """Queue a repricing. Its checkpoint ends with the `calls` gone through and how many are `unpriced`."""
    last = unfinished_jobs(team, CALLS_QUEUE).last()
    if last and last.kind == _reprice.name and last.state == State.QUEUED and not last.done:
        return last
    return enqueue(team, _reprice, title=_REPRICING())


@periodic(seconds=600)
def rebuild_stale() -> None:
    """A new release may bring new rate classes."""
    for state in LedgerState.objects.select_related("team"):
        stale = state.stale_from or state.basis != _basis(state.team)
        if stale and not unfinished_jobs(state.team, CALLS_QUEUE).exists():
            enqueue(state.team, _rebuild, title=_UPDATING())


def totals_are_moving(team: Team) -> bool:
    """Whether the daily totals are, or are about to be, counted again."""
    state = LedgerState.objects.filter(team=team).values_list("basis", "stale_from").first()
    return state is not None and state != (_basis(team), None)


def _basis(team: Team) -> str:
    return f"{team.time_zone} {TIER_BOUNDS} {CLOCK_BOUNDS}"


def _rebuild_from(run: Run, writer: Writer, first: date, progress: bool) -> Writer:
    state = LedgerState.objects.filter(pk=writer.state.pk)
    recount = Recount(writer)
    days = recount.days()
    for done, day in enumerate(days, 1):
        if day >= first:
            tally = recount.tally(day)
            with run.step(**({"done": done, "total": len(days)} if progress else {})):
                recount.replace(day, tally)
                state.update(stale_from=day + timedelta(1))
            # What this changes on a day that is still to come is counted again with that day.
            if progress and (passed := let_small_work_pass(run, writer)) is not writer:
                writer, recount = passed, Recount(passed)
    with run.step():
        state.update(stale_from=None)
    return writer


@job("attestation.rebuild", serial_queue=CALLS_QUEUE)
def _rebuild(run: Run) -> None:
    if run.args.get("always") and not run.checkpoint:
        with run.step(checkpoint={"started": True}):
            LedgerState.objects.filter(team=run.team).update(stale_from=date.min)
    writer = current_writer(run, progress=True)
    partitions = copying.partitions_of(run.team, writer.state.numbered if run.args.get("always") else 0)
    for done, partition in enumerate(partitions, 1):
        if done > run.checkpoint.get("shelves", 0):
            step = run.step(done=done, total=len(partitions), checkpoint={"shelves": done})
            copying.copy_partition(run.team, partition, writer.shapes.numbers, step)
    figures_changed(run.team)


@job("attestation.reprice", serial_queue=CALLS_QUEUE)
def _reprice(run: Run) -> None:
    """Totals hold tokens, so pages never mix old and new prices. This prices every month with the new
    book, counts what is left unpriced, and then has budgets and alerts looked at again."""
    current_writer(run)
    pricing = pricing_with(book_for(run.team))
    totals = DayTotal.objects.filter(team=run.team)
    months = sorted(totals.annotate(month=TruncMonth("day")).values_list("month", flat=True).distinct())
    calls = unpriced = 0
    for done, month in enumerate(months, 1):
        days = totals.filter(day__gte=month, day__lt=(month + timedelta(31)).replace(day=1))
        sums = Sums.of(pricing.totals(read_totals(run.team, days)))
        calls, unpriced = calls + sums.calls, unpriced + sums.unpriced_calls
        run.report(done=done, total=len(months), checkpoint={"calls": calls, "unpriced": unpriced})
    figures_changed(run.team)
