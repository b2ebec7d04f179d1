"""What a vectorised `compute` sees: all the vertices of one partition, in one superstep."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shoal.dataset.pieces import Source
from shoal.errors import InputError, UsageError
from shoal.graph import ids
from shoal.graph.arrays import Array, run_starts, spans
from shoal.graph.ids import Index
from shoal.graph.layout import chunks_of
from shoal.graph.links import all_weights
from shoal.graph.numbering import Edges, Space

# "sum", "min", "max", a NumPy ufunc, or any associative and commutative function of two values.
Combiner: TypeAlias = str | Callable[[Any, Any], Any]

_NAMED: dict[str, np.ufunc] = {"sum": np.add, "min": np.minimum, "max": np.maximum}


def as_ufunc(combiner: Combiner) -> np.ufunc:
    if isinstance(combiner, np.ufunc):
        return combiner
    if callable(combiner):
        return np.frompyfunc(combiner, 2, 1)
    if combiner not in _NAMED:
        raise UsageError(f"a combiner is 'sum', 'min', 'max' or a function, not {combiner!r}")
    return _NAMED[combiner]


@dataclass(frozen=True)
class Superstep:
    """What the driver tells every partition."""

    number: int
    space: Space
    combiner: Combiner | None
    aggregators: dict[str, Combiner]
    aggregated: dict[str, Any]


class Mail(NamedTuple):
    # Positions in the receiving partition, or else ids.
    recipients: Array
    messages: Array
    by_id: bool = False


class Vertices:
    """Arrays have one element, or one row, for each vertex."""

    def __init__(
        self, step: Superstep, partition: int, layout: Source, names: Source, inbox: Iterable[Mail]
    ) -> None:
        self._step, self._layout, self._names, self._inbox = step, layout, names, inbox
        self._first = int(step.space.offsets[partition])
        self._size = step.space.size_of(partition)
        self.superstep = step.number
        # In the whole graph.
        self.vertex_count = step.space.count
        # What each aggregator came to in the superstep before.
        self.aggregated = step.aggregated
        self.values: Any = None
        # Applies to the messages that are sent or read from now on.
        self.combiner = step.combiner
        self._halted = np.zeros(self._size, bool)
        self._votes = np.zeros(self._size, bool)
        self._outbox: list[Iterator[tuple[int, Mail]]] = []
        self._contributions: list[tuple[str, Array]] = []

    def __len__(self) -> int:
        return self._size

    @cached_property
    def ids(self) -> Array:
        return self._names.first()  # type: ignore[no-any-return]

    @cached_property
    def numbers(self) -> Array:
        """Each vertex's place in the order of all ids, from 0."""
        return np.arange(self._first, self._first + self._size)

    @cached_property
    def out_degrees(self) -> Array:
        return self._layout.first()  # type: ignore[no-any-return]

    def edges(self) -> Iterator[Edges]:
        """Chunks of out-edges. Sources are positions here, and targets are `numbers`."""
        return chunks_of(self._layout)

    def inbox(self) -> Iterator[tuple[Array, Array]]:
        """Chunks of messages, with the position here of each one's recipient."""
        for recipients, messages, by_id in self._inbox:
            slots = self._index.of(recipients) if by_id else recipients
            if by_id and slots.min() < 0:
                unknown = recipients.item(slots.argmin())
                raise InputError(f"a message was sent to {unknown!r}, which is not a vertex")
            yield slots, messages

    def messages(self, default: Any = 0) -> Array:
        """Each vertex's messages combined into one, or `default` where it has none."""
        if self.combiner is None:
            raise UsageError("messages() needs a combiner; without one, read inbox()")
        merge = as_ufunc(self.combiner)
        combined, received = np.full(self._size, default), np.zeros(self._size, bool)
        for count, (slots, messages) in enumerate(self.inbox()):
            dtype = np.result_type(combined, messages)
            if count == 0:
                combined = np.full((self._size, *messages.shape[1:]), default, dtype)
            combined = combined.astype(dtype, copy=False)
            # Senders have combined, so a chunk has at most one message for each vertex.
            again = np.flatnonzero(received[slots])
            merged = merge(combined[slots[again]], messages[again])
            combined[slots], received[slots] = messages, True
            combined[slots[again]] = merged
        self.received = received
        return combined

    @cached_property
    def received(self) -> Array:
        """Which vertices have a message."""
        received = np.zeros(self._size, bool)
        for slots, _ in self.inbox():
            received[slots] = True
        return received

    @property
    def active(self) -> Array:
        """Which vertices have not halted, or have been woken by a message."""
        return ~self._halted | self.received if self._halted.any() else ~self._halted

    def vote_to_halt(self, where: Array | bool = True) -> None:
        self._votes |= where

    def aggregate(self, name: str, values: Any) -> None:
        """Add a value, or an array of them, to an aggregator."""
        if name not in self._step.aggregators:
            raise UsageError(f"there is no aggregator {name!r}; name it in `aggregators`")
        if len(values := np.atleast_1d(values)):
            merge = as_ufunc(self._step.aggregators[name])
            self._contributions.append((name, merge.reduce(values, keepdims=True)))

    def send_to_neighbors(
        self,
        messages: Any,
        where: Array | None = None,
        along: Callable[[Array, Array], Array] | None = None,
    ) -> None:
        """Send each vertex's message over its out-edges, as `along(messages, weights)` if given."""
        messages = _one_each(messages, self._size)
        mask = None if where is None else _one_each(where, self._size).astype(bool)
        if mask is None or mask.any():
            self._outbox.append(self._over_edges(messages, mask, along, self.combiner))

    def send(self, targets: Sequence[Any] | Array, messages: Any) -> None:
        """Send one message to each of these ids."""
        names, places = ids.distinct(ids.as_ids(targets))
        places, messages = self._in_order(places, messages)
        cuts = np.searchsorted(places, ids.cuts(names, self._step.space.bounds)).tolist()
        self._outbox.append(
            (owner, Mail(names[places[span]], messages[span], True)) for owner, span in spans(cuts)
        )

    def send_to_numbers(self, numbers: Array, messages: Any) -> None:
        """As `send`, but quicker: the recipients are given by their `numbers`."""
        if len(numbers) and not 0 <= numbers.min() <= numbers.max() < self.vertex_count:
            raise UsageError(f"vertex numbers go from 0 to {self.vertex_count - 1}")
        self._outbox.append(self._divided(*self._in_order(numbers, messages)))

    @cached_property
    def _index(self) -> Index:
        return Index(self.ids)

    def _in_order(self, targets: Array, messages: Any) -> tuple[Array, Array]:
        order = np.argsort(targets, stable=True)
        return _combined(targets[order], _one_each(messages, len(targets))[order], self.combiner)

    def _over_edges(
        self,
        messages: Array,
        where: Array | None,
        along: Callable[[Array, Array], Array] | None,
        combiner: Combiner | None,
    ) -> Iterator[tuple[int, Mail]]:
        for edges in self.edges():
            if where is not None:
                edges = edges.take(np.flatnonzero(where.take(edges.sources)))
            sent = messages.take(edges.sources, axis=0)
            if along is not None:
                sent = along(sent, all_weights(edges.sources, edges.weights))
            yield from self._divided(*_combined(edges.targets, sent, combiner))

    def _divided(self, targets: Array, messages: Array) -> Iterator[tuple[int, Mail]]:
        space = self._step.space
        for owner, span in space.divide_sorted(targets):
            yield owner, Mail(targets[span] - int(space.offsets[owner]), messages[span])


def _one_each(values: Any, count: int) -> Array:
    """A copy, because messages leave only after `compute` has returned."""
    array = np.array(values)
    if array.ndim == 0:
        return np.full(count, array)
    if len(array) != count:
        raise UsageError(f"expected one value or {count:,} of them, not {len(array):,}")
    return array


def _combined(targets: Array, messages: Array, combiner: Combiner | None) -> tuple[Array, Array]:
    if combiner is None or not len(targets):
        return targets, messages
    starts = run_starts(targets)
    return targets[starts], as_ufunc(combiner).reduceat(messages, starts)
