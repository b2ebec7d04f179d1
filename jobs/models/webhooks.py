"""Webhooks with their notices."""

import secrets

from django.core.validators import URLValidator
from django.db import models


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
