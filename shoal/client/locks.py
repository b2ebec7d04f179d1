"""A lock that the whole cluster shares, held as a lease."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from shoal.client.job import JobClient
from shoal.client.keeper import keeper, process_name
from shoal.errors import Error, JobError, LockLostError, LockTimeoutError, UsageError
from shoal.protocol import limits
from shoal.protocol.coordination import Acquire, Acquired, Held

_LONGEST_CALL = 20.0


class Lock:
    """Use it in a `with` block. It renews itself for as long as this process runs."""

    def __init__(self, client: JobClient, name: str, ttl: float, wait: float | None) -> None:
        self.name, self.ttl = name, float(ttl)
        self.wait = limits.LOCK_WAIT if wait is None else float(wait)
        self._client = client
        self._held: Held | None = None
        self._stop_keeping: Callable[[], None] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a lock belongs to one process; capture `sc`, or pass the lock's token")

    def __enter__(self) -> Self:
        return self.acquire()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None:
            self.release()
        else:
            with suppress(Error):
                self.release()

    @property
    def token(self) -> int:
        """Larger than that of every earlier holder. Send it with each write that it guards."""
        return self._taken().token

    @property
    def lost(self) -> bool:
        """Asks the cluster. False means that the lock is held for at least `ttl` from the call."""
        return not self._client.call("/locks/renew", self._taken(), bool)

    def check(self) -> None:
        """Raise `LockLostError` if the lock has passed on."""
        if self.lost:
            raise self._loss()

    def acquire(self) -> Self:
        """Wait in line for the lock. Raises `LockTimeoutError` after `wait` seconds."""
        if self._stop_keeping:
            raise UsageError(f"lock {self.name!r} is held already, and is not re-entrant")
        own, deadline = keeper(), time.monotonic() + self.wait
        call = Acquire(self.name, secrets.token_hex(16), process_name(), self.ttl, 0.0)
        try:
            while True:
                call.wait = min(_LONGEST_CALL, max(0.0, deadline - time.monotonic()))
                answer = self._client.call("/locks/acquire", call, Acquired)
                if answer.token is not None:
                    break
                if time.monotonic() >= deadline:
                    holder = answer.holder or "an earlier waiter"
                    raise LockTimeoutError(
                        f"lock {self.name!r} was still held by {holder} after {self.wait:g} s"
                    )
        except (LockTimeoutError, KeyboardInterrupt):
            self._client.call("/locks/leave", call, type(None))
            raise
        self._held = Held(self.name, answer.token, self.ttl)
        self._stop_keeping = own.keep(self._client, "/locks", self._held, self.ttl)
        return self

    def release(self) -> None:
        """Pass the lock on. Raises `LockLostError` if it had been lost before."""
        if self._stop_keeping:
            self._stop_keeping()
            self._stop_keeping = None
            # A release that is sent again may find the lock with the next holder, so ask first.
            held = False
            with suppress(JobError):
                held = not self.lost
            if not (self._client.call("/locks/release", self._taken(), bool) or held):
                raise self._loss()

    def _taken(self) -> Held:
        if self._held is None:
            raise UsageError(f"lock {self.name!r} has not been acquired; use it in a `with` block")
        return self._held

    def _loss(self) -> LockLostError:
        return LockLostError(
            f"lock {self.name!r} (token {self.token}) was lost: it was broken, or this process "
            f"was frozen or cut off for longer than its ttl of {self.ttl:g} s"
        )
