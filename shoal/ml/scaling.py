"""Features brought to one scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.dataset import Dataset
from shoal.errors import InputError
from shoal.ml.model import Model
from shoal.ml.table import Table
from shoal.ml.vectors import Matrix, csr, is_sparse

_STAY_SPARSE = "centring would make sparse vectors dense; use StandardScaler(with_mean=False)"


@dataclass(eq=False, kw_only=True)
class StandardScaler(Model):
    """Gives each feature mean 0 and variance 1. A constant feature is only centred."""

    with_mean: bool = True
    with_std: bool = True

    def _fit(self, data: Dataset[Any]) -> None:
        table = Table(data)
        if table.sparse and self.with_mean:
            raise InputError(_STAY_SPARSE)
        self.mean_, self.var_ = table.mean, table.variance
        self.scale_ = np.where(table.varies & self.with_std, np.sqrt(self.var_), 1)
        self.n_samples_seen_, self.n_features_in_ = table.count, table.width

    def transform(self, data: Any) -> Any:
        return self._apply(data, self._transform, "features")

    def fit_transform(self, data: Dataset[Any]) -> Any:
        return self.fit(data).transform(data)

    def _transform(self, features: Matrix) -> Matrix:
        if not is_sparse(features):
            return (features - self.mean_ * self.with_mean) / self.scale_
        if self.with_mean:
            raise InputError(_STAY_SPARSE)
        data = features.data / self.scale_[features.indices]
        return csr((data, features.indices, features.indptr), features.shape)
