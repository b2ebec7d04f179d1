"""The order of sort keys: their own, with NaN and None last, within tuples too."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum
from functools import cmp_to_key
from heapq import nlargest, nsmallest
from itertools import chain, repeat
from operator import eq
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Python searches so few as quickly as NumPy takes in a key.
_FEW_BOUNDS = 3


def is_missing(key: Any) -> bool:
    return key is None or (isinstance(key, float | np.floating) and key != key)


def _may_be_missing(kinds: set[type]) -> bool:
    return any(issubclass(kind, NoneType | float | np.floating) for kind in kinds)


class _Edge(Enum):
    """Stands for a missing part of a tuple, and is below or above everything else."""

    LOWEST, HIGHEST = False, True

    def __lt__(self, other: Any) -> bool:
        return other is not self and not self.value

    def __gt__(self, other: Any) -> bool:
        return other is not self and self.value


def comparable(key: Any, ascending: bool) -> Any:
    """A NaN in a tuple compares without an error, but would leave the others out of order."""
    if not isinstance(key, tuple) or type(key).__lt__ is not tuple.__lt__:
        return key
    edge = _Edge(bool(ascending))
    return tuple([edge if is_missing(part) else comparable(part, ascending) for part in key])


def _all_comparable(keys: list[Any], kinds: set[type], ascending: bool) -> list[Any]:
    parts = keys
    while any(issubclass(kind, tuple) for kind in kinds):
        tuples = parts if kinds == {tuple} else [each for each in parts if isinstance(each, tuple)]
        parts = list(chain.from_iterable(tuples))
        kinds = set(map(type, parts))
        if _has_missing(parts, kinds):
            return [comparable(key, ascending) for key in keys]
    return keys


def _has_missing(keys: list[Any], kinds: set[type]) -> bool:
    if not _may_be_missing(kinds):
        return False
    if kinds <= {int, float, str}:
        return not all(map(eq, keys, keys))
    return any(map(is_missing, keys))


def argsort(keys: list[Any], ascending: bool) -> list[int]:
    """A stable order."""
    present, missing = split_and_sort(keys, ascending)
    present += missing
    return present


def split_and_sort(keys: list[Any], ascending: bool) -> tuple[list[int], list[int]]:
    """The places of the keys that have an order, in that order; and of the missing ones."""
    kinds = set(map(type, keys))
    if (numbers := _as_numbers(keys, kinds)) is not None:
        # NumPy puts NaN last too.
        flipped = numbers if ascending else -numbers if float in kinds else ~numbers
        order = np.argsort(flipped, stable=True)
        count = int(np.count_nonzero(numbers == numbers))
        return order[:count].tolist(), order[count:].tolist()
    present, missing = _split(keys, kinds)
    if (starts := _text_starts(keys, kinds)) is not None:
        # What is left for Python is nearly in order, and so takes about one comparison a key.
        order = np.argsort(starts if ascending else ~starts, stable=True)
        if np.diff(starts[order]).all():
            return order.tolist(), missing
        present = order.tolist()
    keys = _all_comparable(keys, kinds, ascending)
    with _explaining(keys, present):
        return sorted(present, key=keys.__getitem__, reverse=not ascending), missing


def first_places(n: int, keys: list[Any], ascending: bool) -> list[int]:
    """The start of `argsort`, without sorting the rest."""
    present, missing = _split(keys, kinds := set(map(type, keys)))
    keys = _all_comparable(keys, kinds, ascending)
    with _explaining(keys, present):
        places = (nsmallest if ascending else nlargest)(n, present, keys.__getitem__)
    return (places + missing)[: max(0, n)]


def _split(keys: list[Any], kinds: set[type]) -> tuple[Sequence[int], list[int]]:
    places = range(len(keys))
    if not _has_missing(keys, kinds):
        return places, []
    missing = [index for index in places if is_missing(keys[index])]
    return [index for index in places if not is_missing(keys[index])], missing


@contextmanager
def _explaining(keys: list[Any], places: Sequence[int]) -> Iterator[None]:
    try:
        yield
    except TypeError:
        sorted((keys[index] for index in places), key=_naming_both)
        raise


def _as_numbers(keys: list[Any], kinds: set[type]) -> NDArray[Any] | None:
    if kinds in ({int}, {float}):
        with suppress(OverflowError):
            return np.fromiter(keys, np.int64 if int in kinds else np.float64, len(keys))
    return None


def _text_starts(keys: list[Any], kinds: set[type]) -> NDArray[np.uint64] | None:
    """ASCII keys' first eight characters as numbers. Where two differ, they order the keys."""
    if kinds == {str}:
        with suppress(UnicodeEncodeError):
            return np.fromiter(keys, "S8", len(keys)).view(">u8").astype(np.uint64)
    return None


def _text_ranges(keys: list[Any], kinds: set[type], bounds: list[Any]) -> NDArray[np.uint32] | None:
    edges = _text_starts(bounds, set(map(type, bounds))) if len(bounds) > _FEW_BOUNDS else None
    if edges is None or (starts := _text_starts(keys, kinds)) is None:
        return None
    found = np.searchsorted(edges, starts).astype(np.uint32)
    tied = np.flatnonzero(edges.take(found, mode="clip") == starts)
    found[tied] = [bisect_left(bounds, keys[index]) for index in tied.tolist()]
    return found


def ranges_of(keys: list[Any], bounds: list[Any], ascending: bool) -> NDArray[np.uint32]:
    """The partition of each key, given the ascending keys at which partitions end."""
    last, kinds = len(bounds), set(map(type, keys))
    keys = _all_comparable(keys, kinds, ascending)
    try:
        if (edged := _all_comparable(bounds, set(map(type, bounds)), ascending)) is not bounds:
            bounds = sorted(edged)
        if (by_starts := _text_ranges(keys, kinds, bounds)) is not None:
            found = by_starts
        elif not _has_missing(keys, kinds):
            found = np.fromiter(map(bisect_left, repeat(bounds), keys), np.uint32, len(keys))
        else:
            end = last if ascending else 0
            places = (end if is_missing(key) else bisect_left(bounds, key) for key in keys)
            found = np.fromiter(places, np.uint32, len(keys))
    except TypeError:
        argsort(bounds + keys, ascending)
        raise
    return found if ascending else np.uint32(last) - found


def is_less(one: Any, other: Any) -> bool:
    try:
        return bool(one < other)
    except TypeError:
        raise TypeError(f"cannot sort: the keys {one!r} and {other!r} do not compare") from None


@cmp_to_key
def _naming_both(one: Any, other: Any) -> int:
    return -1 if is_less(one, other) else 1
