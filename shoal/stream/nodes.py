"""A stream is a graph of nodes, and each gives one dataset for each batch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from shoal.dataset import Dataset
from shoal.dataset.session import Session
from shoal.errors import UsageError
from shoal.protocol.plans import Payload
from shoal.stream.parts import Parts


class Saved(Struct):
    """What one node carries from batch to batch: a ledger for each partition, and plain values."""

    chains: list[list[Payload]] = []
    values: dict[str, Any] = {}


@dataclass
class Tick:
    """One batch. Nodes leave their new state in `saved`, which counts only if the batch does."""

    session: Session
    parts: Parts
    number: int
    names: dict[Node, str]
    saved: dict[str, Saved]
    refreshes: int
    # Whether every open window is to close.
    flush: bool
    records: int = 0
    late: int = 0
    late_parts: list[str] = field(default_factory=list)
    watermarks: list[float] = field(default_factory=list)
    _datasets: dict[Node, Dataset[Any] | None] = field(default_factory=dict)

    def dataset(self, node: Node) -> Dataset[Any] | None:
        """None if the node has no records in this batch."""
        if node not in self._datasets:
            self._datasets[node] = node.compute(self, *map(self.dataset, node.parents))
        return self._datasets[node]

    def state(self, node: Node) -> Saved:
        return self.saved.get(self.names[node], Saved())

    def keep(self, node: Node, saved: Saved) -> None:
        self.saved[self.names[node]] = saved


class Node:
    # Names its state among the stream's. Nodes that have none leave it empty.
    kind = ""
    # What may not change while its state is kept.
    shape = ""

    def __init__(self, *parents: Node) -> None:
        self.parents = parents

    def compute(self, tick: Tick, *inputs: Dataset[Any] | None) -> Dataset[Any] | None:
        raise NotImplementedError


class Source(Node):
    # What the last `poll` left for later batches.
    lag = 0

    def start(self, session: Session, parts: Parts, saved: Saved) -> None:
        """Go to the offsets of a resume point."""
        raise NotImplementedError

    def poll(self, seconds: float) -> bool:
        """Choose the next batch, waiting about this long for one. False if there is none."""
        raise NotImplementedError

    def moved(self) -> bool:
        """After a batch failed on its input: whether that has changed since it was chosen."""
        return False

    def close(self) -> None:
        """Let go of connections."""


class Transform(Node):
    def __init__(self, parent: Node, function: Callable[[Dataset[Any]], Dataset[Any]]) -> None:
        super().__init__(parent)
        self.function = function

    def compute(self, tick: Tick, *inputs: Dataset[Any] | None) -> Dataset[Any] | None:
        if inputs[0] is None:
            return None
        if not isinstance(result := self.function(inputs[0]), Dataset):
            raise UsageError(f"transform's function gave a {type(result).__name__}, not a dataset")
        return result


class Union(Node):
    def compute(self, tick: Tick, *inputs: Dataset[Any] | None) -> Dataset[Any] | None:
        one, other = inputs
        if one is None or other is None:
            return other if one is None else one
        return one.union(other)


def name_nodes(last: Node) -> dict[Node, str]:
    """Names for the nodes that have state, which adding or removing others does not change."""
    names: dict[Node, str] = {}

    def visit(node: Node) -> None:
        for parent in node.parents:
            visit(parent)
        if node.kind and node not in names:
            names[node] = f"{node.kind} {1 + sum(other.kind == node.kind for other in names)}"

    visit(last)
    return names
