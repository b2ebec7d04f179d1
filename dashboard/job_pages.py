"""The job list and a job's page."""

import json
import time
from datetime import timedelta
from typing import get_args

import pydantic
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from accounts.access import may_steer, user_of
from accounts.models import User
from cluster.models import Pool
from dashboard.job_form import chosen_options
from dashboard.listing import page_of
from jobs import submission
from jobs.models import UNENDED, Job
from jobs.search import JobFilter
from shoal.errors import UsageError
from shoal.protocol.records import ENDINGS, Cause

_AGES = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}
_TABS = ("result", "stages", "attempts", "logs", "events", "counters", "program")


@require_safe
def job_list(request: HttpRequest) -> HttpResponse:
    given = {name: value for name, value in request.GET.items() if value}
    age = _AGES.get(request.GET.get("age", ""))
    try:
        filters = JobFilter.model_validate(given | {"since": age and timezone.now() - age})
    except pydantic.ValidationError as error:
        raise UsageError(f"bad filter: {error.errors()[0]['msg']}") from None
    context = {
        "page": page_of(request, filters.jobs(), "-created_at"),
        "filtered": bool(given),
        "choices": {
            "state": (*UNENDED, *ENDINGS),
            "owner": User.objects.order_by("username").values_list("username", flat=True),
            "pool": sorted({"default", *Pool.objects.values_list("name", flat=True)}),
        },
        "ages": _AGES,
        "demo": settings.DEMO,
    }
    return render(request, "dashboard/jobs.html", context)


@require_safe
def job_page(request: HttpRequest, job_id: str) -> HttpResponse:
    job = submission.find(job_id)
    context = {
        "job": job,
        "now": time.time(),
        "may_steer": may_steer(user_of(request), job.owner_id),
        "demo": settings.DEMO,
        "tabs": _TABS,
        "attempt_kinds": ("running", "lost", *ENDINGS, *get_args(Cause)[1:]),
        "settings": [(name, json.dumps(v, ensure_ascii=False)) for name, v in _settings(job)],
    }
    return render(request, "dashboard/job.html", context)


def _settings(job: Job) -> list[tuple[str, object]]:
    """Its parameters, and the options that differ from their defaults."""
    return [*job.params.items(), *(chosen_options(job.options) | {"seed": job.seed}).items()]
