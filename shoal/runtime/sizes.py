"""Roughly how much memory records take.

It is worked out from a few of them, by their lengths. Neither the process nor `sys.getsizeof` on
text and containers is asked: those depend on what ran before, and a rerun must decide alike.
"""

import sys
from collections import deque
from collections.abc import Collection, Sequence
from enum import Enum
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

_POINTER = 8
_SAMPLE = 6
_DEEPEST = 5
_FIXED: dict[type, int] = {int: 32, float: 24, bool: 0, type(None): 0}
_BYTES = (bytes, bytearray)
# Records refer to these, and never have copies of their own.
_SHARED = (type, Enum, FunctionType, ModuleType)

DICT_ENTRY = 56


def size_of_list(items: Sequence[Any], sample: int = _SAMPLE, depth: int = 0) -> int:
    length = len(items)
    if not length:
        return 0
    some = items if length <= sample else items[length // (2 * sample) :: length // sample]
    total = 0
    for item in some:
        size = _FIXED.get(type(item))
        total += size_of_value(item, depth) if size is None else size
    return length * (_POINTER + total // len(some))


def size_of_value(value: Any, depth: int = 0) -> int:
    if isinstance(value, str):
        return 56 + len(value) * (1 if value.isascii() else 3)
    if (size := _FIXED.get(type(value))) is not None:
        return size
    if isinstance(value, _BYTES):
        return 40 + len(value)
    if depth >= _DEEPEST:
        return 64
    if isinstance(value, tuple):
        return 48 + size_of_list(value, 16, depth + 1)
    if isinstance(value, list):
        return 64 + size_of_list(value, 3, depth + 1)
    if isinstance(value, dict):
        return (
            128 + 32 * len(value) + _members(value, 2, depth) + _members(value.values(), 16, depth)
        )
    if isinstance(value, set | frozenset | deque):
        return 216 + 32 * len(value) + _members(value, 3, depth)
    return _size_of_object(value, depth)


def _size_of_object(value: Any, depth: int) -> int:
    if isinstance(value, _SHARED):
        return 0
    kind: Any = type(value)
    if hasattr(kind, "nbytes") and isinstance(stored := value.nbytes, int):
        return 112 + stored
    if kind.__sizeof__ is not object.__sizeof__:
        return sys.getsizeof(value)
    fields = [getattr(value, name, None) for name in getattr(kind, "__slots__", ())]
    fields += getattr(value, "__dict__", {}).values()
    return 96 + 16 * len(fields) + size_of_list(fields, 16, depth + 1)


def _members(members: Collection[Any], sample: int, depth: int) -> int:
    some = list(islice(members, sample))
    return size_of_list(some, sample, depth + 1) * len(members) // max(1, len(some))
