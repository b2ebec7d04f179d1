"""The operators that a stage starts from."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from shoal.protocol.plans import Payload
from shoal.runtime import frames
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import BATCH, Batch
from shoal.runtime.operator import Operator
from shoal.runtime.spilled import assemble


@dataclass(eq=False)
class StageRef:
    """An earlier stage, as a task knows it."""

    id: int


class Range(Operator):
    def __init__(self, numbers: range, partitions: int) -> None:
        super().__init__("range", (), partitions, size=8 * len(numbers))
        self.numbers = numbers

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        share = self.numbers[share_of(len(self.numbers), self.partitions, partition)]
        starts = range(0, len(share), BATCH)
        return attempt.counting(list(share[start : start + BATCH]) for start in starts)


def share_of(length: int, partitions: int, partition: int) -> slice:
    return slice(length * partition // partitions, length * (partition + 1) // partitions)


class Stored(Operator):
    """Partitions kept as durable payloads of frames: parallelized items, or a checkpoint."""

    def __init__(
        self, name: str, payloads: list[list[Payload]], fingerprint: str, *, hashed: bool = False
    ) -> None:
        size = sum(payload.size for partition in payloads for payload in partition)
        super().__init__(name, (), len(payloads), size=size, hashed=hashed)
        self.payloads = payloads
        self.fingerprint = fingerprint

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        loaded = map(attempt.client.load, self.payloads[partition])
        read = chain.from_iterable(map(frames.read_all, loaded))
        return attempt.counting(assemble(attempt, read))


class ReadShuffle(Operator):
    """Its own segment of every output of a stage."""

    def __init__(self, stage: StageRef, partitions: int, size: int, *, hashed: bool) -> None:
        super().__init__("", (), partitions, size=size, hashed=hashed)
        self.stage = stage

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        return attempt.read(attempt.inputs[self.stage.id], partition)


class ReadCache(Operator):
    """The whole of one output of a stage."""

    def __init__(self, stage: StageRef, like: Operator) -> None:
        super().__init__("cached", (), like.partitions, size=like.size, hashed=like.hashed)
        self.stage = stage

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        return attempt.read([attempt.parts[self.stage.id][partition]], 0)
