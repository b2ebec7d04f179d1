"""Each key's values, in order, within the memory budget.

Pairs go into a table while they fit. When they do not, groups that are large by themselves move
to disk. If that frees too little, everything is divided into buckets, which are grouped in turn.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any

from shoal.runtime import spill
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, batched, in_batches, pairs
from shoal.runtime.keys import partitions_of, with_one_nan
from shoal.runtime.operator import Operator
from shoal.runtime.sizes import DICT_ENTRY, size_of_list
from shoal.runtime.spilled import Spill, SpilledGroup

Groups = dict[Any, Any]

_LIST = 88


def keyed(batches: Iterator[Batch]) -> Iterator[Pairs]:
    """Pairs whose keys are ready for a dict."""
    for batch in map(pairs, filter(len, batches)):
        keys = with_one_nan(batch.keys)
        yield batch if keys is batch.keys else Pairs(keys, batch.values)


def emit(table: dict[Any, Any]) -> Iterator[Pairs]:
    return in_batches(Pairs(list(table), list(table.values())))


class Table:
    """One input's groups. A key in `large` has its earlier values there."""

    def __init__(self, large: dict[Any, SpilledGroup] | None = None) -> None:
        self.groups: defaultdict[Any, Any] = defaultdict(list)
        self.large = large or {}
        self._values = self._values_size = self._keys_size = 0
        self._file: Spill | None = None

    @property
    def size(self) -> int:
        return self._keys_size + self._values_size

    def add(self, batch: Pairs) -> None:
        groups, known = self.groups, len(self.groups)
        for key, value in zip(batch.keys, batch.values, strict=True):
            groups[key].append(value)
        self._values += len(batch)
        self._values_size += size_of_list(batch.values)
        if new := len(groups) - known:
            self._keys_size += new * (DICT_ENTRY + _LIST + size_of_list(batch.keys) // len(batch))

    def shed(self, attempt: Attempt, least: int) -> None:
        """Move each group of `least` bytes or more to disk."""
        each = self._values_size // max(1, self._values)
        for key, values in self.groups.items():
            if len(values) * each > least:
                self._file = self._file or Spill(attempt)
                self.large.setdefault(key, SpilledGroup(self._file))._store(batched(values))
                self._values -= len(values)
                self._values_size -= len(values) * each
                values.clear()

    def whole(self) -> Groups:
        for key, group in self.large.items():
            group._store(batched(self.groups[key]))
            self.groups[key] = group
        return self.groups

    def drain(self) -> Iterator[Pairs]:
        """What is in memory, as the pairs that it was made from."""
        groups = self.groups
        keys = chain.from_iterable(map(repeat, groups, map(len, groups.values())))
        for values in batched(chain.from_iterable(groups.values())):
            yield Pairs(list(islice(keys, len(values))), values)
        groups.clear()

    def divided(self, count: int, depth: int) -> list[Table]:
        """An empty table for each bucket, which takes over the large groups of its keys."""
        tables = [Table() for _ in range(count)]
        buckets = partitions_of(list(self.large), count, salt=depth + 1).tolist()
        for bucket, (key, group) in zip(buckets, self.large.items(), strict=True):
            tables[bucket].large[key] = group
        return tables


def grouped(
    attempt: Attempt, inputs: Sequence[Iterator[Batch]], passing: Iterator[Batch] | None = None
) -> Iterator[tuple[list[Groups], Iterator[Pairs]]]:
    """For one share of the keys at a time: each input's groups, and the pairs of `passing`.

    The groups are emptied when the next share is asked for.
    """
    return _grouped(attempt, [Table() for _ in inputs], inputs, passing or iter(()), 0)


def _grouped(
    attempt: Attempt,
    tables: list[Table],
    inputs: Sequence[Iterator[Batch]],
    passing: Iterator[Batch],
    depth: int,
    size: int | None = None,
) -> Iterator[tuple[list[Groups], Iterator[Pairs]]]:
    buffer = attempt.memory.buffer()

    def fill(table: Table, batches: Iterator[Batch]) -> bool:
        for batch in keyed(batches):
            table.add(batch)
            if not buffer.resize(full := sum(each.size for each in tables)):
                for each in tables:
                    each.shed(attempt, full // 16)
                buffer.resize(sum(each.size for each in tables))
                several = any(len(each.groups) > 1 for each in tables)
                if several and buffer.size > full // 2 and depth < spill.DEEPEST:
                    return False
        return True

    if all(map(fill, tables, inputs)):
        yield [table.whole() for table in tables], keyed(passing)
        for table in tables:
            table.groups.clear()
        buffer.resize(0)
        return
    count = spill.bucket_count(attempt, size)
    held = [spill.divide(attempt, table.drain(), count, depth) for table in tables]
    buffer.resize(0)
    *rests, passed = (spill.divide(attempt, rest, count, depth) for rest in (*inputs, passing))
    for at, fresh in enumerate(zip(*(each.divided(count, depth) for each in tables), strict=True)):
        both = zip(held, rests, strict=True)
        parts = [chain(one[at].batches, rest[at].batches) for one, rest in both]
        size = sum(buckets[at].size for buckets in (*held, *rests))
        yield from _grouped(attempt, list(fresh), parts, passed[at].batches, depth + 1, size)


class Group(Operator):
    def __init__(self, parent: Operator) -> None:
        super().__init__("group_by_key", (parent,), parent.partitions, hashed=parent.hashed)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        for (groups,), _ in grouped(attempt, [self.parents[0].batches(attempt, partition)]):
            yield from emit(groups)


class Cogroup(Operator):
    def __init__(self, *sides: Operator) -> None:
        super().__init__("cogroup", sides, sides[0].partitions, hashed=True)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        inputs = [side.batches(attempt, partition) for side in self.parents]
        for sides, _ in grouped(attempt, inputs):
            left, right = sides
            for keys in batched(chain(left, (key for key in right if key not in left))):
                found = ([side.get(key) or [] for key in keys] for side in sides)
                yield from in_batches(Pairs(keys, list(zip(*found, strict=True))))


class Gather(Operator):
    """Groups as many pairs as fit in memory at a time, before a shuffle: it may repeat a key."""

    def __init__(self, parent: Operator) -> None:
        super().__init__("combine", (parent,), parent.partitions)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        table, buffer = Table(), attempt.memory.buffer()
        for batch in keyed(self.parents[0].batches(attempt, partition)):
            table.add(batch)
            if not buffer.resize(table.size):
                yield from emit(table.groups)
                table = Table()
                buffer.resize(0)
        yield from emit(table.groups)
        buffer.resize(0)
