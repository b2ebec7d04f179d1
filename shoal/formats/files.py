"""What a file format provides. Users' own formats subclass these too."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar

from shoal.formats.splits import Piece
from shoal.storage.paths import InputFile


@dataclass(frozen=True)
class BadRecord:
    """What a reader yields, between batches, in place of a record that it cannot parse."""

    record: Any
    origin: str
    error: str
    # How many records come before it in the file, of the batch that is yielded after it.
    ahead: int = 0


class Reader:
    """It is pickled to the nodes and reused, so it keeps no state."""

    # Whether every line is one record, so that `line_of` need only be asked about the first.
    records_are_lines: ClassVar[bool] = False

    def read(self, piece: Piece) -> Iterator[Any]:
        """The piece's records in batches: lists, or Arrow record batches."""
        raise NotImplementedError

    def regroup(self, pieces: list[Piece]) -> Iterable[Piece]:
        """A task's pieces as `read` takes them best. Their records stay the same."""
        return pieces

    def splits(self, file: InputFile) -> bool:
        """Whether `read` can take part of this file. If not, each piece is a whole file."""
        return False

    def line_of(self, piece: Piece, index: int) -> int | None:
        """The line of the piece's record of this index, counting bad ones. Only errors ask."""
        return None


class Writer:
    # Ends the name of each part.
    suffix = ""

    def open(self, file: BinaryIO) -> AbstractContextManager[Callable[[Any], None]]:
        """Begin one part. Gives the function that writes a batch to it."""
        raise NotImplementedError
