"""What a job's driver and tasks store through web."""

from django.db import models

from jobs.models.jobs import Job


class Payload(models.Model):
    """Opaque bytes that a job has stored. Web never looks inside."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="payloads")
    digest = models.CharField(max_length=64)
    data = models.BinaryField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=("digest", "job"), name="one_payload"),)

    def __str__(self) -> str:
        return self.digest


class Memo(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="memos", db_index=False)
    key = models.CharField(max_length=64)
    value = models.BinaryField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=("job", "key"), name="one_memo"),)

    def __str__(self) -> str:
        return self.key


class Point(models.Model):
    """One round's values of a job's named series."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="points", db_index=False)
    round = models.IntegerField()
    values = models.JSONField(default=dict)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("job", "round"), name="one_point"),)

    def __str__(self) -> str:
        return f"{self.job_id}, round {self.round}"


class LogChunk(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="log_chunks")
    # An attempt's id, or `driver.` and the driver's incarnation.
    source = models.CharField(max_length=64)
    offset = models.BigIntegerField()
    text = models.TextField()

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=("job", "source", "offset"), name="one_log_chunk"),
        )

    def __str__(self) -> str:
        return f"{self.source} from byte {self.offset}"
