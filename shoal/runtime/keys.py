"""Keys that are equal in a dict go to the same partition, on every node.

Runners share one `PYTHONHASHSEED` and one Python minor version, so the built-in hash of text and
numbers agrees everywhere, and agrees with equality. What it hashes by address is replaced first.
"""

import dataclasses
import datetime
import enum
import math
import numbers
import uuid
from collections.abc import Sequence
from itertools import chain
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

HASH_SEED = "0"

_PLAIN = frozenset({str, int, bytes, bool})
_BY_VALUE = (str, bytes, numbers.Number, datetime.date, datetime.time, datetime.timedelta)
_BY_VALUE_TOO = (uuid.UUID, PurePath, np.generic, enum.Enum)
_NONE, _NAN = 0x5EA1_0001, 0x5EA1_0002
_MIX = np.uint64(0x9E37_79B9_7F4A_7C15)


def are_plain(keys: Sequence[Any]) -> bool:
    """Whether no key is, or holds, anything but text and numbers that equal themselves."""
    types = set(map(type, keys))
    if types <= _PLAIN:
        return True
    if types == {tuple}:
        return are_plain(list(chain.from_iterable(keys)))
    return types <= _PLAIN | {float} and all(key == key for key in keys)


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
    if isinstance(key, _BY_VALUE + _BY_VALUE_TOO):
        return key if key == key else _NAN
    if dataclasses.is_dataclass(key) and type(key).__hash__ not in (None, object.__hash__):
        fields = (f for f in dataclasses.fields(key) if f.compare and f.hash is not False)
        return tuple(_stable(getattr(key, field.name)) for field in fields)
    raise TypeError(
        f"a key of type {type(key).__name__} has no hash that is the same on every node; "
        "use text, numbers, dates, enums, or tuples and frozen dataclasses of those"
    )


def partitions_of(keys: Sequence[Any], partitions: int) -> NDArray[np.uint32]:
    stable = keys if are_plain(keys) else map(_stable, keys)
    hashes = np.fromiter(map(hash, stable), np.int64, len(keys)).view(np.uint64)
    # Whole numbers hash to themselves, so those with a common factor would otherwise crowd.
    mixed = (hashes * _MIX) >> np.uint64(32)
    return ((mixed * np.uint64(partitions)) >> np.uint64(32)).astype(np.uint32)


def with_one_nan(keys: list[Any]) -> list[Any]:
    """A dict finds NaN only by identity, so every NaN becomes the same object."""
    return keys if are_plain(keys) else list(map(_one_nan, keys))


def _one_nan(key: Any) -> Any:
    if isinstance(key, numbers.Number):
        return key if key == key else math.nan
    if isinstance(key, tuple):
        parts = list(map(_one_nan, key))
        return tuple.__new__(type(key), parts) if math.nan in parts else key
    return key
