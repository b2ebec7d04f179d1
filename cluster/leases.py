"""Leases on the database's clock, each with a fencing token that only grows."""

from datetime import timedelta

from django.db import connection, transaction
from django.db.models import F
from django.db.models.functions import Now

from cluster.models import Lease

LEADER = "shoal:leader"


def acquire(name: str, holder: str, seconds: float) -> int | None:
    """The new token, or None while another holder's lease runs."""
    lease = Lease.objects.filter(name=name)
    # Looking first keeps a standby from taking SQLite's write lock again and again.
    if lease.filter(expires_at__gt=Now()).exists():
        return None
    with transaction.atomic():
        Lease.objects.get_or_create(name=name, defaults={"expires_at": Now()})
        until = Now() + timedelta(seconds=seconds)
        if lease.filter(expires_at__lte=Now()).update(
            holder=holder, token=F("token") + 1, expires_at=until
        ):
            return lease.get().token
    return None


def renew(name: str, token: int, seconds: float) -> bool:
    """False once the lease has passed on."""
    until = Now() + timedelta(seconds=seconds)
    return bool(Lease.objects.filter(name=name, token=token).update(expires_at=until))


def fence(name: str, token: int) -> bool:
    """In a transaction: whether the token is current. If so, it stays so until the commit."""
    with connection.cursor() as cursor:
        statement = (
            f"UPDATE {Lease._meta.db_table} SET token = token WHERE name = %s AND token = %s"
        )
        cursor.execute(statement, [name, token])
        return bool(cursor.rowcount)


def expire(name: str, token: int | None = None) -> None:
    """Give the lease up, or with no token, end it whoever holds it."""
    lease = Lease.objects.filter(name=name)
    (lease if token is None else lease.filter(token=token)).update(expires_at=Now())
