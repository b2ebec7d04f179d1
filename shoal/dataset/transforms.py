"""Dataset methods that need no shuffle."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, TypeVar

from shoal.dataset import shuffles, steps
from shoal.dataset.base import Base, T_co, check_partitions
from shoal.errors import UsageError
from shoal.runtime import combining, narrow, partitionwise, piping, sampling, summaries
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import Evenly
from shoal.runtime.unique_ids import UniqueIds

if TYPE_CHECKING:
    import pyarrow as pa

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
        return self._narrow(
            partitionwise.MapPartitions, "map_partitions", f, preserves_partitioning
        )

    def map_partitions_with_index(
        self, f: Callable[[int, Iterator[T_co]], Iterable[U]], preserves_partitioning: bool = False
    ) -> Dataset[U]:
        """Everything that `f(partition number, iterator)` yields, for each partition."""
        name = "map_partitions_with_index"
        return self._narrow(partitionwise.MapNumberedPartitions, name, f, preserves_partitioning)

    def map_batches(self, f: Callable[[pa.RecordBatch], Any]) -> Dataset[dict[str, Any]]:
        """`f` takes an Arrow record batch, and returns one, or anything that `pa.table` takes."""
        return self._narrow(partitionwise.MapBatches, "map_batches", f)

    def map_values(self: Base[tuple[K, V]], f: Callable[[V], U]) -> Dataset[tuple[K, U]]:
        """`(key, f(value))` for each pair."""
        return self._narrow(narrow.MapValues, "map_values", f, keeps_keys=True)

    def flat_map_values(
        self: Base[tuple[K, V]], f: Callable[[V], Iterable[U]]
    ) -> Dataset[tuple[K, U]]:
        """`(key, item)` for each item that `f(value)` yields, for each pair."""
        return self._narrow(narrow.FlatMapValues, "flat_map_values", f, keeps_keys=True)

    def key_by(self, f: Callable[[T_co], K]) -> Dataset[tuple[K, T_co]]:
        """`(f(record), record)` for each record."""
        return self._narrow(narrow.KeyBy, "key_by", f)

    def keys(self: Base[tuple[K, V]]) -> Dataset[K]:
        """The key of each pair."""
        return self._derive(partial(partitionwise.Column, "keys"))

    def values(self: Base[tuple[K, V]]) -> Dataset[V]:
        """The value of each pair."""
        return self._derive(partial(partitionwise.Column, "values"))

    def glom(self) -> Dataset[list[T_co]]:
        """Each partition as one list, which has to fit in a task's memory."""
        return self._stream("glom", partitionwise.glom)

    def pipe(
        self, command: str, env: Mapping[str, str] | None = None, check_code: bool = True
    ) -> Dataset[str]:
        """The lines that a command prints, given each partition as lines of `str(record)`.

        No shell runs it. The task fails if it exits with an error, unless `check_code` is false.
        """
        return self._stream("pipe", partial(piping.pipe, command, dict(env or {}), check_code))

    def sample(
        self, with_replacement: bool, fraction: float, seed: int | None = None
    ) -> Dataset[T_co]:
        """Each record with chance `fraction` or, with replacement, that often on average."""
        if not 0 <= fraction < math.inf or (fraction > 1 and not with_replacement):
            raise UsageError(f"cannot sample a fraction of {fraction!r}")
        choose = sampling.with_replacement if with_replacement else partial(sampling.between, 0)
        return self._stream("sample", partial(choose, fraction, self._seed(seed)), keeps_keys=True)

    def random_split(
        self, weights: Sequence[float], seed: int | None = None
    ) -> list[Dataset[T_co]]:
        """One dataset for each weight. Each record goes to one, with a chance in proportion."""
        if not all(weight >= 0 for weight in weights) or not 0 < sum(weights) < math.inf:
            raise UsageError(f"weights must not be negative, nor all zero: {weights!r}")
        ends, shared = [0, *accumulate(weights)], self._seed(seed)
        ranges = pairwise(end / ends[-1] for end in ends)
        choices = (partial(sampling.between, low, high, shared) for low, high in ranges)
        return [self._stream("random_split", choose, keeps_keys=True) for choose in choices]

    def union(self, other: Base[U]) -> Dataset[T_co | U]:
        """This dataset's partitions, and then the other's. Duplicates stay."""
        return self._derive(combining.Union, other)

    def __add__(self, other: Base[U]) -> Dataset[T_co | U]:
        return self.union(other)

    def zip(self, other: Base[U]) -> Dataset[tuple[T_co, U]]:
        """Pairs of the records at the same place. The partitions must be alike in length."""

        def build(left: Operator, right: Operator) -> Operator:
            if left.partitions != right.partitions:
                raise UsageError(
                    f"zip needs as many partitions on each side, not {left.partitions:,} and "
                    f"{right.partitions:,}; join on zip_with_index instead"
                )
            return combining.Zip(left, right)

        return self._derive(build, other)

    def zip_with_index(self) -> Dataset[tuple[T_co, int]]:
        """`(record, its place in the dataset)`, counting from 0."""
        session = self._session

        def build(operator: Operator) -> Operator:
            lengths = [0]
            if operator.partitions > 1:
                operator = steps.repeatable(operator)
                count = partial(summaries.once, summaries.count, ())
                lengths = session.summarise(operator, count, "count for zip_with_index")
            return partitionwise.Number(operator, [0, *accumulate(lengths[:-1])])

        return self._derive(build, once=True)

    def zip_with_unique_id(self) -> Dataset[tuple[T_co, int]]:
        """`(record, id)` with no pass to count: partition `k` of `n` gives `k`, `k + n` …"""
        return self._derive(UniqueIds)

    def cartesian(self, other: Base[U]) -> Dataset[tuple[T_co, U]]:
        """Every pair of a record here and a record of the other."""

        def build(left: Operator, right: Operator) -> Operator:
            return combining.Cartesian(steps.repeatable(left), steps.repeatable(right))

        return self._derive(build, other, once=True)

    def coalesce(self, partitions: int, shuffle: bool = False) -> Dataset[T_co]:
        """The same records in the same order, in at most this many partitions."""
        if shuffle:
            return self.repartition(partitions)
        most = check_partitions(partitions) or 1
        return self._derive(lambda op: combining.Coalesce(op, most) if most < op.partitions else op)

    def repartition(self, partitions: int) -> Dataset[T_co]:
        """The same records, shuffled into this many partitions of about one length."""
        evenly = Evenly(check_partitions(partitions) or self._session.parallelism)
        return self._derive(lambda op: shuffles.shuffle(op, evenly, "repartition"), once=True)
