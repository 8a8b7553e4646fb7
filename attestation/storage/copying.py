"""Making the columnar copy from the calls, a partition at a time: to check, repair or first fill it."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import date
from typing import Any

import duckdb
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from attestation.models import Call, LedgerState, Segment
from attestation.storage import columns, parquet
from attestation.storage.columns import Rows
from attestation.storage.dimensions import ShapeNumbers
from attestation.storage.packing import PackedCalls
from attestation.storage.stored_calls import decode_call
from attestation.storage.writer import first_number
from budgetui.base.jobs.running import Run
from budgetui.base.teams.models import Team
from budgetui.ledger.shapes import Shape
from budgetui.ledger.times import moment

_CALLS_A_READ = 1 << 15


def partitions_of(team: Team, numbered: int) -> range:
    return range(
        first_number(team) // columns.PARTITION_SIZE,
        (first_number(team) + numbered - 1) // columns.PARTITION_SIZE + 1,
    )


@contextmanager
def _copy_of(team: Team, partition: int, numbers: Mapping[Shape, int]) -> Iterator[list[Segment]]:
    """The partition's calls as unsaved segments, whose files last as long as the block."""
    pieces: list[Segment] = []
    try:
        for start in range(
            partition * columns.PARTITION_SIZE, (partition + 1) * columns.PARTITION_SIZE, _CALLS_A_READ
        ):
            # The numbers are the team's own, and a filter on the team would draw the planner from them.
            some = Call.objects.filter(
                pk__gte=start, pk__lt=min(start + _CALLS_A_READ, (partition + 1) * columns.PARTITION_SIZE)
            )
            if found := list(some.order_by("pk").values_list("pk", "fingerprint", "record")):
                pks, fingerprints, records = zip(*found, strict=True)
                calls = PackedCalls(list(map(decode_call, records)), team.zone)
                calls.fingerprints = list(fingerprints)
                rows = Rows(1, pks, calls)
                pieces += [draft.finish() for draft in columns.drafts_of(team, [rows], numbers)]
        yield pieces
    finally:
        parquet.discard(piece.name for piece in pieces)


def copy_partition(
    team: Team, partition: int, numbers: Mapping[Shape, int], step: AbstractContextManager[None]
) -> None:
    with _copy_of(team, partition, numbers) as pieces:
        whole = columns.merged(pieces, whole=True) if pieces else None
    with step:
        columns.replace(list(columns.segments_of(team).filter(partition=partition)), whole)


def wrong_days(team: Team, partition: int, numbers: Mapping[Shape, int]) -> set[date]:
    """The UTC days on which the partition's segments differ from its calls."""
    stored = list(columns.segments_of(team).filter(partition=partition))
    with _copy_of(team, partition, numbers) as fresh:
        try:
            times = _differing_times(stored, fresh) if stored or fresh else []
        except (duckdb.Error, Segment.DoesNotExist):
            times = [at for segment in stored for at in (segment.first_at, segment.last_at)]
    return {moment(at).date() for at in times}


def _differing_times(stored: list[Segment], fresh: list[Segment]) -> list[int]:
    both = " UNION ALL BY NAME ".join(
        f'SELECT * REPLACE ({sign} * "count" AS "count") FROM ({columns.netted(segments)})'
        for segments, sign in ((stored, 1), (fresh, -1))
        if segments
    )
    counts = {name for segment in (*stored, *fresh) for name in segment.counts} - {"count"}
    names = "".join(f', "{name}"' for name in counts)
    zeros = "".join(f', coalesce("{name}", 0)' for name in counts)
    left = f'SELECT * EXCLUDE ("count"{names}){zeros} FROM ({both}) GROUP BY ALL HAVING sum("count") <> 0'
    with parquet.duck() as duck:
        return [at for (at,) in duck.execute(f'SELECT DISTINCT "at" FROM ({left})').fetchall()]


def purge(run: Run) -> None:
    """Merge each partition that has cancelled rows, so that nothing is left of calls that changed or went."""
    segments = columns.segments_of(run.team)
    for partition in set(segments.filter(cancelling__gt=0).values_list("partition", flat=True)):
        old = list(segments.filter(partition=partition))
        new = columns.merged(old, whole=True)
        with run.step():
            columns.replace(old, new)
    parquet.discard_replaced(run.team)


def copy_after_upgrade(**_: Any) -> None:
    """Copy the calls that were stored before there was a copy. It is part of migrating, so no page and no
    job ever meets half a copy. After an interruption it goes on from the last partition."""
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    for state in LedgerState.objects.filter(uncopied__gt=0).select_related("team"):
        team, numbers = state.team, ShapeNumbers(state.team).numbers
        for partition in reversed(partitions_of(team, state.uncopied)):
            left = partition * columns.PARTITION_SIZE - first_number(team)
            copy_partition(team, partition, numbers, transaction.atomic())
            LedgerState.objects.filter(pk=state.pk).update(uncopied=left)
            done = f"{state.numbered - left:,} of {state.numbered:,}"
            sys.stderr.write(f"Upgrading {team.slug}: {done} calls are indexed by tag.\n")
