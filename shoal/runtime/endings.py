"""What a stage does with its batches: write a shuffle, return them, or stage an output."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, Protocol

from shoal.client.job import JobClient
from shoal.errors import OutputError
from shoal.protocol import limits
from shoal.protocol.plans import Payload
from shoal.runtime import bad_records, frames, pickling
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, Pairs, rows
from shoal.runtime.memory import size_of
from shoal.runtime.operator import Operator
from shoal.runtime.output_files import OutputWriter
from shoal.runtime.page_cache import Overflow
from shoal.runtime.partitioners import Partitioner
from shoal.runtime.sources import StageRef
from shoal.storage.commit import Sink

_PAYLOAD_SIZE = 16 * limits.MB
_SIZES_REPORTED = 32
_TUPLE = 56


@dataclass(frozen=True)
class Ended:
    checksum: str = ""
    value: Any = None


class Ending(Protocol):
    # Whether the task's output is its value, rather than a file on its node.
    durable: ClassVar[bool]

    def run(self, attempt: Attempt, batches: Iterator[Batch]) -> Ended: ...


@dataclass(frozen=True)
class Program:
    """All that a stage's tasks run."""

    operator: Operator
    ending: Ending


@dataclass(frozen=True)
class WriteShuffle:
    partitioner: Partitioner
    # If so, its value is the bytes and records of its largest segments, which show hot keys.
    reports_sizes: bool = False
    durable: ClassVar[bool] = False

    def run(self, attempt: Attempt, batches: Iterator[Batch]) -> Ended:
        attempt.output.parent.mkdir(parents=True, exist_ok=True)
        with attempt.output.open("wb") as file:
            writer = OutputWriter(file, self.partitioner.partitions)
            overflow = Overflow(file.fileno(), attempt.memory.budget)
            records: Counter[int] = Counter()
            for segment, batch in self.partitioner.split(attempt, batches):
                records[segment] += len(batch)
                for frame in frames.stream(batch):
                    writer.add(segment, frame)
                overflow.grown_to(writer.size)
            attempt.metrics.bytes_out = writer.size
            if not self.reports_sizes:
                return Ended(writer.finish())
            largest = writer.largest(_SIZES_REPORTED).items()
            return Ended(writer.finish(), {at: (size, records[at]) for at, size in largest})


@dataclass(frozen=True)
class Collect:
    """The value is a list of payloads that hold the partition's frames."""

    # Tasks read it back, so its large groups stay out of memory.
    as_checkpoint: bool = False
    durable: ClassVar[bool] = True

    def run(self, attempt: Attempt, batches: Iterator[Batch]) -> Ended:
        if self.as_checkpoint:
            encoded: Iterable[bytes] = chain.from_iterable(map(frames.stream, batches))
        else:
            encoded = map(frames.encode, batches)
        payloads = store_frames(attempt.client, encoded, freeable=True)
        attempt.metrics.bytes_out = sum(payload.size for payload in payloads)
        return Ended(value=payloads)


@dataclass(frozen=True)
class CollectUpTo:
    """The value is what the records take in memory, and their payloads if that is within `share`.

    So a result that will be refused is never stored. Past `limit` it stops counting.
    """

    share: int
    limit: int
    durable: ClassVar[bool] = True

    def run(self, attempt: Attempt, batches: Iterator[Batch]) -> Ended:
        size = 0

        def within_share() -> Iterator[bytes]:
            nonlocal size
            for batch in batches:
                groups: list[pickling.Apart] = []
                frame = frames.encode(batch, apart=groups)
                size += sum(group.loaded_size for group in groups)
                size += size_of(batch) + (_TUPLE * len(batch) if isinstance(batch, Pairs) else 0)
                if size > self.limit:
                    return
                if size <= self.share:
                    yield frames.encode(batch) if groups else frame

        payloads = store_frames(attempt.client, within_share(), freeable=True)
        attempt.metrics.bytes_out = sum(payload.size for payload in payloads)
        return Ended(value=(size, payloads if size <= self.share else None))


def store_frames(
    client: JobClient, encoded: Iterable[bytes], *, inline: bool = True, freeable: bool = False
) -> list[Payload]:
    payloads, pending = [], bytearray()
    # Storing one takes a few copies of it.
    full = max(limits.MB, min(_PAYLOAD_SIZE, client.briefing.task_memory // 8))
    for frame in encoded:
        pending += frame
        if len(pending) >= full:
            payloads.append(client.store(bytes(pending), freeable=freeable))
            pending.clear()
    if pending:
        payloads.append(client.store(bytes(pending), inline=inline, freeable=freeable))
    return payloads


@dataclass
class Writing:
    """One write to one sink. The driver names it only when it really runs the action."""

    sink: Sink
    # Whether the sink takes every batch as a list of records.
    wants_rows: bool = True
    commit_id: str = ""


@dataclass(frozen=True)
class StageOutput:
    writing: Writing
    durable: ClassVar[bool] = True

    def run(self, attempt: Attempt, batches: Iterator[Batch]) -> Ended:
        writing = self.writing
        given = map(rows, batches) if writing.wants_rows else batches
        receipt = writing.sink.stage(writing.commit_id, attempt.partition, attempt.number, given)
        return Ended(value=receipt)


class Receipts(Operator):
    """One partition, whose records are the values that a durable stage's tasks reported."""

    def __init__(self, stage: StageRef) -> None:
        super().__init__("commit", (), 1)
        self.stage = stage

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        values = [source.value for source in attempt.inputs[self.stage.id]]
        yield [value and pickling.loads(attempt.client.load(value)) for value in values]


@dataclass(frozen=True)
class CommitOutput:
    writing: Writing
    # Those that may have set records aside.
    operators: tuple[int, ...] = ()
    durable: ClassVar[bool] = True

    def run(self, attempt: Attempt, batches: Iterator[Batch]) -> Ended:
        if refusal := bad_records.refusal(attempt.client, self.operators):
            raise OutputError(f"nothing was written: {refusal}")
        self.writing.sink.commit(self.writing.commit_id, attempt.number, rows(next(batches)))
        return Ended()


@dataclass(frozen=True)
class AbortOutput:
    writing: Writing
    durable: ClassVar[bool] = True

    def run(self, attempt: Attempt, batches: Iterator[Batch]) -> Ended:
        self.writing.sink.abort(self.writing.commit_id)
        return Ended()
