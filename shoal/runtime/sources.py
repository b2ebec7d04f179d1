"""The operators that a stage starts from."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from shoal.formats.files import Reader
from shoal.formats.splits import Piece
from shoal.protocol.plans import Hint, Payload
from shoal.runtime import frames
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import BATCH, Batch
from shoal.runtime.operator import Operator
from shoal.runtime.spilled import assemble
from shoal.storage.remote import RemoteFile

_LINES_LOOKED_UP = 20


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


class ReadFiles(Operator):
    def __init__(self, name: str, reader: Reader, shares: list[list[Piece]]) -> None:
        size = sum(piece.stop - piece.start for share in shares for piece in share)
        super().__init__(name, (), len(shares), size=size)
        self.reader = reader
        self.shares = shares

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        for piece in self.shares[partition]:
            yield from attempt.counting(self.reader.read(piece), _Lines(self.reader, piece))
            # The block store counts for itself, as it knows which replica served each byte.
            if isinstance(piece.file, RemoteFile):
                attempt.metrics.bytes_remote += piece.stop - piece.start
            elif not piece.file.block_size:
                attempt.metrics.bytes_local += piece.stop - piece.start

    def hint(self, partition: int) -> Hint | None:
        sizes: Counter[str] = Counter()
        for piece in self.shares[partition]:
            sizes.update(piece.file.bytes_on(piece.start, piece.stop))
        most = max(sizes.values(), default=0)
        return Hint([node for node in sizes if sizes[node] >= 0.9 * most], most) if most else None


class _Lines:
    """Names a piece's records by line. That rereads the file, so it is done only so often."""

    def __init__(self, reader: Reader, piece: Piece) -> None:
        self._reader, self._piece = reader, piece
        self._found: dict[int, int | None] = {}

    def __call__(self, index: int) -> str:
        path, asked = self._piece.file.path, 0 if self._reader.records_are_lines else index
        if asked not in self._found:
            if len(self._found) >= _LINES_LOOKED_UP:
                return f"{path}, record {index + 1:,} after byte {self._piece.start:,}"
            self._found[asked] = self._reader.line_of(self._piece, asked)
        line = self._found[asked]
        return path if line is None else f"{path}, line {line + index - asked:,}"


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
