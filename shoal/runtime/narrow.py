"""Operators that make each partition from one partition.

They use comprehensions, never the built-in `map`, which would take a `StopIteration` from user
code for the end of the batch.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from shoal.runtime import columnar
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, batched, pairs, records, rows
from shoal.runtime.capture import Captured
from shoal.runtime.failures import Culprit
from shoal.runtime.operator import Operator, UserOperator


class Narrow(UserOperator):
    """One user function over one parent."""

    def __init__(
        self, id: int, name: str, parent: Operator, function: Captured, *, keeps_keys: bool = False
    ) -> None:
        super().__init__(id, name, (parent,), hashed=keeps_keys and parent.hashed)
        self.function = function


class Map(Narrow):
    resumes_in_user_code = False

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        function = self.function.load()
        for batch in inputs[0]:
            with Culprit(rows(batch), self.function.name) as each:
                mapped = [function(record) for record in each]
            yield mapped


class Filter(Narrow):
    resumes_in_user_code = False

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        function = self.function.load()
        for batch in inputs[0]:
            with Culprit(rows(batch), self.function.name) as each:
                kept = [record for record in each if function(record)]
            if kept:
                yield kept


class FlatMap(Narrow):
    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        function = self.function.load()
        for batch in inputs[0]:
            with Culprit(rows(batch), self.function.name) as each:
                yield from batched(chain.from_iterable(function(record) for record in each))


class MapValues(Narrow):
    resumes_in_user_code = False

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        function = self.function.load()
        for batch in map(pairs, inputs[0]):
            with Culprit(batch.values, self.function.name) as each:
                values = [function(value) for value in each]
            yield Pairs(batch.keys, values)


class KeyBy(Narrow):
    resumes_in_user_code = False

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        function = self.function.load()
        for batch in map(rows, inputs[0]):
            with Culprit(batch, self.function.name) as each:
                keys = [function(record) for record in each]
            yield Pairs(keys, batch)


class MapPartitions(Narrow):
    """The function takes an iterator over the partition's records, and gives any iterable."""

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        return batched(self.function.load()(records(inputs[0])))


class MapNumberedPartitions(Narrow):
    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        return batched(self.function.load()(partition, records(inputs[0])))


class VisitPartitions(Narrow):
    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        result = self.function.load()(records(inputs[0]))
        return batched(result if isinstance(result, Iterator) else ())


class FlatMapValues(Narrow):
    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        function = self.function.load()
        return batched((k, item) for k, value in records(inputs[0]) for item in function(value))


class MapBatches(Narrow):
    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        return columnar.map_batches(self.function.load(), inputs[0])


class MapStream(Narrow):
    """For Shoal's own functions and front ends: `function(attempt, partition, batches)`."""

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        yield from self.function.load()(attempt, partition, inputs[0])


class Column(Operator):
    """The keys or the values of pairs."""

    def __init__(self, name: str, parent: Operator) -> None:
        super().__init__(name, (parent,), parent.partitions)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        for batch in self.parents[0].batches(attempt, partition):
            yield getattr(pairs(batch), self.name)


class Number(Operator):
    """Pairs each record with its place, given the place at which each partition starts."""

    def __init__(self, parent: Operator, starts: list[int]) -> None:
        super().__init__("zip_with_index", (parent,), parent.partitions)
        self.starts = starts

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        start = self.starts[partition]
        for batch in self.parents[0].batches(attempt, partition):
            yield Pairs(rows(batch), list(range(start, start + len(batch))))
            start += len(batch)


def glom(attempt: Attempt, partition: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    yield [list(records(batches))]


def values_of(
    key: Any, attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    for batch in map(pairs, batches):
        yield [v for k, v in zip(batch.keys, batch.values, strict=True) if k == key]
