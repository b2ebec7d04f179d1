"""Datasets of a few large values, such as arrays, for libraries that place their own data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, ClassVar

from shoal.dataset import steps
from shoal.dataset.dataset import Dataset
from shoal.dataset.reading import from_operator
from shoal.dataset.session import Session
from shoal.dataset.stages import Stage
from shoal.errors import UsageError
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, records
from shoal.runtime.capture import Captured
from shoal.runtime.endings import Ended, WriteShuffle
from shoal.runtime.operator import Operator, UserOperator
from shoal.runtime.sources import ReadCache, ReadShuffle

# Called as `function(partition, *sources)`, with one source for each input.
Function = Callable[..., Iterable[Any]]
# What an exchange's function yields: a channel, a partition and a value.
Sent = Iterator[tuple[int, int, Any]]
# The channel whose values go to the driver.
DRIVER = -1


class Source:
    """One partition of an input. It is read only when it is iterated, and again each time."""

    def __init__(self, first: Iterator[Batch], reopen: Callable[[], Iterator[Batch]]) -> None:
        self._unread = [first]
        self._reopen = reopen

    def batches(self) -> Iterator[Batch]:
        return self._unread.pop() if self._unread else self._reopen()

    def __iter__(self) -> Iterator[Any]:
        return records(self.batches())

    def first(self) -> Any:
        return next(iter(self), None)


@dataclass(frozen=True)
class Pieces:
    """Each value is a frame of its own, so a task holds only those that it keeps."""

    session: Session
    operator: Operator

    @classmethod
    def of(cls, dataset: Dataset[Any]) -> Pieces:
        if not isinstance(dataset, Dataset):
            raise UsageError(
                f"expected a dataset, not {type(dataset).__name__}; sc.parallelize makes one"
            )
        return cls(dataset._session, dataset._plan())

    @property
    def partitions(self) -> int:
        return self.operator.partitions

    def map(self, name: str, function: Function, *others: Pieces) -> Pieces:
        """The values that the function yields."""
        return self._apply(name, partial(_one_by_one, function), others)

    def dataset(self, name: str, function: Function, *others: Pieces) -> Dataset[Any]:
        """An ordinary dataset, from a function that yields batches."""
        return from_operator(self.session, self._apply(name, function, others).operator)

    def exchange(
        self, name: str, function: Function, *others: Pieces, widths: Sequence[int]
    ) -> list[Pieces]:
        """One shuffle with several channels, of `widths` partitions each.

        The function yields `(channel, partition, value)`. Values arrive in the order of their
        senders' partitions, and then in the order in which they were sent.
        """
        operator = self.map(name, function, *others).operator
        firsts = list(accumulate(widths, initial=0))
        stage = Stage(operator, _Exchange(firsts), name)
        return [
            Pieces(self.session, _Channel(stage, range(*span), operator.size))
            for span in pairwise(firsts)
        ]

    def reports(self, label: str) -> list[Any]:
        """Run this channel's exchange, and give the small values that it sent to `DRIVER`."""
        session = self.session
        results = session.run(self._stage, label)
        return [value for result in results for value in session.value_of(result) or ()]

    def everywhere(self, partitions: int) -> Pieces:
        """Of a channel with one partition: the whole of it, in each of `partitions`."""
        channel = self.operator
        assert isinstance(channel, _Channel)
        repeated = _Channel(channel.stage, [*channel.segments] * partitions, channel.size)
        return Pieces(self.session, repeated)

    def cache(self) -> Pieces:
        return Pieces(self.session, steps.materialised(self.operator, ""))

    def checkpoint(self) -> Pieces:
        return Pieces(self.session, self.session.checkpoint(self.operator))

    def evict(self) -> None:
        """Free the files of this cache or exchange. It is computed again if it is needed."""
        if isinstance(self.operator, ReadCache | ReadShuffle):
            self.session.stage_ids.evict_soon(self._stage)

    def collect(self, label: str) -> list[Any]:
        return list(records(self.session.collect(self.operator, label)))

    @property
    def _stage(self) -> Stage:
        assert isinstance(self.operator, ReadCache | ReadShuffle)
        assert isinstance(self.operator.stage, Stage)
        return self.operator.stage

    def _apply(self, name: str, function: Function, others: Iterable[Pieces]) -> Pieces:
        session, parents = self.session, (self.operator, *(other.operator for other in others))
        operator = _Apply(session.new_operator(), name, parents, session.capture(function))
        return Pieces(session, operator)


def _one_by_one(function: Function, partition: int, *sources: Source) -> Iterator[Batch]:
    for value in function(partition, *sources):
        yield [value]


class _Apply(UserOperator):
    def __init__(
        self, id: int, name: str, parents: tuple[Operator, ...], function: Captured
    ) -> None:
        super().__init__(id, name, parents)
        self.function = function
        # A sum would double in each round of an iteration.
        self.size = max(parent.size for parent in parents)

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        sources = [
            Source(first, partial(parent.batches, attempt, partition))
            for first, parent in zip(inputs, self.parents, strict=True)
        ]
        yield from self.function.load()(partition, *sources)


@dataclass(frozen=True)
class _Exchange:
    # Each channel's first segment, and then the number of segments.
    firsts: list[int]
    durable: ClassVar[bool] = False

    def run(self, attempt: Attempt, batches: Iterator[Batch]) -> Ended:
        addressed = _Addressed(self.firsts)
        return Ended(
            WriteShuffle(addressed).run(attempt, batches).checksum, addressed.reports or None
        )


class _Addressed:
    def __init__(self, firsts: list[int]) -> None:
        self.firsts, self.partitions = firsts, firsts[-1]
        self.reports: list[Any] = []

    def split(self, attempt: Attempt, batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
        for channel, partition, value in records(batches):
            if channel == DRIVER:
                self.reports.append(value)
            else:
                yield self.firsts[channel] + partition, [value]


class _Channel(ReadShuffle):
    def __init__(self, stage: Any, segments: Sequence[int], size: int) -> None:
        super().__init__(stage, len(segments), size, hashed=False)
        self.segments = segments

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        return super().batches(attempt, self.segments[partition])
