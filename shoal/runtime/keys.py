"""Keys that are equal in a dict go to the same partition, on every node.

Runners share one `PYTHONHASHSEED` and one Python minor version, so the built-in hash of text and
numbers agrees everywhere, and agrees with equality. What it hashes by address is replaced first.
"""

import copy
import dataclasses
import datetime
import enum
import functools
import math
import numbers
import sys
import uuid
from collections.abc import Sequence
from itertools import chain, compress
from operator import attrgetter, eq, is_
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

HASH_SEED = "0"

_PLAIN = frozenset({str, int, bytes, bool})
_BY_VALUE = (str, bytes, numbers.Number, datetime.date, datetime.time, datetime.timedelta)
_BY_VALUE_TOO = (uuid.UUID, PurePath, np.generic, enum.Enum)
_NONE, _NAN = 0x5EA1_0001, 0x5EA1_0002
_NOT_A_TIME = np.datetime64("NaT", "ns")
_MIX = np.uint64(0x9E37_79B9_7F4A_7C15)
_FIRST_SWEEP = 1024
# What `getrefcount` gives, through `map`, for an object that only one list refers to.
_UNUSED = next(map(sys.getrefcount, [object()]))


class _Representatives:
    """From Python 3.13, a dataclass with a NaN field equals only itself.

    So one stands for all its equals, for as long as anything else refers to it. References are
    counted because a dataclass with slots takes no weak ones.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._by_hash: dict[int, list[Any]] = {}
        self._sweep_at = _FIRST_SWEEP

    def of(self, key: Any) -> Any:
        if len(self._by_hash) >= self._sweep_at:
            self._sweep()
        alike = self._by_hash.setdefault(hash(key), [])
        for known in alike:
            if type(known) is type(key) and _compared(known) == _compared(key):
                return known
        alike.append(key)
        return key

    def _sweep(self) -> None:
        for hashed, alike in list(self._by_hash.items()):
            in_use = [count > _UNUSED for count in map(sys.getrefcount, alike)]
            alike[:] = compress(alike, in_use)
            if not alike:
                del self._by_hash[hashed]
        self._sweep_at = max(_FIRST_SWEEP, 2 * len(self._by_hash))


keys_with_nan = _Representatives()


def are_plain(keys: Sequence[Any]) -> bool:
    """Whether no key is, or holds, anything but text and numbers that equal themselves."""
    types = set(map(type, keys))
    if types <= _PLAIN:
        return True
    if types == {tuple}:
        return are_plain(list(chain.from_iterable(keys)))
    if len(types) == 1 and (names := _hashed_fields(*types)):
        # Unless it has a `__hash__` of its own, a dataclass hashes as its stand-in does.
        columns = [list(map(attrgetter(name), keys)) for name in names]
        return all(map(are_plain, columns)) and _has_generated_hash(keys[0], columns)
    return types <= _PLAIN | {float} and all(map(eq, keys, keys))


def _has_generated_hash(key: Any, columns: list[list[Any]]) -> bool:
    return _is_generated(key.__hash__) and hash(key) == hash(tuple(each[0] for each in columns))


def _is_generated(method: Any) -> bool:
    return hasattr(method, "__code__") and method.__code__.co_filename == "<string>"


def _stable(key: Any) -> Any:
    """A stand-in whose built-in hash is the same in every process, and for every equal key."""
    if type(key) in _PLAIN:
        return key
    if key is None:
        return _NONE
    if isinstance(key, tuple):
        return tuple(map(_stable, key))
    if isinstance(key, frozenset):
        return frozenset(map(_stable, key))
    if (names := _hashed_fields(key.__class__)) is not None:
        return tuple(_stable(getattr(key, name)) for name in names)
    if isinstance(key, _BY_VALUE + _BY_VALUE_TOO):
        return key if key == key else _NAN
    raise TypeError(
        f"a key of type {type(key).__name__} has no hash that is the same on every node; "
        "use text, numbers, dates, enums, or tuples and frozen dataclasses of those, "
        "with no __eq__ of their own"
    )


def check_hashable(key: Any) -> None:
    try:
        hash(key)
    except TypeError:
        _stable(key)
        raise


def partitions_of(keys: Sequence[Any], partitions: int, salt: int = 0) -> NDArray[np.uint32]:
    """Each `salt` divides the keys in a way that has nothing to do with the others."""
    stable = keys if are_plain(keys) else map(_stable, keys)
    hashes = np.fromiter(map(hash, stable), np.int64, len(keys)).view(np.uint64)
    for _ in range(2 if salt else 0):
        hashes = (hashes + np.uint64(salt)) * _MIX
        hashes ^= hashes >> np.uint64(29)
    # Whole numbers hash to themselves, so those with a common factor would otherwise crowd.
    mixed = (hashes * _MIX) >> np.uint64(32)
    return ((mixed * np.uint64(partitions)) >> np.uint64(32)).astype(np.uint32)


def with_one_nan(keys: list[Any]) -> list[Any]:
    """A dict finds NaN only by identity, so every NaN becomes the same object."""
    return keys if are_plain(keys) else list(map(_one_nan, keys))


def _one_nan(key: Any) -> Any:
    if type(key) in _PLAIN or key is None:
        return key
    if isinstance(key, tuple | frozenset):
        parts = list(map(_one_nan, key))
        if all(map(is_, parts, key)):
            return key
        return tuple.__new__(type(key), parts) if isinstance(key, tuple) else frozenset(parts)
    if names := _hashed_fields(key.__class__):
        for name in names:
            if (part := _one_nan(value := getattr(key, name))) is not value:
                key = copy.copy(key)
                object.__setattr__(key, name, part)
        parts = [getattr(key, name) for name in names]
        is_found = all(map(eq, parts, parts)) or key == copy.copy(key)
        return key if is_found else keys_with_nan.of(key)
    if isinstance(key, numbers.Number):
        return key if key == key else math.nan
    return _NOT_A_TIME if isinstance(key, np.datetime64) and key != key else key


def _compared(key: Any) -> list[Any]:
    return [getattr(key, field.name) for field in dataclasses.fields(key) if field.compare]


@functools.lru_cache(maxsize=256)
def _hashed_fields(kind: Any) -> tuple[str, ...] | None:
    """For a dataclass that hashes by value. Its own `__eq__` might equate unequal fields."""
    if not dataclasses.is_dataclass(kind) or kind.__hash__ in (None, object.__hash__):
        return None
    if not _is_generated(kind.__eq__):
        return None
    return tuple(f.name for f in dataclasses.fields(kind) if f.compare and f.hash is not False)
