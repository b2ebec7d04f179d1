"""Dataset methods that run the job and bring back a result."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from shoal.dataset.base import Base, T_co
from shoal.errors import UsageError
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, records, rows
from shoal.runtime.failures import Culprit

_EMPTY = object()


class Actions(Base[T_co]):
    def _summarise(self, label: str, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """The records that `function(*arguments, batches)` returns for each partition, in order."""
        each = partial(_once, function, arguments)
        return self._session.summarise(self._plan(), each, label)

    def collect(self) -> list[T_co]:
        """All the records, in order."""
        return list(records(self._session.collect(self._plan(), "collect")))

    def count(self) -> int:
        """How many records there are."""
        return sum(self._summarise("count", _count))

    def take(self, n: int) -> list[T_co]:
        """The first `n` records. It reads only as many partitions as that needs."""
        operator = self._plan()
        taken: list[T_co] = []
        start, width = 0, 1
        while len(taken) < n and start < operator.partitions:
            partitions = list(range(start, min(start + width, operator.partitions)))
            each = partial(_once, _take, (n - len(taken),))
            taken += self._session.summarise(operator, each, "take", partitions)
            start, width = start + width, 4 * width
        return taken[:n]

    def top(self, n: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `n` largest records, the largest first."""
        return heapq.nlargest(n, self._summarise("top", _top, n, key), key)

    def sum(self) -> Any:
        """The sum of the records; 0 if there are none."""
        return sum(self._summarise("sum", _sum))

    def reduce(self, f: Callable[[T_co, T_co], T_co]) -> T_co:
        """The records merged in order by the associative function `f`."""
        merged: list[T_co] = _reduce(f, iter([self._summarise("reduce", _reduce, f)]))
        if not merged:
            raise UsageError("cannot reduce an empty dataset")
        return merged[0]

    def max(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The largest record."""
        for largest in self.top(1, key):
            return largest
        raise UsageError("an empty dataset has no largest record")


def _once(
    function: Callable[..., list[Any]],
    arguments: tuple[Any, ...],
    attempt: Attempt,
    partition: int,
    batches: Iterator[Batch],
) -> Iterator[Batch]:
    yield function(*arguments, batches)


def _count(batches: Iterator[Batch]) -> list[int]:
    return [sum(map(len, batches))]


def _take(n: int, batches: Iterator[Batch]) -> list[Any]:
    return list(islice(records(batches), n))


def _top(n: int, key: Callable[[Any], Any] | None, batches: Iterator[Batch]) -> list[Any]:
    return heapq.nlargest(n, records(batches), key)


def _sum(batches: Iterator[Batch]) -> list[Any]:
    total = 0
    for batch in batches:
        with Culprit(rows(batch), "sum") as each:
            total = sum(each, total)
    return [total]


def _reduce(f: Callable[[Any, Any], Any], batches: Iterator[Batch]) -> list[Any]:
    merged = _EMPTY
    for batch in batches:
        with Culprit(rows(batch), getattr(f, "__name__", "reduce")) as each:
            for record in each:
                merged = record if merged is _EMPTY else f(merged, record)
    return [] if merged is _EMPTY else [merged]
