"""The coordinator's side of the database."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from django.db import InterfaceError, InternalError, OperationalError, connection, transaction

from cluster import leases, models
from coordinator import tables
from coordinator.loop import DeposedError, StoreAwayError
from shoal.protocol.limits import LEADER_LEASE
from shoal.protocol.records import Rows
from shoal.protocol.requests import Request

_REQUESTS_PER_STEP = 500
_requests: msgspec.msgpack.Decoder[Request] = msgspec.msgpack.Decoder(Request)


@contextmanager
def _database() -> Iterator[None]:
    try:
        yield
    except (OperationalError, InterfaceError, InternalError) as error:
        connection.close()
        raise StoreAwayError(error) from error


class DatabaseStore:
    def __init__(self) -> None:
        # A supervisor gives each coordinator the name of the one that it has seen die.
        name = os.environ.get("SHOAL_COORDINATOR_NAME")
        self._holder = name or f"{socket.gethostname()}:{os.getpid()}"

    @_database()
    def lead(self) -> int | None:
        if epoch := leases.acquire(leases.LEADER, self._holder, LEADER_LEASE):
            return epoch
        own = models.Lease.objects.filter(name=leases.LEADER, holder=self._holder).first()
        if own and "SHOAL_COORDINATOR_NAME" in os.environ:
            leases.expire(leases.LEADER, own.token)
        return None

    @_database()
    def renew(self, epoch: int) -> None:
        if not leases.renew(leases.LEADER, epoch, LEADER_LEASE):
            raise DeposedError

    @_database()
    def load(self) -> Rows:
        return tables.read()

    @_database()
    def requests(self) -> dict[int, Request]:
        with connection.cursor() as cursor:
            table = models.Request._meta.db_table
            cursor.execute(f"SELECT id, body FROM {table} ORDER BY id LIMIT {_REQUESTS_PER_STEP}")
            return {number: _requests.decode(body) for number, body in cursor.fetchall()}

    @_database()
    def save(self, epoch: int, rows: Rows, carried_out: list[int]) -> None:
        with transaction.atomic(), connection.cursor() as cursor:
            if not leases.fence(leases.LEADER, epoch):
                raise DeposedError
            tables.write(rows)
            if carried_out:
                table = models.Request._meta.db_table
                cursor.executemany(f"DELETE FROM {table} WHERE id = %s", list(zip(carried_out)))
