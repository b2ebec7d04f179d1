"""Alternating least squares on the cluster.

Ratings are kept twice, divided by user and by item. In each half of a round one side solves for
its factors, and sends each only to those partitions of the other side that have a rating for it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from shoal.dataset import rounds
from shoal.dataset.pieces import DRIVER, Sent, Source
from shoal.graph.arrays import Array, joined, run_starts, slices, spans
from shoal.graph.ids import distinct
from shoal.graph.numbering import Edges, Numbering, Space
from shoal.ml import randomness

_USERS, _ITEMS = range(2)
_FACTORS, _MAIL = range(2)
_CELLS = 1 << 17


@dataclass(frozen=True)
class Factorised:
    factors: list[Array]
    rmse: float
    rounds: int


def factorise(
    numbering: Numbering, rank: int, alpha: float, max_iter: int, tol: float, seed: int
) -> Factorised:
    spaces, two = numbering.spaces, [numbering.partitions] * 2
    session = numbering.edges.session
    divided = numbering.edges.exchange("divide ratings", partial(_divide, spaces), widths=two)
    ratings = [side.map("sort ratings", _arrange).cache() for side in divided]
    routes = ratings[0].exchange("routes", partial(_route, spaces), ratings[1], widths=two)
    factors = [routes[_ITEMS].map("", partial(_start, spaces[_ITEMS], rank, seed))] * 2
    rmse = math.inf
    for number in range(1, max_iter + 1):
        with rounds.in_round(session, number):
            before = list(factors)
            if number % rounds.CHECKPOINT_EVERY == 1:
                items = factors[_ITEMS] if number == 1 else factors[_ITEMS].checkpoint()
                (mail,) = items.exchange("send factors", _resend, routes[_ITEMS], widths=two[:1])
            for side in (_USERS, _ITEMS):
                solve = partial(_solve, spaces[side], rank, alpha)
                factors[side], mail = ratings[side].exchange(
                    "least squares", solve, mail, routes[side], widths=two
                )
            squares, count = np.sum(mail.reports("ALS"), axis=0)
            for stale in before:
                stale.evict()
            last, rmse = rmse, math.sqrt(max(squares, 0) / count)
            rounds.plot(session, number, {"rmse": rmse})
        if abs(last - rmse) < tol * rmse:
            break
    return Factorised([joined(side.collect("factors")) for side in factors], rmse, number)


def _divide(spaces: list[Space], partition: int, chunks: Source) -> Sent:
    for chunk in chunks:
        for side, edges in enumerate([chunk, chunk.flipped()]):
            for owner, index in spaces[side].divide(edges.sources):
                sources, targets, weights = edges.take(index)
                slots = (sources - spaces[side].offsets[owner]).astype(np.int32)
                yield side, owner, Edges(slots, targets, weights)


def _arrange(partition: int, divided: Source) -> Iterator[Any]:
    """The other side's numbers that are needed here; then rows with equally many ratings."""
    slots, targets, values = Edges.concatenate(list(divided))
    needed, columns = distinct(targets)
    yield needed
    if values is None:
        return
    counts = np.bincount(slots)
    rows = np.argsort(counts, stable=True)
    places = np.empty_like(rows)
    places[rows] = np.arange(len(rows))
    # Sorting these numbers is several times as quick as a stable sort of the ratings.
    order = np.sort(places[slots] * len(slots) + np.arange(len(slots))) % len(slots)
    starts = [0, *counts[rows].cumsum().tolist()]
    for _, span in spans([*run_starts(counts[rows]).tolist(), len(rows)]):
        index = order[starts[span.start] : starts[span.stop]].reshape(len(rows[span]), -1)
        yield rows[span], columns[index], values[index]


def _route(spaces: list[Space], partition: int, *ratings: Source) -> Sent:
    for side, others in enumerate(reversed(ratings)):
        needed = others.first()
        for owner, span in spaces[side].divide_sorted(needed):
            yield side, owner, (partition, needed[span] - spaces[side].offsets[owner])


def _start(space: Space, rank: int, seed: int, partition: int, routes: Source) -> Iterator[Array]:
    first, size = int(space.offsets[partition]), space.size_of(partition)
    factors = randomness.uniform(seed, first * rank, size * rank).reshape(size, rank) - 0.5
    # Most of a matrix of ratings is its common level, so one factor starts from that.
    factors[:, 0] += 1
    yield factors


def _resend(partition: int, factors: Source, routes: Source) -> Sent:
    own = factors.first()
    return ((0, asker, own[slots]) for asker, slots in routes)


def _solve(
    space: Space,
    rank: int,
    alpha: float,
    partition: int,
    ratings: Source,
    mail: Source,
    routes: Source,
) -> Sent:
    # Mail comes in the order of its senders, which is the order of the numbers that are needed.
    others = joined([np.empty((0, rank)), *mail])
    own, squares, count = np.empty((space.size_of(partition), rank)), 0.0, 0
    for rows, columns, values in islice(ratings, 1, None):
        degree = values.shape[1]
        for span in slices(len(rows), _CELLS // (rank * max(rank, degree))):
            known, given = others.take(columns[span], axis=0), values[span]
            gram, moments = known.mT @ known, given[:, None, :] @ known
            gram.reshape(len(gram), -1)[:, :: rank + 1] += alpha * degree
            own[rows[span]] = solved = np.linalg.solve(gram, moments.mT)[:, :, 0]
            # The normal equations give the squared error without another look at the ratings.
            explained = np.vdot(solved, moments[:, 0] + alpha * degree * solved)
            squares += np.vdot(given, given) - explained
        count += values.size
    yield _FACTORS, partition, own
    yield from ((_MAIL, asker, own[slots]) for asker, slots in routes)
    yield DRIVER, 0, (squares, count)
