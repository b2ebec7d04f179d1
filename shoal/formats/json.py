"""JSON Lines, and JSON documents whose outermost array holds the records."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

import msgspec

from shoal.errors import InputError
from shoal.formats.compression import format_suffix
from shoal.formats.files import BadRecord
from shoal.formats.json_document import records_of, why_not_json
from shoal.formats.key_folders import KeyFolders
from shoal.formats.lines import CHUNK, LineReader, UnreadableError, numbered_lines
from shoal.formats.splits import Piece
from shoal.storage.paths import InputFile

_decoder = msgspec.json.Decoder()
_DOCUMENT_BATCH = 1024
_SAMPLE_LINES = 16
# Files that were joined without a last line end leave two objects on one line.
_JOINT = re.compile(rb"\}[ \t]*\{")


@dataclass(frozen=True)
class JsonReader(LineReader):
    folders: KeyFolders = field(default_factory=KeyFolders)

    def read(self, piece: Piece) -> Iterator[list[Any] | BadRecord]:
        constants = self.folders.values(piece.file.path)
        for batch in self.values(piece):
            if constants and isinstance(batch, list):
                for record in batch:
                    if isinstance(record, dict):
                        record.update({k: v for k, v in constants.items() if k not in record})
            yield batch

    def values(self, piece: Piece) -> Iterator[list[Any] | BadRecord]:
        if self.has_lines(piece.file):
            yield from self.sift(piece.file, self.chunks(piece), self.parse, divide=filled_lines)
        elif piece.start == 0:
            records = (record for _, record in self._document(piece.file))
            while batch := list(islice(records, _DOCUMENT_BATCH)):
                yield batch

    def has_lines(self, file: InputFile) -> bool:
        """Whether each line is a record, rather than a document or a part of one."""
        with self.open(file) as stream:
            self.check_start(file, head := stream.read(CHUNK))
        first, end, rest = head.removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")
        named = format_suffix(file.path) in (".jsonl", ".ndjson")
        if not end and len(head) == CHUNK:
            return named
        if _is_value(first):
            return named or bool(rest.strip()) or not first.startswith(b"[")
        # It may be a bad record: no document has two lines of values in a row, or one at its end.
        lines = rest.split(b"\n", _SAMPLE_LINES)
        values = [_is_value(line) for line in lines[:_SAMPLE_LINES] if line.strip()]
        values.append(len(lines) <= _SAMPLE_LINES and len(head) < CHUNK)
        return any(map(all, pairwise(values)))

    def parse(self, chunk: bytes) -> list[Any]:
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            text = chunk if self.encoding == "utf-8" else self.decode(chunk)
            if has_one_a_line(chunk, len(values := _decoder.decode_lines(text))):
                return values
        lines = self.decode(chunk).split("\n")
        try:
            return [value for line in lines if line.strip() for value in _loads(line)]
        except (json.JSONDecodeError, RecursionError) as error:
            raise UnreadableError(_why_not_a_line(error), _faults) from None

    def line_of(self, piece: Piece, index: int) -> int | None:
        if not self.has_lines(piece.file):
            return next(islice(self._document(piece.file), index, None))[0]
        for offset, chunk in self.chunks(piece):
            lines = filled_lines(chunk)
            if _JOINT.search(chunk):
                lines = [each for each in lines for _ in range(self._count(each[1]))]
            if index < len(lines):
                return self.line_at(piece.file, offset) + lines[index][0]
            index -= len(lines)
        return None

    def _count(self, line: bytes) -> int:
        """A line that cannot be parsed is one bad record."""
        with suppress(UnreadableError):
            return len(self.parse(line))
        return 1

    def _document(self, file: InputFile) -> Iterator[tuple[int, Any]]:
        """Each record with its line, holding no more than one of them in memory."""
        with self.open(file) as stream:
            try:
                yield from records_of(file, self.text(stream))
            except UnicodeDecodeError:
                for each in self.sift(file, self.chunks(Piece(file, 0, file.size)), self.decode):
                    if isinstance(each, BadRecord):
                        raise InputError(f"{each.origin}: {each.error}") from None
                raise


def filled_lines(chunk: bytes) -> list[tuple[int, bytes]]:
    return [(number, line) for number, line in numbered_lines(chunk) if line.strip()]


def has_one_a_line(chunk: bytes, values: int) -> bool:
    """The quick parsers also take a value over several lines, unless a chunk ends within it."""
    lines = chunk.count(b"\n") + (not chunk.endswith(b"\n"))
    return values == lines or values == len(filled_lines(chunk))


def _why_not_a_line(error: json.JSONDecodeError | RecursionError) -> str:
    is_cut = isinstance(error, json.JSONDecodeError) and not error.doc[error.pos :].strip()
    return why_not_json(error) + "; a record must end on the line where it begins" * is_cut


def _loads(line: str) -> list[Any]:
    """The standard parser knows the column, and takes the NaN that Python itself writes."""
    with suppress(msgspec.DecodeError, RecursionError):
        if len(values := _decoder.decode_lines(line)) == 1 or _JOINT.search(line.encode()):
            return values
    return [json.loads(line.removeprefix("\ufeff"))]


def _faults(lines: list[str]) -> dict[int, str]:
    faults = {}
    for at, line in enumerate(lines):
        try:
            if line.strip():
                _loads(line)
        except (json.JSONDecodeError, RecursionError) as error:
            faults[at] = _why_not_a_line(error)
    return faults


def _is_value(line: bytes) -> bool:
    try:
        json.loads(line.decode("latin-1"))
    except (ValueError, RecursionError):
        return False
    return True
