"""Schedules with their due times."""

from django.conf import settings
from django.db import models


class Schedule(models.Model):
    name = models.CharField(primary_key=True, max_length=100)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    definition = models.CharField(max_length=100)
    cron = models.CharField(max_length=200)
    timezone = models.CharField(max_length=100)
    params = models.JSONField(default=dict)
    options = models.JSONField(default=dict)
    cwd = models.TextField(blank=True)
    paused = models.BooleanField(default=False)
    next_due = models.DateTimeField(null=True, db_index=True)

    def __str__(self) -> str:
        return self.name

    def runs(self) -> "models.QuerySet[Firing]":
        return self.firings.annotate(job_state=models.F("job__state")).order_by("-due")


class Firing(models.Model):
    """One due time. It waits for its turn, and then has a job or else an error."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="firings", db_index=False)
    due = models.DateTimeField()
    waiting = models.BooleanField(default=True)
    job = models.ForeignKey("jobs.Job", models.SET_NULL, null=True, related_name="+")
    error = models.TextField(blank=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("schedule", "due"), name="one_firing"),)
        # SQLite would not use an index on the flag, because Django does not compare it with 1.
        indexes = (
            models.Index(
                "schedule", "due", condition=models.Q(waiting=True), name="firings_waiting"
            ),
        )

    def __str__(self) -> str:
        return f"{self.schedule_id} at {self.due}"

    @property
    def state(self) -> str:
        """For a row of `Schedule.runs`. A job may have left the history."""
        if self.waiting or self.error:
            return "waiting" if self.waiting else "failed"
        return getattr(self, "job_state", None) or "ended"
