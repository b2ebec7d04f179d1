"""The calls about locks and queues that drivers and tasks make with their job's token."""

from collections.abc import Callable
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.routing import Route

from cluster import locks
from cluster.endpoints import body, in_database, route
from jobs import driving, queues
from jobs.internal import own_job
from shoal.protocol.coordination import Acquire, Acquired, Claim, Held, ItemState, Put, Settlement

T = TypeVar("T")


def job_call(path: str, kind: type[T], serve: Callable[..., Any], *, ended: bool = False) -> Route:
    """`serve` takes the body, then the path's parameters. `ended` lets a job that is over call."""

    async def handler(request: Request) -> Any:
        job_id, call = own_job(request), await body(request, kind)

        def checked() -> Any:
            if not ended:
                driving.check_driver(job_id)
            return serve(call, *request.path_params.values())

        return await in_database(checked)

    return route("POST", f"/jobs/{{job}}{path}", handler)


async def _acquire(request: Request) -> Acquired:
    job_id, call = own_job(request), await body(request, Acquire)
    await in_database(driving.check_driver, job_id)
    who = f"job {job_id}, {call.process}"
    return await locks.acquire(
        call.name, who, call.ticket, call.ttl, call.wait, request.is_disconnected
    )


def _claim(call: Claim, job: str, name: str) -> Any:
    return queues.claim(name, call, f"job {job}, {call.process}")


def _items(call: tuple[ItemState | None, int], job: str, name: str) -> Any:
    return queues.page(name, *call)


_QUEUE = "/queues/{name}"
routes = [
    route("POST", "/jobs/{job}/locks/acquire", _acquire),
    job_call("/locks/leave", Acquire, lambda c, _: locks.leave(c.name, c.ticket), ended=True),
    job_call("/locks/renew", Held, lambda c, _: locks.renew(c.name, c.token, c.ttl)),
    job_call("/locks/release", Held, lambda c, _: locks.release(c.name, c.token), ended=True),
    job_call("/claims/renew", Claim, lambda c, _: queues.extend(c.id, c.ttl)),
    job_call("/claims/release", Claim, lambda c, _: queues.abandon(c.id), ended=True),
    job_call(f"{_QUEUE}/put", Put, lambda c, _, name: queues.put(name, c)),
    job_call(f"{_QUEUE}/claim", Claim, _claim),
    job_call(f"{_QUEUE}/settle", list[Settlement], lambda c, _, name: queues.settle(name, c)),
    job_call(f"{_QUEUE}/release", str, lambda c, _, name: queues.abandon_all(name, c)),
    job_call(f"{_QUEUE}/items", tuple[ItemState | None, int], _items),
    job_call(f"{_QUEUE}/counts", type(None), lambda _, job, name: queues.counts(name)),
    job_call(f"{_QUEUE}/retry", type(None), lambda _, job, name: queues.retry(name)),
    job_call(f"{_QUEUE}/delete", type(None), lambda _, job, name: queues.delete(name)),
]
