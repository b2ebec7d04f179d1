"""The rows of a piece of a CSV file, as columns of text."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from shoal.errors import InputError
from shoal.formats.csv_layout import Dialect, Layout, find_layout
from shoal.formats.csv_quotes import ends_quoted, is_quoted_at
from shoal.formats.lines import CHUNK, LineReader
from shoal.formats.splits import Piece
from shoal.protocol import limits
from shoal.storage.paths import InputFile

_BLOCK = 512 * limits.KB


@dataclass(frozen=True)
class Block:
    """Whole rows, as UTF-8."""

    file: InputFile
    layout: Layout
    offset: int
    data: bytes


@dataclass(frozen=True)
class CsvRows(LineReader):
    dialect: Dialect = field(default_factory=Dialect)
    longest_line = limits.CSV_ROW

    def layout(self, file: InputFile) -> Layout | None:
        with self.open(file) as stream:
            head = stream.read(CHUNK // 2) + stream.readline(limits.CSV_ROW)
        # Decoding it all first gives an error its line.
        self.decode(file, 0, head)
        return find_layout(file.path, head, self.dialect, lambda cell: self.decode(file, 1, cell))

    def blocks(self, piece: Piece, layout: Layout) -> Iterator[Block]:
        """The rows that begin within the piece."""
        delimiter = layout.delimiter.encode()
        with self.open(piece.file) as file:
            offset, stop = layout.start, self.stop(piece)
            if piece.start > offset:
                file.seek(piece.start - 1)
                offset = piece.start - 1
                offset += len(self.rest_of_line(piece.file, file, offset))
                quoted = is_quoted_at(file, offset, layout.start, delimiter)
                file.seek(offset)
                offset += len(self._rest_of_row(piece.file, file, offset, quoted, delimiter))
            else:
                file.read(offset)
            while offset < stop and (data := file.read(min(_BLOCK, stop - offset))):
                if not data.endswith(b"\n"):
                    data += self.rest_of_line(piece.file, file, offset + len(data))
                quoted = ends_quoted(data, delimiter)
                data += self._rest_of_row(piece.file, file, offset + len(data), quoted, delimiter)
                is_utf8 = data.isascii() and not self.encoding.startswith("iso2022")
                text = data if is_utf8 else self.decode(piece.file, offset, data).encode()
                yield Block(piece.file, layout, offset, text)
                offset += len(data)

    def _rest_of_row(
        self, file: InputFile, stream: BinaryIO, offset: int, quoted: bool, delimiter: bytes
    ) -> bytes:
        rest = bytearray()
        while quoted:
            line = self.rest_of_line(file, stream, offset + len(rest))
            rest += line
            if not line or len(rest) > limits.CSV_ROW - 2 * _BLOCK:
                raise InputError(
                    f"{file.path}, line {self._opening_line(file, offset):,}: a quote opens a "
                    f"field and is not closed within {limits.CSV_ROW // limits.MB - 1} MB"
                )
            quoted = ends_quoted(line, delimiter, begins_quoted=True)
        return bytes(rest)

    def _opening_line(self, file: InputFile, before: int) -> int:
        last = 0
        for offset, chunk in self.chunks(Piece(file, 0, file.size)):
            if offset >= before:
                break
            if (found := chunk[: before - offset].replace(b'""', b"  ").rfind(b'"')) >= 0:
                last = offset + found
        return self.line_at(file, last)

    def parse(self, block: Block, wanted: list[int]) -> pa.RecordBatch:
        """The wanted columns, by position, without empty rows."""
        layout = block.layout
        batch = self._parse(block, wanted or [0])
        # A spreadsheet saves an empty row as separators alone, which only all the columns show.
        if len(batch) and all(column.null_count for column in batch.columns):
            whole = self._parse(block, list(range(len(layout.names))))
            filled = pc.is_valid(pc.coalesce(*whole.columns))
            batch = batch.filter(filled)
        return batch

    def _parse(self, block: Block, wanted: list[int]) -> pa.RecordBatch:
        layout = block.layout
        options = arrow_csv.ConvertOptions(
            check_utf8=False,
            default_column_type=pa.string(),
            null_values=[""],
            strings_can_be_null=True,
            include_columns=list(map(str, wanted)),
        )
        try:
            table = arrow_csv.read_csv(
                # Without the line end, Arrow would drop a byte-order mark from a first cell.
                pa.BufferReader(b"\n" + block.data),
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=len(block.data) + 2,
                    column_names=list(map(str, range(len(layout.names)))),
                ),
                arrow_csv.ParseOptions(
                    delimiter=layout.delimiter,
                    newlines_in_values=True,
                    invalid_row_handler=_skip_if_empty,
                ),
                options,
            )
        except pa.ArrowInvalid as error:
            raise self._misfit(block, error) from None
        columns = [column.combine_chunks() for column in table.columns]
        if layout.padded:
            trimmed = map(pc.utf8_trim_whitespace, columns)
            columns = [pc.if_else(pc.equal(column, ""), None, column) for column in trimmed]
        return pa.RecordBatch.from_arrays(columns, table.column_names)

    def _misfit(self, block: Block, error: Exception) -> InputError:
        width = len(block.layout.names)
        for line, cells in self.numbered(block):
            if len(cells) != width:
                row = block.layout.delimiter.join(cells)
                return InputError(
                    f"{block.file.path}, line {line:,} has {len(cells)} fields separated by "
                    f"{block.layout.delimiter!r}, but there are {width} columns: {row[:200]!r}"
                )
        return InputError(f"{block.file.path}: {error}")

    def numbered(self, block: Block) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not empty, each with its line. Only errors ask."""
        csv.field_size_limit(2 * limits.CSV_ROW)
        text = io.StringIO(block.data.decode(), newline="")
        reader = csv.reader(text, delimiter=block.layout.delimiter)
        first = line = self.line_at(block.file, block.offset)
        for cells in reader:
            joined = "".join(cells)
            is_regular = len(cells) == len(block.layout.names) and not block.layout.padded
            if joined if is_regular else joined.strip():
                yield line, cells
            line = first + reader.line_num

    def row(self, block: Block, index: int) -> tuple[int, list[str]]:
        return next(islice(self.numbered(block), index, None))


def _skip_if_empty(row: arrow_csv.InvalidRow) -> str:
    return "error" if row.text.strip(' \t,;|"') else "skip"
