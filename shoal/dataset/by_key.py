"""Dataset methods that shuffle."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import add
from typing import TYPE_CHECKING, Any, TypeVar

from shoal.dataset import shuffles
from shoal.dataset.base import Base, T_co, check_partitions
from shoal.dataset.transforms import Transforms
from shoal.runtime import keyed
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import ByFunction

if TYPE_CHECKING:
    from shoal.dataset.dataset import Dataset

K = TypeVar("K")
V = TypeVar("V")
U = TypeVar("U")


class ByKey(Transforms[T_co]):
    def _reduce(
        self, name: str, f: Callable[[Any, Any], Any], partitions: int | None, combined: bool
    ) -> Dataset[Any]:
        """Merge by key on both sides of a shuffle; only after it, if `combined` already."""
        session, asked = self._session, check_partitions(partitions)
        merge = self._function(f, name)
        before, after = session.new_operator(), session.new_operator()

        def build(operator: Operator) -> Operator:
            count = shuffles.partitions_for(session, asked, operator)
            if not (combined or shuffles.is_divided(operator, count)):
                operator = keyed.Reduce(before, name, operator, merge, partial=True)
            divided = shuffles.by_key(operator, count, name)
            return keyed.Reduce(after, name, divided, merge, partial=False)

        return self._derive(build, once=True)

    def reduce_by_key(
        self: ByKey[tuple[K, V]], f: Callable[[V, V], V], partitions: int | None = None
    ) -> Dataset[tuple[K, V]]:
        """One pair for each key, its values merged in order by the associative function `f`."""
        return self._reduce("reduce_by_key", f, partitions, combined=False)

    def frequencies(self, partitions: int | None = None) -> Dataset[tuple[T_co, int]]:
        """`(record, how often it occurs)` for each distinct record."""
        return self._derive(keyed.Count)._reduce("frequencies", add, partitions, combined=True)

    def group_by_key(
        self: Base[tuple[K, V]], partitions: int | None = None
    ) -> Dataset[tuple[K, Sequence[V]]]:
        """`(key, its values in order)` for each key."""
        session, asked = self._session, check_partitions(partitions)

        def build(operator: Operator) -> Operator:
            count = shuffles.partitions_for(session, asked, operator)
            return keyed.Group(shuffles.by_key(operator, count, "group_by_key"))

        return self._derive(build, once=True)

    def join(
        self: Base[tuple[K, V]], other: Base[tuple[K, U]], partitions: int | None = None
    ) -> Dataset[tuple[K, tuple[V, U]]]:
        """`(key, (value, other value))` for each two pairs with the same key."""
        session, asked = self._session, check_partitions(partitions)

        def build(*sides: Operator) -> Operator:
            count = shuffles.partitions_for(session, asked, *sides)
            return keyed.Join(*(shuffles.by_key(side, count, "join") for side in sides))

        return self._derive(build, other, once=True)

    def cogroup(
        self: Base[tuple[K, V]], other: Base[tuple[K, U]], partitions: int | None = None
    ) -> Dataset[tuple[K, tuple[Sequence[V], Sequence[U]]]]:
        """`(key, (its values here, its values in the other))` for each key of either."""
        session, asked = self._session, check_partitions(partitions)

        def build(*sides: Operator) -> Operator:
            count = shuffles.partitions_for(session, asked, *sides)
            return keyed.Cogroup(*(shuffles.by_key(side, count, "cogroup") for side in sides))

        return self._derive(build, other, once=True)

    def partition_by(
        self, partitions: int | None = None, partition_func: Callable[[Any], int] | None = None
    ) -> Dataset[T_co]:
        """The pairs, each in the partition that its key's hash or `partition_func(key)` names."""
        session, asked = self._session, check_partitions(partitions)
        place = partition_func and self._function(partition_func, "partition_by")

        def build(operator: Operator) -> Operator:
            count = shuffles.partitions_for(session, asked, operator)
            if place:
                return shuffles.shuffle(operator, ByFunction(count, place), "partition_by")
            return shuffles.by_key(operator, count, "partition_by")

        return self._derive(build, once=True)

    def repartition_and_sort_within_partitions(
        self,
        partitions: int | None = None,
        partition_func: Callable[[Any], int] | None = None,
        ascending: bool = True,
        keyfunc: Callable[[Any], Any] | None = None,
    ) -> Dataset[T_co]:
        """As `partition_by`, with each partition in the stable order of its keys."""
        divided: Dataset[Any] = self.partition_by(partitions, partition_func)
        by = divided.key_by(lambda pair: keyfunc(pair[0]) if keyfunc else pair[0])
        return by._derive(partial(keyed.Sort, ascending=ascending))

    def sort_by(
        self, key: Callable[[T_co], Any], ascending: bool = True, partitions: int | None = None
    ) -> Dataset[T_co]:
        """The records in the order of `key(record)`. The sort is stable; NaN and None go last."""
        asked = check_partitions(partitions)
        build = partial(shuffles.sort, self._session, ascending=ascending, asked=asked)
        return self.key_by(key)._derive(build, once=True)

    def map_reduce(
        self,
        mapper: Callable[[T_co], Iterable[tuple[K, V]]],
        reducer: Callable[[K, Sequence[V]], Iterable[U]],
        combiner: Callable[[K, Sequence[V]], Iterable[tuple[K, V]]] | None = None,
        partitions: int | None = None,
    ) -> Dataset[U]:
        """Classic MapReduce: `mapper` yields pairs, and `reducer(key, values)` yields records.

        `combiner(key, values)` yields pairs. It shrinks each mapper's output before the shuffle,
        and may be called any number of times for a key.
        """
        mapped = self.flat_map(mapper)
        if combiner is not None:
            mapped = mapped._derive(keyed.Gather).flat_map(_Unpacked(combiner))
        return mapped.group_by_key(partitions).flat_map(_Unpacked(reducer))


class _Unpacked:
    """Calls a function of a key and its values with a pair."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function
        self.__name__ = getattr(function, "__name__", type(function).__name__)

    def __call__(self, pair: tuple[Any, Any]) -> Any:
        return self.function(*pair)
