"""REST for locks. A caller renews its own lease, more often than its `ttl`."""

import secrets
from datetime import datetime
from typing import Annotated, Any

from asgiref.sync import async_to_sync
from django.http import Http404, HttpRequest
from ninja import Field, Query, Router, Schema, Status

from accounts.access import user_of
from cluster import locks
from cluster.endpoints import release_connection
from cluster.paging import Page, Paging
from cluster.problems import RefusalError

router = Router(tags=["locks"])


class LockOut(Schema):
    name: str
    token: int
    holder: str | None
    expires_at: datetime | None
    waiters: list[str]


class AcquireIn(Schema):
    ttl: float = 30
    wait: Annotated[float, Field(ge=0, le=50)] = 0
    ticket: Annotated[str | None, Field(pattern=r"^[A-Za-z0-9_-]{8,64}$")] = None


class TokenBody(Schema):
    token: Annotated[int, Field(ge=0, lt=1 << 63)]


class RenewIn(TokenBody):
    ttl: float = 30


@router.get("", response=Page[LockOut])
def list_locks(request: HttpRequest, paging: Query[Paging]) -> Any:
    page = paging.page(locks.all_leases(), "name")
    return page | {"items": locks.describe(page["items"])}


@router.post("/{path:name}/acquire", response=TokenBody)
def acquire(request: HttpRequest, name: str, body: AcquireIn | None = None) -> Any:
    """409 if it is not free within `wait`. Ask again with the same `ticket` to keep your place."""
    body = body or AcquireIn.model_validate({})
    ticket, who = body.ticket or secrets.token_hex(16), user_of(request).username
    release_connection()
    answer = async_to_sync(locks.acquire)(name, who, ticket, body.ttl, body.wait)
    if answer.token is None:
        if body.ticket is None:
            locks.leave(name, ticket)
        raise RefusalError(409, f"lock {name!r} is held by {answer.holder or 'an earlier waiter'}")
    return answer


def _unless_lost(name: str, held: bool) -> Status[None]:
    if not held:
        raise RefusalError(409, f"this token no longer holds lock {name!r}")
    return Status(204, None)


@router.post("/{path:name}/renew", response={204: None})
def renew(request: HttpRequest, name: str, body: RenewIn) -> Any:
    """409 once the lock has passed on."""
    return _unless_lost(name, locks.renew(name, body.token, body.ttl))


@router.post("/{path:name}/release", response={204: None})
def release(request: HttpRequest, name: str, body: TokenBody) -> Any:
    """409 if the lock had passed on already."""
    return _unless_lost(name, locks.release(name, body.token))


@router.get("/{path:name}", response=LockOut)
def get_lock(request: HttpRequest, name: str) -> Any:
    for lock in locks.find(name):
        return lock
    raise Http404(f"no one has ever taken lock {name!r}")


@router.delete("/{path:name}", response={204: None})
def break_lock(request: HttpRequest, name: str) -> Any:
    """Take the lock from its holder."""
    locks.release(name, None)
    return Status(204, None)
