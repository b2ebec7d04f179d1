"""What the coordinator records of a job's work."""

from django.db import models
from django.db.models import F, Q
from django.db.models.lookups import GreaterThanOrEqual

from jobs.models.jobs import Job
from shoal.protocol.messages import attempt_id

SECONDS = F("ended_at") - F("started_at")
# Indexes hold only such attempts, so the many ordinary ones cost nothing to store or to pass over.
# SQLite uses such an index only for a query that spells out the same condition.
LONG = Q(GreaterThanOrEqual(SECONDS, 1.0))
UNUSUAL = ~Q(state="succeeded", cause="first")
HOT = Q(hot_key__isnull=False)


class Action(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="actions", db_index=False)
    number = models.IntegerField()
    position = models.IntegerField()
    afresh = models.BooleanField(default=False)
    label = models.TextField()
    round = models.IntegerField(null=True)
    fingerprint = models.TextField(blank=True)
    target = models.IntegerField()
    partitions = models.JSONField(null=True)
    stages = models.JSONField()
    commit = models.JSONField(null=True)
    advisory = models.BooleanField()
    state = models.CharField(max_length=16)
    failure = models.JSONField(null=True)
    started_at = models.FloatField()
    ended_at = models.FloatField(null=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("job", "number"), name="one_action"),)

    def __str__(self) -> str:
        return f"{self.label} ({self.job_id}, action {self.number})"


class Measured(models.Model):
    records_in = models.BigIntegerField(default=0)
    records_out = models.BigIntegerField(default=0)
    bytes_local = models.BigIntegerField(default=0)
    bytes_remote = models.BigIntegerField(default=0)
    bytes_out = models.BigIntegerField(default=0)
    bytes_spilled = models.BigIntegerField(default=0)

    class Meta:
        abstract = True


class Stage(Measured):
    job = models.ForeignKey(Job, models.CASCADE, related_name="stages", db_index=False)
    number = models.IntegerField()
    action = models.IntegerField()
    name = models.TextField()
    partitions = models.IntegerField()
    parents = models.JSONField()
    fingerprint = models.TextField(blank=True)
    generation = models.IntegerField()
    observed = models.BooleanField()
    forgotten = models.BooleanField()
    live = models.BooleanField()
    done = models.IntegerField()
    running = models.IntegerField()
    failed = models.IntegerField()
    reruns = models.IntegerField()
    seconds = models.FloatField()
    waiting = models.TextField(blank=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("job", "number"), name="one_stage"),)

    def __str__(self) -> str:
        return f"{self.name} ({self.job_id}, stage {self.number})"


class StageSpec(models.Model):
    """Apart from its stage, whose row is rewritten at every step."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="specs", db_index=False)
    number = models.IntegerField()
    body = models.BinaryField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=("job", "number"), name="one_stage_spec"),)

    def __str__(self) -> str:
        return f"{self.job_id}, stage {self.number}"


class Attempt(Measured):
    job = models.ForeignKey(Job, models.CASCADE, related_name="attempts")
    stage = models.IntegerField()
    partition = models.IntegerField()
    number = models.IntegerField()
    node = models.CharField(max_length=100)
    incarnation = models.IntegerField()
    inputs = models.JSONField()
    slots = models.IntegerField()
    weight = models.IntegerField()
    slot = models.IntegerField(null=True)
    cause = models.CharField(max_length=16)
    locality = models.CharField(max_length=8, null=True)  # noqa: DJ001
    state = models.CharField(max_length=16)
    accepted = models.BooleanField()
    counted = models.BooleanField()
    checksum = models.TextField(blank=True)
    value = models.BinaryField(null=True)
    hot_key = models.JSONField(null=True)
    failure = models.JSONField(null=True)
    started_at = models.FloatField()
    ended_at = models.FloatField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=("job", "stage", "partition", "number"), name="one_attempt"
            ),
            models.UniqueConstraint(
                fields=("job", "stage", "partition"),
                condition=Q(accepted=True),
                name="one_accepted_attempt",
            ),
        )
        indexes = (
            models.Index("job", "stage", SECONDS, condition=LONG, name="long_attempts"),
            models.Index("job", "id", condition=UNUSUAL, name="unusual_attempts"),
            models.Index("job", "counted", condition=HOT, name="hot_attempts"),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return attempt_id(self.job_id, self.stage, self.partition, self.number)


class Tally(models.Model):
    """What one operator added to counters over one partition, during one action."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="tallies", db_index=False)
    action = models.IntegerField()
    operator = models.IntegerField()
    partition = models.IntegerField()
    complete = models.BooleanField()
    counts = models.BinaryField()
    bad = models.BinaryField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=("job", "action", "operator", "partition", "complete"), name="one_tally"
            ),
        )

    def __str__(self) -> str:
        return f"{self.job_id}, operator {self.operator}, partition {self.partition}"


class Event(models.Model):
    """A line of a job's event log or, with no job, of the cluster's."""

    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="events")
    at = models.FloatField()
    kind = models.CharField(max_length=32)
    node = models.CharField(max_length=100, blank=True)
    text = models.TextField()

    def __str__(self) -> str:
        return self.text


class Totals(models.Model):
    """One row of sums over the jobs on record that had ended before `until`."""

    until = models.FloatField(default=0)
    sums = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"totals until {self.until}"
