"""Dataset methods that run the job and bring back a result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from shoal.dataset import results
from shoal.dataset.base import T_co
from shoal.dataset.by_key import ByKey
from shoal.errors import UsageError
from shoal.runtime import (
    columnar,
    counting,
    garbage,
    groups,
    narrow,
    partitionwise,
    sampling,
    summaries,
)
from shoal.runtime.batches import records

if TYPE_CHECKING:
    import pyarrow as pa

K = TypeVar("K")
V = TypeVar("V")
U = TypeVar("U")

# The counts of so few partitions are quicker to add up than to shuffle.
_MERGED_IN_DRIVER = 4


class Actions(ByKey[T_co]):
    def collect(self) -> list[T_co]:
        """All the records, in order. More than the job's `max_collect` is refused."""
        batches = results.whole(self._session, self._plan(), "collect")
        with garbage.paused():
            return list(records(batches))

    def __iter__(self) -> Iterator[T_co]:
        """The records in order, computed a few partitions at a time and held a batch at a time."""
        return records(results.streamed(self._session, self._plan()))

    def collect_as_map(self: Actions[tuple[K, V]]) -> dict[K, V]:
        """The pairs as a dict. Of a key's values, the last one stays."""
        return dict(self.collect())

    def to_arrow(self) -> pa.Table:
        """The records as an Arrow table. Tuples give the columns `_1`, `_2` …; scalars, `value`."""
        import pyarrow as pa

        columns = self._stream("to_arrow", columnar.to_arrow)._plan()
        batches = results.whole(self._session, columns, "to_arrow")
        tables = [pa.table(batch) for batch in batches] or [pa.table({})]
        try:
            return pa.concat_tables(tables, promote_options="permissive")
        except pa.ArrowException as error:
            raise UsageError(f"the records do not fit one table: {error}") from None

    def to_pandas(self) -> Any:
        """The records as a pandas data frame, with the columns that `to_arrow` gives."""
        if find_spec("pandas") is None:
            raise UsageError("to_pandas needs pandas; install it, or use to_arrow")
        return self.to_arrow().to_pandas()

    def count(self) -> int:
        """How many records there are."""
        return sum(self._summarise("count", summaries.count))

    def take(self, n: int) -> list[T_co]:
        """The first `n` records. It reads only as much as that needs."""
        return results.first(self._session, self._plan(), n)

    def first(self) -> T_co:
        """The first record."""
        return _only(self.take(1), "first record")

    def is_empty(self) -> bool:
        """Whether there are no records. It reads only as far as the first."""
        return not self.take(1)

    def _best(self, label: str, n: int, key: Callable[..., Any] | None, largest: bool) -> list[Any]:
        best = partial(summaries.best, n, key, largest)
        each = partial(summaries.once, best, ())
        return results.merged(self._session, self._plan(), label, each, best)

    def top(self, n: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `n` largest records, the largest first."""
        return self._best("top", n, key, largest=True)

    def take_ordered(self, n: int, key: Callable[[T_co], Any] | None = None) -> list[T_co]:
        """The `n` smallest records, the smallest first."""
        return self._best("take_ordered", n, key, largest=False)

    def max(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The largest record."""
        largest: list[T_co] = self._best("max", 1, key, largest=True)
        return _only(largest, "largest record")

    def min(self, key: Callable[[T_co], Any] | None = None) -> T_co:
        """The smallest record."""
        smallest: list[T_co] = self._best("min", 1, key, largest=False)
        return _only(smallest, "smallest record")

    def take_sample(self, with_replacement: bool, n: int, seed: int | None = None) -> list[T_co]:
        """`n` random records in random order; without replacement, at most all of them."""
        if n < 0:
            raise UsageError(f"cannot sample {n} records")
        if n == 0:
            return []
        drawn = self._seed(seed)
        each = partial(sampling.lowest_draws, n, drawn)
        operator, merge = self._plan(), partial(sampling.merge_draws, n)
        parts = results.merged(self._session, operator, "take_sample", each, merge)
        return sampling.sample_of(n, with_replacement, drawn, operator.partitions, parts)

    def sum(self) -> Any:
        """The sum of the records; 0 if there are none."""
        return sum(self._summarise("sum", summaries.total))

    def reduce(self, f: Callable[[T_co, T_co], T_co]) -> T_co:
        """The records merged in order by the associative function `f`."""
        return self.tree_reduce(f, depth=1)

    def tree_reduce(self, f: Callable[[T_co, T_co], T_co], depth: int = 2) -> T_co:
        """As `reduce`, but nodes merge the partitions' results, in `depth` levels."""
        merged: list[T_co] = self._merged("reduce", partial(summaries.reduce, f), f, depth)
        return _only(summaries.reduce(f, iter([merged])), "records to reduce")  # type: ignore[no-any-return]

    def fold(self, zero: V, f: Callable[[V, Any], V]) -> V:
        """The records merged in order, from a copy of `zero` in each partition and at the end."""
        return self.aggregate(zero, f, f)

    def aggregate(self, zero: U, add: Callable[[U, T_co], U], merge: Callable[[U, U], U]) -> U:
        """`add` folds each partition into a copy of `zero`, and `merge` folds those in order."""
        start = self._session.capture(zero)
        parts = self._summarise("aggregate", summaries.fold, zero, add)
        merged: list[U] = summaries.fold(start.load(), merge, iter([parts]))
        return merged[0]

    def tree_aggregate(
        self, zero: U, add: Callable[[U, T_co], U], merge: Callable[[U, U], U], depth: int = 2
    ) -> U:
        """As `aggregate`, but nodes merge the partitions' results, in `depth` levels."""
        parts = self._merged("aggregate", partial(summaries.fold, zero, add), merge, depth)
        merged: list[U] = summaries.reduce(merge, iter([parts]))
        return merged[0]

    def _merged(
        self, label: str, first: Callable[..., list[Any]], merge: Callable[..., Any], depth: int
    ) -> list[Any]:
        if depth < 1:
            raise UsageError(f"depth must be at least 1, not {depth}")
        level = self._stream(label, partial(summaries.once, first, ()))
        count = level.partitions
        fan_in = max(2, round(count ** (1 / depth)))
        for _ in range(depth - 1):
            if count > 2 * fan_in:
                count = -(-count // fan_in)
                neighbours = level.cache().coalesce(count)
                level = neighbours._stream(
                    label, partial(summaries.once, summaries.reduce, (merge,))
                )
        return list(records(self._session.collect(level._plan(), label)))

    def count_by_value(self) -> Counter[T_co]:
        """How often each record occurs."""
        counted, batches = self._derive(counting.Count)._plan(), None
        if counted.partitions <= _MERGED_IN_DRIVER:
            # Partitions repeat each other's records, so the result may fit though they do not.
            with suppress(results.TooLargeError):
                batches = results.whole(self._session, counted, "count_by_value")
        batches = batches or results.whole(self._session, self.frequencies()._plan(), "collect")
        counts: dict[Any, int] = {}
        for batch in groups.keyed(batches):
            for record, count in zip(batch.keys, batch.values, strict=True):
                counts[record] = counts.get(record, 0) + count
        return Counter(counts)

    def count_by_key(self: Actions[tuple[K, V]]) -> Counter[K]:
        """How many pairs each key has."""
        return self.keys().count_by_value()

    def lookup(self: Actions[tuple[K, V]], key: K) -> list[V]:
        """The values of one key, in order."""
        return self._stream("lookup", partial(partitionwise.values_of, key)).collect()

    def foreach(self, f: Callable[[T_co], Any]) -> None:
        """Call `f` with each record. A task that is retried calls it again."""
        self._narrow(narrow.Map, "foreach", f).count()

    def foreach_partition(self, f: Callable[[Iterator[T_co]], Any]) -> None:
        """Call `f` with an iterator over each partition. A task that is retried calls it again."""
        self._narrow(partitionwise.VisitPartitions, "foreach_partition", f).count()


def _only(found: list[V], what: str) -> V:
    if not found:
        raise UsageError(f"an empty dataset has no {what}")
    return found[0]
