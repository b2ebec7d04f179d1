"""What `sc` becomes when a task's function captures it."""

from typing import NoReturn

from shoal.client.locks import Lock
from shoal.context.queues import Queue
from shoal.errors import UsageError
from shoal.runtime.attempt import client_of_task


class _DriverOnlyError(UsageError, AttributeError):
    """Also an `AttributeError`, because pickle and `hasattr` probe for attributes."""


class CapturedContext:
    @property
    def job_id(self) -> str:
        return client_of_task().briefing.job

    def lock(self, name: str, ttl: float = 30, wait: float | None = None) -> Lock:
        return Lock(client_of_task(), name, ttl, wait)

    def queue(self, name: str) -> Queue:
        return Queue(name)

    def __getattr__(self, name: str) -> NoReturn:
        raise _DriverOnlyError(
            f"a task cannot use sc.{name}: it may use sc.lock and sc.queue, "
            "but only the driver can use datasets or run actions"
        )
