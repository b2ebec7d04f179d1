"""Functions that change a record after giving it out, as in `row["tag"] = tag; yield row`.

Where records go on one at a time, the next function sees each as it was given. Here they wait in a
batch, so those of a function whose code changes things in place are copied.
"""

import copy
import dis
from collections import Counter, OrderedDict, defaultdict, deque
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
_CONTAINERS = {dict, list, set, bytearray, deque, defaultdict, Counter, OrderedDict}
_OWN_WAYS = {"__getattr__", "__setattr__", "__del__", "__new__", "__copy__", "__reduce__"}
_OWN_WAYS |= {"__getstate__", "__setstate__", "__getattribute__", "__reduce_ex__"}


def as_given(records: Iterable[Any]) -> Iterator[Any]:
    """What a function gave, each record as it is at its turn."""
    return iterating(records)(records)


def iterating(records: Iterable[Any]) -> Callable[[Iterable[Any]], Iterator[Any]]:
    """How to go over these, and over others that the same function gives."""
    if type(records) is GeneratorType and _changes_in_place(records.gi_code):
        return partial(map, _copied)
    return iter


def as_returned(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """It may be passed the same object twice, as after a join, or keep one of its own."""
    inner = function.func if isinstance(function, partial) else function
    code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
    if isinstance(code, CodeType) and _changes_in_place(code):
        return lambda record: made if type(made := function(record)) in SCALARS else _copied(made)
    return function


def _copied(value: Any) -> Any:
    """Only the outermost containers, and those in tuples."""
    kind: Any = type(value)
    if kind is tuple:
        for part in value:
            if type(part) not in SCALARS:
                return tuple(map(_copied, value))
        return value
    # A larger one is a batch by itself.
    if kind in _CONTAINERS:
        return value.copy() if len(value) < BATCH_BYTES // 8 else value
    if kind is np.ndarray:
        return value.copy("K") if value.nbytes < BATCH_BYTES else value
    return copy.copy(value) if kind not in SCALARS and _is_plain_dataclass(kind) else value


@lru_cache(maxsize=256)
def _is_plain_dataclass(kind: type) -> bool:
    """A class with ways of its own may not survive a copy."""
    bases = [vars(base) for base in kind.__mro__[:-1]]
    return bool(bases) and all(
        (settings := base.get("__dataclass_params__"))
        and settings.eq
        and not settings.frozen
        and _OWN_WAYS.isdisjoint(base)
        for base in bases
    )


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
    return not _METHODS.isdisjoint(code.co_names) or any(
        each.opname in _STORES or (each.opname == "BINARY_OP" and each.argrepr.endswith("="))
        for each in dis.get_instructions(code)
    )
