"""Each operator's pass over a partition has its own random streams and its own counts."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import xxhash
from numpy.random import set_bit_generator  # type: ignore[attr-defined, unused-ignore]

from shoal.protocol.messages import Tally
from shoal.protocol.plans import Payload


class Scope:
    __slots__ = ("bad", "complete", "counts", "key", "numpy", "python", "scopes")

    def __init__(self, scopes: "Scopes", operator: int, partition: int) -> None:
        self.scopes = scopes
        self.key = operator, partition
        self.counts: dict[str, int | float] = {}
        # A frame for each record that was set aside.
        self.bad: list[bytes] = []
        self.complete = False
        self.python: tuple[Any, ...] | None = None
        self.numpy: np.random.MT19937 | None = None

    def enter(self) -> None:
        """Call before running user code, and again after each batch from another operator."""
        leaving = self.scopes.current
        if leaving is self:
            return
        self.scopes.current = self
        if leaving is not None:
            leaving.python = random.getstate()
        if self.numpy is not None and self.python is not None:
            random.setstate(self.python)
            set_bit_generator(self.numpy)
            return
        seed = xxhash.xxh3_128_digest(repr((self.scopes.seed, self.key)).encode())
        random.seed(int.from_bytes(seed))
        self.numpy = _spare_generators.pop() if _spare_generators else np.random.MT19937()
        set_bit_generator(self.numpy)
        np.random.seed(np.frombuffer(seed, "<u4"))  # noqa: NPY002


# Making one takes longer than a small task does.
_spare_generators: list[np.random.MT19937] = []


class Scopes:
    """The scopes of one attempt."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.current: Scope | None = None
        self._all: list[Scope] = []

    def open(self, operator: int, partition: int) -> Scope:
        self._all.append(Scope(self, operator, partition))
        return self._all[-1]

    def entered(self) -> Scope:
        """As an operator's `apply` begins, its own scope."""
        assert self.current
        return self.current

    def close(self, store: Callable[[bytes], Payload], *, even_empty: bool) -> list[Tally]:
        """One tally for each operator and partition, from a complete pass if there was one."""
        _spare_generators.extend(scope.numpy for scope in self._all if scope.numpy is not None)
        best = {scope.key: scope for scope in sorted(self._all, key=lambda s: s.complete)}
        return [
            Tally(
                *scope.key,
                scope.complete,
                scope.counts,
                store(b"".join(scope.bad)) if scope.bad else None,
            )
            for scope in best.values()
            if scope.counts or even_empty
        ]
