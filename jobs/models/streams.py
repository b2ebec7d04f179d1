"""Streams' saved progress. It belongs to no job, so a later job can carry on from it."""

from django.db import models


class Stream(models.Model):
    name = models.CharField(primary_key=True, max_length=1000)
    # The job that ran it last.
    job = models.CharField(max_length=16)
    # Offsets, state and the output to publish. Web never looks inside.
    point = models.BinaryField()
    progress = models.JSONField(default=dict)
    # What users have asked of the driver.
    stop = models.BooleanField(default=False)
    refreshes = models.IntegerField(default=0)

    def __str__(self) -> str:
        return self.name


class Part(models.Model):
    """Opaque bytes of a stream's state, tables or late records."""

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="parts", db_index=False)
    digest = models.CharField(max_length=32)
    late = models.BooleanField(default=False)
    data = models.BinaryField()

    class Meta:
        indexes = (models.Index(fields=("stream", "late", "digest"), name="parts_by_kind"),)
        constraints = (models.UniqueConstraint(fields=("stream", "digest"), name="one_part"),)

    def __str__(self) -> str:
        return self.digest
