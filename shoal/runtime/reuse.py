"""Functions that change a record after giving it out, as in `row["tag"] = tag; yield row`.

Where records go on one at a time, the next function sees each as it was given. Here they wait in a
batch, so those of a function whose code changes things in place are copied.
"""

import copy
import dis
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from types import CodeType, GeneratorType
from typing import Any

import numpy as np

from shoal.runtime.batches import BATCH_BYTES
from shoal.runtime.pickling import SCALARS

_STORES = {"STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "DELETE_SUBSCR"}
_METHODS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "setattr"}
_METHODS |= {"pop", "popleft", "remove", "discard", "clear", "sort", "reverse", "fill", "shuffle"}


def as_given(records: Iterable[Any]) -> Iterator[Any]:
    """What a function gave, each record as it is at its turn."""
    if type(records) is GeneratorType and _changes_in_place(records.gi_code):
        return map(_copied, records)
    return iter(records)


def as_returned(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """It may be passed the same object twice, as after a join, or keep one of its own."""
    inner = function.func if isinstance(function, partial) else function
    code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
    if isinstance(code, CodeType) and _changes_in_place(code):
        return lambda record: _copied(function(record))
    return function


def _copied(value: Any) -> Any:
    """Only the outermost containers, and those in tuples."""
    kind: Any = type(value)
    if kind is tuple:
        for part in value:
            if type(part) not in SCALARS:
                return tuple(map(_copied, value))
        return value
    if kind is dict or kind is list:
        return value.copy()
    if kind in SCALARS:
        return value
    if isinstance(value, np.ndarray):
        # A larger one is a batch by itself.
        return copy.copy(value) if value.nbytes < BATCH_BYTES else value
    return copy.copy(value) if _is_changeable(kind) else value


@lru_cache(maxsize=256)
def _is_changeable(kind: type) -> bool:
    settings = getattr(kind, "__dataclass_params__", None)
    return not settings.frozen if settings else issubclass(kind, dict | set | deque | bytearray)


# Hashing code costs more than a short generator does. Each is kept, so that its id stays its own.
_known: dict[int, tuple[CodeType, bool]] = {}
_MOST_KNOWN = 1024


def _changes_in_place(code: CodeType) -> bool:
    if (known := _known.get(id(code))) is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        known = _known[id(code)] = code, _has_changes(code)
    return known[1]


@lru_cache(maxsize=_MOST_KNOWN)
def _has_changes(code: CodeType) -> bool:
    stores = (each.opname in _STORES for each in dis.get_instructions(code))
    return not _METHODS.isdisjoint(code.co_names) or any(stores)
