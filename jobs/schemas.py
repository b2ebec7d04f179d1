"""Jobs as the REST API takes and shows them."""

import json
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Any

import msgspec
from django.conf import settings
from django.db.models import QuerySet
from ninja import Field, Schema

from cluster.paging import Page
from jobs import counters
from jobs.definitions import Program
from jobs.models import Attempt, Job, Stage
from shoal.errors import UsageError
from shoal.protocol.records import AttemptState, Cause, JobState, Locality

_STAGES_IN_BRIEF = 20


class ProgramIn(Schema):
    source: str | None = None
    modules: dict[str, str] = Field({}, description="The program's own modules, by relative path.")
    files: dict[str, str] | None = Field(None, description="Its other files, each in base64.")
    path: str = Field("", description="The file that `source` came from; tracebacks show its name.")
    name: Annotated[str, Field(max_length=200)] = ""

    def program(self) -> Program | None:
        if self.source is None:
            return None
        file = PurePath(self.path or "job.py")
        name, files = self.name or file.stem, self.decoded_files()
        return Program(name, file.name, self.source, self.modules, self.path, files=files)

    def decoded_files(self) -> dict[str, bytes] | None:
        try:
            return msgspec.convert(self.files, dict[str, bytes] | None)
        except msgspec.ValidationError:
            raise UsageError("the contents of each of `files` must be in base64") from None


class JobIn(ProgramIn):
    definition: str | None = None
    params: dict[str, Any] = Field({})
    options: dict[str, Any] = Field({})
    cwd: str = Field("", description="Where relative paths start. Without it they are refused.")


class RerunIn(ProgramIn):
    resume: bool = False


class Measures(Schema):
    records_in: int
    records_out: int
    bytes_local: int
    bytes_remote: int
    bytes_out: int
    bytes_spilled: int


class StageOut(Measures):
    id: int = Field(alias="number")
    action: int
    name: str
    partitions: int
    parents: list[int]
    done: int
    running: int
    failed: int
    reruns: int
    seconds: float
    waiting: str


class AttemptOut(Measures):
    id: str = Field(alias="name")
    stage: int
    partition: int
    node: str
    slot: int | None
    state: AttemptState
    cause: Cause
    locality: Locality | None
    accepted: bool
    started_at: datetime
    ended_at: datetime | None
    error: str | None

    @staticmethod
    def resolve_error(attempt: Attempt) -> str | None:
        return attempt.failure["message"] if attempt.failure else None


class AttemptDetail(AttemptOut):
    failure: dict[str, Any] | None
    hot_key: tuple[str, int] | None


class JobSummary(Schema):
    id: str
    name: str
    owner: str | None = Field(None, alias="owner.username")
    state: JobState
    error: str | None
    waiting: str
    url: str
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @staticmethod
    def resolve_url(job: Job) -> str:
        return f"{settings.PUBLIC_URL}{job.get_absolute_url()}"

    @staticmethod
    def resolve_error(job: Job) -> str | None:
        return job.error or None


def _stages_shown(job: Job) -> QuerySet[Stage]:
    """Every write has an abort stage, which is worth showing only if it ran."""
    return job.stages.exclude(name="abort", done=0, running=0, failed=0).order_by("number")


class JobBrief(JobSummary):
    result: Any
    stages: list[StageOut]

    @staticmethod
    def resolve_result(job: Job) -> Any:
        return json.loads(job.result) if job.state == "succeeded" else None

    @staticmethod
    def resolve_stages(job: Job) -> list[Stage]:
        return list(_stages_shown(job).reverse()[:_STAGES_IN_BRIEF])[::-1]


class JobOut(JobBrief):
    path: str
    params: dict[str, Any]
    options: dict[str, Any]
    seed: int
    driver_node: str
    counters: dict[str, int | float]

    @staticmethod
    def resolve_counters(job: Job) -> dict[str, int | float]:
        return counters.of(job)

    @staticmethod
    def resolve_stages(job: Job) -> list[Stage]:
        return list(_stages_shown(job))


class LogChunkOut(Schema):
    id: int
    source: str
    text: str


class LogPage(Page[LogChunkOut]):
    why_empty: str | None = Field(description="Set when the log has nothing, on any page.")


class EventOut(Schema):
    at: datetime
    kind: str
    node: str
    text: str
