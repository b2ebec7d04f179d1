"""Pieces of text files as chunks of whole lines, whatever their compression and encoding."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, ClassVar

from shoal.errors import InputError, UsageError
from shoal.formats.compression import codec_of, decompressed
from shoal.formats.files import Reader
from shoal.formats.splits import Piece
from shoal.protocol.limits import KB, LINE, MB
from shoal.storage.paths import InputFile

CHUNK = 128 * KB
_SIGNATURES = {
    b"\x1f\x8b": "it is compressed with gzip, so its name must end in .gz",
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd, so its name must end in .zst",
    b"BZh91AY": "it is compressed with bzip2, so its name must end in .bz2",
    b"PAR1": "it is a Parquet file, so use read_parquet",
    b"PK\x03\x04": "it is a zip archive or a workbook, so unpack it or save it as text",
    codecs.BOM_UTF16_LE: "pass encoding='utf-16'",
    codecs.BOM_UTF16_BE: "pass encoding='utf-16'",
}


@dataclass(frozen=True)
class LineReader(Reader):
    """The base of formats made of lines. Offsets count the bytes that `open` gives."""

    encoding: str = "utf-8"
    longest_line: ClassVar[int] = LINE

    def __post_init__(self) -> None:
        try:
            name = codecs.lookup(self.encoding).name
        except LookupError:
            raise UsageError(f"unknown encoding {self.encoding!r}") from None
        object.__setattr__(self, "encoding", name.removesuffix("-sig"))

    @property
    def _is_wide(self) -> bool:
        """Whether a line end is anything but its ASCII byte, as in UTF-16."""
        return b"\r\n".decode(self.encoding, "replace") != "\r\n"

    def splits(self, file: InputFile) -> bool:
        return not (codec_of(file.path) or self._is_wide)

    def stop(self, piece: Piece) -> int:
        return piece.stop if piece.stop < piece.file.size else sys.maxsize

    @contextmanager
    def open(self, file: InputFile) -> Iterator[BinaryIO]:
        with file.open() as raw, decompressed(raw, file.path) as stream:
            yield _AsUtf8.of(stream, self.encoding, file.path) if self._is_wide else stream

    def text(self, stream: BinaryIO) -> io.TextIOBase:
        """What `open` gave, as a stream of text."""
        return _Text(stream, "utf-8" if self._is_wide else self.encoding)

    def chunks(self, piece: Piece, size: int = CHUNK) -> Iterator[tuple[int, bytes]]:
        """The lines that begin within the piece, in chunks, each with its offset."""
        with self.open(piece.file) as file:
            offset, stop = piece.start, self.stop(piece)
            if offset:
                file.seek(offset - 1)
                offset += len(self.rest_of_line(piece.file, file, offset - 1)) - 1
            while offset < stop and (chunk := file.read(min(size, stop - offset))):
                if not chunk.endswith(b"\n"):
                    begun = len(chunk) - chunk.rfind(b"\n") - 1
                    chunk += self.rest_of_line(piece.file, file, offset + len(chunk), begun)
                yield offset, chunk
                offset += len(chunk)

    def rest_of_line(self, file: InputFile, stream: BinaryIO, offset: int, begun: int = 0) -> bytes:
        """From `offset`, where the stream stands, of a line that has `begun` bytes before it."""
        rest = stream.readline(self.longest_line - begun + 1)
        if begun + len(rest) - rest.endswith(b"\n") > self.longest_line:
            raise InputError(
                f"{file.path}, line {self.line_at(file, offset):,} is longer than "
                f"{self.longest_line // MB} MB; lines must end in LF or CRLF"
            )
        return rest

    def decode(self, file: InputFile, offset: int, chunk: bytes) -> str:
        """A chunk as text, without the file's byte-order mark."""
        if offset == 0:
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
        try:
            text = chunk.decode("utf-8" if self._is_wide else self.encoding)
        except UnicodeDecodeError as error:
            line = self.line_at(file, offset) + chunk.count(b"\n", 0, error.start)
            known = (why for start, why in _SIGNATURES.items() if chunk.startswith(start))
            advice = next(known, "pass the file's encoding, such as encoding='cp1252'")
            raise InputError(
                f"{file.path}, line {line:,}: byte {chunk[error.start]:#x} is not "
                f"{self.encoding}; {advice}"
            ) from None
        if offset == 0 and "\n" not in text:
            # Classic Mac files, which spreadsheets still offer, end their lines with CR alone.
            return text.replace("\r", "\n")
        return text

    def line_at(self, file: InputFile, offset: int) -> int:
        """The number of the line that holds this byte. It rereads the file, so only errors ask."""
        lines = 1
        with self.open(file) as stream:
            while offset > 0 and (chunk := stream.read(min(offset, 4 * MB))):
                lines += chunk.count(b"\n")
                offset -= len(chunk)
        return lines


class _Text(io.TextIOWrapper):
    def close(self) -> None:
        """The stream's owner closes it, after checking that the file has not changed."""


class _AsUtf8(io.RawIOBase):
    def __init__(self, text: io.TextIOWrapper, path: str) -> None:
        self._text, self._path = text, path

    @classmethod
    def of(cls, stream: BinaryIO, encoding: str, path: str) -> BinaryIO:
        return io.BufferedReader(cls(_Text(stream, encoding, newline=""), path), CHUNK)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            data = self._text.read(len(buffer) // 4).encode()
        except UnicodeError as error:
            raise InputError(
                f"{self._path} is not {self._text.encoding} ({error}); pass its encoding="
            ) from None
        buffer[: len(data)] = data
        return len(data)
