"""Web writes definitions, payloads, logs and what a job is. The coordinator writes what it does."""

from django.conf import settings
from django.db import models
from django.db.models import Q

from jobs import (  # noqa: F401
    clock_models,
    queue_models,
    stream_models,
    table_models,
)
from shoal.protocol import PAYLOAD_FORMAT
from shoal.protocol.messages import attempt_id


class Code(models.Model):
    filename = models.CharField(max_length=255, blank=True)
    source = models.TextField(blank=True)
    # The source of the program's own modules, by relative path.
    modules = models.JSONField(default=dict, blank=True)

    class Meta:
        abstract = True


class Definition(Code):
    name = models.CharField(max_length=100)
    version = models.IntegerField()
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = (models.UniqueConstraint("name", "version", name="one_definition_version"),)

    def __str__(self) -> str:
        return f"{self.name} v{self.version}"


class Job(Code):
    """One with no source is driven by its user's own process."""

    id = models.CharField(primary_key=True, max_length=16)
    name = models.CharField(max_length=200)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, db_index=False)
    idempotency_key = models.CharField(max_length=200, null=True)  # noqa: DJ001
    definition = models.ForeignKey(Definition, models.SET_NULL, null=True, db_index=False)
    # Where the file and its user were, on the machine that submitted it.
    path = models.TextField(blank=True)
    cwd = models.TextField(blank=True)
    params = models.JSONField(default=dict)
    options = models.JSONField(default=dict)
    # Also in `options`, where lists could not search it by an index.
    pool = models.CharField(max_length=100, default="default")
    seed = models.BigIntegerField()
    # Raising the default takes a migration, which keeps earlier servers off the database.
    payload_format = models.IntegerField(default=PAYLOAD_FORMAT)
    parallelism = models.IntegerField(null=True)
    slot_memory = models.BigIntegerField(default=0)
    resumes = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(unique=True)
    # What the program sees as `sc.started_at`; a resumed job keeps its predecessor's.
    began_at = models.DateTimeField()
    # JSON text, which keeps the order of keys and every digit.
    result = models.TextField(default="null")
    # Until retention takes them.
    has_scratch = models.BooleanField(default=True)
    has_logs = models.BooleanField(default=True)

    admitted = models.BooleanField(default=False)
    state = models.CharField(max_length=16, default="queued")
    ending = models.CharField(max_length=16, null=True)  # noqa: DJ001
    error = models.TextField(blank=True)
    waiting = models.TextField(blank=True)
    client_patience = models.FloatField(null=True)
    driver_node = models.CharField(max_length=100, blank=True)
    driver_incarnation = models.IntegerField(default=0)
    starts_forgiven = models.IntegerField(default=0)
    last_action = models.IntegerField(default=0)
    last_stage = models.IntegerField(default=0)
    # These, like all the coordinator's times, are seconds since 1970.
    started_at = models.FloatField(null=True)
    ended_at = models.FloatField(null=True, db_index=True)

    class Meta:
        constraints = (models.UniqueConstraint("owner", "idempotency_key", name="one_job_per_key"),)
        indexes = tuple(
            models.Index(fields=(field, "created_at"), name=f"jobs_by_{field}")
            for field in ("state", "owner", "definition", "pool")
        )

    def __str__(self) -> str:
        return f"{self.name} ({self.id})"

    def get_absolute_url(self) -> str:
        return f"/jobs/{self.id}/"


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


class Payload(models.Model):
    """Opaque bytes that a job has stored. Web never looks inside."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="payloads")
    digest = models.CharField(max_length=64)
    data = models.BinaryField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=("digest", "job"), name="one_payload"),)

    def __str__(self) -> str:
        return self.digest


class CodeFile(models.Model):
    """A file that travels with a job, or with every job of a definition."""

    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")
    definition = models.ForeignKey(Definition, models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=255)
    digest = models.CharField(max_length=32, db_index=True)
    data = models.BinaryField()

    def __str__(self) -> str:
        return self.name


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
