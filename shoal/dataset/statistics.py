"""Actions that describe a dataset of numbers."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, cast

import numpy as np

from shoal.dataset.base import Base, T_co
from shoal.errors import UsageError
from shoal.runtime.batches import Batch, rows
from shoal.runtime.failures import Culprit
from shoal.runtime.ordering import is_missing


@dataclass(frozen=True, repr=False)
class Stats:
    """What `stats()` gives. Spreads are kept about the mean, so large offsets lose no digits.

    Of NumPy arrays, each figure but the count is an array, with a value for each place.
    """

    _count: int = 0
    _mean: float = 0.0
    _squares: float = 0.0
    _min: float = math.inf
    _max: float = -math.inf
    # What rounding took from the mean. Without it, each merge of small batches would lose more.
    _rest: float = 0.0

    @np.errstate(invalid="ignore", over="ignore")
    def merge(self, other: Stats) -> Stats:
        if not (self._count and other._count):
            return self if self._count else other
        if (shape := np.shape(self._mean)) != (other_shape := np.shape(other._mean)):
            raise UsageError(f"stats needs records of one shape, not {shape} and {other_shape}")
        count, gap = (
            self._count + other._count,
            other._mean - self._mean + (other._rest - self._rest),
        )
        share = other._count / count
        step = self._rest + gap * share
        mean = self._mean + step
        if not (finite := np.isfinite(gap)).all():
            mean = _plain(np.where(finite, mean, self._mean * (1 - share) + other._mean * share))
        return Stats(
            count,
            mean,
            self._squares + other._squares + gap * gap * self._count * share,
            _plain(np.minimum(self._min, other._min)),
            _plain(np.maximum(self._max, other._max)),
            step - (mean - self._mean),
        )

    def count(self) -> int:
        return self._count

    def mean(self) -> float:
        return self._mean if self._count else math.nan

    def sum(self) -> float:
        return self._mean * self._count

    def min(self) -> float:
        return self._min

    def max(self) -> float:
        return self._max

    def variance(self) -> float:
        return self._squares / self._count if self._count else math.nan

    def sample_variance(self) -> float:
        return self._squares / (self._count - 1) if self._count > 1 else math.nan

    def stdev(self) -> float:
        return _plain(np.sqrt(self.variance()))

    def sample_stdev(self) -> float:
        return _plain(np.sqrt(self.sample_variance()))

    def as_dict(self) -> dict[str, float]:
        names = ("count", "mean", "sum", "min", "max", "stdev", "variance")
        return {name: getattr(self, name)() for name in names}

    def __repr__(self) -> str:
        return f"Stats({', '.join(f'{name}={value}' for name, value in self.as_dict().items())})"


class Statistics(Base[T_co]):
    def stats(self) -> Stats:
        """The count, mean, spread and extremes, in one pass."""
        return reduce(Stats.merge, self._summarise("stats", _stats), Stats())

    def mean(self) -> float:
        """The mean; NaN if there are no records."""
        return self.stats().mean()

    def variance(self) -> float:
        """The population variance."""
        return self.stats().variance()

    def stdev(self) -> float:
        """The population standard deviation."""
        return self.stats().stdev()

    def sample_variance(self) -> float:
        """The variance, divided by one less than the count."""
        return self.stats().sample_variance()

    def sample_stdev(self) -> float:
        """The square root of `sample_variance`."""
        return self.stats().sample_stdev()

    def histogram(self, buckets: int | Sequence[Any]) -> tuple[list[Any], list[int]]:
        """The edges, given or of so many even buckets, and the count between each two.

        A bucket holds its lower edge, and the last one its upper edge too. NaN, None and records
        outside the edges are left out.
        """
        if isinstance(buckets, int):
            edges = self._even_edges(buckets)
        else:
            edges = list(buckets)
            if len(edges) < 2 or any(map(is_missing, edges)) or not _rise(edges):
                raise UsageError(f"a histogram needs two or more rising edges, not {buckets!r}")
        counts = self._summarise("histogram", _histogram, edges)
        return edges, [sum(bucket) for bucket in zip(*counts, strict=True)]

    def _even_edges(self, buckets: int) -> list[Any]:
        if buckets < 1:
            raise UsageError(f"a histogram needs at least one bucket, not {buckets}")
        extremes = self._summarise("histogram", _extremes)
        if not extremes:
            raise UsageError("an empty dataset has no range; give the histogram's edges")
        low, high = min(extremes), max(extremes)
        if low == high or buckets == 1:
            return [low, high]
        if isinstance(low, str) or math.isinf(high - low):
            raise UsageError(f"cannot divide the range from {low!r} to {high!r} evenly")
        width = (high - low) / buckets
        width = int(width) if width == int(width) else width
        return [*(low + width * index for index in range(buckets)), high]


def _rise(edges: list[Any]) -> bool:
    return all(lower < upper for lower, upper in pairwise(edges))


def _stats(batches: Iterator[Batch]) -> list[Stats]:
    stats = Stats()
    for listed in map(rows, filter(len, batches)):
        with Culprit(listed, "stats") as each, np.errstate(invalid="ignore"):
            if isinstance(first := listed[0], np.ndarray) and first.ndim:
                numbers = np.array([_floats(record, first.shape) for record in each])
            else:
                # Unlike `float`, `ldexp` refuses text.
                numbers = np.array([math.ldexp(record, 0) for record in each])
            mean = _plain(numbers.mean(0))
            gaps = numbers - mean
            squares, rest = _plain(np.square(gaps).sum(0)), _plain(gaps.mean(0))
        low, high = _plain(numbers.min(0)), _plain(numbers.max(0))
        stats = stats.merge(Stats(len(numbers), mean, squares, low, high, rest))
    return [stats]


def _floats(record: Any, shape: tuple[int, ...]) -> Any:
    if np.shape(record) != shape:
        raise ValueError(f"stats needs records of one shape, not {shape} and {np.shape(record)}")
    return np.asarray(record).astype(float, casting="same_kind", copy=False)


def _plain(figure: Any) -> float:
    """Typed as the usual case, though the figures of arrays stay arrays."""
    return cast("float", figure) if np.ndim(figure) else float(figure)


def _present(batch: Batch) -> list[Any]:
    return [record for record in rows(batch) if record is not None and record == record]


def _extremes(batches: Iterator[Batch]) -> list[Any]:
    extremes: list[Any] = []
    for present in filter(None, map(_present, batches)):
        present += extremes
        extremes = [min(present), max(present)]
    return extremes


def _histogram(edges: list[Any], batches: Iterator[Batch]) -> list[list[int]]:
    counts, low, high, inner = [0] * (len(edges) - 1), edges[0], edges[-1], edges[1:-1]
    for batch in batches:
        with Culprit(rows(batch), "histogram") as each:
            for record in each:
                if record is not None and low <= record <= high:
                    counts[bisect_right(inner, record)] += 1
    return [counts]
