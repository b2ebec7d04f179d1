"""What a job's page shows beyond the coordinator's updates: counters, series, diagnosis, new logs.

Each web process works it out once for all of a job's open pages, and the less often the longer
that takes, so that pages cannot slow the job that they watch.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from django.db import Error as DatabaseError
from django.http import Http404

from cluster.endpoints import in_database
from jobs import counters, diagnosis, logs, series, submission
from jobs.models import Job
from shoal.protocol.records import ENDINGS

Send = Callable[[str], Awaitable[None]]

_EVERY = 1.0
_REST_FOR_EACH_SECOND = 50


@dataclass
class _Watched:
    pages: set[Send] = field(default_factory=set)
    latest: str = ""
    task: asyncio.Task[None] | None = None


_watched: dict[str, _Watched] = {}


async def join(job_id: str, send: Send) -> None:
    watched = _watched.setdefault(job_id, _Watched())
    watched.pages.add(send)
    if watched.task is None:
        watched.task = asyncio.create_task(_follow(job_id, watched))
    elif watched.latest:
        await send(watched.latest)


def leave(job_id: str, send: Send) -> None:
    if watched := _watched.get(job_id):
        watched.pages.discard(send)
        if not watched.pages and watched.task:
            watched.task.cancel()
            del _watched[job_id]


async def _follow(job_id: str, watched: _Watched) -> None:
    ended = False
    while not ended:
        cost = 0.0
        with suppress(DatabaseError, Http404):
            text, ended, cost = await in_database(_summarise, job_id)
            if text != watched.latest:
                watched.latest = text
                await asyncio.gather(*(s(text) for s in watched.pages), return_exceptions=True)
        await asyncio.sleep(_EVERY)
        await _unless_ended(job_id, cost * _REST_FOR_EACH_SECOND - _EVERY)


async def _unless_ended(job_id: str, seconds: float) -> None:
    """Rest, but let the last summary come promptly."""
    ended = Job.objects.filter(pk=job_id, state__in=ENDINGS)
    with suppress(DatabaseError):
        for _ in range(int(seconds / _EVERY)):
            if await in_database(ended.exists):
                return
            await asyncio.sleep(_EVERY)


def _summarise(job_id: str) -> tuple[str, bool, float]:
    started = time.thread_time()
    job = submission.find(job_id)
    summary = {
        "type": "summary",
        "state": job.state,
        "counters": counters.of(job),
        "series": series.of(job),
        "findings": diagnosis.diagnose(job),
        "last_log": job.log_chunks.order_by("id").values_list("id", flat=True).last(),
        "no_log": logs.why_empty(job),
    }
    text = msgspec.json.encode(summary).decode()
    return text, job.state in ENDINGS, time.thread_time() - started
