"""Read a batch of events, step, save in one transaction that checks the epoch, and then send."""

import logging
from collections.abc import Callable
from typing import Protocol

from shoal.protocol import limits
from shoal.protocol.messages import Delivery, Message, Wake
from shoal.protocol.records import Rows
from shoal.protocol.requests import Request
from shoal.replication.machine import Replication
from shoal.scheduler import Scheduler

log = logging.getLogger(__name__)

# How often the lease is renewed, and requests are looked for without a wake-up.
_UPKEEP_EVERY = 1.0
_STANDBY_PAUSE = 0.25


class DeposedError(Exception):
    """Another coordinator has the lease."""


class StoreAwayError(Exception):
    """The database did not answer, so whether the last save happened is unknown."""


class OvertakenError(Exception):
    """Nothing was saved, because a request that came meanwhile makes the step's decision wrong."""


class Store(Protocol):
    def lead(self) -> int | None:
        """A new epoch, or None while another coordinator leads."""

    def renew(self, epoch: int) -> None: ...

    def load(self) -> Rows: ...

    def requests(self) -> dict[int, Request]:
        """Those not yet carried out, by id, in order."""

    def save(self, epoch: int, rows: Rows, carried_out: list[int]) -> None:
        """All or nothing; and nothing unless `epoch` still leads."""


class Transport(Protocol):
    """It may lose anything, and it never raises."""

    def rewind(self) -> None:
        """Receive again whatever may not have been saved."""

    def receive(self, seconds: float) -> list[Message]:
        """Also says that all received before has been dealt with."""

    def probe(self) -> None: ...

    def send(self, delivery: Delivery) -> None: ...

    def announce(self, rows: Rows) -> None:
        """Tell web what has been saved."""

    def pause(self, seconds: float) -> None: ...


class Coordinator:
    def __init__(
        self,
        store: Store,
        transport: Transport,
        clock: Callable[[], float],
        repair_after: float = limits.REPAIR_AFTER,
    ) -> None:
        self.store, self.transport, self.clock = store, transport, clock
        self.epoch: int | None = None
        self.scheduler: Scheduler | None = None
        self._repair_after = repair_after
        self._next_probe = self._next_upkeep = 0.0
        self._wake_at: float | None = None

    def tick(self) -> None:
        """One turn of the loop. What is in memory is trusted only while every save succeeds."""
        try:
            self.epoch = self.epoch or self.store.lead()
            if self.epoch is None:
                self.transport.pause(_STANDBY_PAUSE)
            else:
                self._turn(self.epoch, self.scheduler or self._take_over(self.epoch))
        except DeposedError:
            log.warning("another coordinator has taken over from epoch %s", self.epoch)
            self.epoch = self.scheduler = None
        except OvertakenError as error:
            log.info("deciding again: %s", error)
            self.scheduler = None
        except StoreAwayError as error:
            log.warning("the database is away: %s", error)
            self.scheduler = None
            self.transport.pause(_STANDBY_PAUSE)

    def _take_over(self, epoch: int) -> Scheduler:
        self.store.renew(epoch)
        rows, now = self.store.load(), self.clock()
        self.scheduler = Scheduler(rows, now)
        self.replication = Replication(rows, now, self._repair_after)
        self.transport.rewind()
        self._next_probe = self._next_upkeep = 0.0
        log.info("leading in epoch %d", epoch)
        return self.scheduler

    def _turn(self, epoch: int, scheduler: Scheduler) -> None:
        now = self.clock()
        if now >= self._next_probe:
            self._next_probe = now + limits.PROBE_EVERY
            self.transport.probe()
        upkeep = now >= self._next_upkeep
        if upkeep:
            self._next_upkeep = now + _UPKEEP_EVERY
            self.store.renew(epoch)
        due = min(self._next_probe, self._wake_at or self._next_probe)
        messages = self.transport.receive(0 if upkeep else max(0, due - now))
        woken = upkeep or any(isinstance(message, Wake) for message in messages)
        requests = self.store.requests() if woken else {}
        events: list[Request | Message] = [*requests.values(), *messages]
        now = self.clock()
        scheduler.state.storing, scheduler.state.full = self.replication.constraints()
        step = scheduler.step(events, now)
        self.replication.step(events, now, step.rows, step.commands)
        self._wake_at = step.wake_at
        if step.rows or requests:
            self.store.save(epoch, step.rows, list(requests))
        for (node, incarnation), commands in step.commands.items():
            self.transport.send(Delivery(node, incarnation, epoch, commands))
        if step.rows:
            self.transport.announce(step.rows)
