"""Operators that make each partition from several, with no shuffle."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, batched, rows
from shoal.runtime.operator import Operator
from shoal.runtime.sources import share_of


class Concatenation(Operator):
    """Each partition is its sources, one after another."""

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        for parent, part in self.sources(partition):
            yield from parent.batches(attempt, part)


class Union(Concatenation):
    def __init__(self, *sides: Operator) -> None:
        # Flat, so that a loop which adds one dataset at a time makes no deep tree.
        parents = tuple(p for s in sides for p in (s.parents if isinstance(s, Union) else (s,)))
        self.starts = [0, *accumulate(parent.partitions for parent in parents)]
        super().__init__("union", parents, self.starts[-1])

    def sources(self, partition: int) -> Iterable[tuple[Operator, int]]:
        index = bisect_right(self.starts, partition) - 1
        return [(self.parents[index], partition - self.starts[index])]


class Coalesce(Concatenation):
    def __init__(self, parent: Operator, partitions: int) -> None:
        super().__init__("coalesce", (parent,), partitions)

    def sources(self, partition: int) -> Iterable[tuple[Operator, int]]:
        (parent,) = self.parents
        share = share_of(parent.partitions, self.partitions, partition)
        return [(parent, part) for part in range(share.start, share.stop)]


class Zip(Operator):
    def __init__(self, left: Operator, right: Operator) -> None:
        super().__init__("zip", (left, right), left.partitions)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        lefts, rights = (
            map(rows, filter(len, parent.batches(attempt, partition))) for parent in self.parents
        )
        left, right = next(lefts, []), next(rights, [])
        while left and right:
            length = min(len(left), len(right))
            yield Pairs(left[:length], right[:length])
            left, right = left[length:] or next(lefts, []), right[length:] or next(rights, [])
        if left or right:
            raise ValueError(
                f"zip needs as many records on each side, but partition {partition} has more on "
                f"the {'left' if left else 'right'}; join on zip_with_index instead"
            )


class Cartesian(Operator):
    """It reads the right partition again for each batch of the left, so both should be stored."""

    def __init__(self, left: Operator, right: Operator) -> None:
        size = left.size * right.partitions + right.size * left.partitions
        super().__init__("cartesian", (left, right), left.partitions * right.partitions, size=size)

    def sources(self, partition: int) -> Iterable[tuple[Operator, int]]:
        return zip(self.parents, divmod(partition, self.parents[1].partitions), strict=True)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        (left, left_part), (right, right_part) = self.sources(partition)
        yield from batched(
            (one, other)
            for ones in map(rows, left.batches(attempt, left_part))
            for others in map(rows, right.batches(attempt, right_part))
            for one in ones
            for other in others
        )
