"""The exact nearest rows of one block to the rows of another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shoal.graph.arrays import Array, joined, slices
from shoal.ml.records import Block
from shoal.ml.vectors import Matrix, csr, dense, is_sparse, scale_rows, squared_norms

METRICS = ("euclidean", "cosine", "hamming")

_CELLS = 1 << 18


@dataclass
class Nearest:
    """For each query, the distances and ids of its best items so far, nearest first."""

    distances: Array
    ids: Array

    @classmethod
    def none(cls, queries: int, count: int) -> "Nearest":
        return cls(np.full((queries, count), np.inf), np.empty((queries, count), object))

    def offer(self, queries: Array, distances: Array, ids: Array) -> None:
        """Of equally near items, the one that was offered first stays ahead."""
        count = self.distances.shape[1]
        better = distances < self.distances[queries, -1]
        touched = np.unique(queries[better])
        queries = joined([np.repeat(touched, count), queries[better]])
        distances = joined([self.distances[touched].ravel(), distances[better]])
        order = np.lexsort((distances, queries))
        kept = order[np.searchsorted(queries[order], touched)[:, None] + np.arange(count)]
        self.distances[touched] = distances[kept]
        self.ids[touched] = joined([self.ids[touched].ravel(), ids[better]])[kept]


def search(metric: str, queries: Matrix, items: Block, nearest: Nearest) -> None:
    """Matrix products rule most items out; the rest are measured by their differences."""
    features, count = items.features, nearest.distances.shape[1]
    if is_sparse(queries) or is_sparse(features):
        queries, features = csr(queries), csr(features)
    if metric == "cosine":
        queries, features = (scale_rows(m, np.sqrt(squared_norms(m))) for m in (queries, features))
    found = []
    for span, rough, lift, slack in _estimates(metric, queries, features):
        limit = nearest.distances[span, -1]
        limit = {"euclidean": limit**2, "cosine": 2 * limit, "hamming": limit}[metric] - lift
        if len(items) >= count and np.isinf(limit).any():
            limit = np.minimum(limit, np.partition(rough, count - 1)[:, count - 1])
        near = np.flatnonzero(rough <= (limit + slack)[:, None])
        rows, columns = np.divmod(near, len(items))
        found.append((rows + span.start, columns, rough.ravel()[near]))
    rows, columns, distances = map(joined, zip(*found, strict=True))
    if metric != "hamming":
        for span in slices(len(rows), 4096 if is_sparse(features) else _CELLS // features.shape[1]):
            distances[span] = _exact(metric, queries[rows[span]], features[columns[span]])
    nearest.offer(rows, distances, items.beside[columns].astype(object))


def _estimates(
    metric: str, queries: Matrix, items: Matrix
) -> Iterator[tuple[slice, Array, Array | float, Array | float]]:
    """For runs of queries: squared distances, less each query's lift, good to within a slack."""
    runs = slices(queries.shape[0], _CELLS // items.shape[0])
    if metric == "hamming":
        yield from ((span, _differences(queries[span], items), 0, 0) for span in runs)
        return
    if metric == "cosine":
        # Rows have length 1. Taking it so for a row of zeros too puts that at distance 1 from all.
        lifts, norms = np.ones(queries.shape[0]), np.ones(items.shape[0])
    else:
        if not is_sparse(items):
            queries, items = queries - items[0], items - items[0]
        lifts, norms = squared_norms(queries), squared_norms(items)
    slack = 8 * (items.shape[1] + 4) * np.finfo(float).eps * (lifts + norms.max())
    across = csr(-2 * items.T) if is_sparse(items) else -2 * items.T
    for span in runs:
        rough = dense(queries[span] @ across)
        rough += norms
        yield span, rough, lifts[span], slack[span]


def _exact(metric: str, left: Matrix, right: Matrix) -> Array:
    squares = squared_norms(left - right)
    if metric == "euclidean":
        return np.sqrt(squares)
    return np.where(squared_norms(left) * squared_norms(right) == 0, 1, squares / 2)


def _differences(queries: Matrix, items: Matrix) -> Array:
    """The share of features that differ."""
    from scipy.spatial.distance import cdist

    width = items.shape[1]
    if not is_sparse(items):
        return cdist(queries, items, "hamming")  # type: ignore[no-any-return]
    counts = np.zeros((queries.shape[0], items.shape[0]))
    used = np.union1d(queries.indices, items.indices)
    for span in slices(len(used), 256):
        left, right = dense(queries[:, used[span]]), dense(items[:, used[span]])
        counts += np.rint(cdist(left, right, "hamming") * left.shape[1])
    return counts / width  # type: ignore[no-any-return]
