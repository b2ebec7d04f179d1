"""The order of sort keys: their own, with NaN and None last."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cmp_to_key
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.runtime.keys import are_plain


def is_missing(key: Any) -> bool:
    return key is None or (isinstance(key, float | np.floating) and key != key)


def argsort(keys: list[Any], ascending: bool) -> list[int]:
    """A stable order."""
    present: Sequence[int] = range(len(keys))
    missing: list[int] = []
    if not are_plain(keys):
        missing = [index for index in present if is_missing(keys[index])]
        present = [index for index in present if not is_missing(keys[index])]
    try:
        return sorted(present, key=keys.__getitem__, reverse=not ascending) + missing
    except TypeError:
        sorted((keys[index] for index in present), key=_naming_both)
        raise


def ranges_of(keys: list[Any], bounds: list[Any], ascending: bool) -> NDArray[np.uint32]:
    """The partition of each key, given the ascending keys at which partitions end."""
    last = len(bounds)
    try:
        if are_plain(keys):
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
