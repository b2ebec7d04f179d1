"""Event-time windows. The watermark trails the latest time seen, and closes what it passes."""

import copy
import functools
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from shoal.dataset import Dataset, shuffles
from shoal.runtime import frames, pickling
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import BATCH, Batch, Pairs, pairs
from shoal.runtime.failures import Culprit
from shoal.runtime.keys import with_one_nan
from shoal.runtime.narrow import MapStream
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import ByHash
from shoal.runtime.sources import Range
from shoal.stream.event_time import MICRO, Grid, read_time, show_time
from shoal.stream.keyed_state import Change, Stateful
from shoal.stream.nodes import Node, Saved, Tick
from shoal.stream.parts import Parts

_PANES_AT_ONCE = 16 * BATCH


@dataclass(frozen=True)
class Fold:
    """How a window's values become its result."""

    name: str
    first: Callable[[Any], Any]
    add: Callable[[Any, Any], Any]
    merge: Callable[[Any, Any], Any]


@dataclass
class _Mark:
    """What a task learnt of its records' times. Every partition of the state gets each one."""

    latest: int | None = None
    as_number: bool = False
    late: int = 0
    late_parts: list[str] = field(default_factory=list)

    def absorb(self, other: "_Mark") -> None:
        if other.latest is not None and (self.latest is None or other.latest > self.latest):
            self.latest, self.as_number = other.latest, other.as_number
        self.late += other.late
        self.late_parts += other.late_parts


@dataclass(frozen=True)
class _Rules:
    grid: Grid
    lateness: int
    time: Callable[[Any], Any]
    fold: Fold
    updates: bool


@dataclass(frozen=True)
class _Assign:
    """Before the shuffle: fold values into `(key, (pane, result))`, and store late records."""

    rules: _Rules
    watermark: int | None
    parts: Parts
    origin: str

    def __call__(
        self, attempt: Attempt, partition: int, batches: Iterator[Batch]
    ) -> Iterator[Batch]:
        time, fold, grid, size = (
            self.rules.time,
            self.rules.fold,
            self.rules.grid,
            self.rules.grid.pane,
        )
        # The start of the first window that is still open.
        opening = None if self.watermark is None else grid.starts(self.watermark)[0]
        panes: dict[tuple[Any, int], Any] = {}
        mark = _Mark()
        for batch in map(pairs, batches):
            late = []
            with Culprit(
                list(zip(with_one_nan(batch.keys), batch.values, strict=True)), "window"
            ) as each:
                for key, value in each:
                    moment, as_number = read_time(time(value))
                    if mark.latest is None or moment > mark.latest:
                        mark.latest, mark.as_number = moment, as_number
                    if opening is not None and moment < opening - grid.slide + grid.size:
                        late.append((key, copy.deepcopy(value)))
                        if moment < opening:
                            continue
                    place = key, moment - moment % size
                    panes[place] = (
                        fold.add(panes[place], value) if place in panes else fold.first(value)
                    )
            if late:
                # The first frame tells this part from another that has the same records.
                label = frames.encode([self.origin, partition, mark.late])
                part = self.parts.store(attempt.client, label + frames.encode(late), inline=False)
                mark.absorb(_Mark(late=len(late), late_parts=[part.digest]))
            if len(panes) >= _PANES_AT_ONCE:
                yield _as_pairs(panes)
                panes = {}
        if panes:
            yield _as_pairs(panes)
        yield [mark]


def _as_pairs(panes: dict[tuple[Any, int], Any]) -> Pairs:
    return Pairs([key for key, _ in panes], [(pane, result) for (_, pane), result in panes.items()])


