"""Array idioms that the graph and learning libraries share."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def objects(values: Sequence[Any]) -> Array:
    """One element for each value, even if the values are sequences."""
    return np.fromiter(values, object, len(values))


def joined(arrays: Iterable[Array], dtype: Any = np.int64) -> Array:
    """The arrays end to end. `dtype` is for when there are none."""
    listed = list(arrays)
    return np.concatenate(listed) if listed else np.empty(0, dtype)


def run_starts(ordered: Array) -> Array:
    """Where each run of equal values begins."""
    begins = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:])
    return np.flatnonzero(begins)


def spans(cuts: Iterable[int]) -> Iterator[tuple[int, slice]]:
    """The number and extent of each gap between two cuts, leaving out the empty ones."""
    for number, (start, stop) in enumerate(pairwise(cuts)):
        if start < stop:
            yield number, slice(start, stop)


def slices(length: int, size: int) -> Iterator[slice]:
    size = max(1, size)
    return (slice(start, start + size) for start in range(0, length, size))


def ranges(starts: Array, lengths: Array) -> Array:
    """`arange(start, start + length)` for each pair, end to end."""
    shifts = np.repeat(starts - (lengths.cumsum() - lengths), lengths)
    shifts += np.arange(len(shifts))
    return shifts


def find(ordered: Array, wanted: Array) -> tuple[Array, Array]:
    """Where each wanted value is in a sorted array, and whether it is there at all."""
    if not len(ordered):
        return np.zeros(len(wanted), np.int64), np.zeros(len(wanted), bool)
    places = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return places, ordered[places] == wanted
