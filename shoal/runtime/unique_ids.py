"""Number records without knowing how many the other partitions have."""

from collections.abc import Iterator
from itertools import count, islice

from shoal.runtime import origins
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, rows
from shoal.runtime.operator import Operator


class UniqueIds(Operator):
    def __init__(self, parent: Operator) -> None:
        super().__init__("zip_with_unique_id", (parent,), parent.partitions)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        ids = count(partition, self.partitions)
        for batch in map(rows, self.parents[0].batches(attempt, partition)):
            yield origins.mark(Pairs(batch, list(islice(ids, len(batch)))), origins.of(batch))
