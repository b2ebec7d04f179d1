"""Leases on the database's clock, each with a fencing token that only grows."""

from datetime import timedelta

from django.db import connection, transaction
from django.db.models import DateTimeField, Expression, ExpressionWrapper, F, QuerySet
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


def _unreleased(name: str) -> QuerySet[Lease]:
    return Lease.objects.filter(name=name).exclude(holder="")


def renew(name: str, token: int, seconds: float) -> bool:
    """False once the lease has been given up or has passed on."""
    return bool(_unreleased(name).filter(token=token).update(expires_at=from_now(seconds)))


def fence(name: str, token: int) -> bool:
    """In a transaction: whether the token is current. If so, it stays so until the commit."""
    with connection.cursor() as cursor:
        statement = (
            f"UPDATE {Lease._meta.db_table} SET token = token WHERE name = %s AND token = %s"
        )
        cursor.execute(statement, [name, token])
        return bool(cursor.rowcount)


def expire(name: str, token: int | None = None) -> bool:
    """Give the lease up; False if it had passed on. With no token, take it from its holder."""
    if token is None:
        return bool(_unreleased(name).update(holder="", token=F("token") + 1, expires_at=Now()))
    return bool(Lease.objects.filter(name=name, token=token).update(holder="", expires_at=Now()))
