"""Exact statistics of each feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shoal.dataset import Dataset
from shoal.dataset.pieces import Source
from shoal.errors import UsageError
from shoal.graph.arrays import Array
from shoal.ml.records import Block
from shoal.ml.table import Table
from shoal.ml.vectors import dense, is_sparse
from shoal.protocol import limits

_PROBES = 63
_RUN_CELLS = 1 << 21
_SIGN = np.uint64(1 << 63)


@dataclass(frozen=True)
class Summary:
    """`var` and `std` divide by the count, as NumPy's do."""

    count: int
    mean: Array
    var: Array
    std: Array
    min: Array
    max: Array
    nonzero: Array


def summary(data: Dataset[Any]) -> Summary:
    """The count, and each feature's mean, variance, extremes and count of values other than 0."""
    table = Table(data)
    extremes = table.fold("extremes", _extremes, _merge_extremes)
    return Summary(table.count, table.mean, table.variance, np.sqrt(table.variance), *extremes)


def correlation(data: Dataset[Any]) -> Array:
    """Pearson's correlation of each two features; NaN where one of them is constant."""
    table = _narrow_table(data, "correlation")
    (products,) = table.sum("correlation", partial(_products, table.mean))
    lengths = np.where(table.varies, np.sqrt(products.diagonal()), np.nan)
    return np.clip(products / np.outer(lengths, lengths), -1, 1)  # type: ignore[no-any-return]


def quantiles(data: Dataset[Any], q: float | Sequence[float] | Array) -> Array:
    """What `numpy.quantile(vectors, q, axis=0)` gives, without gathering the vectors.

    Floats are in the same order as certain 64-bit numbers. Each pass counts the values up to
    63 probes among those, and so finds six more bits of every value that is wanted.
    """
    shares = np.asarray(q, float)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise UsageError(f"quantiles are from 0 to 1, not {q!r}")
    table = _narrow_table(data, "quantiles")
    places = shares.ravel() * (table.count - 1)
    ranks, which = np.unique([np.floor(places), np.ceil(places)], return_inverse=True)
    extremes = table.fold("extremes", _extremes, _merge_extremes)
    low, high = (np.repeat(_to_bits(end)[:, None], len(ranks), 1) for end in extremes[:2])
    runs = table.blocks.map("sort features", _sorted_runs).cache()
    while (low < high).any():
        steps = ((high - low) // np.uint64(_PROBES + 1) + np.uint64(1))[..., None]
        offsets = np.arange(1, _PROBES + 1, dtype=np.uint64) * steps - np.uint64(1)
        probes = np.minimum(low[..., None] + offsets, high[..., None])
        counts = sum(runs.map("", partial(_count_up_to, _from_bits(probes))).collect("quantiles"))
        reached = counts > ranks[:, None]
        low = np.where(reached, low[..., None], probes + np.uint64(1)).max(2)
        high = np.where(reached, probes, high[..., None]).min(2)
    below, above = _from_bits(low).T[which.reshape(2, -1)] + 0.0
    between = below + (above - below) * (places % 1)[:, None]
    return between.reshape(*shares.shape, table.width)  # type: ignore[no-any-return]


def _narrow_table(data: Dataset[Any], what: str) -> Table:
    table = Table(data)
    if table.width > limits.DENSE_FEATURES:
        raise UsageError(
            f"{what} takes at most {limits.DENSE_FEATURES:,} features, not {table.width:,}"
        )
    return table


def _extremes(block: Block) -> tuple[Array, ...]:
    matrix = block.features
    return dense(matrix.min(0)).ravel(), dense(matrix.max(0)).ravel(), (matrix != 0).sum(0)


def _merge_extremes(left: tuple[Array, ...], right: tuple[Array, ...]) -> tuple[Array, ...]:
    return np.minimum(left[0], right[0]), np.maximum(left[1], right[1]), left[2] + right[2]


def _products(mean: Array, block: Block) -> tuple[Array]:
    centred = dense(block.features) - mean
    return (centred.T @ centred,)


def _sorted_runs(partition: int, blocks: Source) -> Iterator[Array]:
    pending: list[Array] = []
    for block in blocks:
        pending.append(dense(block.features).T)
        if is_sparse(block.features) or sum(part.size for part in pending) >= _RUN_CELLS:
            yield np.sort(np.ascontiguousarray(np.hstack(pending)))
            pending = []
    if pending:
        yield np.sort(np.ascontiguousarray(np.hstack(pending)))


def _count_up_to(probes: Array, partition: int, runs: Source) -> Iterator[Array]:
    counts = np.zeros(probes.shape, np.int64)
    for run in runs:
        for feature, values in enumerate(run):
            counts[feature] += values.searchsorted(probes[feature], "right")
    yield counts


def _to_bits(values: Array) -> Array:
    bits = values.view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _from_bits(bits: Array) -> Array:
    return np.where(bits & _SIGN, bits ^ _SIGN, ~bits).view(float)
