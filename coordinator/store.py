"""The coordinator's side of the database."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from django.db import InterfaceError, InternalError, OperationalError, connection, transaction

from cluster import leases, models
from cluster.files.transactions import changing, in_batches
from coordinator import tables
from coordinator.loop import DeposedError, OvertakenError, StoreAwayError
from shoal.protocol.blocks import BlocksAdded
from shoal.protocol.limits import LEADER_LEASE
from shoal.protocol.records import Rows
from shoal.protocol.requests import Request, SteerNode

_REQUESTS_PER_STEP = 500
_requests: msgspec.msgpack.Decoder[Request] = msgspec.msgpack.Decoder(Request)


@contextmanager
def _database() -> Iterator[None]:
    try:
        yield
    except (OperationalError, InterfaceError, InternalError) as error:
        connection.close()
        raise StoreAwayError(error) from error


def _check_retirements(rows: Rows) -> None:
    """A node retires once it holds nothing, but web may just have accepted a block on it.

    The catalogue stays locked until the save commits. So an upload either is seen here, and then
    by the load that follows, or it finds the node retired and is not acknowledged.
    """
    if not (retired := {node.name for node in rows.nodes if node.mode == "retired"}):
        return
    with changing():
        added: list[str] = []
        for request in map(_requests.decode, models.Request.objects.values_list("body", flat=True)):
            if isinstance(request, BlocksAdded):
                added += (block.id for block in request.blocks)
            elif isinstance(request, SteerNode) and request.mode == "retired":
                retired.discard(request.name)  # By force.
        staying = models.Node.objects.filter(name__in=retired).exclude(mode="retired")
        names = set(staying.values_list("name", flat=True))
        for ids in in_batches(added):
            for holders in models.Block.objects.filter(pk__in=ids).values_list("nodes", flat=True):
                if taken := names.intersection(holders):
                    raise OvertakenError(f"{min(taken)} has just taken a block")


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
            _check_retirements(rows)
            tables.write(rows)
            if carried_out:
                table = models.Request._meta.db_table
                cursor.executemany(f"DELETE FROM {table} WHERE id = %s", list(zip(carried_out)))
