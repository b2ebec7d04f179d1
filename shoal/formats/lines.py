"""Pieces of text files as chunks of whole lines, whatever their compression and encoding."""

import codecs
import functools
import io
import sys
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, ClassVar, TypeVar

from shoal.errors import InputError, UsageError
from shoal.formats.compression import codec_of, decompressed
from shoal.formats.files import BadRecord, Reader
from shoal.formats.joined import Joined, place
from shoal.formats.splits import Piece
from shoal.protocol.limits import KB, LINE, MB
from shoal.storage.paths import InputFile

T = TypeVar("T")
# Given a chunk's records, the index and the error of those that are known to be bad.
Finder = Callable[[list[str]], dict[int, str]]

CHUNK = 128 * KB
_STRETCH = 4 * MB
_SIGNATURES = {
    b"\x1f\x8b": "it is compressed with gzip, so its name must end in .gz",
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd, so its name must end in .zst",
    b"BZh91AY&SY": "it is compressed with bzip2, so its name must end in .bz2",
    b"\xfd7zXZ": "it is compressed with xz, so unpack it, or use gzip, bzip2 or zstd",
    b"PAR1\x15": "it is a Parquet file, so use read_parquet",
    b"PK\x03\x04": "it is a zip archive or a workbook, so unpack it or save it as text",
    b"\xd0\xcf\x11\xe0": "it is a workbook, so save it as text",
    codecs.BOM_UTF32_LE: "pass encoding='utf-32'",
    codecs.BOM_UTF16_LE: "pass encoding='utf-16'",
    codecs.BOM_UTF16_BE: "pass encoding='utf-16'",
}


class UnreadableError(Exception):
    """A chunk has a record that cannot be parsed. The text is about a chunk of one record."""

    def __init__(self, why: object, find: Finder = lambda records: {}) -> None:
        super().__init__(why)
        self.find = find


