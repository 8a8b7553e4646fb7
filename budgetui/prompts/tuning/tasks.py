"""The jobs. Each saves about once a second, and finds its place again from what it saved."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec
from django.db import transaction
from django.db.models import Max, QuerySet

from budgetui.base.jobs.running import JobFailed, JobKind, Run, enqueue, job
from budgetui.context.profile import Profile
from budgetui.phrases import Phrase, message_of, sentence
from budgetui.prompts.profiles.conditions import Conditions
from budgetui.prompts.tuning import sets
from budgetui.prompts.tuning.fits import fit
from budgetui.prompts.tuning.models import Comparison, Result, SampleSet, SetRequest, Tuning, Work
from budgetui.prompts.tuning.reading import LeftOut, why_not
from budgetui.prompts.tuning.search.cases import Case
from budgetui.prompts.tuning.search.rounds import CHECK, Search
from budgetui.prompts.tuning.search.survey import NothingToSearch, chosen, survey

SECONDS_A_STEP = 1.0
SECONDS_A_BEAT = 3.0
PROGRESS_PARTS = 1000

DELETED = sentence("tuning.deleted", "What it was working on has been deleted.")
SURVEYING = sentence("tuning.surveying", "Finding near-identical samples: %(done)s of %(total)s")
TRYING = sentence("tuning.trying", "Trying %(count)s profiles")
CHECKING = sentence("tuning.checking", "Checking on the holdout")

W = TypeVar("W", bound=Work)
T = TypeVar("T")


@job("tuning.check", serial_queue="sample sets")
def check_set(run: Run) -> None:
    sample_set = _work_of(run, SampleSet)
    total = sample_set.requests.count()
    waiting = sample_set.requests.filter(tokens=None)
    for rows in _in_steps(_checked(sample_set, row) for row in _each(waiting)):
        with run.step(done=total - waiting.count() + len(rows), total=total):
            good = [row for row in rows if row.tokens is not None]
            SetRequest.objects.bulk_update(good, sets.CHECKED_FIELDS, batch_size=200)
            SetRequest.objects.filter(pk__in=[row.pk for row in rows if row.tokens is None]).delete()
            sample_set.save(update_fields=["rejected", "problems"])
    _finish(run, sample_set)


@job("tuning.compare", serial_queue="sample sets")
def compare(run: Run) -> None:
    comparison = _work_of(run, Comparison)
    conditions, requests = Conditions(run.team), comparison.sample_set.requests
    if not comparison.bills_reading_again:
        with run.step():
            comparison.results.all().delete()
            _settle_money(comparison, conditions)
    sides = _sides(comparison)
    reached = comparison.results.aggregate(last=Max("request"))["last"] or 0

    def result(row: SetRequest) -> Result:
        case = row.case(conditions)
        fits = msgspec.to_builtins([fit(case, *side) for side in sides])
        return Result(team=run.team, comparison=comparison, request_id=row.pk, fits=fits)

    for results in _in_steps(map(result, _each(requests.filter(pk__gt=reached)))):
        with run.step(done=comparison.results.count() + len(results), total=requests.count()):
            Result.objects.bulk_create(results)
    _finish(run, comparison)


@job("tuning.search", serial_queue="tuner")
def tune(run: Run) -> None:
    tuning = _work_of(run, Tuning)
    conditions, alive = Conditions(run.team), _Heartbeat(run)
    begun = tuning.state and tuning.bills_reading_again
    search = tuning.search if begun else _begin(run, tuning, conditions)
    sides = _sides(tuning)

    def money_left(profile: Profile) -> float | None:
        alive()  # One long conversation under a round's profiles can outlast the lease.
        return sides[0 if profile == search.points[0].profile else -1][1]

    def advances() -> Iterator[None]:
        while not search.finished:
            search.advance(lambda pk: _row(pk).case(conditions), money_left)
            yield

    for _ in _in_steps(advances()):
        note = CHECKING() if search.round >= CHECK else TRYING(count=len(search.points))
        with run.step(done=int(search.share_done * PROGRESS_PARTS), total=PROGRESS_PARTS, note=note):
            Tuning.objects.filter(pk=tuning.pk).update(state=msgspec.to_builtins(search))
    _finish(run, tuning)


KINDS: dict[type[Work], tuple[JobKind, Phrase]] = {
    SampleSet: (check_set, sentence("tuning.check", "Checking the samples")()),
    Comparison: (compare, sentence("tuning.compare", "Replaying the samples")()),
    Tuning: (tune, sentence("tuning.search", "Searching")()),
}


@transaction.atomic
def start(work: Work) -> None:
    """Begin it, or carry on from where it was stopped."""
    work.refresh_from_db(from_queryset=type(work)._default_manager.select_for_update())
    if not (work.running or work.finished):
        kind, title = KINDS[type(work)]
        work.job = enqueue(work.team, kind, title=title, work=work.pk)
        work.save(update_fields=["job"])


class _Heartbeat:
    """Call it often. Every few seconds it renews the job's lease, or finds that the job was cancelled."""

    def __init__(self, run: Run) -> None:
        self._run, self._last = run, time.monotonic()

    def __call__(self, **progress: Phrase) -> None:
        if time.monotonic() - self._last > SECONDS_A_BEAT:
            self._run.report(**progress)
            self._last = time.monotonic()


