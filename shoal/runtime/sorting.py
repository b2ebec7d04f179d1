"""A stable sort within the memory budget: sorted runs go to disk, and are merged."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heapify, heappop, heapreplace
from typing import Any

from shoal.protocol.limits import KB
from shoal.runtime import ordering, origins
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, batch_length, pairs
from shoal.runtime.memory import size_of
from shoal.runtime.operator import Operator
from shoal.runtime.page_cache import Extent, joined
from shoal.runtime.spilled import Spill

# A merge holds a frame of every run and some more, and is quicker the less memory they take.
_FRAMES_PER_RUN = 512
_SHORTEST_FRAME, _LONGEST_FRAME = 16 * KB, 256 * KB
_FEWEST_AT_ONCE, _FEWEST_READ = 128, 16
# What ordering takes for each record, beyond the record.
_ORDERING = 56


class Sort(Operator):
    """Pairs in the order of their keys; only their values, unless `keeps_keys`."""

    def __init__(self, parent: Operator, ascending: bool, keeps_keys: bool = False) -> None:
        hashed = keeps_keys and parent.hashed
        super().__init__("sort", (parent,), parent.partitions, hashed=hashed)
        self.ascending, self.keeps_keys = ascending, keeps_keys

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        unsorted = map(pairs, self.parents[0].batches(attempt, partition))
        for whole, order in _Sorter(attempt, self.ascending).sort(unsorted):
            length = batch_length(size_of(whole), len(whole))
            for start in range(0, len(order), length):
                places = order[start : start + length]
                if self.keeps_keys:
                    yield _taken(whole, places)
                else:
                    origin = origins.through(origins.by_key(whole.keys), places.__getitem__)
                    yield origins.mark(list(map(whole.values.__getitem__, places)), origin)


def _taken(whole: Pairs, places: list[int]) -> Pairs:
    return Pairs(*(list(map(column.__getitem__, places)) for column in (whole.keys, whole.values)))


@dataclass
class _Run:
    """What is left of a sorted run: some pairs in memory, and the frames after them.

    The least run is the one whose unread frames can come first.
    """

    number: int
    ascending: bool
    frames: Iterator[Batch]
    held: Pairs = field(default_factory=lambda: Pairs([], []))
    last: Any = None

    def __lt__(self, other: "_Run") -> bool:
        if self.number < other.number:
            return not self._precedes(other.last, self.last)
        return self._precedes(self.last, other.last)

    def _precedes(self, one: Any, other: Any) -> bool:
        return ordering.is_less(*((one, other) if self.ascending else (other, one)))

    def read(self) -> bool:
        if (frame := next(self.frames, None)) is not None:
            _append(self.held, pairs(frame))
            self.last = ordering.comparable(self.held.keys[-1], self.ascending)
        return frame is not None

    def ahead_of(self, least: "_Run") -> int:
        """How many of the held pairs come before all that is unread."""

        def waits(key: Any) -> bool:
            key = ordering.comparable(key, self.ascending)
            # More of the last key may follow in the least run, and must precede later runs' share.
            if self.number > least.number:
                return not self._precedes(key, least.last)
            return self._precedes(least.last, key)

        keys = self.held.keys
        if self is least:
            return len(keys)
        return 0 if not keys or waits(keys[0]) else bisect_left(keys, True, key=waits)


def _append(whole: Pairs, more: Pairs) -> None:
    whole.keys += more.keys
    whole.values += more.values


class _Sorter:
    def __init__(self, attempt: Attempt, ascending: bool) -> None:
        self._attempt, self._ascending = attempt, ascending
        self._buffer = attempt.memory.buffer()
        self._frame_size = _SHORTEST_FRAME

    def sort(self, batches: Iterator[Pairs]) -> Iterator[tuple[Pairs, list[int]]]:
        """Consecutive shares of the result, each as unsorted pairs and their order."""
        whole = Pairs([], [])
        if self._fill(whole, batches):
            yield whole, ordering.argsort(whole.keys, self._ascending)
        else:
            yield from self._sort_on_disk(whole, batches)
        self._buffer.resize(0)

    def _fill(self, whole: Pairs, batches: Iterator[Pairs]) -> bool:
        """Whether all that was left has fitted."""
        for batch in batches:
            _append(whole, batch)
            if not self._buffer.grow(size_of(batch) + _ORDERING * len(batch)):
                return False
        return True

    def _sort_on_disk(
        self, whole: Pairs, batches: Iterator[Pairs]
    ) -> Iterator[tuple[Pairs, list[int]]]:
        file, room = Spill(self._attempt), self._buffer.size
        self._frame_size = min(max(_SHORTEST_FRAME, room // _FRAMES_PER_RUN), _LONGEST_FRAME)
        at_once = max(_FEWEST_AT_ONCE, 2 * room // self._frame_size // 3)
        runs: list[list[Extent]] = []
        missing: list[Extent] = []
        while whole:
            order, absent = ordering.split_and_sort(whole.keys, self._ascending)
            runs.append(self._write(file, whole, order))
            missing += self._write(file, whole, absent)
            del order, absent, whole.keys[:], whole.values[:]
            self._buffer.resize(0)
            self._fill(whole, batches)
        self._buffer.resize(room)
        at = 0
        # Neighbours only, which keeps the sort stable; and no more of them than it takes.
        while (excess := len(runs) - at_once) > 0:
            at = at if at + 1 < len(runs) else 0
            some = slice(at, at + min(at_once, excess + 1))
            parts = self._merge(file, runs[some])
            runs[some] = [[extent for part in parts for extent in self._write(file, *part)]]
            at += 1
        yield from self._merge(file, runs)
        for batch in map(pairs, file.read(missing)):
            yield batch, list(range(len(batch)))

    def _write(self, file: Spill, whole: Pairs, order: list[int]) -> list[Extent]:
        length = max(1, self._frame_size * len(whole) // size_of(whole))
        starts = range(0, len(order), length)
        frames = (_taken(whole, order[start : start + length]) for start in starts)
        return list(joined(map(file.write, frames)))

    def _merge(self, file: Spill, written: list[list[Extent]]) -> Iterator[tuple[Pairs, list[int]]]:
        """Takes all that no unread frame can precede, and lets the built-in sort merge it."""
        runs = [_Run(n, self._ascending, file.read(each)) for n, each in enumerate(written)]
        heapify(unread := [run for run in runs if run.read()])
        while unread:
            # Enough to pay for a look at every run, even where all of it comes from one.
            for _ in range(max(_FEWEST_READ, len(runs) // 2)):
                if unread and unread[0].read():
                    heapreplace(unread, unread[0])
                elif unread:
                    heappop(unread)
            ready = Pairs([], [])
            for run in runs:
                if count := run.ahead_of(unread[0]) if unread else len(run.held):
                    _append(ready, run.held.part(0, count))
                    del run.held.keys[:count], run.held.values[:count]
            if ready:
                yield ready, ordering.argsort(ready.keys, self._ascending)
