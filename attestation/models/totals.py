from django.db import models

from attestation.models.calls import CallShape
from budgetui.base.teams.models import Team, TeamOwned
from budgetui.ledger.tally import COUNTS

NO_CLOCK = -1
# Values of `DayTotal.expired`. The demo's are apart, so that they can leave with it.
KEPT, EXPIRED, EXPIRED_DEMO = range(3)


class LedgerState(TeamOwned):
    numbered = models.BigIntegerField(default=0, help_text="How many numbers calls have been given.")
    revision = models.BigIntegerField(default=0, help_text="Rises with every change to calls or totals.")
    basis = models.TextField(blank=True, help_text="The time zone and rate classes that totals are kept in.")
    stale_from = models.DateField(null=True, help_text="The UTC day that a rebuild has reached.")
    uncopied = models.BigIntegerField(default=0, help_text="How many calls an upgrade has yet to copy.")
    expired_until = models.DateField(null=True, help_text="The last day of any call that has expired.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team"], name="one_ledger_state")]


class DayTotal(TeamOwned):
    """A `ledger.tally.Bucket` and its counts. There is a column for each of `COUNTS`."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    day = models.DateField()
    utc_day = models.DateField()
    shape = models.ForeignKey(
        CallShape, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    tier = models.IntegerField()
    clock = models.IntegerField()
    expired = models.SmallIntegerField(
        default=KEPT, help_text="Not 0 for calls that are no longer kept singly."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["team", "day", "utc_day", "shape", "tier", "clock", "expired"],
                name="one_day_total",
            )
        ]


for _count in COUNTS:
    DayTotal.add_to_class(_count, models.BigIntegerField(default=0))


class Segment(TeamOwned):
    """A piece of the columnar copy of the calls. `storage.columns` says how it works."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="+", db_index=False)
    partition = models.BigIntegerField(db_column="shelf")
    name = models.CharField(max_length=32, help_text="Of the file that caches `data`.")
    rows = models.IntegerField(default=0)
    cancelling = models.IntegerField(default=0, help_text="How many of the rows cancel earlier ones.")
    first_at = models.BigIntegerField()
    last_at = models.BigIntegerField()
    counts = models.JSONField(help_text="The counts that it has a column for.")
    tags = models.JSONField(help_text="The tag keys that it has a column for.")
    size = models.IntegerField()
    data = models.BinaryField(help_text="Parquet. It stands last, so that SQLite reads the rest without it.")

    class Meta:
        indexes = [models.Index(fields=["team", "partition"], name="segment_by_shelf")]
