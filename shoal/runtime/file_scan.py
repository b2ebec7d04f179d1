"""The operator that reads records from files."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence

from shoal.formats.files import Reader
from shoal.formats.joined import Joined, place
from shoal.formats.splits import Piece
from shoal.protocol.limits import KB, MB
from shoal.protocol.plans import Hint
from shoal.runtime.attempt import Attempt
from shoal.runtime.bad_records import sift
from shoal.runtime.batches import Batch
from shoal.runtime.operator import Operator
from shoal.storage.remote import RemoteFile

_LINES_LOOKED_UP = 20
_EXCERPT, _EXCERPT_EVERY = 32 * KB, 1 * MB


class ReadFiles(Operator):
    """The records that it sets aside belong to `id`. A survey has 0, and only skips them."""

    def __init__(self, id: int, name: str, reader: Reader, shares: list[list[Piece]]) -> None:
        size = sum(piece.stop - piece.start for share in shares for piece in share)
        super().__init__(name, (), len(shares), size=size)
        self.id = id
        self.reader = reader
        self.shares = shares
        # Each share's partition before a planner left any out, so that its bad records count once.
        self.numbers: Sequence[int] = range(len(shares))

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        allowed, scope = attempt.client.briefing.options.max_bad_records, None
        if allowed and self.id:
            scope = attempt.scopes.open(self.id, self.numbers[partition])
        for piece in self.reader.regroup(self.shares[partition]):
            lines = _Lines(self.reader, piece)
            yield from attempt.counting(
                sift(self.reader.read(piece), allowed, scope, lines.gaps), lines
            )
        if scope:
            # A pass over fewer columns or files may meet none, and must not replace one that did.
            scope.complete = bool(scope.bad)
        for piece in self.shares[partition]:
            # The block store counts for itself, as it knows which replica served each byte.
            if isinstance(piece.file, RemoteFile):
                attempt.metrics.bytes_remote += piece.stop - piece.start
            elif not piece.file.block_size:
                attempt.metrics.bytes_local += piece.stop - piece.start

    def excerpts(self, least: int) -> "ReadFiles | None":
        """A survey of at least so many evenly spaced stretches, where seeking lines is cheap."""
        files = [piece.file for share in self.shares for piece in share]
        if (
            not self.reader.records_are_lines
            or self.size < max(least, len(files)) * _EXCERPT_EVERY
            or any(isinstance(file, RemoteFile) or file.block_size for file in files)
            or not all(map(self.reader.splits, files))
        ):
            return None
        shares = [
            [
                Piece(piece.file, start, min(piece.stop, start + _EXCERPT))
                for piece in share
                for start in range(piece.start, piece.stop, _EXCERPT_EVERY)
            ]
            for share in self.shares
        ]
        return ReadFiles(0, self.name, self.reader, shares)

    def hint(self, partition: int) -> Hint | None:
        sizes: Counter[str] = Counter()
        for piece in self.shares[partition]:
            if piece.file.block_size:
                sizes.update(piece.file.bytes_on(piece.start, piece.stop))
        most = max(sizes.values(), default=0)
        return Hint([node for node in sizes if sizes[node] >= 0.9 * most], most) if most else None


class _Lines:
    """Names a piece's records by line. That rereads the file, so it is done only so often."""

    def __init__(self, reader: Reader, piece: Piece) -> None:
        self._reader, self._piece = reader, piece
        self._found: dict[int, int | None] = {}
        # How many records came before each one that could not be parsed.
        self.gaps: list[int] = []

    def __call__(self, index: int) -> str:
        index += bisect_right(self.gaps, index)
        file, asked = self._piece.file, 0 if self._reader.records_are_lines else index
        if asked not in self._found:
            # Joined files are small, and only a line tells which of them has the record.
            if len(self._found) >= _LINES_LOOKED_UP and not isinstance(file, Joined):
                return f"{file.path}, record {index + 1:,} after byte {self._piece.start:,}"
            self._found[asked] = self._reader.line_of(self._piece, asked)
        line = self._found[asked]
        return place(file, line and line + index - asked)
