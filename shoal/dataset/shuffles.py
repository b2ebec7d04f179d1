"""The one shuffle primitive, and the choices that the driver makes around it."""

import random
from collections.abc import Iterator
from functools import partial
from typing import Any

from shoal.dataset import steps
from shoal.dataset.measuring import resized, size_after_measuring
from shoal.dataset.session import Session
from shoal.dataset.stages import Stage, walk
from shoal.errors import UsageError
from shoal.formats.splits import partition_count
from shoal.protocol import limits
from shoal.runtime import ordering
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, pairs
from shoal.runtime.capture import Captured
from shoal.runtime.endings import WriteShuffle
from shoal.runtime.file_scan import ReadFiles
from shoal.runtime.narrow import KeyBy
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import ByFunction, ByHash, ByRange, Partitioner, Whole
from shoal.runtime.sources import ReadCache, ReadShuffle

# Tables and sorts of about this much input stay quick, because they stay near the processor.
PARTITION_SIZE = 16 * limits.MB
_SAMPLES_PER_RANGE = 100
# With fewer, a file that is nearly in order would be divided unevenly.
_EXCERPTS_PER_RANGE = 8


def shuffle(
    operator: Operator, partitioner: Partitioner, name: str, *, reports_sizes: bool = False
) -> ReadShuffle:
    stage = Stage(operator, WriteShuffle(partitioner, reports_sizes), name)
    hashed = isinstance(partitioner, ByHash)
    return ReadShuffle(stage, partitioner.partitions, operator.size, hashed=hashed)


def partitions_for(session: Session, asked: int | None, *inputs: Operator) -> int:
    """As asked; else as an input that is divided by key already; else by the data's size."""
    if asked is not None:
        return asked
    largest = max(inputs, key=lambda operator: (operator.hashed, operator.size))
    if largest.hashed and 4 * largest.size >= sum(operator.size for operator in inputs):
        return largest.partitions
    size = sum(operator.size for operator in inputs)
    if size > session.parallelism * PARTITION_SIZE:
        size = sum(size_after_measuring(session, operator) for operator in inputs)
    # A small input may grow on its way here, so it keeps the parallelism that it has.
    kept = min(session.parallelism, max(operator.partitions for operator in inputs))
    return max(kept, _count_for(session, size))


def _count_for(session: Session, size: int) -> int:
    return min(limits.PARTITIONS, partition_count(size, session.parallelism, PARTITION_SIZE))


def is_divided(operator: Operator, partitions: int) -> bool:
    return operator.hashed and operator.partitions == partitions


def by_key(
    operator: Operator, partitions: int, name: str, place: Captured | None = None
) -> Operator:
    """Each key's pairs in one partition, with no shuffle if they are so already."""
    if place:
        return shuffle(operator, ByFunction(partitions, place), name)
    if is_divided(operator, partitions):
        return operator
    return shuffle(operator, ByHash(partitions), name)


def by_range(session: Session, ascending: bool, asked: int | None, keyed: Operator) -> Operator:
    """Pairs in partitions that follow one another in the order of their keys."""
    partitions = partitions_for(session, asked, keyed)
    if partitions == 1:
        return keyed if keyed.partitions == 1 else shuffle(keyed, Whole(), "sort")
    if any(op.parents and not isinstance(op, KeyBy) for op in walk(keyed)):
        # Sampling reads the input too. Keeping it is cheaper than running user code twice.
        keyed = steps.materialised(keyed, "")
    wanted = -(-_SAMPLES_PER_RANGE * partitions // max(1, keyed.partitions))
    is_stored = isinstance(keyed, ReadCache)
    sampling = partial(_sample_keys, wanted, is_stored)
    sampled = _excerpts(session, keyed, partitions) or keyed
    parts = session.summarise(sampled, sampling, "sample keys", advisory=True)
    if is_stored:
        # Sampling has read all of it, so its size is known at no cost.
        keyed = resized(keyed, sum(size for size, _ in parts))
        if asked is None and keyed.size > 2 * partitions * PARTITION_SIZE:
            partitions = _count_for(session, keyed.size)
    samples = [sample for _, some in parts for sample in some]
    bounds = session.capture(_bounds(samples, partitions))
    return shuffle(keyed, ByRange(partitions, bounds, ascending), "sort")


def _excerpts(session: Session, keyed: Operator, partitions: int) -> Operator | None:
    """Enough of the pairs to show how their keys are spread, if that is quicker than all."""
    if not (isinstance(keyed, KeyBy) and isinstance(files := keyed.parents[0], ReadFiles)):
        return None
    # Each excerpt with a bad record would read the file up to there, to number its line.
    if session.client.briefing.options.max_bad_records:
        return None
    if not (excerpts := files.excerpts(_EXCERPTS_PER_RANGE * partitions)):
        return None
    sampled = KeyBy(keyed.id, keyed.name, excerpts, keyed.function)
    sampled.sees_all = False
    return sampled


def _sample_keys(
    wanted: int, is_stored: bool, attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    """One record: the bytes of a stored partition, and keys with the numbers they stand for.

    Those are between `wanted` and twice as many, or more if the bytes call for more ranges.
    """
    sample: list[Any] = []
    stride, size = 1, 0
    for batch in map(pairs, batches):
        if is_stored:
            size = attempt.metrics.bytes_local + attempt.metrics.bytes_remote
            wanted = max(wanted, _SAMPLES_PER_RANGE * size // PARTITION_SIZE)
        sample += batch.keys[random.randrange(stride) :: stride]
        while len(sample) > 2 * wanted:
            sample, stride = sample[::2], 2 * stride
    yield [(size, [(key, stride) for key in sample if not ordering.is_missing(key)])]


def _bounds(samples: list[tuple[Any, int]], partitions: int) -> list[Any]:
    try:
        order = ordering.argsort([key for key, _ in samples], ascending=True)
    except TypeError as error:
        raise UsageError(str(error)) from None
    total = sum(weight for _, weight in samples)
    bounds: list[Any] = []
    passed = 0
    for key, weight in map(samples.__getitem__, order):
        passed += weight
        if len(bounds) < partitions - 1 and passed * partitions >= (len(bounds) + 1) * total:
            bounds.append(key)
    return bounds
