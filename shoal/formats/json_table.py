"""JSON objects as typed columns, for planners that need a schema."""

import json
from bisect import bisect, bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from shoal.errors import InputError, OutputError
from shoal.formats.columns import to_array, to_batch
from shoal.formats.files import BadRecord, Reader
from shoal.formats.json import JsonReader, filled_lines, has_one_a_line
from shoal.formats.records import to_columns
from shoal.formats.schemas import conform, unify
from shoal.formats.splits import Piece
from shoal.formats.tables import ColumnReader, Condition
from shoal.protocol.limits import KB
from shoal.storage.paths import InputFile

_CHUNK = 512 * KB
_PLAIN = {pa.string(), pa.int64(), pa.float64(), pa.bool_()}
_MISFITS = (OutputError, pa.ArrowException, OverflowError, TypeError, UnicodeError)
_OTHERS = "one column with the values before it"
_Found = tuple[str, int, pa.Schema]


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
            parsed = self.json.sift(
                piece.file, chunks, partial(self._parse, plain), divide=filled_lines
            )
        for each in parsed:
            try:
                batch = self._batch(each, columns) if isinstance(each, list) else each
            except _MISFITS as error:
                raise self.misfit(piece, columns, error) from None
            yield batch

    def _batch(self, records: list[Any], columns: list[str] | None) -> pa.RecordBatch:
        if self.schema is None:
            return _or_nulls(to_batch(records, columns), len(records))
        arrays = {
            name: _as_type(values, self.schema.field(name).type)
            for name, values in to_columns(records, columns).items()
            if name in self.schema.names
        }
        return _present(_or_nulls(pa.RecordBatch.from_pydict(arrays), len(records)))

    def misfit(
        self, piece: Piece, columns: list[str] | None, cause: Exception, *earlier: pa.Schema
    ) -> InputError:
        """Read the piece again, for the first record that does not fit what came before it."""
        known, index = unify(earlier), 0
        # How many records came before each one that could not be parsed.
        gaps: list[int] = []

        def fails(records: list[Any], names: list[str] | None, count: int) -> bool:
            try:
                unify([known, self._batch(records[:count], names).schema])
            except _MISFITS:
                return True
            return False

        for batch in self.json.values(piece):
            if isinstance(batch, BadRecord):
                gaps.append(index + batch.ahead)
            elif not fails(batch, columns, len(batch)):
                known = unify([known, self._batch(batch, columns).schema])
                index += len(batch)
            else:
                counts = range(1, len(batch) + 1)
                at = bisect_left(counts, True, key=partial(fails, batch, columns))
                line = self.line_of(piece, index + at + bisect(gaps, index + at))
                place = f"{piece.file.path}, line {line:,}"
                if not isinstance(record := batch[at], dict):
                    return InputError(f"{place}: a row must be an object, not {_shown(record)}")
                name = next(key for key in columns or record if fails(batch, [key], at + 1))
                wanted = f"the type {self.schema.field(name).type}" if self.schema else _OTHERS
                return InputError(
                    f"{place}: the field {name!r} holds {_shown(record.get(name))}, which does not "
                    f"fit {wanted}. To read it as text, list the fields that you need with their "
                    f"types: read_json(path, columns = {{{name!r}: 'VARCHAR', …}})"
                )
        return InputError(f"{piece.file.path} is not a table: {cause}")

    def _parse(self, schema: pa.Schema, chunk: bytes) -> pa.RecordBatch | list[Any]:
        options = arrow_json.ParseOptions(schema, unexpected_field_behavior="ignore")
        reading = arrow_json.ReadOptions(use_threads=False, block_size=len(chunk) + 1)
        with suppress(pa.ArrowInvalid):
            table = arrow_json.read_json(pa.BufferReader(chunk), reading, options)
            table.validate(full=not chunk.isascii())
            if len(table) and has_one_a_line(chunk, len(table)):
                return _present(pa.concat_batches(table.to_batches()))
        # Python's reader takes what it can, and says why the rest is wrong.
        return self.json.parse(chunk)

    def _plain(self, columns: list[str] | None) -> pa.Schema | None:
        """The columns' types, if Arrow's faster parser reads them just as Python's does."""
        if self.schema is None or not columns or self.json.encoding != "utf-8":
            return None
        known = pa.schema(each for each in self.schema if each.name in columns)
        return known if known.names and set(known.types) <= _PLAIN else None


def _as_type(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Any value can be text, and values of several types get theirs by way of text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int, float}:
        kinds = {float}
    if kinds - {str} and (kind == pa.string() or (len(kinds) > 1 and not pa.types.is_nested(kind))):
        values = [v if v is None or isinstance(v, str) else _text(v) for v in values]
    batch = pa.record_batch({"values": to_array(values)})
    return conform(batch, pa.schema({"values": kind})).column(0)


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _shown(value: Any) -> str:
    return _text(value)[:200]


def _or_nulls(batch: pa.RecordBatch, rows: int) -> pa.RecordBatch:
    """A batch with no column has no length."""
    return batch if batch.num_columns else pa.record_batch({"": pa.nulls(rows)})


def _present(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Without the columns that have no value: the file's folder may name one."""
    kept = [at for at, column in enumerate(batch.columns) if column.null_count < len(batch)]
    return _or_nulls(batch.select(kept), len(batch))


@dataclass(frozen=True)
class JsonSurvey(Reader):
    """Gives the schemas that the piece's batches have, each with the piece's path and start."""

    columns: JsonColumns

    def read(self, piece: Piece) -> Iterator[list[_Found] | BadRecord]:
        schemas: dict[pa.Schema, None] = {}
        for batch in self.columns.scan(piece, None, ()):
            if isinstance(batch, BadRecord):
                yield batch
            elif batch.schema.names != [""]:
                schemas[batch.schema] = None
        yield [(piece.file.path, piece.start, schema) for schema in schemas]

    def decide(self, found: list[_Found], shares: list[list[Piece]]) -> pa.Schema:
        merged = unify([])
        for path, start, schema in found:
            try:
                merged = merged if schema.equals(merged) else unify([merged, schema])
            except pa.ArrowException as error:
                pieces = (piece for share in shares for piece in share)
                piece = next(p for p in pieces if (p.file.path, p.start) == (path, start))
                raise self.columns.misfit(piece, None, error, merged) from None
        return merged