def _settle_money(work: Comparison | Tuning, conditions: Conditions) -> None:
    work.money_left = [conditions.money_left(side) for side in work.sides]
    work.bills_reading_again = True
    work.save(update_fields=["money_left", "bills_reading_again"])


def _sides(work: Comparison | Tuning) -> list[tuple[Profile, float | None]]:
    """Each profile with its money left, once that is settled."""
    return list(zip(work.sides, work.money_left or (), strict=True))


def _begin(run: Run, tuning: Tuning, conditions: Conditions) -> Search:
    with run.step():
        tuning.version, tuning.state = tuning.version or tuning.profile.published, None
        tuning.save(update_fields=["version", "state"])
        _settle_money(tuning, conditions)
    rows = SetRequest.objects.filter(sample_set=tuning.sample_set_id or 0).exclude(marks=[], steps=1)
    keys, alive = chosen(list(rows.values_list("pk", flat=True)), tuning.seed), _Heartbeat(run)

    def cases() -> Iterator[tuple[int, Case]]:
        for n, pk in enumerate(keys):
            alive(note=SURVEYING(done=n, total=len(keys)))
            yield pk, _row(pk).case(conditions)

    published, start = tuning.sides
    sides = list(dict.fromkeys(_sides(tuning)))
    try:
        return Search.begin(published, start, survey(cases(), sides, tuning.seed), tuning.seed)
    except NothingToSearch as error:
        raise JobFailed(message_of(error)) from None


def _checked(sample_set: SampleSet, row: SetRequest) -> SetRequest:
    try:
        sets.check(row)
    except ValueError as error:
        sets.reject(sample_set, LeftOut(row.line, why_not(error), row.file))
    row.text = ""  # Done with, and a step may hold many.
    return row


def _work_of(run: Run, kind: type[W]) -> W:
    if work := kind._default_manager.filter(team=run.team, pk=run.args["work"]).first():
        return work
    raise JobFailed(DELETED())


def _finish(run: Run, work: Work) -> None:
    with run.step():
        type(work)._default_manager.filter(pk=work.pk).update(finished=True)


def _row(pk: int) -> SetRequest:
    if row := SetRequest.objects.select_related("team", "sample_set").filter(pk=pk).first():
        return row
    raise JobFailed(DELETED())


def _each(rows: QuerySet[SetRequest]) -> Iterator[SetRequest]:
    """One in memory at a time, with no cursor left open across the steps' transactions."""
    return map(_row, list(rows.values_list("pk", flat=True)))


def _in_steps(work: Iterable[T]) -> Iterator[list[T]]:
    done, since = [], time.monotonic()
    for piece in work:
        done.append(piece)
        if time.monotonic() - since >= SECONDS_A_STEP:
            yield done
            done, since = [], time.monotonic()
    if done:
        yield done
