"""Schedules with their due times, and webhooks with their notices."""

import secrets

from django.conf import settings
from django.core.validators import URLValidator
from django.db import models


class Schedule(models.Model):
    name = models.CharField(primary_key=True, max_length=100)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    definition = models.CharField(max_length=100)
    cron = models.CharField(max_length=200)
    timezone = models.CharField(max_length=100)
    params = models.JSONField(default=dict)
    options = models.JSONField(default=dict)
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
    waiting = models.BooleanField(default=True, db_index=True)
    job = models.ForeignKey("jobs.Job", models.SET_NULL, null=True, related_name="+")
    error = models.TextField(blank=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("schedule", "due"), name="one_firing"),)

    def __str__(self) -> str:
        return f"{self.schedule_id} at {self.due}"

    @property
    def state(self) -> str:
        """For a row of `Schedule.runs`. A job may have left the history."""
        if self.waiting or self.error:
            return "waiting" if self.waiting else "failed"
        return getattr(self, "job_state", None) or "ended"


def _salt() -> str:
    return secrets.token_hex(16)


class Webhook(models.Model):
    """An address that an admin has allowed."""

    name = models.SlugField(unique=True, help_text="Jobs give this as their option `webhook`.")
    url = models.CharField(max_length=500, validators=[URLValidator(["http", "https"])])
    every_job = models.BooleanField(default=False, help_text="Also for jobs that do not name it.")
    salt = models.CharField(max_length=32, default=_salt, editable=False)

    def __str__(self) -> str:
        return self.name


class Notice(models.Model):
    """That a webhook is to hear of a job's end."""

    job = models.ForeignKey("jobs.Job", models.CASCADE, related_name="+")
    webhook = models.ForeignKey(Webhook, models.CASCADE)
    tries = models.IntegerField(default=0)
    next_try = models.DateTimeField(null=True, db_index=True)
    outcome = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.job_id} to {self.webhook}"
