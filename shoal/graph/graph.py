"""The class that users hold."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from shoal.dataset import Dataset, reading
from shoal.dataset.base import check_partitions
from shoal.dataset.pieces import Pieces, Source
from shoal.dataset.rounds import check_count
from shoal.errors import UsageError
from shoal.graph import algorithms, ids, links, per_vertex, pregel, triangles
from shoal.graph.arrays import Array, slices
from shoal.graph.layout import Direction, lay_out
from shoal.graph.numbering import Numbering
from shoal.graph.pregel import Program
from shoal.graph.refusals import refuse
from shoal.graph.vertices import Combiner, Vertices, as_ufunc
from shoal.protocol import limits
from shoal.runtime.batches import BATCH, Pairs

_EDGE = links.Shape(("source", "target", "weight"), spaces=1)

Values = Dataset[tuple[Any, Any]]


class Graph:
    """A graph of `(source, target[, weight])` records. `vertices` adds ids that have no edge.

    Each algorithm runs when it is called, and gives a dataset of `(vertex, value)`.
    """

    def __init__(
        self,
        edges: Dataset[Any],
        vertices: Iterable[Any] | None = None,
        directed: bool = True,
        *,
        partitions: int | None = None,
    ) -> None:
        self.directed = directed
        self._partitions = check_partitions(partitions)
        self._links = Pieces.of(edges).map("read edges", partial(links.read_links, _EDGE))
        session = self._links.session
        if vertices is not None:
            if not isinstance(vertices, Dataset):
                vertices = reading.parallelize(session, vertices, None)
            lone = Pieces.of(vertices).map("read vertices", links.read_ids)
            both = [reading.from_operator(session, p.operator) for p in (self._links, lone)]
            self._links = Pieces.of(both[0].union(both[1]))
        self._layouts: dict[tuple[Direction, bool], Pieces] = {}

    def pagerank(
        self, damping: float = 0.85, iterations: int | None = None, tolerance: float = 1e-9
    ) -> Values:
        """Ranks that sum to 1: after `iterations`, or once they change by under `tolerance`."""
        if not 0 <= damping <= 1 or (damping == 1 and iterations is None):
            raise UsageError(f"damping must be at least 0 and below 1, not {damping!r}")
        until = None
        if iterations is None:
            if not tolerance > 0:
                raise UsageError(f"tolerance must be above 0, not {tolerance!r}")
            # The change shrinks by the damping factor each time, so any more is only rounding.
            iterations = 2 + int(math.log(min(tolerance, 1) / 2, damping) if damping else 0)
            until = partial(_is_below, "change", tolerance)
        supersteps = check_count("iterations", iterations, least=0) + 1
        compute = partial(algorithms.pagerank, damping)
        sums: dict[str, Combiner] = {"change": "sum", "dangling": "sum"}
        return self._pairs(self._run(Program("pagerank", compute, "sum", sums, supersteps, until)))

    def bfs(self, source: Any) -> Values:
        """How many edges each vertex is from `source`; `math.inf` where it cannot be reached."""
        compute = partial(algorithms.distances, self._number_of(source), False)
        return self._pairs(self._run(Program("bfs", compute, "min")).map("", _as_hops))

    def shortest_paths(self, source: Any) -> Values:
        """The least total weight from `source`; `math.inf` where it cannot be reached."""
        if self._numbering.negative:
            refuse(self._numbering.negative, "shortest paths need weights of 0 or more")
        if self._numbering.unclear:
            reason = "it has no key 'weight'; name one so, or use bfs to count edges"
            refuse(self._numbering.unclear, reason)
        compute = partial(algorithms.distances, self._number_of(source), True)
        return self._pairs(self._run(Program("shortest_paths", compute, "min")))

    def connected_components(self) -> Values:
        """The smallest id that each vertex is connected to, whichever way the edges point."""
        until = partial(_is_below, "changed", 1)
        program = Program(
            "connected_components", algorithms.components, "min", {"changed": "sum"}, until=until
        )
        roots = self._run(program, "both").map("", _labels)
        return self._pairs(self._numbering.look_up(roots))

    def label_propagation(self, iterations: int) -> Values:
        """Communities: each vertex takes its neighbours' commonest label; on a tie, the least."""
        program = Program(
            "label_propagation",
            algorithms.label_propagation,
            aggregators={"changed": "sum"},
            max_supersteps=check_count("iterations", iterations, least=0) + 1,
            until=partial(_is_below, "changed", 1),
        )
        return self._pairs(self._numbering.look_up(self._run(program, "both").map("", _labels)))

    def clustering(self) -> Values:
        """The share of the possible edges among each vertex's neighbours that exist."""
        space, layout = self._numbering.spaces[0], self._layout("both")
        return self._pairs(triangles.clustering(space, layout, self.directed))

    def pregel(
        self,
        compute: Callable[..., None],
        initial: Any = None,
        *,
        combiner: Combiner | None = None,
        aggregators: dict[str, Combiner] | None = None,
        max_supersteps: int | None = None,
        until: Callable[[dict[str, Any]], Any] | None = None,
        vectorized: bool = False,
    ) -> Values:
        """Call `compute(vertex, messages)` on each active vertex, in supersteps.

        It ends when all have voted to halt and no message is under way, after `max_supersteps`, or
        when `until(aggregated)` is true. `initial` is the first value, or a function of the id.
        With `vectorized`, `compute(vertices)` and `initial(ids)` take a whole partition as arrays.
        """
        aggregators = dict(aggregators or {})
        for merge in filter(None, [combiner, *aggregators.values()]):
            as_ufunc(merge)
        if not callable(compute):
            raise UsageError(f"pregel takes a function, not {type(compute).__name__}")
        if max_supersteps is not None:
            check_count("max_supersteps", max_supersteps)
        # Captured alone first, for an error that names a variable that cannot be sent.
        self._links.session.capture(compute)
        layer = partial(_compute_all if vectorized else per_vertex.compute_each, compute, initial)
        extras = () if vectorized else (self._target_ids,)
        program = Program("pregel", layer, combiner, aggregators, max_supersteps, until, extras)
        return self._pairs(pregel.run(self._numbering, self._layout("out", repeats=True), program))

    @cached_property
    def _numbering(self) -> Numbering:
        return Numbering(self._links, 1, self._partitions, limits.EDGES_PER_PARTITION)

    @cached_property
    def _target_ids(self) -> Pieces:
        numbers = self._layout("out", repeats=True).map("", per_vertex.target_numbers)
        return self._numbering.look_up(numbers).cache()

    def _layout(self, direction: Direction, *, repeats: bool = False) -> Pieces:
        key = (direction if self.directed else "undirected", repeats)
        if key not in self._layouts:
            self._layouts[key] = lay_out(self._numbering, key[0], repeats=repeats)
        return self._layouts[key]

    def _run(self, program: Program, direction: Direction = "out") -> Pieces:
        return pregel.run(self._numbering, self._layout(direction), program)

    def _pairs(self, values: Pieces) -> Values:
        return values.dataset("vertex values", _pairs, self._numbering.ids[0])

    def _number_of(self, source: Any) -> int:
        numbering = self._numbering
        try:
            hash(source)
        except TypeError as error:
            raise UsageError(f"the source {source!r} cannot be a vertex: {error}") from None
        find = partial(_find, ids.as_ids([source]), numbering.spaces[0].offsets)
        for number in numbering.ids[0].map("", find).collect("find the source"):
            return int(number)
        raise UsageError(f"the source {source!r} is not a vertex of this graph")


