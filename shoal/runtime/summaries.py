"""What actions compute in each partition. Most functions give a list of partial results."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from shoal.runtime import ordering
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, rows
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


def head(n: int, attempt: Attempt, partition: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    for batch in map(rows, filter(len, batches)):
        yield batch if len(batch) <= n else batch[:n]
        if (n := n - len(batch)) <= 0:
            return


def best(n: int, key: Function | None, largest: bool, batches: Iterator[Batch]) -> list[Any]:
    """The first `n` records of a stable sort, which puts NaN and None last in either direction."""
    kept: list[Any] = []
    keys: list[Any] = []
    for batch in map(rows, batches):
        kept += batch
        with Culprit(batch, _name(key) if key else "comparing") as each:
            keys += [key(record) for record in each] if key else batch
        if len(kept) > 4 * n:
            places = ordering.first_places(n, keys, not largest)
            kept, keys = [kept[place] for place in places], [keys[place] for place in places]
    return [kept[place] for place in ordering.first_places(n, keys, not largest)]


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
