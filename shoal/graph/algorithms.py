"""Vectorised `compute` functions for the algorithms of LDBC Graphalytics."""

import numpy as np

from shoal.graph.arrays import joined, run_starts
from shoal.graph.ids import distinct
from shoal.graph.vertices import Vertices


def pagerank(damping: float, vertices: Vertices) -> None:
    count, degrees = vertices.vertex_count, vertices.out_degrees
    if vertices.superstep == 0:
        ranks = np.full(len(vertices), 1 / count)
    else:
        spread = vertices.aggregated.get("dangling", 0.0) / count
        ranks = (1 - damping) / count + damping * (vertices.messages(0.0) + spread)
        vertices.aggregate("change", np.abs(ranks - vertices.values))
    vertices.values = ranks
    vertices.aggregate("dangling", ranks[degrees == 0])
    vertices.send_to_neighbors(ranks / np.maximum(degrees, 1))


def distances(source: int, weighted: bool, vertices: Vertices) -> None:
    if vertices.superstep == 0:
        vertices.values = np.full(len(vertices), np.inf)
        offered = np.where(vertices.numbers == source, 0.0, np.inf)
    else:
        offered = vertices.messages(np.inf)
    closer = offered < vertices.values
    vertices.values = np.minimum(vertices.values, offered)
    if weighted:
        vertices.send_to_neighbors(offered, closer, along=np.add)
    else:
        vertices.send_to_neighbors(offered + 1, closer)
    vertices.vote_to_halt()


def components(vertices: Vertices) -> None:
    """Hooking and shortcutting (FastSV, by Zhang, Azad and Hu), in cycles of four supersteps.

    Passing labels from neighbour to neighbour would take as many supersteps as the longest path
    has edges. Here each vertex points at a smaller one, and the pointers' paths halve each cycle.
    """
    phase = vertices.superstep % 4
    if vertices.superstep == 0:
        vertices.values = np.column_stack([vertices.numbers, vertices.numbers])
    parents, grandparents = vertices.values.T
    if phase == 0:
        if vertices.superstep:
            # Answers come in the order of their senders, which is the order of the parents.
            answers = joined(messages for _, messages in vertices.inbox())[distinct(parents)[1]]
            vertices.aggregate("changed", (answers != grandparents).sum())
            grandparents[:] = answers
        vertices.send_to_neighbors(grandparents)
    elif phase == 1:
        least = np.minimum(vertices.messages(vertices.vertex_count), grandparents)
        hooks = least < grandparents
        vertices.send_to_numbers(parents[hooks], least[hooks])
        np.minimum(parents, least, out=parents)
    elif phase == 2:
        np.minimum(parents, vertices.messages(vertices.vertex_count), out=parents)
        vertices.combiner = None
        # A partition asks once for each parent, so that a large component's root is not swamped.
        vertices.send_to_numbers(distinct(parents)[0], vertices.numbers[0])
    else:
        vertices.combiner = None
        for slots, askers in vertices.inbox():
            vertices.send_to_numbers(askers, parents[slots])


def label_propagation(vertices: Vertices) -> None:
    count = vertices.vertex_count
    if vertices.superstep == 0:
        vertices.values = vertices.numbers
    else:
        codes = joined(slots * np.int64(count) + labels for slots, labels in vertices.inbox())
        codes, times = np.unique(codes, return_counts=True)
        slots, labels = np.divmod(codes, count)
        starts = run_starts(slots)
        # The commonest label has the highest score, and of equally common ones the smallest.
        chosen = -np.maximum.reduceat(times * count - labels, starts) % count
        vertices.aggregate("changed", (vertices.values[slots[starts]] != chosen).sum())
        vertices.values[slots[starts]] = chosen
    vertices.send_to_neighbors(vertices.values)
