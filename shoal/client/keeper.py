"""Renews a process's leases from a process of its own.

One long call in user code can starve every thread beside it, so no such thread may be what keeps
a lease. The keeper renews while its holder runs, pauses while that is frozen, and gives
everything up as soon as it has died.
"""

import functools
import itertools
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection as Pipe
from typing import TYPE_CHECKING, Any

import psutil
from msgspec import Struct, msgpack

from shoal.client.http import Connection
from shoal.errors import ClusterError, Error

if TYPE_CHECKING:
    from shoal.client.job import JobClient

_LOOK_EVERY = 0.25
# It leaves the holder's family, so that it is not killed along with that. httpx's own command
# line would be half of the time that httpx takes to load.
_START = f"""import os, sys
if os.fork(): os._exit(0)
sys.modules["httpx._main"] = None
from {__name__} import serve
serve(int(sys.argv[1]))"""


class _Lease(Struct):
    """`body` is posted to `path` + `/renew`, and in the end to `path` + `/release`."""

    url: str
    token: str
    path: str
    body: Any
    ttl: float


class Keeper:
    """The holder's side."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            subprocess.run(
                [sys.executable, "-P", "-c", _START, str(os.getpid())],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._pipe = Pipe(ours.detach())
        self._numbers = itertools.count()
        self._sending = threading.Lock()
        self._started = False

    def is_alive(self, *, wait: bool) -> bool:
        """It says once that it has started, so anything else to read is the pipe's end."""
        try:
            while self._pipe.poll(None if wait and not self._started else 0):
                self._pipe.recv_bytes()
                self._started = True
        except (EOFError, OSError):
            return False
        return True

    def keep(self, client: "JobClient", path: str, body: Struct, ttl: float) -> Callable[[], None]:
        """Renew a lease until the function that this returns is called."""
        number, connection = next(self._numbers), client.connection
        path = f"/jobs/{client.briefing.job}{path}"
        self._send(number, _Lease(connection.url, connection.token, path, body, ttl))
        return lambda: self._send(number, None)

    def _send(self, number: int, lease: _Lease | None) -> None:
        # If the keeper has been killed, the lease runs out and its holder is told.
        with self._sending, suppress(OSError):
            self._pipe.send_bytes(msgpack.encode((number, lease)))


_keepers: dict[int, Keeper] = {}
_starting = threading.Lock()


def keeper(*, wait: bool = True) -> Keeper:
    """This process's keeper. It takes a moment to start, so wait for it before a short lease."""
    with _starting:
        if (own := _keepers.get(os.getpid())) is None or not own.is_alive(wait=wait):
            # After one has died, find out whether the next can start at all.
            wait = wait or own is not None
            own = _keepers[os.getpid()] = Keeper()
            if not own.is_alive(wait=wait):
                raise ClusterError("cannot start the process that renews leases")
        return own


def process_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


@functools.lru_cache(maxsize=8)
def _connection(url: str, token: str) -> Connection:
    return Connection(url, token, patience=0)


def _renew(lease: _Lease, holder: psutil.Process, dropped: threading.Event) -> None:
    pause = lease.ttl / 3
    while not dropped.wait(pause):
        pause = min(_LOOK_EVERY, lease.ttl / 3)
        with suppress(Error, psutil.Error):
            if holder.status() != psutil.STATUS_STOPPED:
                _connection(lease.url, lease.token).post(f"{lease.path}/renew", lease.body)
                pause = lease.ttl / 3


def serve(pid: int) -> None:
    pipe = Pipe(sys.stdin.fileno())
    kept: dict[int, tuple[_Lease, threading.Event]] = {}
    with suppress(EOFError, OSError, psutil.Error):
        holder = psutil.Process(pid)
        pipe.send_bytes(b"ready")
        while True:
            if not pipe.poll(_LOOK_EVERY):
                # A child that the holder forked can keep the pipe open after the holder's death.
                if not holder.is_running() or holder.status() == psutil.STATUS_ZOMBIE:
                    break
                continue
            number, lease = msgpack.decode(pipe.recv_bytes(), type=tuple[int, _Lease | None])
            if lease:
                kept[number] = lease, (dropped := threading.Event())
                threading.Thread(target=_renew, args=(lease, holder, dropped), daemon=True).start()
            elif number in kept:
                kept.pop(number)[1].set()
    for lease, dropped in kept.values():
        dropped.set()
        with suppress(Error):
            _connection(lease.url, lease.token).post(f"{lease.path}/release", lease.body)
