"""Edges, divided once by their source and cached there.

A partition holds the out-degree of each of its vertices, and then chunks of edges in the order of
their targets, so that messages to one vertex lie side by side. Sources count from the partition's
first vertex.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, Literal

import numpy as np

from shoal.dataset.pieces import Pieces, Sent, Source
from shoal.graph.arrays import joined, run_starts, slices
from shoal.graph.links import CHUNK, all_weights
from shoal.graph.numbering import Edges, Numbering, Space

# "both" tells an edge from the reverse of another, and "undirected" does not.
Direction = Literal["out", "both", "undirected"]


def lay_out(numbering: Numbering, direction: Direction, *, repeats: bool) -> Pieces:
    """Without `repeats`, only the lightest of the edges from one vertex to another stays."""
    space = numbering.spaces[0]
    (divided,) = numbering.edges.exchange(
        "divide edges", partial(_divide, space, direction), widths=[numbering.partitions]
    )
    return divided.map("sort edges", partial(_sort, space, repeats)).cache()


def chunks_of(layout: Source) -> Iterator[Edges]:
    return islice(layout, 1, None)


def _divide(space: Space, direction: Direction, partition: int, chunks: Source) -> Sent:
    for chunk in chunks:
        ways = [(0, chunk)]
        if direction == "both":
            ways.append((1, chunk.flipped()))
        elif direction == "undirected":
            ways.append((0, chunk.take(chunk.sources != chunk.targets).flipped()))
        for reverse, edges in ways:
            for owner, index in space.divide(edges.sources):
                sources, targets, weights = edges.take(index)
                # One number sorts an edge by target, then by source, then by its way.
                code = targets * space.size_of(owner) + (sources - space.offsets[owner])
                yield 0, owner, (2 * code + reverse, weights)


def _sort(space: Space, repeats: bool, partition: int, divided: Source) -> Iterator[Any]:
    parts = list(divided)
    codes, weights = joined(part[0] for part in parts), None
    if any(part[1] is not None for part in parts):
        order = np.argsort(codes, stable=True)
        codes, weights = codes[order], joined(all_weights(*part) for part in parts)[order]
    else:
        codes.sort()
    if not repeats:
        starts = run_starts(codes)
        codes = codes[starts]
        weights = None if weights is None else np.minimum.reduceat(weights, starts)
    size = space.size_of(partition)
    targets, sources = np.divmod(codes >> 1, max(1, size))
    yield np.bincount(sources, minlength=size)
    narrow = np.int32 if space.count < 1 << 31 else np.int64
    edges = Edges(sources.astype(narrow), targets.astype(narrow), weights)
    yield from map(edges.take, slices(len(codes), CHUNK))
