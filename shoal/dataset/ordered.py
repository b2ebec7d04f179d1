"""Dataset methods that sort. Every sort is stable, and puts NaN and None keys last."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from shoal.dataset import shuffles
from shoal.dataset.base import T_co, check_partitions
from shoal.dataset.by_key import ByKey, Placer
from shoal.runtime.sorting import Sort

if TYPE_CHECKING:
    from shoal.dataset.dataset import Dataset


class Ordered(ByKey[T_co]):
    def _sorted(self, ascending: bool, partitions: int | None, keeps_keys: bool) -> Dataset[Any]:
        build = partial(shuffles.by_range, self._session, ascending, check_partitions(partitions))
        ranges = self._derive(build, once=True)
        return ranges._derive(partial(Sort, ascending=ascending, keeps_keys=keeps_keys))

    def sort_by(
        self, key: Callable[[T_co], Any], ascending: bool = True, partitions: int | None = None
    ) -> Dataset[T_co]:
        """The records in the order of `key(record)`."""
        return self.key_by(key)._sorted(ascending, partitions, keeps_keys=False)

    def sort_by_key(
        self,
        ascending: bool = True,
        partitions: int | None = None,
        keyfunc: Callable[[Any], Any] | None = None,
    ) -> Dataset[T_co]:
        """The pairs in the order of their keys, or of `keyfunc(key)`."""
        if keyfunc is None:
            return self._sorted(ascending, partitions, keeps_keys=True)
        return self.sort_by(_OnKey(keyfunc), ascending, partitions)

    def repartition_and_sort_within_partitions(
        self,
        partitions: int | None = None,
        partition_func: Placer | None = None,
        ascending: bool = True,
        keyfunc: Callable[[Any], Any] | None = None,
    ) -> Dataset[T_co]:
        """As `partition_by`, with each partition in the order of its keys, or `keyfunc(key)`."""
        divided: Dataset[Any] = self.partition_by(partitions, partition_func)
        if keyfunc is not None:
            divided = divided.key_by(_OnKey(keyfunc))
        return divided._derive(partial(Sort, ascending=ascending, keeps_keys=keyfunc is None))


class _OnKey:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function
        self.__name__ = getattr(function, "__name__", type(function).__name__)

    def __call__(self, pair: Any) -> Any:
        return self.function(pair[0])
