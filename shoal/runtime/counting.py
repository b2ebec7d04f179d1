"""Count equal records before a shuffle."""

from collections import Counter
from collections.abc import Iterator
from operator import length_hint
from typing import Any

from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, rows
from shoal.runtime.failures import Culprit
from shoal.runtime.keys import check_hashable
from shoal.runtime.operator import Operator
from shoal.runtime.reducing import Totals
from shoal.runtime.text_counts import TextCounts

# Only many records repay importing Arrow.
_ARROW_AFTER = 500_000


class Count(Operator):
    """`(record, count)` pairs. It may repeat a record."""

    def __init__(self, parent: Operator) -> None:
        super().__init__("count", (parent,), parent.partitions)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        totals, texts = Totals(attempt.memory.buffer()), TextCounts(attempt.memory.buffer())
        seen = 0
        counts: Counter[Any] = Counter()
        totals.table = counts
        for batch in map(rows, filter(len, self.parents[0].batches(attempt, partition))):
            seen += len(batch)
            if seen > _ARROW_AFTER and texts.add(batch):
                if not texts.fits():
                    yield from texts.drain()
                continue
            with Culprit(batch, "counting") as each:
                try:
                    counts.update(each)
                except TypeError as error:
                    raise _explained(error, batch[-1 - length_hint(each)]) from None
            if not totals.fits(batch):
                yield from totals.drain()
        yield from totals.drain()
        yield from texts.drain()


def _explained(error: TypeError, record: Any) -> TypeError:
    try:
        check_hashable(record)
    except TypeError as flaw:
        return flaw
    return error
