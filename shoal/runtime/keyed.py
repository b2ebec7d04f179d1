"""Operators that bring the records of one key together."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import add
from typing import Any

from shoal.runtime import ordering
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import BATCH, Batch, Pairs, batched, in_batches, pairs, rows
from shoal.runtime.capture import Captured
from shoal.runtime.failures import Culprit
from shoal.runtime.keys import with_one_nan
from shoal.runtime.memory import size_of
from shoal.runtime.operator import Operator, UserOperator

_ABSENT = object()
_DICT_ENTRY = 48


def _emit(table: dict[Any, Any]) -> Iterator[Pairs]:
    return in_batches(Pairs(list(table), list(table.values())))


def _keyed(batches: Iterator[Batch]) -> Iterator[Pairs]:
    for batch in map(pairs, batches):
        yield Pairs(with_one_nan(batch.keys), batch.values)


class Reduce(UserOperator):
    """Merges each key's values in order. A partial one, before a shuffle, may repeat a key."""

    def __init__(
        self, id: int, name: str, parent: Operator, function: Captured, *, partial: bool
    ) -> None:
        super().__init__(id, name, (parent,), hashed=parent.hashed)
        self.function = function
        self.partial = partial

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        merge, name = self.function.load(), self.function.name
        table: dict[Any, Any] = {}
        get, absent = table.get, _ABSENT
        buffer = attempt.memory.buffer()
        for batch in inputs[0] if self.partial else _keyed(inputs[0]):
            known = len(table)
            columns = batch if isinstance(batch, Pairs) else None
            with Culprit(columns.keys if columns else rows(batch), name) as each:
                items = zip(each, columns.values, strict=True) if columns else each
                if merge is add:
                    for key, value in items:
                        old = get(key, absent)
                        table[key] = value if old is absent else old + value
                else:
                    for key, value in items:
                        old = get(key, absent)
                        table[key] = value if old is absent else merge(old, value)
            if len(table) > known:
                grown = (len(table) - known) * (_DICT_ENTRY + size_of(batch) // len(batch))
                if not buffer.resize(buffer.size + grown) and self.partial:
                    yield from _emit(table)
                    table.clear()
                    buffer.resize(0)
        yield from _emit(table)
        buffer.resize(0)


class Count(Operator):
    """`(record, count)` pairs, before a shuffle: it may repeat a record."""

    def __init__(self, parent: Operator) -> None:
        super().__init__("frequencies", (parent,), parent.partitions)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        counts: Counter[Any] = Counter()
        buffer = attempt.memory.buffer()
        for batch in map(rows, self.parents[0].batches(attempt, partition)):
            known = len(counts)
            with Culprit(batch, self.name) as each:
                counts.update(each)
            if len(counts) > known:
                grown = (len(counts) - known) * (_DICT_ENTRY + size_of(batch) // len(batch))
                if not buffer.resize(buffer.size + grown):
                    yield from _emit(counts)
                    counts.clear()
                    buffer.resize(0)
        yield from _emit(counts)
        buffer.resize(0)


def _groups(batches: Iterator[Batch]) -> dict[Any, list[Any]]:
    groups: defaultdict[Any, list[Any]] = defaultdict(list)
    for batch in _keyed(batches):
        for key, value in zip(batch.keys, batch.values, strict=True):
            groups[key].append(value)
    return groups


class Group(Operator):
    def __init__(self, parent: Operator) -> None:
        super().__init__("group_by_key", (parent,), parent.partitions, hashed=True)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        return _emit(_groups(self.parents[0].batches(attempt, partition)))


class Cogroup(Operator):
    def __init__(self, *sides: Operator) -> None:
        super().__init__("cogroup", sides, sides[0].partitions, hashed=True)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        tables = [_groups(side.batches(attempt, partition)) for side in self.parents]
        keys = dict.fromkeys(key for table in tables for key in table)
        return _emit({key: tuple(table.get(key, []) for table in tables) for key in keys})


class Gather(Operator):
    """Groups as many pairs as fit in memory at a time, before a shuffle: it may repeat a key."""

    def __init__(self, parent: Operator) -> None:
        super().__init__("combine", (parent,), parent.partitions)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        source, buffer = self.parents[0].batches(attempt, partition), attempt.memory.buffer()

        def while_it_fits() -> Iterator[Batch]:
            for batch in filter(len, source):
                yield batch
                if not buffer.resize(buffer.size + size_of(batch)):
                    return

        while groups := _groups(while_it_fits()):
            yield from _emit(groups)
            buffer.resize(0)


class Join(Operator):
    """Holds the smaller side by key, and streams the other past it."""

    def __init__(self, left: Operator, right: Operator) -> None:
        super().__init__("join", (left, right), left.partitions, hashed=True)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        left, right = self.parents
        holds_right = right.size <= left.size
        held, streamed = (right, left) if holds_right else (left, right)
        groups = _groups(held.batches(attempt, partition))
        unique = all(len(group) == 1 for group in groups.values())
        matches = {key: group[0] for key, group in groups.items()} if unique else {}
        for batch in _keyed(streamed.batches(attempt, partition)):
            if unique:
                yield _match_one(batch, matches, holds_right)
            else:
                yield from batched(_match_many(batch, groups, holds_right))


def _match_one(batch: Pairs, matches: dict[Any, Any], holds_right: bool) -> Pairs:
    keys, values = batch.keys, batch.values
    try:
        found = list(map(matches.__getitem__, keys))
    except KeyError:
        values = [value for key, value in zip(keys, values, strict=True) if key in matches]
        keys = [key for key in keys if key in matches]
        found = list(map(matches.__getitem__, keys))
    sides = (values, found) if holds_right else (found, values)
    return Pairs(keys, list(zip(*sides, strict=True)))


def _match_many(batch: Pairs, groups: dict[Any, list[Any]], holds_right: bool) -> Iterator[Any]:
    items = zip(batch.keys, batch.values, strict=True)
    if holds_right:
        return ((key, (value, other)) for key, value in items for other in groups.get(key, ()))
    return ((key, (other, value)) for key, value in items for other in groups.get(key, ()))


class Sort(Operator):
    """The values of pairs, in the order of their keys."""

    def __init__(self, parent: Operator, ascending: bool) -> None:
        super().__init__("sort", (parent,), parent.partitions)
        self.ascending = ascending

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        keys: list[Any] = []
        values: list[Any] = []
        for batch in map(pairs, self.parents[0].batches(attempt, partition)):
            keys += batch.keys
            values += batch.values
        order = ordering.argsort(keys, self.ascending)
        for start in range(0, len(order), BATCH):
            yield list(map(values.__getitem__, order[start : start + BATCH]))
