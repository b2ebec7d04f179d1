"""A dataset of vectors as cached blocks, and passes over them that return something small."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np

from shoal.dataset import Dataset
from shoal.dataset.pieces import Pieces, Source
from shoal.errors import InputError
from shoal.graph.arrays import Array, objects
from shoal.graph.ids import order_key
from shoal.ml.records import Beside, Block, read_blocks, same_width
from shoal.ml.vectors import csr, is_sparse
from shoal.protocol import limits

T = TypeVar("T")


@dataclass
class _Survey:
    count: int = 0
    sparse: bool = False
    # The first record of each width.
    widths: dict[int, Any] = field(default_factory=dict)
    classes: set[Any] = field(default_factory=set)


class Table:
    """Results are merged in the order of the rows, so the same data gives the same bits."""

    def __init__(
        self, data: Dataset[Any], beside: Beside | None = None, width: int | None = None
    ) -> None:
        """`width` is how many features a fitted model takes; without it, there must be records."""
        self._cached = Pieces.of(data).map("read vectors", partial(_read, beside)).cache()
        self.session = self._cached.session
        surveys = self._cached.map("", partial(_survey, beside)).collect("read vectors")
        *self._firsts, self.count = accumulate((survey.count for survey in surveys), initial=0)
        self.sparse = any(survey.sparse for survey in surveys)
        width = same_width((entry for survey in surveys for entry in survey.widths.items()), width)
        if width is None:
            raise InputError("the dataset has no records to learn from")
        self.width = width
        self._classes = _few(set().union(*(survey.classes for survey in surveys)))

    @cached_property
    def classes(self) -> Array:
        ordered = sorted(self._classes, key=order_key)
        mixed = len({isinstance(label, str) for label in ordered}) > 1
        return objects(ordered) if mixed else np.array(ordered)

    @cached_property
    def blocks(self) -> Pieces:
        """They know their place, and are all dense or all sparse."""
        return self._cached.map("", partial(_placed, self._firsts, self.sparse))

    def fold(self, label: str, function: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        results: list[T] = self.blocks.map(label, partial(_fold, function, merge)).collect(label)
        if not results:
            raise InputError("the dataset has no records")
        return reduce(merge, results)

    def sum(self, label: str, function: Callable[[Block], Any]) -> Any:
        """The sum of each part of the tuples that the function gives."""
        return self.fold(label, function, _add)

    @cached_property
    def mean(self) -> Array:
        return self.sum("mean", _totals)[0] / self.count  # type: ignore[no-any-return]

    @cached_property
    def variance(self) -> Array:
        """From distances to the mean, which stay accurate however large the numbers are."""
        errors, squares = self.sum("variance", partial(_deviations, self.mean))
        return np.maximum(squares / self.count - (errors / self.count) ** 2, 0)  # type: ignore[no-any-return]

    @property
    def varies(self) -> Array:
        """Which features differ by more than rounding."""
        return np.sqrt(self.variance) > 4 * np.spacing(np.abs(self.mean))


def _read(beside: Beside | None, partition: int, records: Source) -> Iterator[Block]:
    return read_blocks(beside, records.batches())


def _survey(beside: Beside | None, partition: int, blocks: Source) -> Iterator[_Survey]:
    survey = _Survey()
    for block in blocks:
        survey.count += len(block)
        survey.sparse |= is_sparse(block.features)
        if block.features.shape[1] not in survey.widths:
            record = block.record(0)
            survey.widths[block.features.shape[1]] = record[::-1] if beside == "id" else record
        if beside == "class":
            _few(survey.classes).update(block.beside.tolist())
    yield survey


def _few(classes: set[Any]) -> set[Any]:
    if len(classes) > limits.CLASSES:
        raise InputError(f"there are more than {limits.CLASSES:,} different labels to classify by")
    return classes


def _placed(firsts: list[int], sparse: bool, partition: int, blocks: Source) -> Iterator[Block]:
    first = firsts[partition]
    for block in blocks:
        yield Block(csr(block.features) if sparse else block.features, block.beside, first)
        first += len(block)


def _fold(
    function: Callable[[Block], T], merge: Callable[[T, T], T], partition: int, blocks: Source
) -> Iterator[T]:
    results = map(function, blocks)
    for first in results:
        yield reduce(merge, results, first)


def _add(left: Any, right: Any) -> Any:
    return tuple(a + b for a, b in zip(left, right, strict=True))


def _totals(block: Block) -> tuple[Array]:
    return (np.ones(len(block)) @ block.features,)


def _deviations(mean: Array, block: Block) -> tuple[Array, Array]:
    matrix = block.features
    if not is_sparse(matrix):
        errors = matrix - mean
        return np.ones(len(block)) @ errors, np.einsum("ij,ij->j", errors, errors)
    total = partial(np.bincount, matrix.indices, minlength=len(mean))
    errors, zeros = matrix.data - mean[matrix.indices], len(block) - total()
    return total(errors) - zeros * mean, total(errors**2) + zeros * mean**2
