"""What actions compute in each partition. Each function gives a list of partial results."""

import heapq
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, records, rows
from shoal.runtime.failures import Culprit

Function = Callable[..., Any]


def once(
    function: Callable[..., list[Any]],
    arguments: tuple[Any, ...],
    attempt: Attempt,
    partition: int,
    batches: Iterator[Batch],
) -> Iterator[Batch]:
    yield function(*arguments, batches)


def _name(function: Function) -> str:
    return getattr(function, "__name__", type(function).__name__)


def count(batches: Iterator[Batch]) -> list[int]:
    return [sum(map(len, batches))]


def take(n: int, batches: Iterator[Batch]) -> list[Any]:
    return list(islice(records(batches), n))


def best(n: int, key: Function | None, largest: bool, batches: Iterator[Batch]) -> list[Any]:
    """The `n` largest or smallest records, in order; of equal ones, the earliest."""
    choose = heapq.nlargest if largest else heapq.nsmallest
    kept: list[Any] = []
    for batch in batches:
        if n > len(batch):
            kept += rows(batch)
            if len(kept) > 4 * n:
                kept = choose(n, kept, key)
        else:
            with Culprit(rows(batch), _name(key) if key else "comparing") as each:
                kept = choose(n, chain(kept, each), key)
    return choose(n, kept, key)


def total(batches: Iterator[Batch]) -> list[Any]:
    result = 0
    for batch in batches:
        with Culprit(rows(batch), "sum") as each:
            result = sum(each, result)
    return [result]


def fold(merged: Any, f: Function, batches: Iterator[Batch]) -> list[Any]:
    for batch in batches:
        with Culprit(rows(batch), _name(f)) as each:
            for record in each:
                merged = f(merged, record)
    return [merged]


def reduce(f: Function, batches: Iterator[Batch]) -> list[Any]:
    for batch in map(rows, filter(len, batches)):
        return fold(batch[0], f, chain([batch[1:]], batches))
    return []
