"""The three shapes of a batch: a list of records, columns of keys and values, or Arrow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from operator import countOf
from typing import TYPE_CHECKING, Any, TypeAlias

from shoal.protocol.limits import KB
from shoal.runtime import origins
from shoal.runtime.failures import Culprit, blame
from shoal.runtime.sizes import size_of_list, size_of_value

if TYPE_CHECKING:
    import pyarrow as pa

# Small enough to stay in the processor's cache from one operator to the next.
BATCH = 4096
BATCH_BYTES = 512 * KB

# How many records are made between two looks at their size. An empty one says little of the next.
_STEP, _STEP_IF_EMPTY = 512, 32
_HOLDERS = (tuple, list, dict)
_MAY_BE_EMPTY = frozenset({type(None), str, bytes, *_HOLDERS})

_BY_KEY = "an operation by key, which needs (key, value) pairs,"
_NEVER_PAIRS = (dict, set, frozenset, str, bytes, int, float)


@dataclass(slots=True)
class Pairs:
    """`(key, value)` records as two columns, which shuffles move without building tuples."""

    keys: list[Any]
    values: list[Any]

    def __len__(self) -> int:
        return len(self.keys)

    def part(self, start: int, stop: int) -> Pairs:
        return Pairs(self.keys[start:stop], self.values[start:stop])


Batch: TypeAlias = "list[Any] | Pairs | pa.RecordBatch"


def origin_of(batch: Batch) -> origins.Origin | None:
    """Where the batch just received came from; failing that, pairs are known by their keys."""
    return origins.of(batch) or (origins.by_key(batch.keys) if isinstance(batch, Pairs) else None)


def rows(batch: Batch) -> list[Any]:
    """The batch as the records that Python functions see."""
    if isinstance(batch, list):
        return batch
    if isinstance(batch, Pairs):
        return origins.mark(list(zip(batch.keys, batch.values, strict=True)), origin_of(batch))
    converted: list[Any] = batch.to_pylist()
    return origins.mark(converted, origin_of(batch))


def paired_rows(batch: Batch) -> list[Any]:
    """The records, if the first may be a pair: a dict of two would unpack as its keys."""
    listed = rows(batch)
    if listed and isinstance(listed[0], _NEVER_PAIRS):
        error = TypeError(f"{type(listed[0]).__name__} is not a pair; use key_by or map first")
        blame(error, _BY_KEY, listed[0], origins.of(listed), 0)
        raise error
    return listed


def pairs(batch: Batch) -> Pairs:
    if isinstance(batch, Pairs):
        return batch
    listed = paired_rows(batch)
    with Culprit(listed, _BY_KEY) as each:
        keys = [key for key, _ in each]
    return origins.mark(Pairs(keys, [value for _, value in listed]), origins.of(listed))


def are_all(kind: type, items: list[Any]) -> bool:
    """Whether there are items, and each is of exactly this type."""
    return bool(items) and countOf(map(type, items), kind) == len(items)


def records(batches: Iterable[Batch]) -> Iterator[Any]:
    return chain.from_iterable(map(rows, batches))


def batch_length(size: int, length: int) -> int:
    """How many records make a batch, if `length` of them take `size` bytes."""
    return max(1, min(BATCH, BATCH_BYTES * length // max(1, size)))


def next_length(length: int, made: list[Any]) -> int:
    """Records of unknown size are made one at first, then more as they prove to be small."""
    return min(16 * length, batch_length(size_of_list(made, 3), len(made)) if made else BATCH)


def next_step(made: list[Any]) -> int:
    """How many more to make before asking again; none if they have turned out much larger."""
    if not made:
        return _STEP_IF_EMPTY
    if (last := made[-1]) is None:
        return _STEP_IF_EMPTY
    if len(made) * size_of_value(last) > 4 * BATCH_BYTES:
        return 0
    value = last[-1] if type(last) is tuple and last else last
    return _STEP_IF_EMPTY if type(value) in _MAY_BE_EMPTY and not value else _STEP


def is_lazy(record: Any, depth: int = 3) -> bool:
    """Whether it holds an iterator, which may end with the next record, as `groupby`'s do."""
    if not (depth and isinstance(record, _HOLDERS)):
        return hasattr(type(record), "__next__")
    parts = record.values() if isinstance(record, dict) else record
    return any(is_lazy(part, depth - 1) for part in islice(parts, 8) if type(part) is not str)


def batched(items: Iterable[Any]) -> Iterator[list[Any]]:
    """If `items` raises, what came before goes out first: it may be all that is wanted."""
    each, length = iter(items), 1
    while True:
        batch: list[Any] = []
        try:
            wanted = 0
            while len(batch) == wanted < length and (step := next_step(batch)):
                wanted = min(length, wanted + step)
                batch += islice(each, wanted - len(batch))
        except Exception:
            if batch:
                yield batch
            raise
        if not batch:
            return
        length = 1 if is_lazy(batch[-1]) else next_length(length, batch)
        yield batch


def joined(lists: Iterable[list[Any]], batches: int = 1) -> Iterator[list[Any]]:
    """The same records, put together until they would fill this many batches."""
    gathered: list[Any] = []
    size = 0
    for records in lists:
        gathered += records
        size += size_of_list(records)
        if len(gathered) >= batches * BATCH or size >= batches * BATCH_BYTES:
            yield gathered
            gathered, size = [], 0
    if gathered:
        yield gathered


def in_batches(whole: Pairs) -> Iterator[Pairs]:
    length = batch_length(size_of_list(whole.keys) + size_of_list(whole.values), len(whole))
    for start in range(0, len(whole), length):
        yield whole.part(start, start + length)
