"""JSON objects as typed columns, for planners that need a schema."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from shoal.errors import InputError, OutputError
from shoal.formats.columns import to_batch
from shoal.formats.files import BadRecord, Reader
from shoal.formats.json import JsonReader
from shoal.formats.splits import Piece
from shoal.formats.tables import ColumnReader, Condition
from shoal.protocol.limits import KB
from shoal.storage.paths import InputFile

_CHUNK = 512 * KB
_PLAIN = {pa.string(), pa.int64(), pa.float64(), pa.bool_()}


@dataclass(frozen=True)
class JsonColumns(ColumnReader):
    json: JsonReader
    # Once it is known.
    schema: pa.Schema | None = None

    def splits(self, file: InputFile) -> bool:
        return self.json.splits(file)

    def line_of(self, piece: Piece, index: int) -> int | None:
        return self.json.line_of(piece, index)

    def scan(
        self, piece: Piece, columns: list[str] | None, filters: Sequence[Condition]
    ) -> Iterator[pa.RecordBatch | BadRecord]:
        plain = self._plain(columns)
        if plain is None or not self.json.has_lines(piece.file):
            parsed = self.json.values(piece)
        else:
            chunks = self.json.chunks(piece, _CHUNK)
            parsed = self.json.sift(piece.file, chunks, partial(self._parse, plain))
        return (_batch(piece, each, columns) if isinstance(each, list) else each for each in parsed)

    def _parse(self, schema: pa.Schema, chunk: bytes) -> pa.RecordBatch | list[Any]:
        options = arrow_json.ParseOptions(schema, unexpected_field_behavior="ignore")
        reading = arrow_json.ReadOptions(use_threads=False, block_size=len(chunk) + 1)
        try:
            table = arrow_json.read_json(pa.BufferReader(chunk), reading, options)
            table.validate(full=not chunk.isascii())
        except pa.ArrowInvalid:
            # Python's reader takes what it can, and says why the rest is wrong.
            return self.json.parse(chunk)
        return _present(pa.concat_batches(table.to_batches())) if len(table) else []

    def _plain(self, columns: list[str] | None) -> pa.Schema | None:
        """The columns' types, if Arrow's faster parser reads them just as Python's does."""
        if self.schema is None or not columns or self.json.encoding != "utf-8":
            return None
        known = pa.schema(each for each in self.schema if each.name in columns)
        return known if known.names and set(known.types) <= _PLAIN else None


def _batch(piece: Piece, records: list[Any], columns: list[str] | None) -> pa.RecordBatch:
    try:
        batch = to_batch(records, columns)
    except OutputError as error:
        raise InputError(f"{piece.file.path} is not a table: {error}") from None
    if not batch.num_columns:
        return pa.record_batch({"": pa.nulls(len(records))})
    return batch if columns is None else _present(batch)


def _present(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Without the columns that have no value: the file's folder may name one."""
    kept = [at for at, column in enumerate(batch.columns) if column.null_count < len(batch)]
    return batch.select(kept) if kept else pa.record_batch({"": pa.nulls(len(batch))})


@dataclass(frozen=True)
class JsonSurvey(Reader):
    """Gives the schemas that the piece's batches have."""

    columns: JsonColumns

    def read(self, piece: Piece) -> Iterator[list[pa.Schema] | BadRecord]:
        schemas: dict[pa.Schema, None] = {}
        for batch in self.columns.scan(piece, None, ()):
            if isinstance(batch, BadRecord):
                yield batch
            elif batch.schema.names != [""]:
                schemas[batch.schema] = None
        yield list(schemas)