@dataclass(frozen=True)
class _PairsAndMarks:
    partitions: int

    def split(self, attempt: Attempt, batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
        for batch in batches:
            if isinstance(batch, Pairs):
                yield from ByHash(self.partitions).split(attempt, iter([batch]))
            else:
                yield from ((partition, batch) for partition in range(self.partitions))


@dataclass(frozen=True)
class _Advance:
    """After the shuffle: merge panes into `{key: {pane: result}}`, and close windows."""

    rules: _Rules
    watermark: int | None
    before: _Mark
    flush: bool

    def __call__(
        self, table: dict[Any, dict[int, Any]], change: Change, batches: Iterator[Batch]
    ) -> Iterator[Any]:
        grid, merge, mark = self.rules.grid, self.rules.fold.merge, self.before
        touched: dict[Any, set[int]] = {}
        for batch in batches:
            if not isinstance(batch, Pairs):
                mark.absorb(batch[0])
                continue
            for key, (pane, result) in zip(with_one_nan(batch.keys), batch.values, strict=True):
                panes = table.setdefault(key, {})
                panes[pane] = merge(panes[pane], result) if pane in panes else result
                touched.setdefault(key, set()).add(pane)
        change.keys, change.notes = dict.fromkeys(touched), (mark, self.watermark)
        if mark.latest is None:
            return
        watermark = mark.latest - self.rules.lateness
        if self.flush:
            watermark = grid.starts(mark.latest)[-1] + grid.size
        watermark = max(watermark, watermark if self.watermark is None else self.watermark)
        change.notes = mark, watermark
        was_open = None if self.watermark is None else grid.starts(self.watermark)[0]
        opening = grid.starts(watermark)[0]
        if self.rules.updates:
            for key, changed in touched.items():
                yield from self._results(key, table[key], changed, was_open, None, mark)
        for key, panes in list(table.items()) if opening != was_open else ():
            if not self.rules.updates and grid.starts(min(panes))[0] < opening:
                yield from self._results(key, panes, set(panes), was_open, opening, mark)
            for pane in [pane for pane in panes if pane < opening]:
                del panes[pane]
                change.keys[key] = None
            if not panes:
                del table[key]

    def _results(
        self,
        key: Any,
        panes: dict[int, Any],
        among: set[int],
        low: int | None,
        high: int | None,
        mark: _Mark,
    ) -> Iterator[dict[str, Any]]:
        """The key's windows that hold one of these panes, and start from `low` up to `high`."""
        grid, order = self.rules.grid, sorted(panes)
        starts: set[int] = set()
        for pane in among:
            every = grid.starts(pane)
            first, stop = every.start if low is None else max(low, every.start), every.stop
            starts.update(range(first, stop if high is None else min(stop, high), grid.slide))
        for start in sorted(starts):
            inside = order[bisect_left(order, start) : bisect_left(order, start + grid.size)]
            results = [panes[pane] for pane in inside]
            # Other windows need these panes too, and `merge` may change its arguments.
            if len(results) > 1 and not pickling.SCALARS.issuperset(map(type, results)):
                results = copy.deepcopy(results)
            yield {
                "key": key,
                "start": show_time(start, mark.as_number),
                "end": show_time(start + grid.size, mark.as_number),
                "value": functools.reduce(self.rules.fold.merge, results),
            }


class Window(Stateful):
    kind = "window"

    def __init__(
        self,
        parent: Node,
        grid: Grid,
        lateness: int,
        time: Callable[[Any], Any],
        fold: Fold,
        updates: bool,
        partitions: int | None,
    ) -> None:
        super().__init__(parent, partitions)
        self.rules = _Rules(grid, lateness, time, fold, updates)
        self.shape = f"{fold.name} over {grid.size / MICRO} s every {grid.slide / MICRO} s"

    def compute(self, tick: Tick, *inputs: Dataset[Any] | None) -> Dataset[Any] | None:
        values = tick.state(self).values
        watermark, output = values.get("watermark"), None
        if inputs[0] is not None or (tick.flush and values):
            before = _Mark(values.get("latest"), values.get("as_number", False))
            step = _Advance(self.rules, watermark, before, tick.flush)
            output, changes = self.apply(tick, self._divide(tick, inputs[0], watermark), step)
            mark, watermark = changes[0].notes
            values = {"watermark": watermark, "latest": mark.latest, "as_number": mark.as_number}
            tick.keep(self, Saved([change.chain for change in changes], values))
            tick.late += mark.late
            tick.late_parts += mark.late_parts
        if watermark is not None:
            tick.watermarks.append(watermark / MICRO)
        return output

    def _divide(self, tick: Tick, batch: Dataset[Any] | None, watermark: int | None) -> Operator:
        session, count = tick.session, len(self.chains(tick))
        if batch is None:
            return Range(range(0), count)
        assign = _Assign(self.rules, watermark, tick.parts, f"{tick.number} {tick.names[self]}")
        operator = MapStream(
            session.new_operator(), "window", batch._plan(), session.capture(assign)
        )
        if operator.partitions == count == 1:
            return operator
        return shuffles.shuffle(operator, _PairsAndMarks(count), "window")
