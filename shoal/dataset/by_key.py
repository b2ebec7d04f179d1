"""Dataset methods that bring the records of one key together."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import add
from typing import TYPE_CHECKING, Any, TypeVar

from shoal.dataset import shuffles
from shoal.dataset.base import T_co, check_partitions
from shoal.dataset.transforms import Transforms
from shoal.runtime import counting, groups, pickling, reducing
from shoal.runtime.operator import Operator

if TYPE_CHECKING:
    from shoal.dataset.dataset import Dataset

K = TypeVar("K")
V = TypeVar("V")
U = TypeVar("U")

Placer = Callable[[Any], int]


class ByKey(Transforms[T_co]):
    def _by_key(
        self,
        name: str,
        partitions: int | None,
        partition_func: Placer | None,
        before: Callable[[Operator], Operator] | None = None,
    ) -> Dataset[Any]:
        """Each key's pairs in one partition. `before` shrinks them, if they have to move."""
        session, asked = self._session, check_partitions(partitions)
        place = None if partition_func is None else self._function(partition_func, name)

        def build(operator: Operator) -> Operator:
            count = shuffles.partitions_for(session, asked, operator)
            if before and (place or not shuffles.is_divided(operator, count)):
                operator = before(operator)
            return shuffles.by_key(operator, count, name, place)

        return self._derive(build, once=True)

    def _merging(
        self, kind: type[reducing.Combine], name: str, *functions: Callable[..., Any]
    ) -> Callable[[Operator], Operator]:
        number, captured = (
            self._session.new_operator(),
            [self._function(f, name) for f in functions],
        )
        return lambda operator: kind(number, name, operator, *captured)

    def partition_by(
        self, partitions: int | None = None, partition_func: Placer | None = None
    ) -> Dataset[T_co]:
        """The pairs, each in the partition that its key's hash or `partition_func(key)` names."""
        return self._by_key("partition_by", partitions, partition_func)

    def reduce_by_key(
        self: ByKey[tuple[K, V]],
        f: Callable[[V, V], V],
        partitions: int | None = None,
        partition_func: Placer | None = None,
    ) -> Dataset[tuple[K, V]]:
        """One pair for each key, its values merged in order by the associative function `f`."""
        name = "reduce_by_key"
        before = self._merging(reducing.Combine, name, f)
        divided = self._by_key(name, partitions, partition_func, before)
        return divided._derive(self._merging(reducing.Reduce, name, f))

    def combine_by_key(
        self: ByKey[tuple[K, V]],
        create: Callable[[V], U],
        add: Callable[[U, V], U],
        merge: Callable[[U, U], U],
        partitions: int | None = None,
        partition_func: Placer | None = None,
    ) -> Dataset[tuple[K, U]]:
        """One pair for each key. `create` starts a total from a value, `add` adds a value to a
        total, and `merge` joins two totals; all in order."""
        name = "combine_by_key"
        combined = self._derive(self._merging(reducing.Combine, name, add, create))
        divided = combined._by_key(name, partitions, partition_func)
        return divided._derive(self._merging(reducing.Reduce, name, merge))

    def aggregate_by_key(
        self: ByKey[tuple[K, V]],
        zero: U,
        add: Callable[[U, V], U],
        merge: Callable[[U, U], U],
        partitions: int | None = None,
        partition_func: Placer | None = None,
    ) -> Dataset[tuple[K, U]]:
        """As `combine_by_key`, with each total starting from its own copy of `zero`."""
        return self.combine_by_key(_starter(zero, add), add, merge, partitions, partition_func)

    def fold_by_key(
        self: ByKey[tuple[K, V]],
        zero: V,
        f: Callable[[V, V], V],
        partitions: int | None = None,
        partition_func: Placer | None = None,
    ) -> Dataset[tuple[K, V]]:
        """As `reduce_by_key`, from copies of `zero`, which `f` must leave without effect."""
        return self.aggregate_by_key(zero, f, f, partitions, partition_func)

    def frequencies(self, partitions: int | None = None) -> Dataset[tuple[T_co, int]]:
        """`(record, how often it occurs)` for each distinct record."""
        divided = self._derive(counting.Count)._by_key("frequencies", partitions, None)
        return divided._derive(self._merging(reducing.Reduce, "frequencies", add))

    def distinct(self, partitions: int | None = None) -> Dataset[T_co]:
        """One of each set of equal records."""
        return self.frequencies(partitions).keys()

    def group_by_key(
        self: ByKey[tuple[K, V]],
        partitions: int | None = None,
        partition_func: Placer | None = None,
    ) -> Dataset[tuple[K, Sequence[V]]]:
        """`(key, its values in order)` for each key. A group may be larger than memory."""
        return self._by_key("group_by_key", partitions, partition_func)._derive(groups.Group)

    def group_by(
        self,
        f: Callable[[T_co], K],
        partitions: int | None = None,
        partition_func: Placer | None = None,
    ) -> Dataset[tuple[K, Sequence[T_co]]]:
        """`(key, the records for which f gives it)` for each key."""
        keyed: Dataset[Any] = self.key_by(f)
        return keyed.group_by_key(partitions, partition_func)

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
            mapped = mapped._derive(groups.Gather).flat_map(_Unpacked(combiner))
        return mapped.group_by_key(partitions).flat_map(_Unpacked(reducer))


def _starter(zero: Any, add: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    parts = zero if type(zero) is tuple else (zero,)
    if pickling.SCALARS.issuperset(map(type, parts)):
        return partial(add, zero)
    empty = type(zero) in (list, set, dict) and not zero
    fresh = type(zero) if empty else partial(copy.deepcopy, zero)
    return lambda value: add(fresh(), value)


class _Unpacked:
    """Calls a function of a key and its values with a pair."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function
        self.__name__ = getattr(function, "__name__", type(function).__name__)

    def __call__(self, pair: tuple[Any, Any]) -> Any:
        return self.function(*pair)
