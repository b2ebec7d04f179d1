"""The calls about streams that drivers and tasks make with their job's token."""

from starlette.requests import Request

from accounts.access import ForbiddenError
from cluster.endpoints import in_database, raw_body, route
from jobs import streams, submission
from jobs.coordination_internal import job_call
from jobs.internal import own_job
from shoal.protocol import limits
from shoal.protocol.streams import OpenStream, PartOf, Save, Steer


def _part(request: Request) -> PartOf:
    own_job(request)
    return PartOf(request.query_params.get("name", ""), request.path_params["digest"])


async def _put_part(request: Request) -> None:
    part = _part(request)
    part.data = await raw_body(request, limits.PAYLOAD)
    await in_database(streams.put_part, part)


async def _get_part(request: Request) -> bytes:
    return await in_database(streams.get_part, _part(request))


def _steer(call: Steer, job_id: str) -> None:
    if (owner := submission.find(job_id).owner) is None:
        raise ForbiddenError(f"job {job_id} has no owner, so it may steer no stream")
    streams.steer(owner, call)


routes = [
    job_call("/streams/save", Save, streams.save),
    job_call("/streams/orders", str, lambda name, _: streams.orders(name)),
    job_call("/streams/open", OpenStream, lambda call, job: (streams.open_stream(call, job),)),
    job_call("/streams/late", str, lambda name, _: streams.late_parts(name)),
    job_call("/streams/steer", Steer, _steer),
    route("PUT", "/jobs/{job}/streams/parts/{digest}", _put_part),
    route("GET", "/jobs/{job}/streams/parts/{digest}", _get_part),
]
