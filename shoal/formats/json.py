"""JSON Lines, and JSON documents whose outermost array holds the records."""

import json
from collections.abc import Iterator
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
        try:
            return _decoder.decode_lines(chunk if self.encoding == "utf-8" else self.decode(chunk))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            lines = self.decode(chunk).split("\n")
        try:
            return [value for line in lines if line.strip() for value in _loads(line)]
        except (json.JSONDecodeError, RecursionError) as error:
            raise UnreadableError(why_not_json(error), _faults) from None

    def line_of(self, piece: Piece, index: int) -> int | None:
        if not self.has_lines(piece.file):
            return next(islice(self._document(piece.file), index, None))[0]
        for offset, chunk in self.chunks(piece):
            numbers = [number for number, _ in filled_lines(chunk)]
            if index < len(numbers):
                return self.line_at(piece.file, offset) + numbers[index]
            index -= len(numbers)
        return None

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


def _loads(line: str) -> list[Any]:
    """The standard parser knows the column, and takes the NaN that Python itself writes."""
    try:
        return _decoder.decode_lines(line)
    except (msgspec.DecodeError, RecursionError):
        return [json.loads(line.removeprefix("\ufeff"))]


def _faults(lines: list[str]) -> dict[int, str]:
    faults = {}
    for at, line in enumerate(lines):
        try:
            if line.strip():
                _loads(line)
        except (json.JSONDecodeError, RecursionError) as error:
            faults[at] = why_not_json(error)
    return faults


def _is_value(line: bytes) -> bool:
    try:
        json.loads(line.decode("latin-1"))
    except (ValueError, RecursionError):
        return False
    return True
