"""REST for looking into a job: what its page shows."""

import json
from itertools import chain
from typing import Annotated, Any, Literal

from django.http import HttpRequest, HttpResponse
from ninja import Field, Query, Router, Schema

from cluster import stacks
from cluster.paging import plain_json
from cluster.problems import RefusalError
from jobs import diagnosis, progress, root_error, series, submission, tabulation
from jobs.models import Job
from jobs.schemas import AttemptDetail
from shoal.protocol import limits

router = Router(tags=["jobs"])

Number = Annotated[int, Field(ge=0, lt=1 << 31)]


class Diagnosis(Schema):
    error: root_error.RootError | None
    findings: list[diagnosis.Finding]


class ResultTable(Schema):
    columns: list[str]
    numeric: list[bool] = Field(description="Which columns hold only numbers.")
    rows: list[list[str]] = Field(description="As text, which keeps every digit.")
    total: int


class Stack(Schema):
    text: str


class Source(Schema):
    filename: str
    source: str
    modules: dict[str, str]


def _download(content: bytes | str, name: str, content_type: str) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HttpResponse(content, content_type=content_type, headers=headers)


@router.get("/{job_id}/progress", response=dict[str, Any])
def get_progress(request: HttpRequest, job_id: str, before: Number | None = None) -> Any:
    """The snapshot that the websocket's updates change. Pass `earlier` as `before` for more."""
    return plain_json(progress.snapshot(submission.find(job_id), before))


@router.get("/{job_id}/timeline", response=dict[str, Any])
def get_timeline(
    request: HttpRequest,
    job_id: str,
    first_stage: Number = 0,
    cursor: Annotated[int, Field(ge=0, lt=1 << 63)] = 0,
) -> Any:
    """Attempts in large pages, each as an array in the order of `columns`."""
    return plain_json(progress.timeline(submission.find(job_id), first_stage, cursor))


@router.get("/{job_id}/timeline.csv")
def download_timeline(request: HttpRequest, job_id: str) -> Any:
    job, columns = submission.find(job_id), progress.ATTEMPT_COLUMNS
    rows = job.attempts.order_by("id").values_list(*columns).iterator()
    # Only nodes' names are chosen by users, and no name can start like a formula.
    content = tabulation.trusted_csv(chain([columns], rows))
    return _download(content, f"{job.id}-attempts.csv", "text/csv")


@router.get("/{job_id}/diagnosis", response=Diagnosis)
def get_diagnosis(request: HttpRequest, job_id: str) -> Any:
    """Why it failed, is slow or waits."""
    job = submission.find(job_id)
    return {"error": root_error.find(job), "findings": diagnosis.diagnose(job)}


@router.get("/{job_id}/series", response=dict[str, list[tuple[int, float | None]]])
def get_series(request: HttpRequest, job_id: str) -> Any:
    """The program's named series, as pairs of round and value."""
    return series.of(submission.find(job_id))


@router.get("/{job_id}/source", response=Source)
def get_source(request: HttpRequest, job_id: str) -> Any:
    return submission.find(job_id)


def _succeeded(job_id: str) -> Job:
    job = submission.find(job_id)
    if job.state != "succeeded":
        raise RefusalError(409, f"job {job.id} has no result: its state is {job.state}")
    return job


@router.get("/{job_id}/result")
def download_result(
    request: HttpRequest, job_id: str, format: Literal["json", "csv"] = "json"
) -> Any:
    """In CSV, text that a spreadsheet would run as a formula starts with an apostrophe."""
    job = _succeeded(job_id)
    if format == "json":
        return _download(job.result, f"{job.id}.json", "application/json")
    content = tabulation.to_csv(*tabulation.tabulate(json.loads(job.result)))
    return _download(content, f"{job.id}.csv", "text/csv")


@router.get("/{job_id}/result/table", response=ResultTable)
def get_result_table(request: HttpRequest, job_id: str) -> Any:
    """The result's first rows."""
    columns, rows = tabulation.tabulate(json.loads(_succeeded(job_id).result))
    shown = rows[: limits.RESULT_ROWS_SHOWN]
    kinds = [
        {type(cell) for cell in column if cell is not None} for column in zip(*shown, strict=True)
    ]
    return {
        "columns": columns,
        "numeric": [bool(found) and found <= {int, float} for found in kinds],
        "rows": [[tabulation.text_of(cell)[: limits.ERROR_TEXT] for cell in row] for row in shown],
        "total": len(rows),
    }


@router.get("/{job_id}/attempts/{attempt_id}", response=AttemptDetail)
def get_attempt(request: HttpRequest, job_id: str, attempt_id: str) -> Any:
    return submission.find_attempt(submission.find(job_id), attempt_id)


@router.get("/{job_id}/stack", response=Stack)
def get_stack(request: HttpRequest, job_id: str, attempt: Query[str] = "") -> Any:
    """Where a running attempt is in its code just now; with no `attempt`, where the driver is."""
    job = submission.find(job_id)
    node, source = job.driver_node, f"driver.{job.driver_incarnation}"
    running = job.state == "running" and bool(node)
    if attempt:
        found = submission.find_attempt(job, attempt)
        node, source, running = found.node, found.name, found.state == "running"
    if not running:
        raise RefusalError(409, f"{attempt or 'the driver'} is not running on a node")
    return {"text": stacks.fetch(node, job.id, source)}
