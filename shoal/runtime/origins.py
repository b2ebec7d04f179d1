"""Where a record came from: its file and line, or its key.

Records carry nothing. An operator marks the batch that it is about to yield with a function from
an index to a place, built on the mark of its input, and only an error ever calls it. A batch that
nobody marked has no origin, rather than a wrong one.
"""

import reprlib
from collections.abc import Callable
from typing import Any, TypeVar

Origin = Callable[[int], str]
B = TypeVar("B")


class _Brief(reprlib.Repr):
    def repr_SpilledGroup(self, group: Any, level: int) -> str:  # noqa: N802
        return self.repr_list(group[: self.maxlist + 1], level)


_brief = _Brief()
_brief.maxstring = _brief.maxother = 300
_brief.maxlist = _brief.maxtuple = _brief.maxdict = 20
brief = _brief.repr

_latest: tuple[Any, Origin | None] = (None, None)


def mark(batch: B, origin: Origin | None) -> B:
    global _latest
    _latest = batch, origin
    return batch


def of(batch: Any) -> Origin | None:
    """Ask at once: only the latest mark is kept."""
    marked, origin = _latest
    return origin if marked is batch else None


def through(origin: Origin | None, source: Callable[[int], int]) -> Origin | None:
    """For a batch whose record `i` was made from record `source(i)` of one with this origin."""
    return origin and (lambda index: origin(source(index)))


def shifted(origin: Origin | None, start: int) -> Origin | None:
    return through(origin, start.__add__) if start else origin


def by_key(keys: list[Any]) -> Origin:
    return lambda index: f"key {brief(keys[index])}"


def in_task(partition: int) -> Origin:
    return lambda index: f"record {index + 1:,} of task {partition:,}"
