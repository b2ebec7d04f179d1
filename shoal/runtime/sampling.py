"""Random choices of records, which depend on the seed and the partition but not on batches."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, batched, records, rows


def _generator(seed: list[int], partition: int) -> np.random.Generator:
    return np.random.default_rng([*seed, partition])


def between(
    low: float,
    high: float,
    seed: list[int],
    attempt: Attempt,
    partition: int,
    batches: Iterator[Batch],
) -> Iterator[Batch]:
    """The records whose draw, from 0 to 1, falls in this range."""
    generator = _generator(seed, partition)
    for batch in map(rows, batches):
        draws = generator.random(len(batch))
        yield [batch[index] for index in np.flatnonzero((low <= draws) & (draws < high)).tolist()]


def with_replacement(
    fraction: float, seed: list[int], attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    generator = _generator(seed, partition)
    for batch in map(rows, batches):
        copies = generator.poisson(fraction, len(batch))
        yield from batched(map(batch.__getitem__, np.arange(len(batch)).repeat(copies).tolist()))


def lowest_draws(
    n: int, seed: list[int], attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    """One record: the partition's length, and its `n` records with the lowest draws."""
    generator = _generator(seed, partition)
    kept: list[tuple[float, Any]] = []
    length, bar = 0, 1.0
    for batch in map(rows, batches):
        length += len(batch)
        draws = generator.random(len(batch))
        kept += [(float(draws[i]), batch[i]) for i in np.flatnonzero(draws < bar).tolist()]
        if len(kept) > 2 * n:
            kept = _lowest(n, kept)
            bar = kept[-1][0]
    yield [(length, _lowest(n, kept))]


def _lowest(n: int, drawn: list[tuple[float, Any]]) -> list[tuple[float, Any]]:
    return sorted(drawn, key=lambda pair: pair[0])[:n]


def merge_draws(n: int, batches: Iterator[Batch]) -> list[Any]:
    """What `lowest_draws` would give for these partitions together."""
    parts = list(records(batches))
    total = sum(length for length, _ in parts)
    return [(total, _lowest(n, [pair for _, kept in parts for pair in kept]))]


def sample_of(
    n: int, replace: bool, seed: list[int], partitions: int, merged: list[Any]
) -> list[Any]:
    """A sample of `n` in random order, from what `merge_draws` gave for all the partitions."""
    total, lowest = merged[0] if merged else (0, [])
    shuffled = [record for _, record in lowest]
    if not (replace and total):
        return shuffled
    # Draws with replacement hit at most `n` places, and which records are there is a matter of
    # chance too, so the shuffled ones can stand for them.
    places = _generator(seed, partitions).integers(total, size=n)
    return [shuffled[index] for index in np.unique(places, return_inverse=True)[1].tolist()]
