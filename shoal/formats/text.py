"""Text files as lines, and files as a whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

from shoal.errors import OutputError
from shoal.formats.files import BadRecord, Reader, Writer
from shoal.formats.lines import LineReader
from shoal.formats.splits import Piece


class TextReader(LineReader):
    """A line ends at LF or CRLF."""

    records_are_lines = True

    def read(self, piece: Piece) -> Iterator[list[str] | BadRecord]:
        return self.sift(piece.file, self.chunks(piece), self.lines)

    def lines(self, chunk: bytes) -> list[str]:
        text = self.decode(chunk)
        if "\ufeff" in text:
            # Files that were joined with `cat` keep their marks.
            text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
        lines = (text.replace("\r\n", "\n") if "\r" in text else text).split("\n")
        if not lines[-1]:
            lines.pop()
        return lines

    def line_of(self, piece: Piece, index: int) -> int:
        offset, _ = next(self.chunks(piece))
        return self.line_at(piece.file, offset) + index


class WholeFileReader(Reader):
    def read(self, piece: Piece) -> Iterator[list[tuple[str, bytes]]]:
        with piece.file.open() as file:
            contents = file.read()
        yield [(piece.file.path, contents)]


@dataclass(frozen=True)
class TextWriter(Writer):
    # Whether each record is a dict, whose one value is the line.
    from_field: bool = False

    @contextmanager
    def open(self, file: BinaryIO) -> Iterator[Callable[[list[Any]], None]]:
        def write(batch: list[Any]) -> None:
            if self.from_field:
                batch = list(map(_only_value, batch))
            if batch:
                file.write("\n".join(map(str, batch)).encode())
                file.write(b"\n")

        yield write


def _only_value(record: dict[str, Any]) -> Any:
    if len(record) != 1:
        raise OutputError(
            f"with partition_by, write_text needs exactly one other field, not {list(record)}"
        )
    return next(iter(record.values()))
