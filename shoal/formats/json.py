"""JSON Lines, and JSON documents whose outermost array holds the records."""

import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, BinaryIO

import msgspec

from shoal.errors import InputError, OutputError
from shoal.formats.compression import format_suffix
from shoal.formats.files import Writer
from shoal.formats.key_folders import KeyFolders
from shoal.formats.lines import CHUNK, LineReader
from shoal.formats.splits import Piece
from shoal.protocol import limits
from shoal.protocol.nesting import too_deep
from shoal.storage.paths import InputFile

_decoder = msgspec.json.Decoder()
_BLANK = re.compile(r"[ \t\r\n]*")
_DOCUMENT_BATCH = 1024


@dataclass(frozen=True)
class JsonReader(LineReader):
    folders: KeyFolders = field(default_factory=KeyFolders)

    def read(self, piece: Piece) -> Iterator[list[Any]]:
        constants = self.folders.values(piece.file.path)
        for batch in self.values(piece):
            if constants:
                for record in batch:
                    if isinstance(record, dict):
                        record.update({k: v for k, v in constants.items() if k not in record})
            yield batch

    def values(self, piece: Piece) -> Iterator[list[Any]]:
        if self.has_lines(piece.file):
            for offset, chunk in self.chunks(piece):
                yield self.parse(piece.file, offset, chunk)
        elif piece.start == 0:
            records = (record for _, record in self._document(piece.file))
            while batch := list(islice(records, _DOCUMENT_BATCH)):
                yield batch

    def has_lines(self, file: InputFile) -> bool:
        """Whether its first line is a record, rather than a document or the start of one."""
        with self.open(file) as stream:
            head = stream.read(CHUNK)
        first, end, rest = head.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
        named = format_suffix(file.path) in (".jsonl", ".ndjson")
        if not end and len(head) == CHUNK:
            return named
        try:
            json.loads(first.decode("latin-1"))
        except (ValueError, RecursionError):
            return False
        return named or bool(rest.strip()) or not first.startswith(b"[")

    def parse(self, file: InputFile, offset: int, chunk: bytes) -> list[Any]:
        try:
            if self.encoding == "utf-8":
                return _decoder.decode_lines(chunk)
            return _decoder.decode_lines(self.decode(file, offset, chunk))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            # The standard parser knows the column, and takes the NaN that Python itself writes.
            return [record for _, record in self._by_line(file, offset, chunk)]

    def _by_line(self, file: InputFile, offset: int, chunk: bytes) -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(self.decode(file, offset, chunk).split("\n")):
            if line.strip():
                try:
                    yield number, json.loads(line.removeprefix("\ufeff"))
                except (json.JSONDecodeError, RecursionError) as error:
                    raise _not_json(file, self.line_at(file, offset) + number, error) from None

    def line_of(self, piece: Piece, index: int) -> int | None:
        if not self.has_lines(piece.file):
            return next(islice(self._document(piece.file), index, None))[0]
        for offset, chunk in self.chunks(piece):
            numbers = [n for n, line in enumerate(chunk.split(b"\n")) if line.strip()]
            if index < len(numbers):
                return self.line_at(piece.file, offset) + numbers[index]
            index -= len(numbers)
        return None

    def _document(self, file: InputFile) -> Iterator[tuple[int, Any]]:
        """Each record with its line, holding no more than one of them in memory."""
        with self.open(file) as stream:
            try:
                window = _Window(file, self.text(stream))
                while window.peek():
                    if window.take("["):
                        yield from window.elements()
                    else:
                        yield window.value()
            except UnicodeDecodeError:
                for offset, chunk in self.chunks(Piece(file, 0, file.size)):
                    self.decode(file, offset, chunk)
                raise


class _Window:
    """The unread part of a document, which grows until it holds a whole value."""

    def __init__(self, file: InputFile, stream: io.TextIOBase) -> None:
        self._file, self._stream = file, stream
        self._text, self._at = stream.read(CHUNK).removeprefix("\ufeff"), 0
        self._line = 1
        self._parse = json.JSONDecoder().raw_decode

    def _grow(self) -> bool:
        if len(self._text) - self._at > limits.JSON_RECORD:
            raise InputError(
                f"{self._file.path}, line {self._line:,}: this value is malformed or larger than "
                f"{limits.JSON_RECORD // limits.MB} MB; save its records as JSON Lines"
            )
        if more := self._stream.read(max(CHUNK, len(self._text) - self._at)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def peek(self) -> str:
        while True:
            self._advance(_BLANK.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._grow():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def value(self) -> tuple[int, Any]:
        self.peek()
        while True:
            try:
                value, end = self._parse(self._text, self._at)
            except RecursionError as error:
                raise _not_json(self._file, self._line, error) from None
            except json.JSONDecodeError as error:
                # No token spans lines, so more text cannot mend an error that a line end follows.
                if self._text.find("\n", error.pos) < 0 and self._grow():
                    continue
                self._advance(error.pos)
                raise _not_json(self._file, self._line, error) from None
            # A number at the window's edge may go on.
            if len(self._text) - end > 2 or not self._grow():
                line = self._line
                self._advance(end)
                return line, value

    def elements(self) -> Iterator[tuple[int, Any]]:
        while not self.take("]"):
            yield self.value()
            if not self.take(",") and self.peek() != "]":
                what = "a comma is missing" if self.peek() else "the file ends inside an array"
                raise InputError(f"{self._file.path}, line {self._line:,}: {what}")


def _not_json(
    file: InputFile, line: int, error: json.JSONDecodeError | RecursionError
) -> InputError:
    if isinstance(error, RecursionError):
        return InputError(too_deep(f"{file.path}, line {line:,}"))
    near = error.doc[max(0, error.pos - 40) : error.pos + 40]
    return InputError(f"{file.path}, line {line:,} is not JSON: {error.msg}, near {near!r}")


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "__iter__") and hasattr(value, "__len__"):
        return list(value)
    raise TypeError(f"JSON has no form for {type(value).__name__}")


encoder = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")


class JsonWriter(Writer):
    suffix = ".jsonl"

    @contextmanager
    def open(self, file: BinaryIO) -> Iterator[Callable[[list[Any]], None]]:
        def write(batch: list[Any]) -> None:
            try:
                file.write(encoder.encode_lines(batch))
            except TypeError as error:
                raise OutputError(f"cannot write these records as JSON: {error}") from None

        yield write
