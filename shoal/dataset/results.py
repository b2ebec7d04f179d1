"""The ways in which records reach the driver: all at once, a few, or as a stream."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from shoal.dataset.session import Session
from shoal.dataset.stages import Stage
from shoal.errors import UsageError
from shoal.protocol.limits import MB
from shoal.runtime import summaries
from shoal.runtime.batches import Batch
from shoal.runtime.endings import CollectUpTo
from shoal.runtime.operator import Operator

# A partition with this many times its even share of the limit is sent only once the total is known.
_UNEVEN = 4


class TooLargeError(UsageError):
    """The driver may not hold the result."""


def whole(session: Session, operator: Operator, label: str) -> Iterator[Batch]:
    """Refuses what the driver could not hold, before it fetches any of it."""
    limit = session.client.briefing.options.max_collect

    def run(share: int, partitions: list[int] | None) -> list[Any]:
        stage = Stage(operator, CollectUpTo(min(share, limit), limit), label)
        return [session.value_of(result) for result in session.run(stage, label, partitions)]

    parts = run(_UNEVEN * limit // max(1, operator.partitions), None)
    size = sum(size for size, _ in parts)
    if size > limit:
        # A reading that is dropped frees what it would have read.
        session.read([payload for _, payloads in parts for payload in payloads or ()])
        raise TooLargeError(
            f"{label} needs at least {size / MB:,.0f} MB in the driver, and max_collect allows "
            f"{limit / MB:,.0f} MB. Stream the records with `for record in dataset`, write them to "
            "files, look at some with take(), or raise the job option max_collect"
        )
    if large := [partition for partition, (_, payloads) in enumerate(parts) if payloads is None]:
        for partition, part in zip(large, run(limit, large), strict=True):
            parts[partition] = part
    if any(payloads is None for _, payloads in parts):
        raise UsageError(f"{label} grew past max_collect when it was computed again")
    return session.read([payload for _, payloads in parts for payload in payloads])


def streamed(session: Session, operator: Operator) -> Iterator[Batch]:
    for wave in _waves(operator.partitions, widest=session.parallelism):
        yield from session.collect(operator, "iterate", wave)


def first(session: Session, operator: Operator, n: int) -> list[Any]:
    taken: list[Any] = []
    for wave in _waves(operator.partitions, widest=operator.partitions):
        if len(taken) >= n:
            break
        each = partial(summaries.once, summaries.take, (n - len(taken),))
        taken += session.summarise(operator, each, "take", wave)
    return taken[:n]


def _waves(partitions: int, widest: int) -> Iterator[list[int]]:
    start, width = 0, 1
    while start < partitions:
        yield list(range(start, min(start + width, partitions)))
        start, width = start + width, min(4 * width, widest)
