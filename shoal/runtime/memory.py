"""One account for all of an attempt's buffers.

The budget is the job's and the sizes are estimates, so that an attempt spills at the same points
and cuts its output into the same frames on any node, and however often it is tried.
"""

from shoal.runtime.batches import Batch, Pairs
from shoal.runtime.sizes import size_of_list


class Memory:
    def __init__(self, task_memory: int) -> None:
        # The other half is for user code, batches in flight and the error of the estimates.
        self.budget = task_memory // 2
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

    def grow(self, more: int) -> bool:
        return self.resize(self.size + more)


def size_of(batch: Batch) -> int:
    if isinstance(batch, list):
        return size_of_list(batch)
    if isinstance(batch, Pairs):
        return size_of_list(batch.keys) + size_of_list(batch.values)
    return int(batch.nbytes)
