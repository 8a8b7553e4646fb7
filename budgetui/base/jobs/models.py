from django.db import models
from django.utils import timezone

from budgetui.base.teams.models import TeamOwned
from budgetui.phrases import reworded


class State(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (State.QUEUED, State.RUNNING)


class Job(TeamOwned):
    """The truth about a piece of background work. A broker's message only says "look at this row"."""

    kind = models.CharField(max_length=100)
    title = models.CharField(max_length=300)
    title_phrase = models.JSONField(null=True)
    args = models.JSONField(default=dict)
    serial_queue = models.CharField(max_length=100, blank=True, db_column="lane")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    checkpoint = models.JSONField(default=dict)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    note = models.TextField(blank=True)
    note_phrase = models.JSONField(null=True)
    error = models.TextField(blank=True)
    error_phrase = models.JSONField(null=True)
    lease = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)
    not_before = models.DateTimeField(default=timezone.now)
    errors = models.PositiveIntegerField(default=0)
    crashes = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["state", "team", "serial_queue"], name="job_by_state")]
        constraints = [
            models.UniqueConstraint(
                fields=["team", "serial_queue"],
                condition=models.Q(state="running") & ~models.Q(serial_queue=""),
                name="one_running_job_a_lane",
            )
        ]

    @property
    def shown_title(self) -> str:
        return reworded(self.title_phrase, self.title)

    @property
    def shown_note(self) -> str:
        return reworded(self.note_phrase, self.note)

    @property
    def shown_error(self) -> str:
        return reworded(self.error_phrase, self.error)

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def share_done(self) -> float | None:
        return min(self.done / self.total, 1) if self.total else None


class PeriodicTask(models.Model):
    """When a piece of the install's own periodic work last ran."""

    name = models.CharField(max_length=200, primary_key=True)
    ran_at = models.DateTimeField()

    class Meta:
        db_table = "jobs_chore"
