"""Values that a driver shares with its tasks: counters and broadcasts."""

import functools
import numbers
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

from shoal.client.job import JobClient
from shoal.errors import UsageError
from shoal.protocol.plans import Payload
from shoal.runtime import attempt, pickling

T = TypeVar("T")


class Counter:
    """A named sum. A record adds to it once, however often its partition is computed."""

    # Whether any task in this process has had a counter, and so must report even empty tallies.
    in_use: ClassVar[bool] = False

    def __init__(self, name: str, read: Callable[[str], int | float] | None = None) -> None:
        self.name = name
        self._read = read
        self._added_here: int | float = 0
        Counter.in_use = True

    def add(self, n: int | float = 1) -> None:
        if type(n) not in (int, float):
            if not isinstance(n, numbers.Real):
                raise TypeError(f"counter {self.name!r} adds numbers, not {type(n).__name__}")
            n = int(n) if isinstance(n, numbers.Integral) else float(n)
        if attempt.current and (scope := attempt.current.scopes.current):
            scope.counts[self.name] = scope.counts.get(self.name, 0) + n
        else:
            self._added_here += n

    @property
    def value(self) -> int | float:
        """The total of all actions so far. Only the driver can read it."""
        if self._read is None:
            raise UsageError(f"a task can add to counter {self.name!r}, but cannot read it")
        return self._read(self.name) + self._added_here

    def __reduce__(self) -> tuple[Any, ...]:
        return Counter, (self.name,)


class Broadcast(Generic[T]):
    """A value that is sent to each runner once, rather than with each function."""

    def __init__(self, payload: Payload, client: JobClient | None = None) -> None:
        self.payload = payload
        self._client = client
        self.fingerprint = ""
        # Frees the payload once the driver has dropped this object.
        self.release: weakref.finalize[Any, Any] | None = None

    @functools.cached_property
    def value(self) -> T:
        running = attempt.current
        if running is None:
            assert self._client
            return pickling.loads(self._client.load(self.payload))  # type: ignore[no-any-return]
        digest = self.payload.digest
        if digest not in running.broadcasts:
            running.broadcasts[digest] = pickling.loads(_download(running.client, self.payload))
        return running.broadcasts[digest]  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        # Only captured functions say when they are gone. Other copies last as long as the job.
        if self.release:
            self.release.detach()
        return Broadcast, (self.payload,)


@functools.lru_cache(maxsize=8)
def _download(client: JobClient, payload: Payload) -> bytes:
    return client.load(payload)
