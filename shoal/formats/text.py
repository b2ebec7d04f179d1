"""Text files as lines. A line ends at LF or CRLF, and at nothing else."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from shoal.errors import InputError, UsageError
from shoal.formats.splits import Piece
from shoal.protocol.limits import KB

_CHUNK = 128 * KB


def whole_lines(piece: Piece) -> Iterator[tuple[int, bytes]]:
    """Chunks of the lines that begin within the piece, each with its offset in the file."""
    with piece.file.open() as file:
        offset = piece.start
        if offset:
            file.seek(offset - 1)
            offset += len(file.readline()) - 1
        while offset < piece.stop and (chunk := file.read(min(_CHUNK, piece.stop - offset))):
            if not chunk.endswith(b"\n"):
                chunk += file.readline()
            yield offset, chunk
            offset += len(chunk)


def line_at(piece: Piece, offset: int) -> int:
    """The number of the line that holds this byte. It rereads the file, so only errors ask."""
    lines = 1
    with piece.file.open() as file:
        while offset > 0 and (chunk := file.read(min(offset, 32 * _CHUNK))):
            lines += chunk.count(b"\n")
            offset -= len(chunk)
    return lines


@dataclass(frozen=True)
class TextReader:
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        try:
            splittable = b"\r\n".decode(self.encoding, "replace") == "\r\n"
        except LookupError:
            raise UsageError(f"unknown encoding {self.encoding!r}") from None
        if not splittable:
            raise UsageError(f"cannot split {self.encoding} text into lines; save it as UTF-8")

    def read(self, piece: Piece) -> Iterator[list[str]]:
        for offset, chunk in whole_lines(piece):
            if offset == 0:
                chunk = chunk.removeprefix(codecs.BOM_UTF8)
            try:
                text = chunk.decode(self.encoding)
            except UnicodeDecodeError as error:
                line = line_at(piece, offset) + chunk.count(b"\n", 0, error.start)
                raise InputError(
                    f"{piece.file.path}, line {line:,}: byte {chunk[error.start]:#x} is not "
                    f"{self.encoding}; pass the file's encoding, such as encoding='latin-1'"
                ) from None
            lines = (text.replace("\r\n", "\n") if "\r" in text else text).split("\n")
            if not lines[-1]:
                lines.pop()
            yield lines


class TextWriter:
    suffix = ""

    def write(self, file: BinaryIO, batches: Iterator[list[Any]]) -> None:
        for batch in batches:
            if batch:
                file.write("\n".join(map(str, batch)).encode())
                file.write(b"\n")
