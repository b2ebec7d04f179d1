"""Parquet files. A piece holds the row groups whose middles lie within it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from shoal.errors import InputError, OutputError, UsageError
from shoal.formats.files import Reader, Writer
from shoal.formats.schemas import conform
from shoal.formats.splits import Piece
from shoal.formats.tables import ColumnReader, Condition, expression
from shoal.protocol.limits import MB
from shoal.storage.paths import InputFile

_BATCH = 4 * MB
_BATCH_ROWS = 65_536
_ROW_GROUP = 16 * MB
_COMPRESSIONS = ("snappy", "zstd", "gzip", "lz4", "brotli", None)
_PLAIN = {pa.string_view().id: pa.string(), pa.binary_view().id: pa.binary()}


@contextmanager
def _opened(file: InputFile) -> Iterator[tuple[BinaryIO, pq.ParquetFile]]:
    with file.open() as stream:
        try:
            source = pa.BufferReader(stream.read()) if file.size <= MB else stream
            parquet = pq.ParquetFile(source, pre_buffer=False, page_checksum_verification=True)
            yield source, parquet
        except (pa.ArrowInvalid, OSError) as error:
            if isinstance(error, OSError) and (type(error) is not OSError or error.errno):
                raise
            raise InputError(f"{file.path} is damaged or is not Parquet: {error}") from None


@dataclass(frozen=True)
class Footer:
    """Of one file, or of several with the same schema."""

    path: str
    schema: pa.Schema
    # Roughly how many bytes its rows take in memory.
    size: int
    rows: int


class ParquetSurvey(Reader):
    def read(self, piece: Piece) -> Iterator[list[Footer]]:
        if piece.file.size:
            with _opened(piece.file) as (_, parquet):
                metadata = parquet.metadata
                size = sum(map(_size, map(metadata.row_group, range(metadata.num_row_groups))))
                yield [Footer(piece.file.path, parquet.schema_arrow, size, metadata.num_rows)]


def merge_footers(footers: Iterable[Footer]) -> Iterator[Footer]:
    for schema, alike in groupby(footers, attrgetter("schema")):
        run = list(alike)
        size, rows = sum(each.size for each in run), sum(each.rows for each in run)
        yield Footer(run[0].path, pa.schema(map(_without_views, schema)), size, rows)


def _without_views(column: pa.Field) -> pa.Field:
    """Arrow can neither compare nor filter its view types, which only say how text was held."""
    kind = column.type
    if pa.types.is_struct(kind):
        return column.with_type(pa.struct(map(_without_views, kind)))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        make = pa.list_ if pa.types.is_list(kind) else pa.large_list
        return column.with_type(make(_without_views(kind.value_field)))
    return column.with_type(_PLAIN.get(kind.id, kind))


def _size(group: pq.RowGroupMetaData) -> int:
    return int(max(group.total_byte_size, 8 * group.num_rows * group.num_columns))


class ParquetReader(ColumnReader):
    def splits(self, file: InputFile) -> bool:
        return True

    def scan(
        self, piece: Piece, columns: list[str], filters: Sequence[Condition]
    ) -> Iterator[pa.RecordBatch]:
        with _opened(piece.file) as (source, parquet):
            stored = set(parquet.schema_arrow.names)
            present = [name for name in columns if name in stored]
            for index in _matching(source, parquet, filters):
                group = parquet.metadata.row_group(index)
                if group.num_rows and piece.start <= _middle(group) < piece.stop:
                    rows = min(_BATCH_ROWS, 1 + _BATCH * group.num_rows // max(1, _size(group)))
                    wanted = None if len(present) == len(stored) else present
                    yield from parquet.iter_batches(rows, [index], wanted, use_threads=False)


def _middle(group: pq.RowGroupMetaData) -> int:
    return int(group.column(group.num_columns // 2).data_page_offset)


def _matching(
    source: BinaryIO, parquet: pq.ParquetFile, filters: Sequence[Condition]
) -> Sequence[int]:
    """The row groups whose statistics leave room for a row that meets the filters."""
    schema = parquet.schema_arrow if filters else None
    usable = [
        (name, operator, value)
        for name, operator, value in filters
        if schema
        and name in schema.names
        and not pa.types.is_null(kind := schema.field(name).type)
        and kind.id not in _PLAIN
        # Statistics leave out NaN, which differs from every number.
        and not (pa.types.is_floating(kind) and operator in ("!=", "not in"))
    ]
    if not usable:
        return range(parquet.num_row_groups)
    from pyarrow.dataset import ParquetFileFormat

    fragment = ParquetFileFormat().make_fragment(source)
    return [group.id for group in fragment.subset(expression(usable)).row_groups]


@dataclass(frozen=True)
class ParquetWriter(Writer):
    schema: pa.Schema
    compression: str | None = "snappy"
    suffix = ".parquet"

    def __post_init__(self) -> None:
        if self.compression not in _COMPRESSIONS:
            raise UsageError(f"Parquet's compression is one of {_COMPRESSIONS}")

    @contextmanager
    def open(self, file: BinaryIO) -> Iterator[Callable[[pa.RecordBatch], None]]:
        pending: list[pa.RecordBatch] = []
        size = 0

        def flush() -> None:
            nonlocal size
            if pending:
                parquet.write_table(pa.Table.from_batches(pending))
            pending.clear()
            size = 0

        def write(batch: pa.RecordBatch) -> None:
            nonlocal size
            try:
                pending.append(conform(batch, self.schema))
            except pa.ArrowException as error:
                raise OutputError(f"{error}; convert its values to one type") from None
            size += batch.nbytes
            if size >= _ROW_GROUP:
                flush()

        schema, codec = self.schema, self.compression or "none"
        with pq.ParquetWriter(file, schema, compression=codec, write_page_checksum=True) as parquet:
            yield write
            flush()
