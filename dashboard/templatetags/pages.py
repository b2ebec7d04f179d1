"""`{% load pages %}`."""

import time
from collections.abc import Mapping
from typing import Any

from django import template
from django.conf import settings

from accounts import access
from accounts.models import User
from jobs.models import Job

register = template.Library()


@register.filter
def elapsed(job: Job) -> str:
    if job.started_at is None:
        return "–"
    seconds = max(0, (job.ended_at or time.time()) - job.started_at)
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


@register.filter
def gist(error: str) -> str:
    """The one line of an error that says most."""
    return error.rpartition("\n")[2] if error.startswith("Traceback") else error.partition("\n")[0]


@register.filter
def may_steer(user: User, owner_id: int | None) -> bool:
    return access.may_steer(user, owner_id)


@register.filter
def item(mapping: Mapping[str, Any], key: str) -> Any:
    return mapping.get(key, "")


@register.simple_tag
def public_url() -> str:
    return str(settings.PUBLIC_URL)
