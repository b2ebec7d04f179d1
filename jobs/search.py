"""The filters of lists of jobs and attempts, alike on pages and in REST."""

from datetime import datetime
from typing import Annotated

from django.db.models import Q, QuerySet
from ninja import FilterLookup, FilterSchema

from jobs import text_index
from jobs.models import Attempt, Definition, Job
from jobs.models.work import UNUSUAL
from shoal.protocol.records import AttemptState, Cause, JobState

_SEARCHED = ["name__icontains", "id__startswith", "error__icontains", "params__icontains"]


class JobFilter(FilterSchema):
    """`q` is looked for in names, ids, parameters and errors."""

    q: Annotated[str | None, FilterLookup(_SEARCHED)] = None
    state: JobState | None = None
    owner: Annotated[str | None, FilterLookup("owner__username")] = None
    definition: str | None = None
    pool: str | None = None
    since: Annotated[datetime | None, FilterLookup("created_at__gte")] = None

    def filter_definition(self, name: str | None) -> Q:
        """By its versions' ids: given a join, PostgreSQL would go through every job."""
        versions = Definition.objects.filter(name=name).values_list("pk", flat=True)
        return Q() if name is None else Q(definition__in=list(versions))

    def jobs(self) -> QuerySet[Job]:
        jobs = Job.objects.defer("source", "modules", "result").select_related("owner")
        return self.filter(text_index.narrow(jobs, self.q or ""))


class AttemptFilter(FilterSchema):
    stage: int | None = None
    partition: int | None = None
    node: str | None = None
    state: AttemptState | None = None
    cause: Cause | None = None

    def attempts(self, job: Job) -> QuerySet[Attempt]:
        ordinary = self.state in (None, "succeeded") and self.cause in (None, "first")
        return self.filter(job.attempts.filter(Q() if ordinary else UNUSUAL).defer("value"))
