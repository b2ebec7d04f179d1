"""A hash join: one side is held by key, within the memory budget, and the other streams past."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

from shoal.runtime import origins
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, batched, pairs
from shoal.runtime.groups import Groups, grouped, keyed
from shoal.runtime.memory import Buffer, size_of
from shoal.runtime.operator import Operator
from shoal.runtime.sizes import DICT_ENTRY
from shoal.runtime.sources import ReadShuffle

_NO_MATCH = (None,)


class Join(Operator):
    """`keeps` says of the left and the right whether pairs without a match stay."""

    def __init__(
        self,
        name: str,
        sides: tuple[Operator, Operator],
        keeps: tuple[bool, bool],
        held: int,
        choice: str,
    ) -> None:
        streamed = sides[1 - held]
        hashed = all(side.hashed for side in sides)
        super().__init__(name, sides, streamed.partitions, hashed=hashed)
        self.keeps, self.held, self.choice = keeps, held, choice

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        held = self.parents[self.held].batches(attempt, partition)
        streamed = self.parents[1 - self.held].batches(attempt, partition)
        if not self.keeps[self.held]:
            buffer = attempt.memory.buffer()
            unique, taken = _while_unique(held, buffer)
            if unique is not None:
                taken.clear()
                yield from filter(len, (self._match_one(b, unique) for b in keyed(streamed)))
            buffer.resize(0)
            if unique is not None:
                return
            held = chain(_giving_up(taken), held)
        for (groups,), passing in grouped(attempt, [held], streamed):
            for batch in batched(chain.from_iterable(self._match_all(passing, groups))):
                yield origins.mark(batch, _by_key(batch))

    def _match_one(self, batch: Pairs, unique: dict[Any, Any]) -> Pairs:
        keys, values = batch.keys, batch.values
        try:
            found = list(map(unique.get if self.keeps[1 - self.held] else unique.__getitem__, keys))
        except KeyError:
            matched = list(map(unique.__contains__, keys))
            keys, values = list(compress(keys, matched)), list(compress(values, matched))
            found = list(map(unique.__getitem__, keys))
        sides = (values, found) if self.held else (found, values)
        return Pairs(keys, list(zip(*sides, strict=True)))

    def _match_all(self, batches: Iterator[Pairs], groups: Groups) -> Iterator[Iterator[Any]]:
        default, get = _NO_MATCH if self.keeps[1 - self.held] else (), groups.get
        unmatched = dict(groups) if self.keeps[self.held] else {}
        for batch in batches:
            items = zip(batch.keys, batch.values, strict=True)
            if self.held:
                yield ((key, (one, other)) for key, one in items for other in get(key, default))
            else:
                yield ((key, (other, one)) for key, one in items for other in get(key, default))
            if unmatched:
                for key in batch.keys:
                    unmatched.pop(key, None)
        left_over = ((key, value) for key, values in unmatched.items() for value in values)
        yield ((key, (None, value) if self.held else (value, None)) for key, value in left_over)


def _by_key(batch: list[Any]) -> origins.Origin:
    return lambda index: origins.by_key([batch[index][0]])(0)


def _while_unique(
    batches: Iterator[Batch], buffer: Buffer
) -> tuple[dict[Any, Any] | None, list[Batch]]:
    """The batches that were read; and all of them as a dict, if they fit and no key repeats."""
    unique: dict[Any, Any] = {}
    taken: list[Batch] = []
    for batch in keyed(batches):
        taken.append(batch)
        expected = len(unique) + len(batch)
        unique.update(zip(batch.keys, batch.values, strict=True))
        if not buffer.grow(size_of(batch) + DICT_ENTRY * len(batch)) or len(unique) < expected:
            return None, taken
    return unique, taken


def _giving_up(batches: list[Batch]) -> Iterator[Batch]:
    batches.reverse()
    while batches:
        yield batches.pop()


@dataclass(frozen=True)
class Share:
    """Of these segments of a shuffle, from these writers, the records from `start` to `stop`."""

    segments: range
    writers: range
    start: int = 0
    stop: int | None = None


class ReadShares(ReadShuffle):
    """A side of a join whose tasks read all of it (a broadcast), or part of a hot partition."""

    def __init__(self, whole: ReadShuffle, shares: list[Share]) -> None:
        super().__init__(whole.stage, len(shares), whole.size, hashed=False)
        self.shares = shares

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        share = self.shares[partition]
        sources = attempt.inputs[self.stage.id][share.writers.start : share.writers.stop]
        read = chain.from_iterable(attempt.read(sources, segment) for segment in share.segments)
        if not share.start and share.stop is None:
            yield from read
            return
        passed = 0
        for batch in map(pairs, read):
            stop = len(batch) if share.stop is None else share.stop - passed
            if part := batch.part(max(0, share.start - passed), stop):
                yield part
            passed += len(batch)
            if share.stop is not None and passed >= share.stop:
                return
