"""The filters of lists of jobs and attempts, alike on pages and in REST."""

from datetime import datetime
from typing import Annotated

from django.db.models import QuerySet
from ninja import FilterLookup, FilterSchema

from jobs.models import Job
from shoal.protocol.records import AttemptState, Cause, JobState

_SEARCHED = ["name__icontains", "id__startswith", "error__icontains", "params__icontains"]


class JobFilter(FilterSchema):
    """`q` is looked for in names, ids, parameters and errors."""

    q: Annotated[str | None, FilterLookup(_SEARCHED)] = None
    state: JobState | None = None
    owner: Annotated[str | None, FilterLookup("owner__username")] = None
    definition: Annotated[str | None, FilterLookup("definition__name")] = None
    pool: str | None = None
    since: Annotated[datetime | None, FilterLookup("created_at__gte")] = None

    def jobs(self) -> QuerySet[Job]:
        jobs = Job.objects.defer("source", "modules", "result").select_related("owner")
        return self.filter(jobs)


class AttemptFilter(FilterSchema):
    stage: int | None = None
    partition: int | None = None
    node: str | None = None
    state: AttemptState | None = None
    cause: Cause | None = None