def middle(lines: bytes) -> int:
    """The start of a line near the middle, or 0 if there is only one."""
    return lines.rfind(b"\n", 0, len(lines) // 2) + 1 or lines.find(b"\n", 0, -1) + 1


def numbered_lines(chunk: bytes) -> list[tuple[int, bytes]]:
    return list(enumerate(io.BytesIO(chunk)))


@functools.lru_cache(maxsize=16)
def _line_ends(path: str, size: int, version: str) -> dict[int, tuple[int, int]]:
    """The LFs and CRs before each stretch, as far as this process has counted them.

    Without it, every piece that has a bad record would reread the file from its start.
    """
    return {0: (0, 0)}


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

    @property
    def opened_encoding(self) -> str:
        """That of the bytes which `open` gives."""
        return "utf-8" if self._is_wide else self.encoding

    def splits(self, file: InputFile) -> bool:
        return not (codec_of(file.path) or self._is_wide)

    def stop(self, piece: Piece) -> int:
        return piece.stop if piece.stop < piece.file.size else sys.maxsize

    @contextmanager
    def open(self, file: InputFile) -> Iterator[BinaryIO]:
        with file.open() as raw:
            if isinstance(file, Joined):
                yield raw
                return
            with decompressed(raw, file.path) as stream:
                yield _AsUtf8.of(stream, self.encoding, file.path) if self._is_wide else stream

    def text(self, stream: BinaryIO) -> io.TextIOBase:
        """What `open` gave, as a stream of text."""
        return _Text(stream, self.opened_encoding)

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

    def check_start(self, file: InputFile, head: bytes) -> None:
        """Refuse a file whose first bytes show that it is something else."""
        even, odd = head[:KB:2].count(0), head[1:KB:2].count(0)
        why = next((why for start, why in _SIGNATURES.items() if head.startswith(start)), "")
        if not why and 4 * abs(even - odd) > max(4, min(KB, len(head))):
            why = f"every other byte is 0, so pass encoding='utf-16-{'le' if odd > even else 'be'}'"
        if why:
            raise InputError(f"{file.path}, line 1 is not {self.encoding} text: {why}")

    def decode(self, chunk: bytes) -> str:
        try:
            return chunk.decode(self.opened_encoding)
        except UnicodeDecodeError as error:
            raise UnreadableError(
                f"byte {chunk[error.start]:#x} is not {self.encoding}; "
                "pass the file's encoding, such as encoding='cp1252'"
            ) from None

    def sift(
        self,
        file: InputFile,
        chunks: Iterable[tuple[int, bytes]],
        parse: Callable[[bytes], T],
        halve: Callable[[bytes], int] = middle,
        divide: Callable[[bytes], list[tuple[int, bytes]]] = numbered_lines,
    ) -> Iterator[T | BadRecord]:
        """Parse consecutive chunks. One that fails is halved until its bad records stand alone.

        That is slow for many. After the first, the parser is asked to name them among those that
        `divide` gives, each with the number of lines before it.
        """
        line = 0
        for offset, whole in chunks:
            pending = [whole]
            if offset == 0:
                self.check_start(file, whole)
                # Classic Mac files, which spreadsheets still offer, end their lines with CR alone.
                pending = [whole if b"\n" in whole else whole.replace(b"\r", b"\n")]
                pending[0] = pending[0].removeprefix(codecs.BOM_UTF8)
            while pending:
                chunk = pending.pop()
                try:
                    yield parse(chunk)
                except UnreadableError as error:
                    if not (cut := halve(chunk)):
                        unread = len(chunk) + sum(map(len, pending))
                        line = line or self.line_at(file, offset + len(whole) - unread)
                        yield BadRecord(self._as_written(chunk), place(file, line), str(error))
                    elif line and (found := self._pick(file, line, divide(chunk), parse, error)):
                        yield from found
                    else:
                        pending += chunk[cut:], chunk[:cut]
                        continue
                if line:
                    line += chunk.count(b"\n")

    def _pick(
        self,
        file: InputFile,
        line: int,
        records: list[tuple[int, bytes]],
        parse: Callable[[bytes], T],
        error: UnreadableError,
    ) -> list[T | BadRecord]:
        """The bad records and then all the others as one; or nothing, if some cannot be named."""
        bad: list[tuple[int, bytes, str]] = []
        while found := self._find(records, error):
            bad += ((*records[at], why) for at, why in found.items())
            records = [record for at, record in enumerate(records) if at not in found]
            try:
                good = parse(b"".join([record for _, record in records]))
            except UnreadableError as another:
                error = another
                continue
            picked = (
                BadRecord(
                    self._as_written(record), place(file, line + at), why, bisect(records, (at,))
                )
                for at, record, why in sorted(bad)
            )
            return [*picked, good]
        return []

    def _find(self, records: list[tuple[int, bytes]], error: UnreadableError) -> dict[int, str]:
        texts, undecoded = [], {}
        for at, (_, record) in enumerate(records):
            try:
                texts.append(self.decode(record).rstrip("\r\n"))
            except UnreadableError as why:
                undecoded[at] = str(why)
        return undecoded or error.find(texts)

    def _as_written(self, record: bytes) -> str | bytes:
        try:
            return self.decode(record).rstrip("\r\n")
        except UnreadableError:
            return record.rstrip(b"\r\n")

    def line_at(self, file: InputFile, offset: int) -> int:
        """The number of the line that holds this byte. It rereads the file, so only errors ask."""
        known = {0: (0, 0)}
        if offset > _STRETCH and self.splits(file):
            known = _line_ends(file.path, file.size, file.version)
        at = min(len(known) - 1, offset // _STRETCH) * _STRETCH
        feeds, returns = known[at]
        with self.open(file) as stream:
            if at:
                stream.seek(at)
            while at < offset and (
                chunk := stream.read(min(offset - at, _STRETCH - at % _STRETCH))
            ):
                feeds += chunk.count(b"\n")
                returns += 0 if feeds else chunk.count(b"\r")
                at += len(chunk)
                if not at % _STRETCH:
                    known[at] = feeds, returns
        return 1 + (feeds or returns)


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
