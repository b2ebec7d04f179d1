"""Users' locks: a lease, and a line of waiters who get it in the order that they came."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet
from django.db.models.functions import Now

from cluster import changes, leases
from cluster.endpoints import in_database
from cluster.models import Lease, Waiter
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.protocol.coordination import Acquired

# Keeps users' names apart from Shoal's own leases.
PREFIX = "lock:"
_RUNS = ExpressionWrapper(Q(expires_at__gt=Now()), BooleanField())


@dataclass(frozen=True)
class Lock:
    name: str
    token: int
    holder: str | None
    expires_at: datetime | None
    waiters: list[str]


def lease_name(name: str) -> str:
    if not (0 < len(name) <= limits.LOCK_NAME and name.isprintable()):
        raise UsageError(f"a lock's name is 1 to {limits.LOCK_NAME} printable characters")
    return PREFIX + name


async def acquire(
    name: str,
    who: str,
    ticket: str,
    ttl: float,
    wait: float,
    is_gone: Callable[[], Awaitable[bool]] | None = None,
) -> Acquired:
    """Wait in line. A caller that asks again soon with the same ticket keeps its place."""
    lease, holder = lease_name(name), f"{who[:120]} #{ticket}"
    leases.check_ttl(ttl)
    deadline = time.monotonic() + wait

    async def look() -> Acquired | None:
        if is_gone and await is_gone():
            await in_database(leave, name, ticket)
            return Acquired(None, "")
        found = await in_database(_take_turn, lease, holder, ticket, ttl)
        return found if found.token or time.monotonic() >= deadline else None

    return await changes.until(lease, look, wait + 1) or Acquired(None, "")


def _take_turn(lease: str, holder: str, ticket: str, ttl: float) -> Acquired:
    current = Lease.objects.filter(name=lease).values_list("holder", "token", _RUNS).first()
    other, token, runs = current or ("", 0, False)
    if other == holder and leases.renew(lease, token, ttl):
        return Acquired(token, _label(holder))
    line = Waiter.objects.filter(lease=lease)
    first = line.filter(expires_at__gt=Now()).order_by("id").values_list("ticket", flat=True)
    is_next = not runs and first.first() in (None, ticket)
    if is_next and (granted := leases.acquire(lease, holder, ttl)):
        line.filter(Q(ticket=ticket) | Q(expires_at__lte=Now())).delete()
        return Acquired(granted, _label(holder))
    kept = leases.from_now(limits.WAITER_SILENCE)
    place = line.filter(ticket=ticket)
    # Every release wakes the whole line, and most of its places need no new write.
    fresh = place.filter(expires_at__gt=leases.from_now(limits.WAITER_SILENCE / 2))
    if not (fresh.exists() or place.update(expires_at=kept)):
        waiter = Waiter(lease=lease, ticket=ticket, holder=_label(holder), expires_at=kept)
        Waiter.objects.bulk_create([waiter], ignore_conflicts=True)
    return Acquired(None, _label(other) if runs else "")


def leave(name: str, ticket: str) -> None:
    """Stop waiting, and give up a lock that was granted just as the caller stopped."""
    lease = lease_name(name)
    Waiter.objects.filter(lease=lease, ticket=ticket).delete()
    for granted in Lease.objects.filter(name=lease, holder__endswith=f" #{ticket}"):
        leases.expire(lease, granted.token)
    changes.announce(lease)


def renew(name: str, token: int, ttl: float) -> bool:
    return leases.renew(lease_name(name), token, leases.check_ttl(ttl))


def release(name: str, token: int | None) -> bool:
    """False if the lock had passed on. With no token, it is taken from whoever holds it."""
    released = leases.expire(lease_name(name), token)
    changes.announce(lease_name(name))
    return released


def all_leases() -> QuerySet[Lease]:
    return Lease.objects.filter(name__startswith=PREFIX).annotate(runs=_RUNS)


def find(name: str) -> list[Lock]:
    """The lock, if anyone has ever taken it."""
    return describe(all_leases().filter(name=lease_name(name)))


def describe(rows: Iterable[Lease]) -> list[Lock]:
    """Rows of `all_leases()` as users see them."""
    lines: defaultdict[str, list[str]] = defaultdict(list)
    for waiter in Waiter.objects.filter(expires_at__gt=Now()).order_by("id"):
        lines[waiter.lease].append(waiter.holder)
    described = []
    for row in rows:
        holder, until = (_label(row.holder), row.expires_at) if vars(row)["runs"] else (None, None)
        described.append(Lock(row.name[len(PREFIX) :], row.token, holder, until, lines[row.name]))
    return described


def _label(holder: str) -> str:
    return holder.rpartition(" #")[0]
