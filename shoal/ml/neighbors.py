"""Exact nearest neighbours. Items stay where they are, and every query visits each partition."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shoal.dataset import Dataset, reading
from shoal.dataset.pieces import Sent, Source
from shoal.dataset.rounds import check_count
from shoal.errors import UsageError
from shoal.graph.arrays import joined, slices
from shoal.ml import distances
from shoal.ml.distances import Nearest
from shoal.ml.model import Model
from shoal.ml.records import Block
from shoal.ml.table import Table
from shoal.ml.vectors import as_vectors, stacked
from shoal.runtime.batches import Batch, Pairs

# How many neighbours a task holds at once, and how many queries it looks for in one go.
_HELD = 1 << 19
_QUERIES = 4096


@dataclass(eq=False)
class NearestNeighbors(Model):
    """Items and queries are `(id, vector)` records. Hamming is the share that differs."""

    n_neighbors: int = 5
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        if self.metric not in distances.METRICS:
            raise UsageError(f"metric is one of {distances.METRICS}, not {self.metric!r}")
        # A loaded model has `ids_` and `vectors_` instead, until it is first used in a job.
        self._items: Table | None = None

    def _fit(self, items: Dataset[Any]) -> None:
        self._items = table = Table(items, "id")
        self.n_samples_fit_, self.n_features_in_ = table.count, table.width
        vars(self).pop("vectors_", None)

    def kneighbors(
        self, queries: Dataset[Any], n_neighbors: int | None = None
    ) -> Dataset[tuple[Any, list[tuple[Any, float]]]]:
        """`(query id, [(item id, distance), …])`, nearest first; in a tie, the earlier item."""
        count = check_count("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        count = min(count, self.n_samples_fit_)
        asked = Table(queries, "id", self.n_features_in_)
        items = self._items_for(asked).blocks
        width = max(1, min(asked.blocks.partitions, asked.count), -(-asked.count * count // _HELD))
        deal = partial(_deal, count, width, asked.count)
        (everything,) = asked.blocks.exchange("queries", deal, widths=[1])
        search = partial(_search, self.metric, count)
        (found,) = items.exchange(
            "search", search, everything.everywhere(items.partitions), widths=[width]
        )
        return found.dataset("kneighbors", _merge)

    def _items_for(self, asked: Table) -> Table:
        if self._items is None or self._items.session is not asked.session:
            if "vectors_" not in vars(self):
                raise UsageError("the items belong to another job; fit again, or save and load")
            records = zip(self.ids_.tolist(), as_vectors(self.vectors_), strict=True)
            self._items = Table(reading.parallelize(asked.session, records, None), "id")
        return self._items

    def _to_save(self) -> dict[str, Any]:
        if self._items is None or "vectors_" in vars(self):
            return self._fitted()
        blocks = self._items.blocks.collect("save items")
        ids, vectors = joined(b.beside for b in blocks), stacked([b.features for b in blocks])
        return self._fitted() | {"ids_": ids, "vectors_": vectors}


def _deal(count: int, width: int, total: int, partition: int, blocks: Source) -> Sent:
    """Each run of queries, with the partition that is to merge its results."""
    for block in blocks:
        for span in slices(len(block), min(_QUERIES, _HELD // count)):
            run = Block(block.features[span], block.beside[span], block.first + span.start)
            yield 0, 0, (run.first * width // total, run)


def _search(metric: str, count: int, partition: int, items: Source, queries: Source) -> Sent:
    for merger, run in queries:
        nearest = Nearest.none(len(run), count)
        for block in items:
            distances.search(metric, run.features, block, nearest)
        yield 0, merger, (run.first, run.beside, nearest)


def _merge(partition: int, found: Source) -> Iterator[Batch]:
    runs: dict[int, tuple[Any, Nearest]] = {}
    for first, ids, nearest in found:
        if first in runs:
            queries = np.repeat(np.arange(len(ids)), nearest.distances.shape[1])
            runs[first][1].offer(queries, nearest.distances.ravel(), nearest.ids.ravel())
        else:
            runs[first] = ids, nearest
    for ids, nearest in runs.values():
        both = zip(nearest.ids.tolist(), nearest.distances.tolist(), strict=True)
        yield Pairs(ids.tolist(), [list(zip(*lists, strict=True)) for lists in both])
