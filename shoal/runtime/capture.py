"""A function is captured when it is passed, so later changes to its variables do not reach it."""

import functools
import inspect
import io
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from shoal.errors import UsageError
from shoal.runtime import classes
from shoal.runtime.shared import Broadcast

CACHED_FUNCTION = type(functools.cache(len))


@dataclass(frozen=True, slots=True)
class Captured:
    """A function or value as it was. Each `load` gives a fresh copy."""

    data: bytes
    name: str
    # Of what it computes, in jobs that can be resumed.
    fingerprint: str = ""
    # In the driver, the broadcasts that it reads, which stay stored for as long as it lives.
    holds: tuple[Any, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Captured, (self.data, self.name, self.fingerprint)

    def load(self) -> Any:
        return pickle.loads(self.data)


class _Pickler(classes.ByValue):
    def __init__(self, file: io.BytesIO, holds: list[Any]) -> None:
        super().__init__(file)
        self.holds = holds

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Broadcast):
            self.holds.append(obj)
            return Broadcast, (obj.payload,)
        if isinstance(obj, Captured):
            self.holds += obj.holds
        if isinstance(obj, type) and classes.is_dynamic(obj):
            classes.name_stably(obj)
        elif type(obj) is CACHED_FUNCTION and (
            obj.__module__ in classes.MAIN_MODULES or "<locals>" in obj.__qualname__
        ):
            # The function comes as state, after the wrapper exists, because it may call it.
            arguments = (obj.cache_parameters(),)
            return _new_cache, arguments, obj.__wrapped__, None, None, _fill_cache
        return super().reducer_override(obj)


def _new_cache(parameters: dict[str, Any]) -> Any:
    cached: Any = functools.lru_cache(**parameters)(lambda *a, **k: cached.__wrapped__(*a, **k))
    return cached


def _fill_cache(cached: Any, function: FunctionType) -> None:
    functools.update_wrapper(cached, function)


def dumps(value: Any, holds: list[Any] | None = None) -> bytes:
    file = io.BytesIO()
    _Pickler(file, [] if holds is None else holds).dump(value)
    return file.getvalue()


def capture(value: Any, fingerprint: str = "") -> Captured:
    name = getattr(value, "__name__", type(value).__name__)
    holds: list[Any] = []
    try:
        return Captured(dumps(value, holds), str(name), fingerprint, tuple(holds))
    except (TypeError, pickle.PicklingError, AttributeError, RuntimeError) as error:
        culprit = next(_unpicklable_variables(value, set()), None)
        what = f"its variable {culprit!r}" if culprit else "it"
        raise UsageError(
            f"cannot send {name} to the nodes, because {what} cannot be pickled ({error}). "
            "Create that inside the function instead"
        ) from None


def _unpicklable_variables(value: Any, seen: set[int]) -> Iterator[str]:
    if id(value) in seen:
        return
    seen.add(id(value))
    for name, variable in _variables(value).items():
        try:
            dumps(variable)
        except Exception:
            yield from _unpicklable_variables(variable, seen)
            if isinstance(name, str) and not isinstance(variable, FunctionType):
                yield name


def _variables(value: Any) -> dict[Any, Any]:
    """What it holds, by name; or by number, where Shoal has wrapped the user's function."""
    if inspect.ismethod(value):
        return {f"self.{name}": v for name, v in getattr(value.__self__, "__dict__", {}).items()}
    if isinstance(value, functools.partial):
        return dict(enumerate([value.func, *value.args]))
    if type(value) is tuple:
        return dict(enumerate(value))
    if not isinstance(value, FunctionType):
        held = getattr(value, "__dict__", {}) if callable(value) else {}
        return {} if isinstance(value, type) else {f"self.{name}": v for name, v in held.items()}
    used = inspect.getclosurevars(value)
    parameters = inspect.signature(value).parameters.values()
    return {**used.globals, **used.nonlocals, **{p.name: p.default for p in parameters}}
