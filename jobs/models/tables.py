"""Named tables. They belong to no job, and stay until they are dropped."""

from django.db import models


class Table(models.Model):
    name = models.CharField(primary_key=True, max_length=100)
    path = models.TextField()
    format = models.CharField(max_length=16, blank=True)
    options = models.JSONField(default=dict)
    columns = models.JSONField(default=list)

    def __str__(self) -> str:
        return self.name
