"""Batches and groups that do not fit in memory, kept on the node's disk while they are in use."""

from __future__ import annotations

import weakref
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from operator import eq
from typing import TYPE_CHECKING, Any

from shoal.runtime import frames
from shoal.runtime.batches import Batch, records
from shoal.runtime.memory import size_of
from shoal.runtime.page_cache import Extent, Overflow
from shoal.runtime.pickling import Apart

if TYPE_CHECKING:
    from shoal.runtime.attempt import Attempt


class Spill:
    """One file, which lasts as long as anything refers to it."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._file = attempt.temporary_file()
        self._overflow = Overflow(self._file.fileno(), attempt.memory.budget)
        self._size = 0
        weakref.finalize(self, self._file.close)

    def write(self, batch: Batch) -> Extent:
        start = self._size
        self._size += sum(map(self._file.write, frames.stream(batch)))
        self._attempt.metrics.bytes_spilled += self._size - start
        self._overflow.grown_to(self._size)
        return start, self._size - start

    def read(self, extents: Iterable[Extent]) -> Iterator[Batch]:
        self._file.flush()
        # As a generator, it keeps the file open for as long as it is read.
        yield from assemble(self._attempt, self._overflow.read(extents))


def assemble(attempt: Attempt, read: Iterator[frames.Frame]) -> Iterator[Batch]:
    """The batches that `frames.stream` wrote. Groups that were on disk go to disk again."""
    file = cache(lambda: Spill(attempt))
    return frames.decode(read, lambda batches: SpilledGroup(file())._store(batches))


class SpilledGroup(Apart, Sequence[Any]):
    """A key's values on disk. It reads, compares and prints as a list does."""

    def __init__(self, file: Spill) -> None:
        self._file = file
        self._extents: list[Extent] = []
        self._starts = [0]
        self.loaded_size = 0

    def _store(self, batches: Iterable[Batch]) -> SpilledGroup:
        for batch in batches:
            self._extents.append(self._file.write(batch))
            self._starts.append(len(self) + len(batch))
            self.loaded_size += size_of(batch)
        return self

    def batches(self) -> Iterator[Batch]:
        return self._file.read(self._extents)

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Any]:
        return records(self.batches())

    def __reversed__(self) -> Iterator[Any]:
        for extent in reversed(self._extents):
            yield from reversed(list(records(self._file.read([extent]))))

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        if isinstance(places, int):
            return self[places : places + 1][0]
        if not places:
            return []
        low, high = sorted((places[0], places[-1]))
        frame = bisect_right(self._starts, low) - 1
        each, skipped = records(self._file.read(self._extents[frame:])), self._starts[frame]
        found = list(islice(each, low - skipped, high - skipped + 1, abs(places.step)))
        return found if places.step > 0 else found[::-1]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | SpilledGroup):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    __hash__ = None  # type: ignore[assignment]

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)

    def __sizeof__(self) -> int:
        return 128 * len(self._extents)

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self))}]"
