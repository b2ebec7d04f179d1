"""REST for schedules."""

from datetime import datetime
from typing import Annotated, Any

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status

from accounts.access import user_of
from cluster.paging import Page, Paging
from jobs import schedules
from jobs.models import Schedule

router = Router(tags=["schedules"])


class ScheduleIn(Schema):
    definition: str = Field("", description="By default, the one with the schedule's name.")
    cron: Annotated[str, Field(max_length=200, examples=["30 6 * * mon-fri"])]
    timezone: str = "UTC"
    params: dict[str, Any] = Field({}, description="Text may hold `{due}` or `{due:date}`.")
    options: dict[str, Any] = Field({})
    cwd: str = Field("", description="Where relative paths start. Without it they are refused.")


class ScheduleOut(ScheduleIn):
    name: str
    owner: str | None = Field(None, alias="owner.username")
    paused: bool
    next_due: datetime | None


class FiringOut(Schema):
    due: datetime
    state: str
    job: str | None = Field(alias="job_id")
    error: str


class BackfillIn(Schema):
    start: str = Field(alias="from", examples=["2026-01-01"])
    end: str = Field(alias="to", description="A date counts to its end.", examples=["2026-01-03"])
    again: bool = Field(False, description="Also run the times that have succeeded.")


class BackfillOut(Schema):
    queued: list[datetime]


@router.get("", response=Page[ScheduleOut])
def list_schedules(request: HttpRequest, paging: Query[Paging]) -> Any:
    return paging.page(Schedule.objects.select_related("owner"), "name")


@router.get("/{name}", response=ScheduleOut)
def get_schedule(request: HttpRequest, name: str) -> Any:
    return schedules.find(name)


@router.put("/{name}", response=ScheduleOut)
def set_schedule(request: HttpRequest, name: str, body: ScheduleIn) -> Any:
    """Run a definition's latest version once for each due time, without overlap."""
    what = body.definition or name, body.cron, body.timezone, body.params, body.options
    return schedules.save(user_of(request), name, *what, cwd=body.cwd)


@router.delete("/{name}", response={204: None})
def delete_schedule(request: HttpRequest, name: str) -> Any:
    schedules.delete(user_of(request), name)
    return Status(204, None)


@router.post("/{name}/pause", response=ScheduleOut)
def pause_schedule(request: HttpRequest, name: str) -> Any:
    return schedules.set_paused(user_of(request), name, True)


@router.post("/{name}/resume", response=ScheduleOut)
def resume_schedule(request: HttpRequest, name: str) -> Any:
    return schedules.set_paused(user_of(request), name, False)


@router.post("/{name}/backfill", response={202: BackfillOut})
def backfill(request: HttpRequest, name: str, body: BackfillIn) -> Any:
    """Run past due times, the oldest first. Dates are in the schedule's time zone."""
    queued = schedules.backfill(user_of(request), name, body.start, body.end, again=body.again)
    return Status(202, {"queued": queued})


@router.get("/{name}/runs", response=Page[FiringOut])
def list_runs(request: HttpRequest, name: str, paging: Query[Paging]) -> Any:
    """Each due time with its job, the latest first."""
    return paging.page(schedules.find(name).runs(), "-due")
