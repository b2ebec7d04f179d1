"""Join a stream to a snapshot of a table, which runners keep indexed between batches."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from shoal.dataset import Dataset, reading, shuffles
from shoal.errors import UsageError
from shoal.formats.splits import partition_count
from shoal.protocol import limits
from shoal.runtime import pickling
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, batched, pairs
from shoal.runtime.keys import with_one_nan
from shoal.runtime.operator import Operator
from shoal.stream import ledger
from shoal.stream.ledger import Chain, Ledger
from shoal.stream.nodes import Node, Saved, Tick
from shoal.stream.parts import Parts

Table = Dataset[Any] | Callable[[], Dataset[Any]]

# A table of one partition is joined wherever the stream's records are, with no shuffle.
_PARTITION = 16 * limits.MB


def _index(
    parts: Parts, attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    """Values that could be changed stay pickled, so no batch sees what another did to them."""
    index = Ledger(parts)
    for batch in map(pairs, batches):
        for key, value in zip(with_one_nan(batch.keys), batch.values, strict=True):
            index.table.setdefault(key, []).append(value)
    for key, values in index.table.items():
        if not pickling.SCALARS.issuperset(map(type, values)):
            index.table[key] = pickling.dumps(values)
    yield [index.record(attempt.client, index.table)]


class _LookUp(Operator):
    def __init__(
        self, parent: Operator, parts: Parts, node: str, chains: list[Chain], outer: bool
    ) -> None:
        super().__init__("join", (parent,), parent.partitions, hashed=parent.hashed)
        self.parts, self.node, self.chains, self.outer = parts, node, chains, outer

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        share = partition % len(self.chains)
        index = ledger.borrow(attempt.client, self.parts, (self.node, share), self.chains[share])
        ledger.give_back(index, (self.node, share))
        missing = [None] if self.outer else []
        for batch in map(pairs, self.parents[0].batches(attempt, partition)):
            keys = with_one_nan(batch.keys)
            found = {key: index.table.get(key, missing) for key in keys}
            found = {k: pickling.loads(v) if isinstance(v, bytes) else v for k, v in found.items()}
            items = zip(keys, batch.values, strict=True)
            yield from batched((key, (value, row)) for key, value in items for row in found[key])


class TableJoin(Node):
    kind = "table"

    def __init__(self, parent: Node, table: Table, refresh: float | None, outer: bool) -> None:
        super().__init__(parent)
        if not (isinstance(table, Dataset) or callable(table)):
            raise UsageError(
                "a stream joins a dataset, or a function that gives one, "
                f"not a {type(table).__name__}"
            )
        if refresh is not None and isinstance(table, Dataset):
            raise UsageError(
                "a dataset never changes, so to refresh a table give a function that reads it, "
                "such as `lambda: sc.read_csv(path).key_by(…)`"
            )
        self.table, self.refresh, self.outer = table, refresh, outer
        self._loaded_at: float | None = None

    def compute(self, tick: Tick, *inputs: Dataset[Any] | None) -> Dataset[Any] | None:
        if inputs[0] is None:
            return None
        if self._is_stale(tick):
            self._load(tick)
        operator, chains = inputs[0]._plan(), tick.state(self).chains
        if len(chains) > 1:
            operator = shuffles.by_key(operator, len(chains), "join")
        joined = _LookUp(operator, tick.parts, tick.names[self], chains, self.outer)
        return reading.from_operator(tick.session, joined)

    def _is_stale(self, tick: Tick) -> bool:
        values, session = tick.state(self).values, tick.session
        if values.get("job") != session.job:
            return True
        if isinstance(self.table, Dataset):
            # A restarted driver keeps the snapshot, since the table's files may have gone.
            return self._loaded_at is None and values["incarnation"] == session.incarnation
        if self._loaded_at is None or values["refreshes"] != tick.refreshes:
            return True
        return self.refresh is not None and time.monotonic() - self._loaded_at >= self.refresh

    def _load(self, tick: Tick) -> None:
        session = tick.session
        table = self.table if isinstance(self.table, Dataset) else self.table()
        if not isinstance(table, Dataset):
            raise UsageError(f"the table's function gave a {type(table).__name__}, not a dataset")
        operator = table._plan()
        operator = shuffles.by_key(operator, partition_count(operator.size, 1, _PARTITION), "table")
        chains = session.summarise(operator, partial(_index, tick.parts), "load table")
        values = {"job": session.job, "incarnation": session.incarnation}
        tick.keep(self, Saved(chains, values | {"refreshes": tick.refreshes}))
        self._loaded_at = time.monotonic()
