"""A digest of what a value means, which pickles cannot give.

It ignores line numbers, the order of sets and which equal objects are the same object. It follows
functions into the code and values that they reach, in the program's own modules too.
"""

import copyreg
import dis
import enum
import functools
import importlib
import sys
from collections.abc import Callable, Container, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash

from shoal.runtime import classes, pickling
from shoal.runtime.capture import CACHED_FUNCTION, Captured

_CLASS_NOISE = {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "_abc_impl"}
_CLASS_NOISE |= {"__slotnames__", "__dataclass_fields__", "__dataclass_params__", "__annotations__"}


class Digester:
    """`own_modules` are followed like `__main__`; `stand_in` may name an object's digest itself."""

    def __init__(
        self, own_modules: Container[str] = (), stand_in: Callable[[Any], str | None] | None = None
    ) -> None:
        self._own = own_modules
        self._stand_in = stand_in
        self._open: dict[int, int] = {}
        # Functions, classes and modules, which are often reached along many paths.
        self._code: dict[int, tuple[Any, bytes]] = {}

    def of(self, value: Any) -> str:
        return xxhash.xxh3_128_hexdigest(self._bytes(value))

    def _bytes(self, value: Any) -> bytes:
        kind = type(value)
        if kind in pickling.SCALARS or (
            kind in (list, tuple) and pickling.SCALARS.issuperset(map(type, value))
        ):
            return pickling.dumps(value, flat=True)
        if id(value) in self._code:
            return self._code[id(value)][1]
        if id(value) in self._open:
            return b"cycle %d" % (len(self._open) - self._open[id(value)])
        self._open[id(value)] = len(self._open)
        digest = xxhash.xxh3_128(kind.__qualname__.encode())
        for part in self._parts(value):
            digest.update(self._bytes(part))
        del self._open[id(value)]
        if isinstance(value, FunctionType | type | ModuleType):
            self._code[id(value)] = value, digest.digest()
        return digest.digest()

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return value
        if type(value) is dict:
            return list(value), list(value.values())
        if isinstance(value, set | frozenset):
            return [sorted(map(self._bytes, value))]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, value.tobytes()
        if self._stand_in and (named := self._stand_in(value)) is not None:
            return [named]
        if isinstance(value, Captured):
            return [value.fingerprint]
        if isinstance(value, CodeType):
            return _code_parts(value)
        if isinstance(value, FunctionType | type | ModuleType):
            return self._definition_parts(value)
        return self._object_parts(value)

    def _definition_parts(self, value: FunctionType | type | ModuleType) -> Any:
        if isinstance(value, ModuleType):
            if not self._is_own(value.__name__):
                return [value.__name__]
            return [{k: v for k, v in vars(value).items() if not k.startswith("__")}]
        local = "<locals>" in value.__qualname__ or "<lambda>" in value.__qualname__
        if isinstance(value, type):
            if not (self._is_own(value.__module__) or classes.is_dynamic(value)):
                return _library_name(value)
            members = {k: v for k, v in sorted(vars(value).items()) if k not in _CLASS_NOISE}
            if issubclass(value, enum.Enum):
                members = {k: v for k, v in members.items() if not k.startswith("_")}
            return value.__qualname__, value.__bases__, members
        cells = [_contents(cell) for cell in value.__closure__ or ()]
        if not self._is_own(value.__globals__.get("__name__", "__main__")):
            return (
                _library_name(value),
                cells if local else None,
                value.__defaults__ if local else 0,
            )
        names = _names_in(value.__code__)
        reached = {
            n: self._used(value.__globals__[n], names) for n in names if n in value.__globals__
        }
        # It may import an own module itself, when it is called.
        imported = [
            importlib.import_module(n) for n in _imports_in(value.__code__) if n in self._own
        ]
        reached |= {module.__name__: self._used(module, names) for module in imported}
        return value.__code__, value.__defaults__, value.__kwdefaults__, cells, reached

    def _used(self, value: Any, names: dict[str, None]) -> Any:
        """Of an own module, only what the code can name: other changes to it do not matter."""
        if (
            isinstance(value, ModuleType)
            and self._is_own(value.__name__)
            and "getattr" not in names
        ):
            return {name: vars(value)[name] for name in names if name in vars(value)}
        return value

    def _object_parts(self, value: Any) -> Any:
        if type(value) is CACHED_FUNCTION or isinstance(value, staticmethod | classmethod):
            return [value.__wrapped__]
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, functools.cached_property):
            return [value.func]
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            # A lock, a descriptor or a connection in a module: it holds nothing that is computed.
            return [type(value)]
        if isinstance(reduced, str):
            return [getattr(value, "__module__", None), reduced]
        return [
            list(part) if index in (3, 4) and part else part for index, part in enumerate(reduced)
        ]

    def _is_own(self, module: str) -> bool:
        return module in classes.MAIN_MODULES or module in self._own


def _library_name(value: FunctionType | type) -> tuple[str, str, str]:
    package = sys.modules.get((value.__module__ or "").partition(".")[0])
    version = vars(package).get("__version__", "") if package else ""
    return value.__module__, value.__qualname__, str(version)


def _code_parts(code: CodeType) -> tuple[Any, ...]:
    shape = code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_exceptiontable
    return code.co_code, code.co_consts, code.co_names, code.co_varnames, shape


def _names_in(code: CodeType) -> dict[str, None]:
    names = dict.fromkeys(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names |= _names_in(constant)
    return names


def _imports_in(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _imports_in(instruction.argval)


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None
