"""What a job keeps in each runner: values that are costly to build, and its own files."""

import functools
import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.random import get_bit_generator, set_bit_generator  # type: ignore[attr-defined, unused-ignore]

from shoal.errors import UsageError
from shoal.runtime import attempt
from shoal.runtime.capture import Captured

T = TypeVar("T")

# A runner serves one job, so nothing here reaches another.
_built: dict[tuple[int, bytes], Any] = {}
_building = threading.RLock()


class Resource(Generic[T]):
    """A model or a connection, built by its factory once in each process that reads `value`."""

    def __init__(self, number: int, factory: Captured) -> None:
        self._number, self._factory = number, factory

    @functools.cached_property
    def value(self) -> T:
        key = self._number, self._factory.data
        built = _built if attempt.current else {}
        with _building:
            if key not in built:
                with _apart_from_the_attempt(self._number):
                    built[key] = self._factory.load()()
        return built[key]  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        return Resource, (self._number, self._factory)


@contextmanager
def _apart_from_the_attempt(number: int) -> Iterator[None]:
    """Whichever attempt happens to build it keeps its own random numbers and counts."""
    if (running := attempt.current) is None:
        yield
        return
    scope, python, numpy = running.scopes.current, random.getstate(), get_bit_generator()
    running.scopes.current = None
    random.seed(f"{running.scopes.seed} {number}")
    set_bit_generator(np.random.MT19937(random.getrandbits(64)))
    try:
        yield
    finally:
        running.scopes.current = scope
        random.setstate(python)
        set_bit_generator(numpy)


class JobFile(os.PathLike[str]):
    """The path of one of the job's files, in whichever process uses it."""

    # Where this process keeps the job's modules and files, if it is a runner.
    folder: ClassVar[str] = ""

    def __init__(self, name: str, original: str = "") -> None:
        self.name, self._original = name, original

    def __fspath__(self) -> str:
        path = self._original or os.path.join(self.folder, self.name)
        if not ((self._original or self.folder) and os.path.exists(path)):
            raise UsageError(f"the job has no file {self.name!r}; list it in the option `files`")
        return path

    __str__ = __fspath__

    def __reduce__(self) -> tuple[Any, ...]:
        return JobFile, (self.name,)
