"""A job whose driver is the user's own process."""

import atexit
import os
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from types import TracebackType
from typing import Any, Self

from msgspec import msgpack

from shoal.client.http import Connection
from shoal.client.job import JobClient
from shoal.context.context import Context
from shoal.context.modules import LoadedModules
from shoal.context.own_code import equip
from shoal.dataset.session import Session
from shoal.errors import Error
from shoal.local.discovery import reach_cluster
from shoal.protocol import limits
from shoal.protocol.calls import Briefing, End, Open, Versions
from shoal.protocol.options import parse_options
from shoal.protocol.requests import ClientSeen
from shoal.runtime.failures import describe_driver_error, is_users

_INCARNATION = 1
# The user's own error matters more than a cluster that cannot be told of it.
_PARTING_PATIENCE = 5.0


class ConnectedContext(Context):
    """Use it in a `with` block, or call `close()`; else the job ends with the process."""

    def __init__(self, session: Session, resources: ExitStack) -> None:
        super().__init__(session)
        self._resources = resources
        self._patience = limits.NOTEBOOK_CLIENT_SILENCE
        self._pid = os.getpid()
        self._closing = threading.Event()
        threading.Thread(target=self._keep_alive, name="shoal-client", daemon=True).start()
        atexit.register(self._at_exit)

    def __enter__(self) -> Self:
        self._patience = limits.BLOCK_CLIENT_SILENCE
        self._ping()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, Error):
            _keep_users_frames(trace)
        self._end(error)

    def close(self) -> None:
        """End the job, and free all that it holds on the cluster."""
        self._end(None)

    def _at_exit(self) -> None:
        # In a script, `last_value` is the exception that is ending it.
        if os.getpid() == self._pid:
            interactive = hasattr(sys, "ps1")
            with suppress(Error):
                self._end(None if interactive else getattr(sys, "last_value", None))

    def _end(self, error: BaseException | None) -> None:
        if self._session.closed:
            return
        self._session.closed = True
        self._closing.set()
        atexit.unregister(self._at_exit)
        end = End(_INCARNATION, "succeeded")
        if isinstance(error, KeyboardInterrupt):
            end = End(_INCARNATION, "cancelled")
        elif error is not None and not (isinstance(error, SystemExit) and not error.code):
            end = End(_INCARNATION, "failed", describe_driver_error(error))
        with self._resources:
            if error is None:
                self._session.client.end(end)
            else:
                self._session.client.connection.patience = _PARTING_PATIENCE
                with suppress(Error):
                    self._session.client.end(end)

    def _ping(self) -> None:
        self._session.client.send(ClientSeen(self.job_id, _INCARNATION, self._patience))

    def _keep_alive(self) -> None:
        while not self._closing.wait(limits.CLIENT_PING_EVERY):
            # RuntimeError comes from a connection that the main thread has just closed.
            with suppress(Error, RuntimeError):
                self._ping()


def _keep_users_frames(trace: TracebackType | None) -> None:
    """Shoal's errors explain themselves, and its dozen frames would bury the program's line."""
    while trace:
        while trace.tb_next and not is_users(trace.tb_next.tb_frame.f_code.co_filename):
            trace.tb_next = trace.tb_next.tb_next
        trace = trace.tb_next


def _restore(variable: str, value: str | None) -> None:
    os.environ.pop(variable, None)
    if value is not None:
        os.environ[variable] = value


def connect(
    url: str | None = None, token: str | None = None, name: str | None = None, **options: Any
) -> ConnectedContext:
    """Start a job that this process drives.

    Without `url`, it uses `SHOAL_URL` and `SHOAL_TOKEN`, else the last `shoal login`, else the
    cluster of `shoal up`. With none of those, it runs a local cluster until the job is closed.
    """
    checked = parse_options(options)
    program = os.path.basename(sys.argv[0])
    name = name or ("interactive" if program in ("", "-", "-c") else program)
    request = Open(Versions(), secrets.token_hex(16), name, checked, limits.NOTEBOOK_CLIENT_SILENCE)
    with ExitStack() as resources:
        connection = resources.enter_context(reach_cluster(url, token))
        context = None
        try:
            client = resources.enter_context(_opened(connection, request))
            for variable, value in client.briefing.secrets.items():
                resources.callback(_restore, variable, os.environ.get(variable))
                os.environ[variable] = value
            session = Session(client, _INCARNATION, os.getcwd, code := LoadedModules())
            context = ConnectedContext(session, owned := ExitStack())
            context._originals = equip(session, code)
            owned.push(resources.pop_all())
        except BaseException as error:
            if context is not None:
                context._end(error)
            elif isinstance(error, KeyboardInterrupt):
                # A request that was cut short may have arrived. A second one finds the same job.
                connection.patience = _PARTING_PATIENCE
                with suppress(Error), _opened(connection, request) as client:
                    client.connection.patience = _PARTING_PATIENCE
                    client.end(End(_INCARNATION, "cancelled"))
            raise
    return context


@contextmanager
def _opened(connection: Connection, request: Open) -> Iterator[JobClient]:
    briefing = msgpack.decode(connection.post("/jobs", request), type=Briefing)
    client = JobClient(connection.url, briefing)
    with closing(client.connection):
        yield client
