"""Keep what a scratch file holds beyond the memory budget out of the page cache too.

Otherwise one large spill takes as much of the machine's memory as it has data: it pushes out caches
and other programs' files, and in a virtual machine each new page costs more than the disk would.
All of this is advice to the kernel, so it changes no result.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from time import perf_counter

from shoal.protocol.limits import KB, MB
from shoal.runtime import frames

# The offset and length of some frames.
Extent = tuple[int, int]

_READ_AHEAD = 512 * KB
_STEP = 8 * MB
# The advice starts the writing of new pages, and drops those that are written by the next time.
_STEPS_ADVISED = 4
# In bytes a second. A disk that keeps a task waiting longer is slower than the page cache anywhere.
_SLOWEST = 500 * MB


class Overflow:
    """The part of one open file that lies beyond its first `budget` bytes."""

    def __init__(self, descriptor: int, budget: int) -> None:
        self._descriptor = descriptor
        self._start = self._advised = max(budget, _STEP)
        self._patience = _STEPS_ADVISED * _STEP / _SLOWEST

    def grown_to(self, size: int) -> None:
        if size >= self._advised + _STEP:
            self._drop(size - _STEPS_ADVISED * _STEP, size, size - self._advised)
            self._advised = size

    def read(self, extents: Iterable[Extent]) -> Iterator[frames.Frame]:
        """The disk fetches each extent while the one before it is in use."""
        for (offset, length), ahead in pairwise(chain(joined(extents), [(0, 0)])):
            if sys.platform == "linux" and ahead[0] >= self._start:
                os.posix_fadvise(self._descriptor, *ahead, os.POSIX_FADV_WILLNEED)
            yield from frames.read_at(self._descriptor, offset, length)
            self._drop(offset, offset + length, length)

    def _drop(self, start: int, end: int, new: int) -> None:
        start = max(start, self._start)
        if sys.platform == "linux" and start < end and self._patience > 0:
            began = perf_counter()
            os.posix_fadvise(self._descriptor, start, end - start, os.POSIX_FADV_DONTNEED)
            self._patience += new / _SLOWEST - (perf_counter() - began)


def joined(extents: Iterable[Extent]) -> Iterator[Extent]:
    """Short extents that follow one another as one, which the disk fetches at once."""
    start = end = 0
    for offset, length in extents:
        if offset != end or end - start >= _READ_AHEAD:
            if end > start:
                yield start, end - start
            start = offset
        end = offset + length
    if end > start:
        yield start, end - start
