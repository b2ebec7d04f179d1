"""The plain `compute(vertex, messages)` function, as a layer over the vectorised core."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np

from shoal.dataset.pieces import Source
from shoal.graph.arrays import Array, joined, objects
from shoal.graph.layout import chunks_of
from shoal.graph.links import CHUNK, all_weights
from shoal.graph.numbering import Edges
from shoal.graph.vertices import Vertices
from shoal.runtime.failures import Culprit

_FIXED = {int, float, str, bool, bytes, frozenset, type(None)}


class Vertex:
    """One vertex in one superstep. Assign to `value` to change it."""

    __slots__ = ("_partition", "_slot", "id", "value")

    def __init__(self, partition: "_Partition", slot: int, id: Any, value: Any) -> None:
        self._partition, self._slot, self.id, self.value = partition, slot, id, value

    @property
    def superstep(self) -> int:
        return self._partition.vertices.superstep

    @property
    def vertex_count(self) -> int:
        """How many vertices the graph has."""
        return self._partition.vertices.vertex_count

    @property
    def aggregated(self) -> dict[str, Any]:
        """What each aggregator came to in the superstep before."""
        return self._partition.vertices.aggregated

    @property
    def neighbors(self) -> list[Any]:
        """The target of each out-edge."""
        starts, targets, _ = self._partition.adjacency
        return targets[starts[self._slot] : starts[self._slot + 1]]

    @property
    def edges(self) -> list[tuple[Any, float]]:
        """`(target, weight)` for each out-edge."""
        starts, _, weights = self._partition.adjacency
        own = weights[starts[self._slot] : starts[self._slot + 1]].tolist()
        return list(zip(self.neighbors, own, strict=True))

    def send(self, target: Any, message: Any) -> None:
        """The target, which may be any vertex, gets the message in the next superstep."""
        self._partition.targets.append(target)
        self._partition.messages += _copies(message, 1)

    def send_to_neighbors(self, message: Any) -> None:
        neighbors = self.neighbors
        self._partition.targets += neighbors
        self._partition.messages += _copies(message, len(neighbors))

    def aggregate(self, name: str, value: Any) -> None:
        self._partition.contributions.setdefault(name, []).append(value)

    def vote_to_halt(self) -> None:
        """Sleep until a message comes."""
        self._partition.votes[self._slot] = True


def _copies(message: Any, count: int) -> list[Any]:
    """A recipient or a combiner may change a message, which no other vertex must see."""
    kind = type(message)
    if kind in _FIXED or (kind is tuple and _FIXED.issuperset(map(type, message))):
        return [message] * count
    return [deepcopy(message) for _ in range(count)]


class _Partition:
    def __init__(self, vertices: Vertices, target_ids: Source) -> None:
        self.vertices, self._target_ids = vertices, target_ids
        self.targets: list[Any] = []
        self.messages: list[Any] = []
        self.contributions: dict[str, list[Any]] = {}
        self.votes = np.zeros(len(vertices), bool)

    @cached_property
    def adjacency(self) -> tuple[list[int], list[Any], Array]:
        edges = Edges.concatenate(list(self.vertices.edges()))
        order = np.argsort(edges.sources, stable=True)
        starts = [0, *self.vertices.out_degrees.cumsum().tolist()]
        weights = all_weights(edges.sources, edges.weights)
        return starts, self._target_ids.first()[order].tolist(), weights[order]

    def post(self) -> None:
        self.vertices.send(self.targets, objects(self.messages))
        self.targets, self.messages = [], []


def target_numbers(partition: int, layout: Source) -> Iterator[Array]:
    yield joined(edges.targets for edges in chunks_of(layout)).astype(np.int64)


def compute_each(
    compute: Callable[[Vertex, list[Any]], None],
    initial: Any,
    vertices: Vertices,
    target_ids: Source,
) -> None:
    names, partition = vertices.ids.tolist(), _Partition(vertices, target_ids)
    if vertices.superstep == 0:
        with Culprit(names, "initial") as each:
            values = [initial(name) if callable(initial) else deepcopy(initial) for name in each]
        vertices.values = objects(values)
    inbox, values = _inbox(vertices), vertices.values
    slots = np.flatnonzero(vertices.active).tolist()
    with Culprit([names[slot] for slot in slots], getattr(compute, "__name__", "compute")) as each:
        for slot, name in zip(slots, each, strict=True):
            vertex = Vertex(partition, slot, name, values[slot])
            compute(vertex, inbox.get(slot, []))
            values[slot] = vertex.value
            if len(partition.targets) >= CHUNK:
                partition.post()
    partition.post()
    vertices.vote_to_halt(partition.votes)
    for aggregator, contributions in partition.contributions.items():
        vertices.aggregate(aggregator, objects(contributions))


def _inbox(vertices: Vertices) -> dict[int, list[Any]]:
    inbox: dict[int, list[Any]] = {}
    if vertices.combiner is not None:
        combined = vertices.messages(None)
        return {slot: [combined[slot]] for slot in np.flatnonzero(vertices.received).tolist()}
    for slots, messages in vertices.inbox():
        for slot, message in zip(slots.tolist(), messages.tolist(), strict=True):
            inbox.setdefault(slot, []).append(message)
    return inbox
