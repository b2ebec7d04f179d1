"""Vectors as records hold them, and the dense or sparse matrices that the models work on."""

import numbers
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from shoal.graph.arrays import Array, joined
from shoal.protocol import limits

# A two-dimensional array of floats, or SciPy's `csr_array`.
Matrix: TypeAlias = Any


@dataclass(frozen=True, slots=True, eq=False)
class SparseVector:
    """A vector of `size` numbers, all zero but for `values` at `indices`."""

    size: int
    indices: Sequence[int] | Array
    values: Sequence[float] | Array

    def toarray(self) -> Array:
        return np.bincount(np.asarray(self.indices, int), self.values, self.size)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SparseVector) and np.array_equal(self.toarray(), other.toarray())


def is_sparse(matrix: Matrix) -> bool:
    return not isinstance(matrix, np.ndarray)


def is_scipy(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def is_vector(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, list | tuple | SparseVector) or is_scipy(value)


def csr(*arguments: Any, **keywords: Any) -> Matrix:
    from scipy.sparse import csr_array

    return csr_array(*arguments, **keywords)


def dense(matrix: Matrix) -> Array:
    return matrix.toarray() if is_sparse(matrix) else matrix  # type: ignore[no-any-return]


def stacked(matrices: list[Matrix]) -> Matrix:
    if not any(map(is_sparse, matrices)):
        return np.concatenate(matrices)
    from scipy.sparse import vstack

    return vstack(list(map(csr, matrices)), format="csr")


def squared_norms(matrix: Matrix) -> Array:
    squares = (
        (matrix * matrix).sum(1) if is_sparse(matrix) else np.einsum("ij,ij->i", matrix, matrix)
    )
    return np.asarray(squares)


def scale_rows(matrix: Matrix, lengths: Array) -> Matrix:
    """Each row divided by its length. A row of zeros stays as it is."""
    lengths = np.where(lengths == 0, 1, lengths)
    if not is_sparse(matrix):
        return matrix / lengths[:, None]
    data = matrix.data / np.repeat(lengths, np.diff(matrix.indptr))
    return csr((data, matrix.indices, matrix.indptr), matrix.shape)


def sums_by(groups: Array, count: int, matrix: Matrix, weights: Array | None = None) -> Array:
    """The sum of the rows in each of `count` groups."""
    ones = np.ones(len(groups)) if weights is None else weights
    return dense(csr((ones, groups, np.arange(len(groups) + 1)), (len(groups), count)).T @ matrix)


def as_vectors(matrix: Matrix) -> list[Any]:
    if not is_sparse(matrix):
        return list(matrix)
    return [
        SparseVector(matrix.shape[1], matrix.indices[start:stop], matrix.data[start:stop])
        for start, stop in pairwise(matrix.indptr.tolist())
    ]


def as_matrix(vectors: Sequence[Any]) -> Matrix:
    """Raises ValueError or TypeError, with the reason if there is only one vector."""
    if all(isinstance(vector, list | tuple | np.ndarray) for vector in vectors):
        matrix = _dense_matrix(vectors)
    else:
        matrix = _sparse_matrix(list(map(_as_sparse, vectors)))
    if not 0 < matrix.shape[1] <= limits.FEATURES:
        raise ValueError(f"a vector must have from 1 to {limits.FEATURES:,} features")
    if not np.isfinite(matrix.data if is_sparse(matrix) else matrix).all():
        raise ValueError("it has a feature that is NaN or infinite")
    return matrix


def _dense_matrix(vectors: Sequence[Any]) -> Array:
    matrix = np.array(vectors)
    if matrix.ndim != 2:
        raise ValueError("its features are not a flat list of numbers")
    # NumPy would read text as numbers, and None as NaN.
    if matrix.dtype.kind not in "biuf":
        for feature in (feature for vector in vectors for feature in vector):
            if not isinstance(feature, numbers.Real | Decimal):
                raise ValueError(f"its feature {feature!r} is not a number")
    return matrix.astype(float, copy=False)


def _as_sparse(vector: Any) -> SparseVector:
    if isinstance(vector, SparseVector):
        return vector
    if not is_vector(vector):
        raise ValueError("expected a vector: a list, tuple or array of numbers, or a SparseVector")
    row = csr(vector.reshape(1, -1) if is_scipy(vector) else _dense_matrix([vector]))
    return SparseVector(row.shape[1], row.indices, row.data)


def _sparse_matrix(vectors: list[SparseVector]) -> Matrix:
    size, lengths = vectors[0].size, [len(vector.indices) for vector in vectors]
    if any((v.size, len(v.values)) != (size, n) for v, n in zip(vectors, lengths, strict=True)):
        raise ValueError("it has not one value for each index")
    indices = joined(np.asarray(vector.indices) for vector in vectors if len(vector.indices))
    if indices.dtype.kind not in "iu" or ((indices < 0) | (indices >= size)).any():
        raise ValueError(f"its indices are not all whole numbers from 0 to {size - 1}")
    data = joined(np.asarray(vector.values, float) for vector in vectors)
    matrix = csr((data, indices, np.cumsum([0, *lengths])), (len(vectors), size))
    matrix.sum_duplicates()
    return matrix
