"""K-means by Lloyd's algorithm, from centres that are chosen on a weighted sample."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shoal.dataset import Dataset, rounds
from shoal.dataset.rounds import check_count
from shoal.errors import InputError, UsageError
from shoal.graph.arrays import Array, joined, slices
from shoal.ml import randomness
from shoal.ml.model import Model, check_number
from shoal.ml.records import Block
from shoal.ml.table import Table
from shoal.ml.vectors import Matrix, dense, is_sparse, squared_norms, stacked, sums_by

_SAMPLE = 2048
_SAMPLE_PER_CLUSTER = 32
_SAMPLE_ROUNDS = 30
_CELLS = 1 << 18


@dataclass(eq=False)
class KMeans(Model):
    """`init` is "k-means++", tried `n_init` times on a sample, or the first centres themselves."""

    n_clusters: int = 8
    init: Any = "k-means++"
    n_init: int = 10
    max_iter: int = 300
    tol: float = 1e-4
    random_state: int | None = None

    def __post_init__(self) -> None:
        for name in ("n_clusters", "n_init", "max_iter"):
            check_count(name, getattr(self, name))
        check_number("tol", self.tol)
        if isinstance(self.init, str) and self.init != "k-means++":
            raise UsageError(f"init is 'k-means++' or an array of centres, not {self.init!r}")

    def _fit(self, data: Dataset[Any]) -> None:
        table = Table(data)
        if table.count < self.n_clusters:
            raise InputError(f"{table.count} records cannot make {self.n_clusters} clusters")
        centres, enough = self._first_centres(table), self.tol * table.variance.mean()
        for number in range(1, self.max_iter + 1):
            with rounds.in_round(table.session, number):
                totals = table.sum("k-means", partial(_totals, centres))
                moved = _means(centres, *totals)
                if empty := np.flatnonzero(totals[1] == 0).tolist():
                    # They start again from the records that are farthest from any centre.
                    far = _sample(table, len(empty), partial(_farthest, moved))
                    moved[empty] = dense(far.features)
                shift, centres = ((moved - centres) ** 2).sum(), moved
                rounds.plot(table.session, number, {"shift": shift})
            if shift <= enough:
                break
        self.inertia_ = float(table.sum("inertia", partial(_inertia, centres))[0])
        self.cluster_centers_, self.n_iter_, self.n_features_in_ = centres, number, table.width

    def predict(self, data: Any) -> Any:
        """The number of the nearest centre to each vector."""
        return self._apply(data, partial(_nearest, self.cluster_centers_), "prediction")

    def fit_predict(self, data: Dataset[Any]) -> Any:
        return self.fit(data).predict(data)

    def _first_centres(self, table: Table) -> Array:
        if not isinstance(self.init, str):
            centres = np.array(self.init, float)
            if centres.shape != (self.n_clusters, table.width) or not np.isfinite(centres).all():
                raise UsageError(f"init must be {self.n_clusters} vectors of {table.width} numbers")
            return centres
        random = randomness.generator(table.session, self.random_state)
        size = max(_SAMPLE, _SAMPLE_PER_CLUSTER * self.n_clusters)
        seeds = random.integers(1 << 63, size=2).tolist()
        sample = _sample(table, size, partial(_by_chance, seeds[0], None, 1.0))
        weights = np.ones(len(sample.odds))
        if table.count > size:
            # A second draw favours what the first explains badly, such as a small, far cluster.
            rough = _spread(sample.features, weights, self.n_clusters, random)
            usual = _gaps(rough, sample.features).mean() or 1e-300
            sample = _sample(table, size, partial(_by_chance, seeds[1], rough, usual))
            weights = np.maximum(1, sample.priorities.min() / sample.odds)
        tries = [
            _cluster(sample.features, weights, self.n_clusters, random) for _ in range(self.n_init)
        ]
        costs = np.array([weights @ _gaps(centres, sample.features) for centres in tries])
        # Rounding must not choose between tries that found the same clusters.
        return tries[np.argmax(costs <= costs.min() * (1 + 1e-9))]


def _nearest(centres: Array, features: Matrix) -> Array:
    # Measured from the centres' own middle, so that a large offset in the data costs no accuracy.
    middle = centres.mean(0)
    arms = centres - middle
    bias, nearest = arms @ middle + squared_norms(arms) / 2, []
    for span in slices(features.shape[0], _CELLS // len(centres)):
        scores = features[span] @ arms.T
        scores -= bias
        nearest.append(scores.argmax(1))
    return joined(nearest)


def _gaps(centres: Array, features: Matrix) -> Array:
    """The squared distance from each row to its nearest centre."""
    labels = _nearest(centres, features)
    if not is_sparse(features):
        return squared_norms(features - centres[labels])
    rows = np.repeat(np.arange(len(labels)), np.diff(features.indptr))
    terms = features.data * (features.data - 2 * centres[labels[rows], features.indices])
    return np.maximum(np.bincount(rows, terms, len(labels)) + squared_norms(centres)[labels], 0)


def _totals(centres: Array, block: Block, weights: Array | None = None) -> tuple[Array, Array]:
    labels, count = _nearest(centres, block.features), len(centres)
    return sums_by(labels, count, block.features, weights), np.bincount(labels, weights, count)


def _means(centres: Array, sums: Array, counts: Array) -> Array:
    return np.divide(sums, counts[:, None], out=centres.copy(), where=counts[:, None] > 0)


def _inertia(centres: Array, block: Block) -> tuple[float]:
    return (_gaps(centres, block.features).sum(),)


def _spread(features: Matrix, weights: Array, count: int, random: np.random.Generator) -> Array:
    """Greedy k-means++: each centre is the best of a few rows drawn by squared distance."""
    centred = features if is_sparse(features) else features - features.mean(0)
    norms, gaps, chosen = squared_norms(centred), np.full(len(weights), np.inf), []
    for number in range(count):
        odds = (weights * gaps if number else weights).cumsum()
        drawn = odds.searchsorted(random.random(2 + int(math.log(count))) * odds[-1])
        products = dense(centred[drawn] @ centred.T)
        offers = np.clip(norms + norms[drawn, None] - 2 * products, 0, gaps)
        best = (offers @ weights).argmin()
        gaps = offers[best]
        chosen.append(drawn[best])
    return dense(features[chosen])


def _cluster(features: Matrix, weights: Array, count: int, random: np.random.Generator) -> Array:
    centres, block = _spread(features, weights, count, random), Block(features, np.empty(0))
    for _ in range(_SAMPLE_ROUNDS):
        before, centres = centres, _means(centres, *_totals(centres, block, weights))
        if np.array_equal(before, centres):
            break
    return centres


class _Sample(NamedTuple):
    priorities: Array
    odds: Array
    features: Matrix

    def take(self, index: Array) -> "_Sample":
        return _Sample(*(part[index] for part in self))


def _by_chance(seed: int, centres: Array | None, usual: float, block: Block) -> _Sample:
    odds = np.full(len(block), usual)
    if centres is not None:
        odds += _gaps(centres, block.features)
    return _Sample(odds / randomness.uniform(seed, block.first, len(block)), odds, block.features)


def _farthest(centres: Array, block: Block) -> _Sample:
    gaps = _gaps(centres, block.features)
    return _Sample(gaps, gaps, block.features)


def _sample(table: Table, size: int, draw: Any) -> _Sample:
    """The rows of highest priority, in the order of the table."""
    return _best(size, table.fold("sample", draw, partial(_merge, size)))


def _merge(size: int, left: _Sample, right: _Sample) -> _Sample:
    if len(left.odds) >= size:
        right = right.take(np.flatnonzero(right.priorities > left.priorities.min()))
    priorities, odds, features = zip(left, right, strict=True)
    return _best(size, _Sample(joined(priorities), joined(odds), stacked(list(features))))


def _best(size: int, sample: _Sample) -> _Sample:
    return sample.take(np.sort(np.argsort(-sample.priorities, stable=True)[:size]))
