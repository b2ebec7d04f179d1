"""What all models share: parameters, saving, and applying a fit to records."""

import dataclasses
import numbers
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from shoal.dataset import Dataset
from shoal.dataset.pieces import Pieces, Source
from shoal.errors import InputError, UsageError
from shoal.graph.arrays import Array, slices
from shoal.graph.ids import Index
from shoal.graph.refusals import located
from shoal.ml import saving
from shoal.ml.records import Block, features_of, place_of_vector, put_back
from shoal.ml.table import Table
from shoal.ml.vectors import Matrix, as_vectors, csr, is_scipy
from shoal.runtime.batches import BATCH, Batch, rows
from shoal.storage.paths import PathLike, resolve

if TYPE_CHECKING:
    from shoal.context import Context


@dataclasses.dataclass(eq=False)
class Model:
    """Its fields are its parameters. What `fit` finds has names that end in an underscore."""

    _kinds: ClassVar[dict[str, type["Model"]]] = {}
    # False in a job that was started from no folder, where a relative path would lead nowhere.
    _has_folder = True

    def __init_subclass__(cls) -> None:
        Model._kinds.setdefault(cls.__name__, cls)

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_"):
            self._check_fitted()
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def get_params(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def fit(self, data: Dataset[Any], /) -> Self:
        """Learn from a dataset. Returns the model."""
        self._fit(data)
        self._has_folder = data._session.cwd() is not None
        return self

    def save(self, path: PathLike, overwrite: bool = False, *, sc: "Context | None" = None) -> None:
        """Write the fitted model for `shoal.ml.load`. A path such as `shoal://…` needs `sc`."""
        self._check_fitted()
        contents = [type(self).__name__, self.get_params(), self._to_save()]
        saving.write(
            resolve(path, os.getcwd() if self._has_folder else None), contents, overwrite, sc
        )

    @classmethod
    def load(cls, path: PathLike, *, sc: "Context | None" = None) -> Self:
        """The model that `save` wrote."""
        name, parameters, fitted = saving.read(resolve(path, os.getcwd()), sc)
        kind = Model._kinds.get(name)
        if kind is None or not issubclass(kind, cls):
            raise InputError(f"{path} holds a {name}, not a {cls.__name__}")
        model = kind(**parameters)
        vars(model).update(fitted)
        return model

    def _fit(self, data: Dataset[Any], /) -> None:
        raise NotImplementedError

    def _fitted(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _to_save(self) -> dict[str, Any]:
        return self._fitted()

    def _check_fitted(self) -> None:
        if not self._fitted():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _apply(self, data: Any, function: Callable[[Matrix], Matrix], key: str) -> Any:
        """Over a dataset, each record with its vector replaced; over vectors in hand, an array."""
        width = self.n_features_in_
        if isinstance(data, Dataset):
            return Pieces.of(data).dataset(key, partial(_each, function, width, key))
        vectors = as_vectors(csr(data)) if is_scipy(data) else list(data)
        return function(features_of(vectors, None, width) if vectors else np.empty((0, width)))


class NotFittedError(UsageError, AttributeError):
    """A model was used before `fit`."""


class Classifier(Model):
    """It scores each class, and the scores' softmax is their probability."""

    classes_: Array

    def predict(self, data: Any) -> Any:
        """The likeliest class of each vector."""
        return self._apply(data, self._predict, "prediction")

    def predict_proba(self, data: Any) -> Any:
        """The probability of each of `classes_`, for each vector."""
        return self._apply(data, self._probabilities, "probabilities")

    def score(self, data: Dataset[Any]) -> float:
        """The share of `(features, label)` records that it predicts rightly."""
        table = Table(data, "class", self.n_features_in_)
        return float(table.sum("score", self._right)[0] / table.count)

    def _scores(self, features: Matrix) -> Array:
        raise NotImplementedError

    def _predict(self, features: Matrix) -> Array:
        return self.classes_[self._scores(features).argmax(1)]  # type: ignore[no-any-return, unused-ignore]

    def _probabilities(self, features: Matrix) -> Array:
        return softmax(self._scores(features))[0]

    def _right(self, block: Block) -> tuple[int]:
        actual = Index(self.classes_).of(block.beside)
        return (int((self._scores(block.features).argmax(1) == actual).sum()),)


def softmax(scores: Array) -> tuple[Array, Array]:
    """Each row's probabilities, and the logarithm of the sum that they were divided by."""
    highest = scores.max(1)
    odds = np.exp(scores - highest[:, None])
    totals = odds.sum(1)
    return odds / totals[:, None], highest + np.log(totals)


def check_number(name: str, value: Any, *, zero: bool = True) -> None:
    if not (isinstance(value, numbers.Real) and (value > 0 or (zero and value == 0))):  # type: ignore[operator]
        raise UsageError(f"{name} must be a number {'from' if zero else 'above'} 0, not {value!r}")


def _each(
    function: Callable[[Matrix], Matrix], width: int, key: str, partition: int, source: Source
) -> Iterator[Batch]:
    for batch in source.batches():
        with located(batch):
            for records in map(rows(batch).__getitem__, slices(len(batch), BATCH)):
                place = place_of_vector(records[0])
                results = function(features_of(records, place, width))
                listed = results.tolist() if results.ndim == 1 else as_vectors(results)
                yield put_back(records, place, listed, key)
