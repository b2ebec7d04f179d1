"""Naive Bayes for counts, such as those of words."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shoal.dataset import Dataset
from shoal.graph.arrays import Array
from shoal.graph.ids import Index
from shoal.graph.refusals import refuse
from shoal.ml.model import Classifier, check_number
from shoal.ml.records import Block
from shoal.ml.table import Table
from shoal.ml.vectors import Matrix, sums_by


@dataclass(eq=False, kw_only=True)
class MultinomialNB(Classifier):
    """`alpha` is added to each feature's count in each class."""

    alpha: float = 1.0
    fit_prior: bool = True

    def __post_init__(self) -> None:
        check_number("alpha", self.alpha, zero=False)

    def _fit(self, data: Dataset[Any]) -> None:
        table = Table(data, "class")
        counts = table.sum("naive Bayes", partial(_counts, table.classes))
        self.feature_count_, self.class_count_ = counts
        smoothed = self.feature_count_ + self.alpha
        self.feature_log_prob_ = np.log(smoothed / smoothed.sum(1, keepdims=True))
        prior = self.class_count_ if self.fit_prior else np.ones(len(table.classes))
        self.class_log_prior_ = np.log(prior / prior.sum())
        self.classes_, self.n_features_in_ = table.classes, table.width

    def _scores(self, features: Matrix) -> Array:
        return features @ self.feature_log_prob_.T + self.class_log_prior_  # type: ignore[no-any-return]


def _counts(classes: Array, block: Block) -> tuple[Array, Array]:
    for row in (block.features < 0).nonzero()[0]:
        refuse(block.record(row), "naive Bayes takes counts, and it has a negative feature")
    labels, count = Index(classes).of(block.beside), len(classes)
    return sums_by(labels, count, block.features), np.bincount(labels, minlength=count)
