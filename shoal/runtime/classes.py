"""Classes that no node can import, such as those of `__main__`, travel by value and by name.

cloudpickle rebuilds such a class at each load. Records cannot afford that for each batch, so they
name the class by its id in cloudpickle's own table, and define it only where it is still unknown.
"""

import dis
import inspect
import io
import marshal
import pickle
import weakref
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import cloudpickle
from cloudpickle.cloudpickle import (
    _DYNAMIC_CLASS_TRACKER_BY_CLASS,
    _DYNAMIC_CLASS_TRACKER_BY_ID,
    _get_or_create_tracker_id,
    _lookup_class_or_track,
    _should_pickle_by_reference,
)

# The name that a job file runs under; and the modules that no node can import.
JOB_MODULE = "__job__"
MAIN_MODULES = ("__main__", JOB_MODULE)

_HEAP_TYPE = 1 << 9

_definitions: weakref.WeakKeyDictionary[type, bytes] = weakref.WeakKeyDictionary()
_namesakes: Counter[str] = Counter()
# cloudpickle's table is weak, and a class must outlive the gap between two of its batches.
_defined: list[type] = []


class ByValue(cloudpickle.Pickler):  # type: ignore[misc]
    """Adds what cloudpickle drops: code's file names, and globals that only a class body reads."""

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is CodeType:
            return marshal.loads, (marshal.dumps(obj),)
        reduced = super().reducer_override(obj)
        if type(obj) is FunctionType and reduced is not NotImplemented:
            _, slots = reduced[2]
            names = obj.__globals__.keys() & set(_read_in_class_bodies(obj.__code__))
            slots["__globals__"] |= {name: obj.__globals__[name] for name in sorted(names)}
        return reduced


def _read_in_class_bodies(code: CodeType) -> Iterator[str]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            if not inner.co_flags & inspect.CO_OPTIMIZED:
                yield from (
                    i.argval for i in dis.get_instructions(inner) if i.opname == "LOAD_NAME"
                )
            yield from _read_in_class_bodies(inner)


def is_dynamic(cls: type) -> bool:
    return bool(cls.__flags__ & _HEAP_TYPE) and not _should_pickle_by_reference(cls)


def name_stably(cls: type) -> None:
    """In a driver, give a class the id that a restarted driver will give it too."""
    if cls not in _DYNAMIC_CLASS_TRACKER_BY_CLASS:
        name = f"{cls.__module__}.{cls.__qualname__}"
        _namesakes[name] += 1
        _lookup_class_or_track(f"{name}#{_namesakes[name]}", cls)


def describe(cls: type) -> tuple[str, bytes]:
    if cls not in _definitions:
        ByValue(file := io.BytesIO()).dump(cls)
        _definitions[cls] = file.getvalue()
    return _get_or_create_tracker_id(cls), _definitions[cls]


def define(definitions: dict[str, bytes]) -> None:
    for class_id, definition in definitions.items():
        cls = _DYNAMIC_CLASS_TRACKER_BY_ID.get(class_id) or pickle.loads(definition)
        if cls not in _defined:
            _defined.append(cls)


def lookup(class_id: str) -> type:
    cls: type = _DYNAMIC_CLASS_TRACKER_BY_ID[class_id]
    return cls
