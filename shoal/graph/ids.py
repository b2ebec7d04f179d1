"""Ids of any hashable kind, as arrays in one order that every process agrees on."""

import dataclasses
import datetime
import enum
import numbers
import uuid
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import numpy as np

from shoal.graph.arrays import Array, find, objects


def order_key(value: Any) -> tuple[Any, ...]:
    """Equal ids have equal keys, and any two keys compare. Raises TypeError for a bad id."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return 1, value
    if isinstance(value, int | numbers.Real | Decimal):
        if value != value:
            raise TypeError("NaN cannot be an id")
        return 0, value
    if isinstance(value, tuple):
        return 2, [order_key(part) for part in value]
    if isinstance(value, frozenset):
        return 3, sorted(map(order_key, value))
    if isinstance(value, bytes):
        return 4, value
    if isinstance(value, datetime.datetime):
        return 5, value.utcoffset() is None, value
    if isinstance(value, datetime.date | uuid.UUID | PurePath | enum.Enum):
        return 6, type(value).__name__, str(value)
    if value is None:
        return (7,)
    hasher: object = type(value).__hash__
    if hasher is None or hasher is object.__hash__:
        raise TypeError(f"a {type(value).__name__} cannot be an id: it is not hashed by value")
    with suppress(TypeError):
        fields = [getattr(value, f.name) for f in dataclasses.fields(value) if f.compare]
        return 8, [order_key(field) for field in fields]
    # Only equality tells these apart, so they all stay in one partition.
    return (9,)


def as_ids(values: Sequence[Any] | Array) -> Array:
    """Whole numbers as int64, where they all are and fit; anything else as objects."""
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "i":
            return values.astype(np.int64, copy=False)
        values = values.tolist()
    if all(kind is int or issubclass(kind, np.signedinteger) for kind in set(map(type, values))):
        with suppress(OverflowError):
            return np.fromiter(values, np.int64, len(values))
    return objects(values)


def distinct(ids: Array) -> tuple[Array, Array]:
    """The different ids in order, and the position among them of each one given."""
    if ids.dtype != object:
        return _distinct_numbers(ids)
    listed = ids.tolist()
    names = list(dict.fromkeys(listed))
    names.sort(key=None if set(map(type, names)) == {str} else order_key)
    places = {name: place for place, name in enumerate(names)}
    return objects(names), np.fromiter(map(places.__getitem__, listed), np.int32, len(listed))


def _distinct_numbers(ids: Array) -> tuple[Array, Array]:
    if len(ids) and int(ids.max()) - int(least := ids.min()) < 8 * len(ids):
        # Ids that lie close together need no sort.
        shifted = ids - least
        present = np.zeros(shifted.max() + 1, bool)
        present[shifted] = True
        return np.flatnonzero(present) + least, (present.cumsum(dtype=np.int32) - 1)[shifted]
    names, places = np.unique(ids, return_inverse=True)
    return names, places.astype(np.int32)


def cuts(names: Array, bounds: list[Any]) -> list[int]:
    """Where ordered ids pass from each partition to the next. Each bound starts a partition."""
    inner = [bisect_left(names, order_key(bound), key=order_key) for bound in bounds]
    return [0, *inner, len(names)]


class Index:
    """Finds ids among ordered ones."""

    def __init__(self, names: Array) -> None:
        self._names = names
        self._places: dict[Any, int] = {}

    def of(self, wanted: Array) -> Array:
        """The position of each, or -1."""
        if self._names.dtype != object and wanted.dtype != object:
            places, found = find(self._names, wanted)
            return np.where(found, places, -1)
        self._places = self._places or {name: i for i, name in enumerate(self._names.tolist())}
        return np.array([self._places.get(name, -1) for name in wanted.tolist()], np.int64)
