"""Least squares, with and without a penalty."""

from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from shoal.dataset import Dataset, rounds
from shoal.graph.arrays import Array
from shoal.ml import conjugate
from shoal.ml.model import Model, check_number
from shoal.ml.records import Block
from shoal.ml.table import Table
from shoal.ml.vectors import Matrix, dense

# Up to this many features are solved exactly, in one pass.
_DIRECT_DENSE, _DIRECT_SPARSE = 1500, 300


class _LeastSquares(Model):
    fit_intercept: bool

    def predict(self, data: Any) -> Any:
        return self._apply(data, self._predict, "prediction")

    def score(self, data: Dataset[Any]) -> float:
        """R², the share of the labels' variance that it explains."""
        table = Table(data, "number", self.n_features_in_)
        errors, spread = table.sum("score", partial(self._errors, _mean_label(table)))
        return float(1 - errors / spread if spread else errors == 0)

    def _solve(self, data: Dataset[Any], alpha: float) -> None:
        table = Table(data, "number")
        mean, level = np.zeros(table.width), 0.0
        if self.fit_intercept:
            mean, level = table.mean, _mean_label(table)
        direct = table.width <= (_DIRECT_SPARSE if table.sparse else _DIRECT_DENSE)
        self.coef_ = (_by_qr if direct else _by_passes)(table, mean, level, alpha)
        self.intercept_, self.n_features_in_ = float(level - mean @ self.coef_), table.width

    def _predict(self, features: Matrix) -> Array:
        return features @ self.coef_ + self.intercept_  # type: ignore[no-any-return]

    def _errors(self, level: float, block: Block) -> tuple[float, float]:
        errors, spread = block.beside - self._predict(block.features), block.beside - level
        return float(errors @ errors), float(spread @ spread)


@dataclass(eq=False, kw_only=True)
class LinearRegression(_LeastSquares):
    """Where many coefficients fit equally well, it gives the smallest."""

    fit_intercept: bool = True

    def _fit(self, data: Dataset[Any]) -> None:
        self._solve(data, 0.0)


@dataclass(eq=False)
class Ridge(_LeastSquares):
    """Minimises the sum of squared errors plus `alpha` times that of squared coefficients."""

    alpha: float = 1.0
    fit_intercept: bool = True

    def __post_init__(self) -> None:
        check_number("alpha", self.alpha)

    def _fit(self, data: Dataset[Any]) -> None:
        self._solve(data, self.alpha)


def _mean_label(table: Table) -> float:
    return float(table.sum("mean label", _label_total)[0] / table.count)


def _label_total(block: Block) -> tuple[float]:
    return (block.beside.sum(dtype=float),)


def _by_qr(table: Table, mean: Array, level: float, alpha: float) -> Array:
    """The triangle of a QR factorisation keeps the digits that normal equations would lose."""
    rows = table.fold("least squares", partial(_centred, mean, level), _stack)
    if alpha:
        rows = np.vstack([rows, np.sqrt(alpha) * np.eye(table.width, table.width + 1)])
    # Centring leaves a constant feature with only rounding, which must not be fitted.
    rows[:, :-1] *= table.varies | (mean == 0)
    # In equal units, so that a feature is not taken for rounding because another is far larger.
    lengths = np.linalg.norm(rows[:, :-1], axis=0)
    lengths[lengths == 0] = 1
    scaled, labels = rows[:, :-1] / lengths, rows[:, -1]
    solution, _, rank, _ = np.linalg.lstsq(scaled, labels, rcond=1e-13)
    if rank == scaled.any(0).sum():
        return np.asarray(solution / lengths)
    # Of the many that fit, the smallest is so in the features' own units.
    return np.asarray(np.linalg.lstsq(rows[:, :-1], labels, rcond=1e-13)[0])


def _centred(mean: Array, level: float, block: Block) -> Array:
    return _shrunk(np.column_stack([dense(block.features) - mean, block.beside - level]))


def _stack(left: Array, right: Array) -> Array:
    return _shrunk(np.vstack([left, right]))


def _shrunk(rows: Array) -> Array:
    return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) > 2 * rows.shape[1] else rows


def _by_passes(table: Table, mean: Array, level: float, alpha: float) -> Array:
    numbers = count(1)

    def product(coefficients: Array) -> Array:
        with rounds.in_round(table.session, next(numbers)):
            (total,) = table.sum("least squares", partial(_normal_product, mean, coefficients))
        return total + alpha * coefficients  # type: ignore[no-any-return]

    (target,) = table.sum("least squares", partial(_moment, mean, level))
    return conjugate.solve(product, target, 1e-12)


def _moment(mean: Array, level: float, block: Block) -> tuple[Array]:
    return (_weighted_sum(mean, block, block.beside - level),)


def _normal_product(mean: Array, coefficients: Array, block: Block) -> tuple[Array]:
    return (_weighted_sum(mean, block, block.features @ coefficients - mean @ coefficients),)


def _weighted_sum(mean: Array, block: Block, weights: Array) -> Array:
    return weights @ block.features - weights.sum() * mean  # type: ignore[no-any-return]
