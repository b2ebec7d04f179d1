"""Leases on the database's clock, each with a fencing token that only grows."""

import functools
from datetime import timedelta
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, transaction
from django.db.models import DateTimeField, Expression, ExpressionWrapper, F
from django.db.models.functions import Now

from cluster.models import Lease
from shoal.errors import UsageError
from shoal.protocol import limits

LEADER = "shoal:leader"


def from_now(seconds: float) -> Expression:
    return ExpressionWrapper(Now() + timedelta(seconds=seconds), DateTimeField())


def check_ttl(seconds: float) -> float:
    if not limits.SHORTEST_TTL <= seconds <= limits.LONGEST_TTL:
        raise UsageError(
            f"ttl must be from {limits.SHORTEST_TTL:g} to {limits.LONGEST_TTL:,} seconds, "
            f"not {seconds:g}"
        )
    return seconds


def is_held(name: str) -> bool:
    return Lease.objects.filter(name=name, expires_at__gt=Now()).exists()


def acquire(name: str, holder: str, seconds: float) -> int | None:
    """The new token, or None while another holder's lease runs."""
    lease = Lease.objects.filter(name=name)
    # Looking first keeps a standby from taking SQLite's write lock again and again.
    if is_held(name):
        return None
    with transaction.atomic():
        Lease.objects.get_or_create(name=name, defaults={"expires_at": Now()})
        if lease.filter(expires_at__lte=Now()).update(
            holder=holder, token=F("token") + 1, expires_at=from_now(seconds)
        ):
            return lease.get().token
    return None


@functools.lru_cache(64)
def _from_now_in_sql(seconds: float) -> Any:
    query = Lease.objects.all().query
    return query.get_compiler(DEFAULT_DB_ALIAS).compile(from_now(seconds).resolve_expression(query))


def _update(changes: str, condition: str, *values: Any) -> bool:
    """In plain SQL: the leader does these all the time, and the ORM costs several times more."""
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {Lease._meta.db_table} SET {changes} WHERE {condition}", values)
        return bool(cursor.rowcount)


def renew(name: str, token: int, seconds: float) -> bool:
    """False once the lease has been given up or has passed on."""
    until, values = _from_now_in_sql(seconds)
    held = "name = %s AND token = %s AND holder != ''"
    return _update(f"expires_at = {until}", held, *values, name, token)


def fence(name: str, token: int) -> bool:
    """In a transaction: whether the token is current. If so, it stays so until the commit."""
    return _update("token = token", "name = %s AND token = %s", name, token)


def expire(name: str, token: int | None = None) -> bool:
    """Give the lease up; False if it had passed on. With no token, take it from its holder."""
    if token is None:
        held = Lease.objects.filter(name=name).exclude(holder="")
        return bool(held.update(holder="", token=F("token") + 1, expires_at=Now()))
    return bool(Lease.objects.filter(name=name, token=token).update(holder="", expires_at=Now()))
