"""Removing single calls once they are older than the team keeps them. Their counts stay in the totals."""

from collections import defaultdict
from datetime import date
from itertools import islice

from django.db import transaction
from django.db.models import F, Max, QuerySet

from attestation.hooks import figures_changed
from attestation.models import Call, DayTotal, Holding, LedgerState, Retention, Upload
from attestation.models.totals import EXPIRED, EXPIRED_DEMO
from attestation.months import Month
from attestation.storage import bulk, holdings
from attestation.storage.copying import purge
from attestation.storage.dimensions import forget_unused
from attestation.storage.forgotten import remember_expired
from attestation.storage.ingest import let_small_work_pass
from attestation.storage.rebuilding import current_writer
from attestation.storage.serial_queue import CALLS_QUEUE
from attestation.storage.stored_calls import StoredCall, find_calls
from attestation.storage.timeline import walk
from attestation.storage.totals import add_to_totals
from attestation.storage.writer import PendingWrite, Writer
from budgetui.base.jobs.running import Run, enqueue_once, job, periodic
from budgetui.base.teams import audit
from budgetui.base.teams.models import Team, Topic
from budgetui.ledger.tally import Tally
from budgetui.ledger.times import ALL_TIME, day_start, moment
from budgetui.phrases import plural, sentence

CALLS_A_STEP = 20_000

_EXPIRING = sentence("job.expire_calls", "Removing old calls")
_KEPT_FOR_EVER = sentence("audit.retention_off", "Chose to keep single calls for ever")
_KEPT_FOR = plural(
    "audit.retention_set",
    "Chose to keep single calls for %(count)s whole month",
    "Chose to keep single calls for %(count)s whole months",
)


def months_kept(team: Team) -> int | None:
    return Retention.objects.filter(team=team).values_list("months", flat=True).first()


def first_day_kept(team: Team, months: int) -> date:
    """Months expire whole, so that none shows only a part of its tags."""
    today = team.today()
    year, month = divmod(12 * today.year + today.month - 1 - months, 12)
    return date(year, month + 1, 1)


def calls_before(team: Team, day: date) -> QuerySet[Call]:
    return Call.objects.filter(team=team, at__lt=day_start(day, team.zone))


@transaction.atomic
def keep_for(team: Team, months: int | None, actor: audit.Actor) -> None:
    """None keeps calls for ever."""
    if months is None:
        Retention.objects.filter(team=team).delete()
    else:
        Retention.objects.update_or_create(team=team, defaults={"months": months})
        _expire_if_due(team, months)
    audit.record(team, actor, Topic.SETTINGS, _KEPT_FOR_EVER() if months is None else _KEPT_FOR(count=months))


@periodic(seconds=6 * 3600)
def expire_old_calls() -> None:
    for retention in Retention.objects.select_related("team"):
        _expire_if_due(retention.team, retention.months)


def _expire_if_due(team: Team, months: int) -> None:
    if calls_before(team, first_day_kept(team, months)).exists():
        enqueue_once(team, expire, title=_EXPIRING())


@job("attestation.expire", serial_queue=CALLS_QUEUE)
def expire(run: Run) -> None:
    team, writer, after, done = run.team, current_writer(run), None, 0
    months = months_kept(team)
    total = calls_before(team, first_day_kept(team, months)).count() if months else 0
    # The setting is read at each step, so that an owner who thinks again saves what is left.
    while months := months_kept(team):
        times = range(ALL_TIME.start, day_start(first_day_kept(team, months), team.zone))
        rows = walk(Call.objects.filter(team=team), times, "session", after=after, forward=True)
        if not (oldest := list(islice(rows, CALLS_A_STEP))):
            break
        after, done = oldest[-1][:3], done + len(oldest)
        removal = _Removal(writer, list(find_calls(team, "id", _due(writer, oldest, times))))
        with run.step(done=done, total=max(done, total)):
            removal.write()
        writer = let_small_work_pass(run, writer)
    purge(run)
    figures_changed(team)


def _due(writer: Writer, oldest: list[tuple[int, int, int, int | None]], times: range) -> set[int]:
    """Where a session's total or a span was settled against other calls, they all go together or stay."""
    settled = {number for shape, number in writer.shapes.numbers.items() if shape.part == "session"}
    marks = {mark for *_, mark in oldest if mark is not None} if settled else set()
    groups = defaultdict(list)
    for mark, *member in bulk.find(
        Call, ("session", "id", "at", "shape_id"), ("team_id", writer.team.pk), "session", marks
    ):
        groups[mark].append(member)
    due = {pk for _, _, pk, _ in oldest}
    for members in groups.values():
        if any(shape in settled for _, _, shape in members):
            pks = {pk for pk, _, _ in members}
            if all(at in times for _, at, _ in members):
                due |= pks
            else:
                due -= pks
    return due


def forget_demo(team: Team) -> None:
    """Remove the totals that the demo's expired calls left."""
    totals = DayTotal.objects.filter(team=team)
    if totals.filter(expired=EXPIRED_DEMO).delete()[0]:
        last = totals.filter(expired=EXPIRED).aggregate(day=Max("day"))["day"]
        until = last and Month.of(last).last
        LedgerState.objects.filter(team=team).update(expired_until=until, revision=F("revision") + 1)
        forget_unused(team)


def _only_in_demo(team: Team, stored: list[StoredCall]) -> set[int]:
    held = Holding.objects.filter(team=team, block__in={each.pk // holdings.BLOCK for each in stored})
    demo = holdings.by_block(holdings.united(held.filter(upload__source=Upload.Source.DEMO)))
    others = held.filter(block__in=demo).exclude(upload__source=Upload.Source.DEMO)
    own = holdings.by_block(holdings.united(others))
    return {pk for block, bits in demo.items() for pk in holdings.members(block, bits & ~own.get(block, 0))}


class _Removal:
    def __init__(self, writer: Writer, stored: list[StoredCall]) -> None:
        self._writer, self._calls = writer, [each.call for each in stored]
        self._pending = PendingWrite(writer)
        generated = _only_in_demo(writer.team, stored)
        self._real = [each.call for each in stored if each.pk not in generated]
        self._tallies = {kind: Tally(writer.team.zone) for kind in (EXPIRED, EXPIRED_DEMO)}
        self._tallies[EXPIRED].add(self._real)
        self._tallies[EXPIRED_DEMO].add([each.call for each in stored if each.pk in generated])
        for each in stored:
            each.records.clear()
            self._pending.derive_again(each)
        self._pending.prepare()

    def write(self) -> None:
        if not self._calls:
            return
        team, state = self._writer.team, self._writer.state
        self._pending.write(settle=False)  # Their repeats must not become calls again.
        for kind, tally in self._tallies.items():
            add_to_totals(team, tally, self._writer.shapes, expired=kind)
        remember_expired(team, self._real)
        newest = moment(max(call.at or 0 for call in self._calls)).astimezone(team.zone).date()
        state.expired_until = max(Month.of(newest).last, state.expired_until or date.min)
        state.save(update_fields=["expired_until"])
