"""A stream of records, and what can be done with one."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from shoal.dataset import Dataset
from shoal.dataset.base import check_partitions
from shoal.errors import UsageError
from shoal.stream.event_time import Duration, Grid, read_duration
from shoal.stream.keyed_state import KeyedState
from shoal.stream.nodes import Node, Transform, Union
from shoal.stream.tables import Table, TableJoin
from shoal.stream.windows import Fold, Window
from shoal.stream.writing import Writers

# Dataset methods that a stream applies to each batch by itself.
_OPERATORS = frozenset(
    """map filter flat_map map_partitions map_partitions_with_index map_batches map_values
    flat_map_values key_by keys values glom sample pipe coalesce repartition partition_by
    reduce_by_key fold_by_key aggregate_by_key combine_by_key group_by group_by_key distinct
    frequencies map_reduce sort_by sort_by_key repartition_and_sort_within_partitions
    cache persist""".split()  # noqa: SIM905
)


def _function(value: Any, method: str) -> Callable[..., Any]:
    if not callable(value):
        raise UsageError(f"{method} takes a function, not {type(value).__name__}")
    return value  # type: ignore[no-any-return]


class Stream(Writers):
    """Nothing is read until a method that writes it runs. Dataset operators apply to each batch."""

    def _then(self, node: Node) -> Stream:
        return Stream(self._session, node)

    def __getattr__(self, name: str) -> Callable[..., Stream]:
        if name not in _OPERATORS:
            raise AttributeError(
                f"a stream has no {name!r}; to use each batch as a dataset, "
                "see `transform` and `foreach_batch`"
            )
        return lambda *args, **kwargs: self.transform(operator.methodcaller(name, *args, **kwargs))

    def transform(self, f: Callable[[Dataset[Any]], Dataset[Any]]) -> Stream:
        """`f(batch)` for each batch, as a dataset. It is called in the driver."""
        return self._then(Transform(self._node, _function(f, "transform")))

    def union(self, other: Stream) -> Stream:
        """The records of both streams."""
        if not isinstance(other, Stream):
            raise UsageError(f"union takes a stream, not {type(other).__name__}")
        return self._then(Union(self._node, other._node))

    __add__ = union

    def join(self, table: Table, refresh: float | None = None) -> Stream:
        """`(key, (value, table's value))` for each pair whose key is in a table of pairs.

        The table is a dataset, or a function that gives one. A function is called again every
        `refresh` seconds, and on request.
        """
        return self._then(TableJoin(self._node, table, refresh, outer=False))

    def left_outer_join(self, table: Table, refresh: float | None = None) -> Stream:
        """As `join`, with None for a key that the table lacks."""
        return self._then(TableJoin(self._node, table, refresh, outer=True))

    def flat_map_with_state(
        self,
        f: Callable[[Any, list[Any], Any], tuple[Any, Iterable[Any]]],
        partitions: int | None = None,
    ) -> Stream:
        """`f(key, new values, state)` gives `(state, records)`. None stands for no state."""
        name = getattr(_function(f, "flat_map_with_state"), "__name__", "the function")
        return self._then(KeyedState(self._node, f, name, check_partitions(partitions)))

    def update_state_by_key(
        self, f: Callable[[list[Any], Any], Any], partitions: int | None = None
    ) -> Stream:
        """`f(new values, state)` gives a key's state. A batch has `(key, state)` for its keys."""
        step = partial(_update_state, _function(f, "update_state_by_key"))
        name = getattr(f, "__name__", "the function")
        return self._then(KeyedState(self._node, step, name, check_partitions(partitions)))

    def window(
        self,
        size: Duration,
        slide: Duration | None = None,
        *,
        time: Callable[[Any], Any],
        lateness: Duration = 0,
        emit: Literal["final", "updates"] = "final",
        partitions: int | None = None,
    ) -> Windows:
        """Group pairs by key and by the windows that hold `time(value)`.

        A window closes once a record arrives from `lateness` after its end. Its result is given
        then or, with `emit="updates"`, each time that it changes.
        """
        if emit not in ("final", "updates"):
            raise UsageError(f"emit is 'final' or 'updates', not {emit!r}")
        length = read_duration("size", size, 1)
        grid = Grid(length, length if slide is None else read_duration("slide", slide, 1))
        late, count = read_duration("lateness", lateness, 0), check_partitions(partitions)
        time, updates = _function(time, "time="), emit == "updates"
        return Windows(
            lambda fold: self._then(Window(self._node, grid, late, time, fold, updates, count))
        )


def _update_state(f: Callable[..., Any], key: Any, values: list[Any], state: Any) -> Any:
    state = f(values, state)
    return state, [(key, state)]


@dataclass(frozen=True)
class Windows:
    """Each method gives a stream of dicts with `key`, `start`, `end` and `value`."""

    _fold: Callable[[Fold], Stream]

    def count(self) -> Stream:
        return self._fold(Fold("count", lambda _: 1, lambda n, _: n + 1, operator.add))

    def sum(self, of: Callable[[Any], Any]) -> Stream:
        """The total of `of(value)`."""
        of = _function(of, "sum")
        return self._fold(Fold("sum", lambda v: 0 + of(v), lambda n, v: n + of(v), operator.add))

    def reduce(self, f: Callable[[Any, Any], Any]) -> Stream:
        """The values merged by `f`, which must not depend on their order."""
        return self._fold(Fold("reduce", copy.deepcopy, _function(f, "reduce"), f))

    def aggregate(
        self, zero: Any, add: Callable[[Any, Any], Any], merge: Callable[[Any, Any], Any]
    ) -> Stream:
        """`add(result, value)` from a copy of `zero`; `merge` joins two results."""
        add, merge = _function(add, "aggregate"), _function(merge, "aggregate")
        return self._fold(Fold("aggregate", lambda v: add(copy.deepcopy(zero), v), add, merge))
