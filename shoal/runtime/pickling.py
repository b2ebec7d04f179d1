"""Records to bytes and back."""

import io
import pickle
import struct
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from types import FunctionType
from typing import Any

import cloudpickle

from shoal.runtime import classes

SCALARS = frozenset({str, int, float, bytes, bool, type(None)})

_LENGTH = struct.Struct("<I")
_NO_CLASSES = _LENGTH.pack(0)


class Apart:
    """A list of values on disk, which may be written apart from the records that hold it."""

    # Roughly what it would take in memory.
    loaded_size: int

    def batches(self) -> Iterator[Any]:
        raise NotImplementedError


_apart: ContextVar[Sequence[Any]] = ContextVar("apart")


def _held_apart(index: int) -> Any:
    return _apart.get()[index]


def _interval(*parts: int) -> Any:
    import pyarrow as pa

    return pa.MonthDayNano(parts)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, in_driver: bool, apart: list[Apart] | None) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.in_driver, self.apart = in_driver, apart
        self.definitions: dict[str, bytes] = {}

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) and classes.is_dynamic(obj):
            if self.in_driver:
                classes.name_stably(obj)
            class_id, self.definitions[class_id] = classes.describe(obj)
            return classes.lookup, (class_id,)
        if type(obj) is FunctionType and obj.__module__ in classes.MAIN_MODULES:
            return pickle.loads, (cloudpickle.dumps(obj),)
        # Arrow's intervals claim to be built in, so pickle cannot find their class by itself.
        if isinstance(obj, tuple) and type(obj).__name__ == "MonthDayNano":
            return _interval, tuple(obj)
        if isinstance(obj, Apart) and self.apart is not None:
            self.apart.append(obj)
            return _held_apart, (len(self.apart) - 1,)
        return NotImplemented


def dumps(
    value: Any, *, flat: bool = False, in_driver: bool = False, apart: list[Apart] | None = None
) -> bytes:
    """`flat` promises lists of scalars alone, which are twice as quick without pickle's memo.

    Given `apart`, lists on disk are added to it and left out, and `loads` needs them again.
    """
    file = io.BytesIO()
    file.write(_NO_CLASSES)
    pickler = _Pickler(file, in_driver, apart)
    pickler.fast = flat
    try:
        pickler.dump(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        # Lambdas, dictionary views and the like: rare in records, and slower.
        if apart:
            apart.clear()
        return _NO_CLASSES + bytes(cloudpickle.dumps(value))
    if not pickler.definitions:
        return file.getvalue()
    table = pickle.dumps(pickler.definitions)
    return b"".join((_LENGTH.pack(len(table)), table, file.getbuffer()[_LENGTH.size :]))


def contents(data: bytes | memoryview) -> memoryview:
    """The records alone: the bytes of their classes' definitions vary between processes."""
    return memoryview(data)[_LENGTH.size + _LENGTH.unpack_from(data)[0] :]


def loads(data: bytes | memoryview, apart: Sequence[Any] = ()) -> Any:
    if length := _LENGTH.unpack_from(data)[0]:
        classes.define(pickle.loads(data[_LENGTH.size : _LENGTH.size + length]))
    token = _apart.set(apart)
    try:
        return pickle.loads(contents(data))
    finally:
        _apart.reset(token)