def _is_below(name: str, limit: float, aggregated: dict[str, Any]) -> bool:
    return name in aggregated and aggregated[name] < limit


def _compute_all(compute: Callable[[Vertices], None], initial: Any, vertices: Vertices) -> None:
    if vertices.superstep == 0 and callable(initial):
        vertices.values = np.array(initial(vertices.ids))
    elif vertices.superstep == 0 and initial is not None:
        vertices.values = np.full((len(vertices), *np.shape(initial)), initial)
    compute(vertices)


def _find(wanted: Array, offsets: Array, partition: int, names: Source) -> Array:
    slots = ids.Index(names.first()).of(wanted)
    return offsets[partition] + slots[slots >= 0]  # type: ignore[no-any-return]


def _as_hops(partition: int, values: Source) -> Iterator[Array]:
    distances = values.first()
    hops, reached = distances.astype(object), np.isfinite(distances)
    hops[reached] = distances[reached].astype(np.int64)
    yield hops


def _labels(partition: int, values: Source) -> Iterator[Array]:
    """The last column of each partition's values, as vertex numbers."""
    array = values.first()
    yield (array if array.ndim == 1 else array[:, -1]).astype(np.int64)


def _pairs(partition: int, values: Source, names: Source) -> Iterator[Pairs]:
    keys, results = names.first(), values.first()
    for span in slices(len(keys), BATCH):
        yield Pairs(keys[span].tolist(), results[span].tolist())
