"""The calls of drivers and runners, with their job's token; and of nodes, with their own."""

from typing import Any

from starlette.requests import Request

from accounts import tokens
from accounts.models import User
from cluster import changes
from cluster.endpoints import bearer, body, in_database, raw_body, route, signed_subject
from cluster.internal import require_node
from cluster.problems import RefusalError
from jobs import counters, driving, journal, replays, series, submission
from jobs.models import Job
from shoal.protocol import limits
from shoal.protocol.calls import (
    ActionStatus,
    Briefing,
    End,
    History,
    LogChunk,
    Memo,
    Open,
    Point,
    Replay,
    SetAside,
)
from shoal.protocol.records import ENDINGS
from shoal.protocol.requests import DriverRequest

_LONGEST_WAIT = 20.0


def own_job(request: Request) -> str:
    job_id = signed_subject(request, "job")
    if job_id != request.path_params["job"]:
        raise RefusalError(403, "this token belongs to another job")
    return job_id


async def job_ended(job_id: str, seconds: float) -> None:
    ended = Job.objects.filter(pk=job_id, state__in=ENDINGS).values_list("pk")
    await changes.until(job_id, lambda: in_database(ended.first), seconds)


async def _user(request: Request) -> User:
    user = await in_database(tokens.user_for, bearer(request))
    if user is None:
        raise RefusalError(401, "this is not an API token of this cluster")
    return user


async def replay(request: Request) -> Replay:
    return await in_database(replays.prepare, await _user(request), request.path_params["attempt"])


async def open_job(request: Request) -> Briefing:
    user = await _user(request)
    opening = await body(request, Open)
    return await in_database(lambda: driving.brief(submission.open_for_client(user, opening)))


async def pass_on(request: Request) -> None:
    job_id = own_job(request)
    await in_database(driving.pass_on, job_id, await body(request, list[DriverRequest]))


async def await_action(request: Request) -> ActionStatus:
    own_job(request)
    job_id, number = request.path_params["owner"], request.path_params["number"]
    status = await changes.until(
        job_id, lambda: in_database(driving.ended_action, job_id, number), _LONGEST_WAIT
    )
    return status or ActionStatus("running")


async def read_counters(request: Request) -> dict[str, int | float]:
    job_id, before = own_job(request), request.path_params["position"]
    return await in_database(lambda: counters.before_action(submission.find(job_id), before))


async def set_aside(request: Request) -> list[SetAside]:
    own_job(request)
    job_id, before, rounds = await body(request, tuple[str, int | None, bool])
    return await in_database(lambda: counters.set_aside(submission.find(job_id), before, rounds))


async def history(request: Request) -> History:
    job_id = own_job(request)
    return await in_database(lambda: journal.history(submission.find(job_id)))


async def remember(request: Request) -> None:
    await in_database(driving.remember, own_job(request), await body(request, Memo))


async def plot(request: Request) -> None:
    await in_database(series.record, own_job(request), await body(request, Point))


async def end(request: Request) -> None:
    job_id, ending = own_job(request), await body(request, End)
    await in_database(driving.end, job_id, ending)
    if ending.state != "crashed":
        await job_ended(job_id, _LONGEST_WAIT)


async def put_payload(request: Request) -> None:
    job_id, digest = own_job(request), request.path_params["digest"]
    await in_database(
        driving.store_payload, job_id, digest, await raw_body(request, limits.PAYLOAD)
    )


async def get_payload(request: Request) -> Any:
    own_job(request)
    return await in_database(driving.load_payload, request.path_params["digest"])


async def free_payloads(request: Request) -> None:
    await in_database(driving.free_payloads, own_job(request), await body(request, list[str]))


async def has_payloads(request: Request) -> bool:
    own_job(request)
    return await in_database(driving.has_payloads, await body(request, list[str]))


async def brief_node(request: Request) -> Briefing:
    await require_node(request)
    return await in_database(lambda: driving.brief(submission.find(request.path_params["job"])))


async def store_logs(request: Request) -> None:
    await require_node(request)
    await in_database(driving.store_logs, await body(request, list[LogChunk]))


routes = [
    route("POST", "/jobs/{job}/requests", pass_on),
    route("GET", "/jobs/{job}/actions/{owner}/{number:int}", await_action),
    route("POST", "/jobs", open_job),
    route("GET", "/jobs/{job}/counters/{position:int}", read_counters),
    route("POST", "/jobs/{job}/bad-records", set_aside),
    route("GET", "/replays/{attempt}", replay),
    route("GET", "/jobs/{job}/history", history),
    route("POST", "/jobs/{job}/memos", remember),
    route("POST", "/jobs/{job}/points", plot),
    route("POST", "/jobs/{job}/end", end),
    route("PUT", "/jobs/{job}/payloads/{digest}", put_payload),
    route("GET", "/jobs/{job}/payloads/{digest}", get_payload),
    route("POST", "/jobs/{job}/payloads/free", free_payloads),
    route("POST", "/jobs/{job}/payloads/have", has_payloads),
    route("GET", "/nodes/jobs/{job}", brief_node),
    route("POST", "/nodes/logs", store_logs),
]
