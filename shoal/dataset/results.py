"""The ways in which records reach the driver: all at once, a few, or as a stream."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from shoal.dataset.session import Session
from shoal.runtime import summaries
from shoal.runtime.batches import Batch
from shoal.runtime.operator import Operator


def whole(session: Session, operator: Operator, label: str) -> Iterator[Batch]:
    return session.collect(operator, label)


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
