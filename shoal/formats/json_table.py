"""JSON objects as typed columns, for planners that need a schema."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from shoal.errors import InputError, OutputError
from shoal.formats.columns import to_batch
from shoal.formats.files import Reader
from shoal.formats.json import JsonReader
from shoal.formats.splits import Piece
from shoal.formats.tables import ColumnReader, Condition
from shoal.storage.paths import InputFile


@dataclass(frozen=True)
class JsonColumns(ColumnReader):
    json: JsonReader

    def splits(self, file: InputFile) -> bool:
        return self.json.splits(file)

    def line_of(self, piece: Piece, index: int) -> int | None:
        return self.json.line_of(piece, index)

    def scan(
        self, piece: Piece, columns: list[str] | None, filters: Sequence[Condition]
    ) -> Iterator[pa.RecordBatch]:
        for records in self.json.values(piece):
            try:
                batch = to_batch(records, columns)
            except OutputError as error:
                raise InputError(f"{piece.file.path} is not a table: {error}") from None
            if columns is not None:
                # An absent column may be one that the file's folder names.
                batch = batch.select([each.name for each in batch.schema if each.type != pa.null()])
            yield batch if batch.num_columns else pa.record_batch({"": pa.nulls(len(records))})


@dataclass(frozen=True)
class JsonSurvey(Reader):
    """Gives the schemas that the piece's batches have."""

    columns: JsonColumns

    def read(self, piece: Piece) -> Iterator[list[pa.Schema]]:
        schemas = (batch.schema for batch in self.columns.scan(piece, None, ()))
        yield [schema for schema in dict.fromkeys(schemas) if schema.names != [""]]
