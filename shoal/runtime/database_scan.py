"""The operators that copy a query's rows out of a database, and divide the copy among tasks."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from shoal.runtime import frames
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, batched, records
from shoal.runtime.capture import Captured
from shoal.runtime.operator import Operator
from shoal.runtime.sources import Stored, share_of


class ReadShares(Operator):
    """`shares` may be fewer than the partitions."""

    def __init__(self, shares: Captured, partitions: int) -> None:
        super().__init__("read_database", (), partitions, size=0)
        self.shares = shares

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        for share in self.shares.load()[partition : partition + 1]:
            yield from attempt.counting(share.read())


class Redivided(Operator):
    """Stored records, in their order, in any number of partitions of about equal size."""

    def __init__(self, stored: Stored, partitions: int) -> None:
        super().__init__("", (stored,), partitions)
        self.stored = stored

    def sources(self, partition: int) -> Iterable[tuple[Operator, int]]:
        return ()

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        payloads = [payload for share in self.stored.payloads for payload in share]
        mine = share_of(self.size, self.partitions, partition)
        for payload, end in zip(payloads, accumulate(p.size for p in payloads), strict=True):
            start = end - payload.size
            low, high = max(0, mine.start - start), min(payload.size, mine.stop - start)
            if low < high:
                batches = frames.decode_all(attempt.client.load(payload))
                if high - low < payload.size:
                    rows = list(records(batches))
                    first, last = (len(rows) * edge // payload.size for edge in (low, high))
                    batches = batched(rows[first:last])
                yield from attempt.counting(batches)
