"""Programs, and the jobs that run them. Web writes what a job is, and the coordinator its state."""

from django.conf import settings
from django.db import models
from django.db.models import Q

from shoal.protocol import PAYLOAD_FORMAT

# A query that names these can use an index; one that excludes the endings reads every job.
UNENDED = ("queued", "running")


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
    # The sums of its tallies, as JSON text, once it has ended with very many.
    counters = models.TextField(blank=True)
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
        indexes = (
            *(
                models.Index(fields=(field, "created_at"), name=f"jobs_by_{field}")
                for field in ("state", "owner", "definition", "pool")
            ),
            models.Index("ended_at", condition=Q(has_scratch=True), name="jobs_with_scratch"),
            models.Index("ended_at", condition=Q(has_logs=True), name="jobs_with_logs"),
        )

    def __str__(self) -> str:
        return f"{self.name} ({self.id})"

    def get_absolute_url(self) -> str:
        return f"/jobs/{self.id}/"


class CodeFile(models.Model):
    """A file that travels with a job, or with every job of a definition."""

    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="+")
    definition = models.ForeignKey(Definition, models.CASCADE, null=True, related_name="+")
    name = models.CharField(max_length=255)
    digest = models.CharField(max_length=32, db_index=True)
    data = models.BinaryField()

    def __str__(self) -> str:
        return self.name
