"""Dataset methods that need no shuffle."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from shoal.dataset.base import Base, T_co
from shoal.runtime import narrow

if TYPE_CHECKING:
    from shoal.dataset.dataset import Dataset

K = TypeVar("K")
V = TypeVar("V")
U = TypeVar("U")


class Transforms(Base[T_co]):
    def map(self, f: Callable[[T_co], U], preserves_partitioning: bool = False) -> Dataset[U]:
        """`f(record)` for each record."""
        return self._narrow(narrow.Map, "map", f, preserves_partitioning)

    def filter(self, f: Callable[[T_co], Any]) -> Dataset[T_co]:
        """The records for which `f` is true."""
        return self._narrow(narrow.Filter, "filter", f, keeps_keys=True)

    def flat_map(
        self, f: Callable[[T_co], Iterable[U]], preserves_partitioning: bool = False
    ) -> Dataset[U]:
        """Everything that `f(record)` yields, for each record."""
        return self._narrow(narrow.FlatMap, "flat_map", f, preserves_partitioning)

    def map_partitions(
        self, f: Callable[[Iterator[T_co]], Iterable[U]], preserves_partitioning: bool = False
    ) -> Dataset[U]:
        """Everything that `f` yields from an iterator over each partition."""
        return self._narrow(narrow.MapPartitions, "map_partitions", f, preserves_partitioning)

    def map_values(self: Base[tuple[K, V]], f: Callable[[V], U]) -> Dataset[tuple[K, U]]:
        """`(key, f(value))` for each pair."""
        return self._narrow(narrow.MapValues, "map_values", f, keeps_keys=True)

    def key_by(self, f: Callable[[T_co], K]) -> Dataset[tuple[K, T_co]]:
        """`(f(record), record)` for each record."""
        return self._narrow(narrow.KeyBy, "key_by", f)

    def keys(self: Base[tuple[K, V]]) -> Dataset[K]:
        """The key of each pair."""
        return self._derive(partial(narrow.Column, "keys"))

    def values(self: Base[tuple[K, V]]) -> Dataset[V]:
        """The value of each pair."""
        return self._derive(partial(narrow.Column, "values"))
