"""A stable sort within the memory budget: sorted runs go to disk, and are merged."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from shoal.runtime import ordering, origins
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, batch_length, pairs
from shoal.runtime.memory import size_of
from shoal.runtime.operator import Operator
from shoal.runtime.page_cache import Extent
from shoal.runtime.spilled import Spill

_RUNS_AT_ONCE = 128
# A merge holds a frame or two of every run, and is quicker the less memory they take.
_FRAMES_PER_RUN = 4 * _RUNS_AT_ONCE
_SHORTEST_FRAME = 16 * 1024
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
    """What is left of a sorted run: some pairs in memory, and the frames after them."""

    frames: Iterator[Batch]
    held: Pairs = field(default_factory=lambda: Pairs([], []))
    low: int = 0

    def top_up(self) -> bool:
        if len(self.held) <= self.low and (frame := next(self.frames, None)) is not None:
            _append(self.held, pairs(frame))
            self.low = len(frame) // 2
        return len(self.held) > 0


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
        self._frame_size = max(_SHORTEST_FRAME, room // _FRAMES_PER_RUN)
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
        while (excess := len(runs) - _RUNS_AT_ONCE) > 0:
            at = at if at + 1 < len(runs) else 0
            some = slice(at, at + min(_RUNS_AT_ONCE, excess + 1))
            parts = self._merge(file, runs[some])
            runs[some] = [[extent for part in parts for extent in self._write(file, *part)]]
            at += 1
        yield from self._merge(file, runs)
        for batch in map(pairs, file.read(missing)):
            yield batch, list(range(len(batch)))

    def _write(self, file: Spill, whole: Pairs, order: list[int]) -> list[Extent]:
        length = max(1, self._frame_size * len(whole) // size_of(whole))
        starts = range(0, len(order), length)
        return [file.write(_taken(whole, order[start : start + length])) for start in starts]

    def _merge(self, file: Spill, written: list[list[Extent]]) -> Iterator[tuple[Pairs, list[int]]]:
        """Takes all that no unread frame can precede, and lets the built-in sort merge it."""
        runs = [_Run(file.read(extents)) for extents in written]
        while runs := [run for run in runs if run.top_up()]:
            first = ordering.argsort([run.held.keys[-1] for run in runs], self._ascending)[0]
            bound, ready = runs[first].held.keys[-1], Pairs([], [])
            for number, run in enumerate(runs):
                # More of the bound's key may follow in its run, and must precede later runs' share.
                count = self._before(run.held.keys, bound, inclusive=number <= first)
                count = len(run.held) if number == first else count
                _append(ready, run.held.part(0, count))
                del run.held.keys[:count], run.held.values[:count]
            yield ready, ordering.argsort(ready.keys, self._ascending)

    def _before(self, keys: list[Any], bound: Any, inclusive: bool) -> int:
        ordered = partial(ordering.comparable, ascending=self._ascending)
        bound = ordered(bound)
        if self._ascending:
            return (bisect_right if inclusive else bisect_left)(keys, bound, key=ordered)
        if inclusive:
            return bisect_left(keys, True, key=lambda key: bool(ordered(key) < bound))
        return bisect_left(keys, True, key=lambda key: not bound < ordered(key))
