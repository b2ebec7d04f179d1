"""`sc`: what a program starts its datasets from."""

import builtins
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

from shoal.client.locks import Lock
from shoal.context.captured import CapturedContext
from shoal.context.queues import Queue
from shoal.context.sources import Sources
from shoal.context.sql import Sql
from shoal.context.streams import StreamSources
from shoal.dataset import Dataset, reading
from shoal.dataset.bad_records import set_aside
from shoal.dataset.other_names import no_such
from shoal.dataset.session import Session
from shoal.errors import UsageError
from shoal.runtime.resources import JobFile, Resource
from shoal.runtime.shared import Broadcast, Counter

T = TypeVar("T")


class Context(Sources, Sql, StreamSources):
    """One job's entry point."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # Where the job's files are, if this is the user's own process.
        self._originals: dict[str, str] = {}
        self._counters: dict[str, Counter] = {}
        self._queues: dict[str, Queue] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return CapturedContext, ()

    # Hidden from type checkers, which would then accept any name.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            raise no_such(self, "sc", name)

    @property
    def job_id(self) -> str:
        return self._session.job

    @property
    def url(self) -> str:
        """The job's page."""
        return f"{self._session.client.connection.url}/jobs/{self.job_id}/"

    @property
    def started_at(self) -> datetime:
        """When the job was submitted. Restarts and resumes do not change it."""
        return datetime.fromtimestamp(self._session.client.briefing.started_at, UTC)

    def parallelize(self, items: Iterable[T], partitions: int | None = None) -> Dataset[T]:
        """A dataset of the items, as they are now."""
        return reading.parallelize(self._session, items, partitions)

    def range(
        self, start: int, end: int | None = None, step: int = 1, partitions: int | None = None
    ) -> Dataset[int]:
        """A dataset of whole numbers, as the built-in `range` gives them."""
        bounds = (0, start) if end is None else (start, end)
        return self.parallelize(builtins.range(*bounds, step), partitions)

    def broadcast(self, value: T) -> Broadcast[T]:
        """Share a large value with tasks, which read it as `.value`."""
        return self._session.broadcast(value)

    def resource(self, factory: Callable[[], T]) -> Resource[T]:
        """A model or a connection that `factory` builds once in each runner, read as `.value`."""
        if not callable(factory):
            raise UsageError(f"resource takes a function, not {type(factory).__name__}")
        return Resource(self._session.new_operator(), self._session.capture(factory))

    def file(self, name: str) -> JobFile:
        """The path of one of the job's `files`, which opens in the driver and in tasks."""
        return JobFile(name, self._originals.get(name, ""))

    def counter(self, name: str) -> Counter:
        """A sum that tasks `.add` to, and that the driver reads as `.value`."""
        return self._counters.setdefault(name, Counter(name, self._session.counter))

    def bad_records(self, job: str | None = None) -> Dataset[dict[str, Any]]:
        """What this job has set aside so far under `max_bad_records`, or what another job did.

        Each is a dict of `record`, `origin`, `error` and `traceback`.
        """
        return set_aside(self._session, job)

    def lock(self, name: str, ttl: float = 30, wait: float | None = None) -> Lock:
        """A cluster-wide lock for a `with` block, which gives a fencing `.token`."""
        return Lock(self._session.client, name, ttl, wait)

    def queue(self, name: str) -> Queue:
        """The work queue of this name, which outlives the job."""
        return self._queues.setdefault(name, Queue(name, self._session))
