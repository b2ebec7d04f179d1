"""Recommendations from a low-rank factorisation of ratings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shoal.dataset import Dataset
from shoal.dataset.pieces import Pieces, Source
from shoal.dataset.rounds import check_count
from shoal.errors import InputError
from shoal.graph import links
from shoal.graph.arrays import joined, slices
from shoal.graph.ids import Index, as_ids
from shoal.graph.numbering import Numbering
from shoal.graph.refusals import refuse
from shoal.ml import randomness
from shoal.ml.factorisation import factorise
from shoal.ml.model import Model, check_number
from shoal.protocol import limits
from shoal.runtime.batches import Batch, Pairs, pairs, rows

_RATING = links.Shape(("user", "item", "rating"), spaces=2, strict=True)
_CELLS = 1 << 20


@dataclass(eq=False)
class ALS(Model):
    """Fits `(user, item, rating)` records. Each factor's penalty is `alpha` times its ratings.

    It ends when a round changes the error by less than `tol` of itself.
    """

    n_components: int = 10
    alpha: float = 0.05
    max_iter: int = 20
    tol: float = 1e-4
    random_state: int | None = None

    def __post_init__(self) -> None:
        check_count("n_components", self.n_components)
        check_count("max_iter", self.max_iter)
        check_number("alpha", self.alpha, zero=False)
        check_number("tol", self.tol)

    def _fit(self, ratings: Dataset[Any]) -> None:
        chunks = Pieces.of(ratings).map("read ratings", partial(links.read_links, _RATING))
        # A partition may need as many factors of the other side as it has ratings.
        most = limits.EDGES_PER_PARTITION * 10 // max(10, self.n_components)
        numbering = Numbering(chunks, 2, None, most)
        if not numbering.spaces[0].count:
            raise InputError("the dataset has no records to learn from")
        seed = int(randomness.generator(chunks.session, self.random_state).integers(1 << 63))
        found = factorise(numbering, self.n_components, self.alpha, self.max_iter, self.tol, seed)
        self.user_ids_, self.item_ids_ = (joined(side.collect("ids")) for side in numbering.ids)
        self.user_factors_, self.item_factors_ = found.factors
        self.rmse_, self.n_iter_ = found.rmse, found.rounds

    def predict(self, data: Dataset[Any]) -> Dataset[tuple[Any, Any, float]]:
        """`(user, item, rating)` for each `(user, item, …)`; NaN if either was never seen."""
        self._check_fitted()
        return Pieces.of(data).dataset("prediction", self._predict)

    def recommend(
        self, users: Dataset[Any], n: int = 10, exclude: Dataset[Any] | None = None
    ) -> Dataset[tuple[Any, list[tuple[Any, float]]]]:
        """`(user, [(item, rating), …])`, best first, but not the `(user, item, …)` in `exclude`.

        A user who was never seen gets an empty list.
        """
        self._check_fitted()
        asking: Dataset[Any] = users.map(lambda user: (user, ()))
        if exclude is not None:
            grouped = asking.cogroup(exclude.map(_user_and_item))
            asking = grouped.filter(lambda pair: pair[1][0]).map_values(lambda both: list(both[1]))
        return Pieces.of(asking).dataset("recommend", partial(self._recommend, check_count("n", n)))

    def _predict(self, partition: int, source: Source) -> Iterator[Batch]:
        known_users, known_items = Index(self.user_ids_), Index(self.item_ids_)
        for records in filter(None, map(rows, source.batches())):
            users, items = zip(*map(_user_and_item, records), strict=True)
            left, right = known_users.of(as_ids(users)), known_items.of(as_ids(items))
            ratings = np.einsum("ij,ij->i", self.user_factors_[left], self.item_factors_[right])
            ratings[(left < 0) | (right < 0)] = np.nan
            yield list(zip(users, items, ratings.tolist(), strict=True))

    def _recommend(self, n: int, partition: int, source: Source) -> Iterator[Batch]:
        known_users, known_items = Index(self.user_ids_), Index(self.item_ids_)
        n = min(n, len(self.item_ids_))
        for batch in map(pairs, source.batches()):
            users, lists = known_users.of(as_ids(batch.keys)), []
            for span in slices(len(users), _CELLS // len(self.item_ids_)):
                ratings = self.user_factors_[users[span]] @ self.item_factors_.T
                ratings[users[span] < 0] = -np.inf
                for own, seen in zip(ratings, batch.values[span], strict=True):
                    if seen:
                        places = known_items.of(as_ids(seen))
                        own[places[places >= 0]] = -np.inf
                    best = np.flatnonzero((own >= np.partition(own, -n)[-n]) & (own > -np.inf))
                    best = best[np.argsort(-own[best], stable=True)[:n]]
                    items = self.item_ids_[best].tolist()
                    lists.append(list(zip(items, own[best].tolist(), strict=True)))
            yield Pairs(batch.keys, lists)


def _user_and_item(record: Any) -> tuple[Any, Any]:
    if isinstance(record, dict) and "user" in record and "item" in record:
        return record["user"], record["item"]
    if not (isinstance(record, tuple | list) and len(record) in (2, 3)):
        refuse(record, "expected (user, item[, rating]), or a dict with those keys")
    return record[0], record[1]
