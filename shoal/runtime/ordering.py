"""The order of sort keys: their own, with NaN and None last."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cmp_to_key
from heapq import nlargest, nsmallest
from itertools import repeat
from operator import eq
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_missing(key: Any) -> bool:
    return key is None or (isinstance(key, float | np.floating) and key != key)


def _may_be_missing(kinds: set[type]) -> bool:
    return any(issubclass(kind, NoneType | float | np.floating) for kind in kinds)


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
    with _explaining(keys, present):
        return sorted(present, key=keys.__getitem__, reverse=not ascending), missing


def first_places(n: int, keys: list[Any], ascending: bool) -> list[int]:
    """The start of `argsort`, without sorting the rest."""
    present, missing = _split(keys, set(map(type, keys)))
    with _explaining(keys, present):
        places = (nsmallest if ascending else nlargest)(n, present, keys.__getitem__)
    return (places + missing)[: max(0, n)]


def _split(keys: list[Any], kinds: set[type]) -> tuple[Sequence[int], list[int]]:
    places = range(len(keys))
    if not _may_be_missing(kinds) or (kinds <= {int, float} and all(map(eq, keys, keys))):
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


def ranges_of(keys: list[Any], bounds: list[Any], ascending: bool) -> NDArray[np.uint32]:
    """The partition of each key, given the ascending keys at which partitions end."""
    last = len(bounds)
    try:
        if not _may_be_missing(set(map(type, keys))):
            found = np.fromiter(map(bisect_left, repeat(bounds), keys), np.uint32, len(keys))
        else:
            end = last if ascending else 0
            places = (end if is_missing(key) else bisect_left(bounds, key) for key in keys)
            found = np.fromiter(places, np.uint32, len(keys))
    except TypeError:
        argsort(bounds + keys, ascending)
        raise
    return found if ascending else np.uint32(last) - found


@cmp_to_key
def _naming_both(one: Any, other: Any) -> int:
    try:
        return -1 if one < other else 1
    except TypeError:
        raise TypeError(f"cannot sort: the keys {one!r} and {other!r} do not compare") from None
