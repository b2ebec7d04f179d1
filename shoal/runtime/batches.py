"""The three shapes of a batch: a list of records, columns of keys and values, or Arrow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeAlias

from shoal.runtime.failures import Culprit

if TYPE_CHECKING:
    import pyarrow as pa

# Small enough to stay in the processor's cache from one operator to the next.
BATCH = 4096


@dataclass(slots=True)
class Pairs:
    """`(key, value)` records as two columns, which shuffles move without building tuples."""

    keys: list[Any]
    values: list[Any]

    def __len__(self) -> int:
        return len(self.keys)


Batch: TypeAlias = "list[Any] | Pairs | pa.RecordBatch"


def rows(batch: Batch) -> list[Any]:
    """The batch as the records that Python functions see."""
    if isinstance(batch, list):
        return batch
    if isinstance(batch, Pairs):
        return list(zip(batch.keys, batch.values, strict=True))
    converted: list[Any] = batch.to_pylist()
    return converted


def pairs(batch: Batch) -> Pairs:
    if isinstance(batch, Pairs):
        return batch
    listed = rows(batch)
    with Culprit(listed, "an operation by key") as each:
        keys = [key for key, _ in each]
    return Pairs(keys, [value for _, value in listed])


def records(batches: Iterable[Batch]) -> Iterator[Any]:
    return chain.from_iterable(map(rows, batches))


def batched(items: Iterable[Any]) -> Iterator[list[Any]]:
    each = iter(items)
    while batch := list(islice(each, BATCH)):
        yield batch


def in_batches(whole: Pairs) -> Iterator[Pairs]:
    for start in range(0, len(whole), BATCH):
        yield Pairs(whole.keys[start : start + BATCH], whole.values[start : start + BATCH])


def joined(lists: Iterable[list[Any]]) -> Iterator[list[Any]]:
    """The same records, with short batches put together."""
    return batched(chain.from_iterable(lists))
