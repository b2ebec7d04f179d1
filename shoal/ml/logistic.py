"""Logistic regression by Newton's method, which needs few passes however features are scaled."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shoal.dataset import Dataset, rounds
from shoal.errors import InputError
from shoal.graph.arrays import Array
from shoal.graph.ids import Index
from shoal.ml import conjugate
from shoal.ml.model import Classifier, check_number, softmax
from shoal.ml.records import Block
from shoal.ml.table import Table
from shoal.ml.vectors import Matrix, dense, is_sparse

# With up to this many coefficients, each pass returns the whole Hessian.
_DIRECT = 700
_HALVINGS = 40


@dataclass(eq=False, kw_only=True)
class LogisticRegression(Classifier):
    """Minimises `C` times the log loss, plus half the sum of squared coefficients.

    It ends when no coefficient of a standardised feature moves by more than `tol`.
    """

    C: float = 1.0
    fit_intercept: bool = True
    max_iter: int = 100
    tol: float = 1e-5

    def __post_init__(self) -> None:
        check_number("C", self.C, zero=False)
        check_number("tol", self.tol)
        rounds.check_count("max_iter", self.max_iter)

    def _fit(self, data: Dataset[Any]) -> None:
        table = Table(data, "class")
        if len(table.classes) < 2:
            raise InputError(f"every record has the label {table.classes.item(0)!r}")
        problem = _Problem(table, 1 / (self.C * table.count), self.fit_intercept)
        point = problem.at(np.zeros(problem.shape))
        for number in range(1, self.max_iter + 1):
            with rounds.in_round(table.session, number):
                rounds.plot(table.session, number, {"loss": point.loss})
                step = problem.newton_step(point)
                weights = point.weights + step
                if np.abs(step * problem.scale).max() <= self.tol:
                    break
                point = problem.descend(point, step)
        else:
            weights = point.weights
            warnings.warn(f"no convergence in max_iter={self.max_iter} rounds", stacklevel=2)
        self.coef_ = weights[:, :-1]
        self.intercept_ = weights[:, -1] - self.coef_ @ problem.design.centre
        if len(weights) > 1:
            self.intercept_ -= self.intercept_.mean()
        self.classes_, self.n_iter_, self.n_features_in_ = table.classes, number, table.width

    def _scores(self, features: Matrix) -> Array:
        scores: Array = features @ self.coef_.T + self.intercept_
        return np.column_stack([np.zeros(len(scores)), scores]) if len(self.coef_) == 1 else scores


@dataclass(frozen=True)
class _Design:
    """What tasks need. Weights have a row for each class (one, for two), the intercept last."""

    classes: Array
    centre: Array
    intercept: bool

    def rows(self, features: Matrix) -> Matrix:
        if is_sparse(features):
            from scipy.sparse import hstack

            return hstack([features, np.full((features.shape[0], 1), float(self.intercept))], "csr")
        rows = np.empty((len(features), len(self.centre) + 1))
        np.subtract(features, self.centre, out=rows[:, :-1])
        rows[:, -1] = self.intercept
        return rows

    def derivatives(self, weights: Array, with_hessian: bool, block: Block) -> tuple[Any, ...]:
        rows = self.rows(block.features)
        scores = rows @ weights.T
        chances, normalisers = _chances(scores)
        actual = Index(self.classes).of(block.beside)[:, None]
        truth = actual == np.arange(len(self.classes))[-len(weights) :]
        loss, gradient = (normalisers - (scores * truth).sum(1)).sum(), (chances - truth).T @ rows
        return loss, gradient, _hessian(dense(rows), chances) if with_hessian else 0

    def curvature(self, weights: Array, direction: Array, block: Block) -> tuple[Array]:
        """The Hessian times a direction."""
        rows = self.rows(block.features)
        chances = _chances(rows @ weights.T)[0]
        moves = chances * (rows @ direction.T)
        return ((moves - chances * moves.sum(1, keepdims=True)).T @ rows,)


def _chances(scores: Array) -> tuple[Array, Array]:
    if scores.shape[1] > 1:
        return softmax(scores)
    normalisers = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
    return np.exp(scores - normalisers), normalisers[:, 0]


def _hessian(rows: Array, chances: Array) -> Array:
    if chances.shape[1] == 1:
        rows *= np.sqrt(chances * (1 - chances))
        return np.asarray(rows.T @ rows)
    width = rows.shape[1]
    spread = (chances[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)
    hessian, own = -(spread.T @ spread), spread.T @ rows
    for start in range(0, len(hessian), width):
        hessian[start : start + width, start : start + width] += own[start : start + width]
    return np.asarray(hessian)


@dataclass(frozen=True)
class _Point:
    weights: Array
    loss: float
    gradient: Array
    # Of the mean log loss alone, for problems small enough to have it.
    hessian: Array


class _Problem:
    def __init__(self, table: Table, penalty: float, intercept: bool) -> None:
        self._table = table
        centre = table.mean * (intercept and not table.sparse)
        self.design = _Design(table.classes, centre, intercept)
        self.shape = (1 if len(table.classes) == 2 else len(table.classes)), table.width + 1
        self._direct = self.shape[0] * self.shape[1] <= _DIRECT
        self._penalties = np.append(np.full(table.width, penalty), 0)
        squares = table.variance * table.varies + (table.mean - centre) ** 2 + 4 * penalty
        # In these units the Hessian's diagonal is roughly even.
        self.scale = np.append(np.sqrt(np.where(squares > 0, squares, 1)), 1)

    def at(self, weights: Array) -> _Point:
        derivatives = partial(self.design.derivatives, weights, self._direct)
        totals = self._table.sum("logistic regression", derivatives)
        loss, gradient, hessian = (total / self._table.count for total in totals)
        pull = self._penalties * weights
        return _Point(weights, loss + (pull * weights).sum() / 2, gradient + pull, hessian)

    def descend(self, point: _Point, step: Array) -> _Point:
        for halvings in range(_HALVINGS):
            trial = self.at(point.weights + step / 2**halvings)
            if trial.loss <= point.loss + 1e-13:
                return trial
        return point

    def newton_step(self, point: _Point) -> Array:
        scale, penalties = (np.tile(a, self.shape[0]) for a in (self.scale, self._penalties))
        target = -point.gradient.ravel() / scale

        def product(scaled: Array) -> Array:
            direction = scaled / scale
            curvature = partial(self.design.curvature, point.weights, direction.reshape(self.shape))
            total = self._table.sum("logistic regression", curvature)[0].ravel()
            return (total / self._table.count + penalties * direction) / scale  # type: ignore[no-any-return]

        if self._direct:
            hessian = (point.hessian + np.diag(penalties)) / np.outer(scale, scale)
            step = np.linalg.lstsq(hessian, target, rcond=1e-14)[0]
        else:
            step = conjugate.solve(
                product, target, np.clip(np.linalg.norm(target) ** 0.5, 0.01, 0.1)
            )
        moves: Array = (step / scale).reshape(self.shape)
        # Adding the same to every class changes no probability, so the penalty wants none of it.
        return moves - moves.mean(0) if len(moves) > 1 else moves
