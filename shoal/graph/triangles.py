"""Local clustering coefficients, from finding each triangle once.

Each pair of neighbours becomes one arc, from the vertex with fewer neighbours to the one with more.
No vertex then has many arcs, not even a hub. A vertex's arcs go once to each partition that they
point into, where the third side of each triangle is. This streams its output as it reads its input,
so it uses the exchanges under Pregel directly.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from shoal.dataset.pieces import Pieces, Sent, Source
from shoal.graph.arrays import Array, find, joined, ranges, run_starts, spans
from shoal.graph.layout import chunks_of
from shoal.graph.links import CHUNK
from shoal.graph.numbering import Edges, Space


def clustering(space: Space, layout: Pieces, directed: bool) -> Pieces:
    """`layout` has each edge at both of its ends."""
    two = [layout.partitions] * 2
    degrees, greetings = layout.exchange("degrees", partial(_greet, space, directed), widths=two)
    own, others = degrees.exchange("arcs", partial(_orient, space), greetings, widths=two)
    (credits,) = own.exchange("triangles", partial(_close, space), others, widths=two[:1])
    return degrees.map("clustering", _coefficients, credits)


def _greet(space: Space, directed: bool, partition: int, layout: Source) -> Sent:
    """Tell each neighbour one's degree. A weight counts the directed edges between the two."""
    first, size = space.offsets[partition], space.size_of(partition)
    edges = Edges.concatenate(list(chunks_of(layout)))
    edges = edges.take(edges.sources + first != edges.targets)
    starts = run_starts(edges.targets * np.int64(size) + edges.sources)
    ways = np.diff(starts, append=len(edges.sources)) if directed else np.full(len(starts), 2)
    sources, targets, _ = edges.take(starts)
    degrees = np.bincount(sources, minlength=size)
    yield 0, partition, degrees
    for owner, span in space.divide_sorted(targets):
        arcs = Edges(targets[span], sources[span] + first, ways[span].astype(np.int8))
        yield 1, owner, (arcs, degrees[sources[span]])


def _orient(space: Space, partition: int, degrees: Source, greetings: Source) -> Sent:
    own_degrees, first, kept = degrees.first(), space.offsets[partition], []
    for arcs, theirs in greetings:
        ours = own_degrees[arcs.sources - first]
        kept.append(arcs.take((ours < theirs) | ((ours == theirs) & (arcs.sources < arcs.targets))))
    arcs = Edges.concatenate(kept)
    arcs = arcs.take(np.lexsort((arcs.targets, arcs.sources)))
    yield 0, partition, arcs
    lengths = np.bincount(arcs.sources - first, minlength=len(own_degrees))
    starts = lengths.cumsum() - lengths
    for owner, index in space.divide(arcs.targets):
        slots = np.unique(arcs.sources[index] - first)
        slots = slots[lengths[slots] > 1]
        if len(slots):
            yield 1, owner, arcs.take(ranges(starts[slots], lengths[slots]))


def _close(space: Space, partition: int, own: Source, others: Source) -> Sent:
    """For arcs u→v and v→w with v here, look for u→w. Each corner gets its opposite side."""
    first, size, here = space.offsets[partition], space.size_of(partition), own.first()
    lengths = np.bincount(here.sources - first, minlength=size)
    starts = lengths.cumsum() - lengths
    for arcs in others:
        rows = np.unique(arcs.sources, return_inverse=True)[1] * space.count
        codes = rows + arcs.targets
        inward = np.flatnonzero((first <= arcs.targets) & (arcs.targets < first + size))
        passed = lengths[arcs.targets[inward] - first].cumsum()
        # What each arc earns for its source and for its target.
        for_source, for_target = np.zeros((2, len(codes)), np.int64)
        for _, span in spans([*run_starts(passed // CHUNK).tolist(), len(inward)]):
            slots = arcs.targets[inward[span]] - first
            uv, vw = np.repeat(inward[span], lengths[slots]), ranges(starts[slots], lengths[slots])
            uw, closed = find(codes, rows[uv] + here.targets[vw])
            uv, vw, uw = uv[closed], vw[closed], uw[closed]
            np.add.at(for_source, uv, here.weights[vw].astype(np.int64))
            np.add.at(for_target, uv, arcs.weights[uw].astype(np.int64))
            np.add.at(for_target, uw, arcs.weights[uv].astype(np.int64))
        earned, corners = joined([for_source, for_target]), joined([arcs.sources, arcs.targets])
        corners, places = np.unique(corners[earned > 0], return_inverse=True)
        totals = np.bincount(places, earned[earned > 0])
        for owner, span in space.divide_sorted(corners):
            yield 0, owner, (corners[span] - space.offsets[owner], totals[span])


def _coefficients(partition: int, degrees: Source, credits: Source) -> Iterator[Array]:
    own = degrees.first()
    totals = np.zeros(len(own))
    for slots, earned in credits:
        totals[slots] += earned
    yield totals / np.maximum(own * (own - 1), 1)
