"""REST for jobs."""

from typing import Annotated, Any

from asgiref.sync import async_to_sync
from django.db.models.functions import Length
from django.http import HttpRequest
from ninja import Field, Query, Router, Status

from accounts.access import user_of
from cluster.endpoints import release_connection
from cluster.paging import Page, Paging, plain_json
from jobs import definitions, logs, submission
from jobs.internal import job_ended
from jobs.schemas import (
    AttemptOut,
    EventOut,
    JobBrief,
    JobIn,
    JobOut,
    JobSummary,
    LogChunkOut,
    LogPage,
    RerunIn,
)
from jobs.search import AttemptFilter, JobFilter
from shoal.errors import UsageError
from shoal.protocol.records import ENDINGS

router = Router(tags=["jobs"])

Wait = Annotated[float, Field(ge=0, le=50)]


def idempotency_key(request: HttpRequest) -> str | None:
    key = request.headers.get("Idempotency-Key") or None
    if key and len(key) > 200:
        raise UsageError("an Idempotency-Key has at most 200 characters")
    return key


@router.post("", response={201: JobOut})
def submit(request: HttpRequest, body: JobIn) -> Any:
    """Run `source`, or a stored definition or bundled example."""
    if (body.source is None) == (body.definition is None):
        raise UsageError("give either `source` or `definition`")
    program = body.program() or definitions.find(body.definition or "")
    program.name = body.name or program.name
    if body.definition:
        program.files = body.decoded_files()
    user, key = user_of(request), idempotency_key(request)
    job = submission.submit(user, program, body.params, body.options, cwd=body.cwd, key=key)
    return Status(201, job)


@router.get("", response=Page[JobSummary])
def list_jobs(request: HttpRequest, paging: Query[Paging], filters: Query[JobFilter]) -> Any:
    """The newest first."""
    return paging.page(filters.jobs(), "-created_at")


@router.get("/{job_id}", response=JobOut)
def get_job(request: HttpRequest, job_id: str, wait: Wait = 0) -> Any:
    """With `wait`, the answer comes when the job ends, or else after that many seconds."""
    job = submission.find(job_id)
    if wait and job.state not in ENDINGS:
        release_connection()
        async_to_sync(job_ended)(job.id, wait)
        job.refresh_from_db()
    return job


@router.get("/{job_id}/brief", response=JobBrief)
def get_job_in_brief(request: HttpRequest, job_id: str, wait: Wait = 0) -> Any:
    """For polling: with no counters and only the latest stages, it is as quick for any job."""
    return get_job(request, job_id, wait)


@router.get("/{job_id}/attempts", response=Page[AttemptOut])
def list_attempts(
    request: HttpRequest, job_id: str, paging: Query[Paging], filters: Query[AttemptFilter]
) -> Any:
    return paging.page(filters.attempts(submission.find(job_id)), "id")


@router.get("/{job_id}/events", response=Page[EventOut])
def list_events(request: HttpRequest, job_id: str, paging: Query[Paging]) -> Any:
    return paging.page(submission.find(job_id).events.all(), "id")


@router.get("/{job_id}/logs", response=LogPage)
def list_logs(request: HttpRequest, job_id: str, paging: Query[Paging], source: str = "") -> Any:
    """`source` is `driver` or an attempt's id. A chunk's id serves as the cursor to follow from."""
    job = submission.find(job_id)
    chunks = logs.chunks(job, source)
    page = paging.page(chunks.values(*LogChunkOut.model_fields), "id", Length("text"))
    is_empty = not (page["items"] or chunks.exists())
    return plain_json(page | {"why_empty": logs.why_empty(job, source) if is_empty else None})


@router.post("/{job_id}/cancel", response={202: JobBrief})
def cancel(request: HttpRequest, job_id: str) -> Any:
    job = submission.find(job_id)
    submission.cancel(user_of(request), job)
    return Status(202, job)


@router.post("/{job_id}/rerun", response={201: JobOut})
def rerun(request: HttpRequest, job_id: str, body: RerunIn | None = None) -> Any:
    """Run it again as a new job. `resume` skips finished actions; `source` is a fixed program."""
    body = body or RerunIn.model_validate({})
    job = submission.rerun(
        user_of(request),
        submission.find(job_id),
        resume=body.resume,
        fixed=body.program(),
        key=idempotency_key(request),
    )
    return Status(201, job)
