"""One account for all of an attempt's buffers.

Sizes are estimated from the records, never read from the process, so that an attempt cuts its
output into the same frames each time that it runs.
"""

import sys
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from shoal.runtime.batches import Batch, Pairs

_SAMPLE = 8
_POINTER = 8


class Memory:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.used = 0

    def buffer(self) -> "Buffer":
        return Buffer(self)


class Buffer:
    """One operator's draw on the account."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.size = 0

    def resize(self, size: int) -> bool:
        """Record the buffer's size, and say whether it may stay that large."""
        memory = self._memory
        memory.used += size - self.size
        self.size = size
        # A small buffer is spared: emptying it again and again would free nothing.
        return memory.used <= memory.budget or size <= memory.budget // 8


def size_of(batch: Batch) -> int:
    if isinstance(batch, list):
        return _size_of_list(batch)
    if isinstance(batch, Pairs):
        return _size_of_list(batch.keys) + _size_of_list(batch.values)
    return int(batch.nbytes)


def _size_of_list(items: Sequence[Any], depth: int = 0) -> int:
    if not items:
        return 0
    sample = items[:: max(1, len(items) // (2 if depth else _SAMPLE))]
    return len(items) * (_POINTER + sum(_deep_size(item, depth) for item in sample) // len(sample))


def _deep_size(value: Any, depth: int) -> int:
    size = sys.getsizeof(value)
    if depth >= 4 or isinstance(value, str | int | float | bytes):
        return size
    if isinstance(value, list | tuple):
        return size + _size_of_list(value, depth + 1)
    if isinstance(value, np.ndarray):
        return max(size, value.nbytes)
    inner = value if isinstance(value, dict | set | frozenset) else getattr(value, "__dict__", {})
    sample = list(islice(inner.items() if isinstance(inner, dict) else inner, _SAMPLE))
    return size + _size_of_list(sample, depth + 1) * len(inner) // max(1, len(sample))
