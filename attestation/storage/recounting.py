"""Counting a team's calls again, one UTC day at a time, to check its totals or to rebuild them."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import islice

from django.db.models import QuerySet

from attestation.models import Call, DayTotal
from attestation.storage import copying
from attestation.storage.stored_calls import decode_call
from attestation.storage.timeline import walk
from attestation.storage.totals import on_utc_days, read_totals
from attestation.storage.writer import Writer
from budgetui.base.teams.models import Team
from budgetui.ledger.tally import Tally
from budgetui.ledger.times import DAY, day_start, moment


class Recount:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._calls = Call.objects.filter(team=writer.team)
        self._totals = DayTotal.objects.filter(team=writer.team, expired=0)

    def days(self) -> list[date]:
        """The UTC days that have calls or totals."""
        return sorted({*self._days_with_calls(), *self._totals.values_list("utc_day", flat=True).distinct()})

    def tally(self, day: date) -> Tally:
        tally, start = Tally(self._writer.team.zone), day_start(day)
        rows = walk(self._calls, range(start, start + DAY), "record", forward=True)
        while calls := [decode_call(row[3]) for row in islice(rows, 20_000)]:
            tally.add(calls)
        return tally

    def agrees(self, day: date) -> bool:
        stored = read_totals(self._writer.team, self._stored(day))
        return {bucket: list(counts) for bucket, counts in stored} == self.tally(day).counts

    def replace(self, day: date, tally: Tally) -> None:
        self._stored(day).delete()
        self._writer.save_totals(tally)

    def _stored(self, day: date) -> QuerySet[DayTotal]:
        return on_utc_days(self._totals, day, day)

    def _days_with_calls(self) -> Iterator[date]:
        times = self._calls.order_by("at").values_list("at", flat=True)
        at = times.first()
        while at is not None:
            yield (day := moment(at).date())
            at = times.filter(at__gte=day_start(day) + DAY).first()


def wrong_days(team: Team) -> list[date]:
    """The UTC days on which the totals or the copy differ from the calls, or a job wrote meanwhile."""
    writer = Writer(team)
    recount = Recount(writer)
    wrong = {day for day in recount.days() if not recount.agrees(day)}
    for partition in copying.partitions_of(team, writer.state.numbered):
        wrong |= copying.wrong_days(team, partition, defaultdict(int, writer.shapes.numbers))
    return sorted(wrong)
