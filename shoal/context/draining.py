"""`queue.process`: tasks that claim, work and settle until a queue is empty."""

from __future__ import annotations

import json
import logging
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from shoal.client.keeper import keeper, process_name
from shoal.context.results import to_json
from shoal.dataset import reading
from shoal.dataset.session import Session
from shoal.errors import TaskError, UsageError
from shoal.protocol import limits
from shoal.protocol.coordination import Claim, Counts, ItemRow, Settlement
from shoal.runtime.failures import users_traceback

if TYPE_CHECKING:
    from shoal.context.queues import Queue

T = TypeVar("T")
log = logging.getLogger("shoal")

_BATCH_SECONDS = 0.25
_LARGEST_BATCH = 100
_LOOK_EVERY = 0.05
# Work may begin under a claim this long while its keeper is still starting.
_LONG_TTL = 15.0
_FIRST_DELAY, _LONGEST_DELAY = 0.25, 30.0


def as_json(value: Any) -> str:
    text = to_json(value)
    if len(text) > limits.ITEM:
        raise UsageError(limits.ITEM_TOO_LARGE)
    return text


def chunks(things: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """As many as fit in one call at a time."""
    chunk: list[T] = []
    size = 0
    for thing in things:
        chunk.append(thing)
        size += size_of(thing)
        if len(chunk) == limits.ITEMS_PER_CALL or size >= limits.ITEM_BATCH:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def drain(
    session: Session,
    queue: Queue,
    function: Callable[[Any], Any],
    batch: int | None,
    ttl: float,
    workers: int | None,
) -> None:
    if not callable(function):
        raise UsageError(f"process takes a function, not {type(function).__name__}")
    if batch is not None and not 1 <= batch <= limits.ITEMS_PER_CALL:
        raise UsageError(f"batch must be from 1 to {limits.ITEMS_PER_CALL:,}, not {batch!r}")
    # Extending no claim checks `ttl` here, rather than in every task.
    queue.client.call("/claims/renew", Claim("none", ttl), bool)
    # The ids of these workers' claims all start with this.
    crew = session.recorded(f"crew {queue.name}", partial(secrets.token_hex, 8))
    work = partial(_work, queue, crew, function, batch, ttl)
    count = session.parallelism if workers is None else workers
    look = partial(session.recorded, f"process {queue.name}", partial(_await_work, queue, crew))
    counts = look()
    while counts.ready:
        try:
            reading.parallelize(session, range(count), count).map_partitions(work).collect()
            counts = look()
        except TaskError:
            # An item that kills its worker fails tasks until it has been set aside.
            before, counts = counts, look()
            if (counts.done, counts.tries) == (before.done, before.tries):
                raise
    if counts.failed:
        log.warning("queue %s has %d items that were set aside", queue.name, counts.failed)


def _await_work(queue: Queue, crew: str) -> Counts:
    """Until an item is ready, or none can become so.

    No worker runs now, so a claim of theirs that stands is a dead one's: its keeper died with it,
    or the claim was still on its way.
    """
    pause = _LOOK_EVERY
    while True:
        queue.call("release", crew, type(None))
        now = queue.call("counts", None, Counts)
        if now.ready or not (now.pending or now.processing):
            return now
        time.sleep(pause)
        pause = min(2 * pause, 1.0)


def _work(
    queue: Queue,
    crew: str,
    function: Callable[[Any], Any],
    batch: int | None,
    ttl: float,
    _: object,
) -> list[None]:
    size = batch or 1
    while True:
        claim = Claim(crew + secrets.token_hex(8), ttl, size, process_name())
        # Before claiming, so that the claim is given up whenever this worker dies.
        stop_keeping = keeper(wait=ttl < _LONG_TTL).keep(queue.client, "/claims", claim, ttl)
        try:
            if not (rows := queue.call("claim", claim, list[ItemRow])):
                return []
            started = time.monotonic()
            settlements = [_settlement(function, row) for row in rows]
            rate = len(rows) / max(time.monotonic() - started, 1e-6)
            queue.settle(settlements)
        except BaseException:
            queue.client.call("/claims/release", claim, type(None))
            raise
        finally:
            stop_keeping()
        size = batch or max(1, min(int(rate * _BATCH_SECONDS), 2 * size, _LARGEST_BATCH))


def _settlement(function: Callable[[Any], Any], row: ItemRow) -> Settlement:
    try:
        return Settlement(row.id, row.claim, as_json(function(json.loads(row.value))))
    except (Exception, SystemExit) as error:
        delay = min(_FIRST_DELAY * 2 ** min(row.attempts - 1, 16), _LONGEST_DELAY)
        return Settlement(row.id, row.claim, None, users_traceback(error), delay)
