"""Dataset methods that match the keys or records of two datasets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeVar

from shoal.dataset import joins, shuffles
from shoal.dataset.base import Base, T_co, check_partitions
from shoal.dataset.by_key import ByKey
from shoal.runtime import groups
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, pairs, rows
from shoal.runtime.operator import Operator

if TYPE_CHECKING:
    from shoal.dataset.dataset import Dataset

K = TypeVar("K")
V = TypeVar("V")
U = TypeVar("U")


class TwoSided(ByKey[T_co]):
    def _join(
        self, name: str, other: Base[Any], keeps: tuple[bool, bool], partitions: int | None
    ) -> Dataset[Any]:
        build = partial(joins.plan, self._session, name, keeps, check_partitions(partitions))
        return self._derive(build, other, once=True)

    def join(
        self: TwoSided[tuple[K, V]], other: Base[tuple[K, U]], partitions: int | None = None
    ) -> Dataset[tuple[K, tuple[V, U]]]:
        """`(key, (value, other value))` for each two pairs with the same key."""
        return self._join("join", other, (False, False), partitions)

    def left_outer_join(
        self: TwoSided[tuple[K, V]], other: Base[tuple[K, U]], partitions: int | None = None
    ) -> Dataset[tuple[K, tuple[V, U | None]]]:
        """As `join`, and `(key, (value, None))` for each pair here that has no match."""
        return self._join("left_outer_join", other, (True, False), partitions)

    def right_outer_join(
        self: TwoSided[tuple[K, V]], other: Base[tuple[K, U]], partitions: int | None = None
    ) -> Dataset[tuple[K, tuple[V | None, U]]]:
        """As `join`, and `(key, (None, other value))` for each of the other's with no match."""
        return self._join("right_outer_join", other, (False, True), partitions)

    def full_outer_join(
        self: TwoSided[tuple[K, V]], other: Base[tuple[K, U]], partitions: int | None = None
    ) -> Dataset[tuple[K, tuple[V | None, U | None]]]:
        """As `join`, and the pairs of either side that have no match, beside None."""
        return self._join("full_outer_join", other, (True, True), partitions)

    def cogroup(
        self: Base[tuple[K, V]], other: Base[tuple[K, U]], partitions: int | None = None
    ) -> Dataset[tuple[K, tuple[Sequence[V], Sequence[U]]]]:
        """`(key, (its values here, its values in the other))` for each key of either."""
        session, asked = self._session, check_partitions(partitions)

        def build(*sides: Operator) -> Operator:
            count = shuffles.partitions_for(session, asked, *sides)
            return groups.Cogroup(*(shuffles.by_key(side, count, "cogroup") for side in sides))

        return self._derive(build, other, once=True)

    def intersection(self, other: Base[Any], partitions: int | None = None) -> Dataset[T_co]:
        """One of each record that both datasets have."""
        theirs = self._sibling(other).frequencies(partitions)
        both = self.frequencies(partitions)._join(
            "intersection", theirs, (False, False), partitions
        )
        return both.keys()

    def subtract_by_key(self, other: Base[Any], partitions: int | None = None) -> Dataset[T_co]:
        """The pairs whose keys the other dataset does not have."""
        return self._without("subtract_by_key", self._sibling(other).keys(), partitions)

    def subtract(self, other: Base[Any], partitions: int | None = None) -> Dataset[T_co]:
        """The records that the other dataset does not have, each as often as it occurs."""
        as_keys = self._stream("", _as_keys)
        return as_keys._without("subtract", self._sibling(other), partitions).keys()

    def _without(self, name: str, keys: Dataset[Any], partitions: int | None) -> Dataset[Any]:
        joined = self._join(name, keys.frequencies(partitions), (True, False), partitions)
        return joined._stream("", _unmatched, keeps_keys=True)


def _as_keys(attempt: Attempt, partition: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    return (Pairs(batch, [None] * len(batch)) for batch in map(rows, batches))


def _unmatched(attempt: Attempt, partition: int, batches: Iterator[Batch]) -> Iterator[Batch]:
    for batch in map(pairs, batches):
        lone = [count is None for _, count in batch.values]
        values = [value for value, _ in compress(batch.values, lone)]
        yield Pairs(list(compress(batch.keys, lone)), values)
