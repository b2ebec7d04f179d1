"""Text files as a table with the one column `line`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from shoal.formats.splits import Piece
from shoal.formats.tables import ColumnReader, Condition
from shoal.formats.text import TextReader
from shoal.storage.paths import InputFile

LINES = pa.schema({"line": pa.string()})


@dataclass(frozen=True)
class LineColumn(ColumnReader):
    text: TextReader

    def splits(self, file: InputFile) -> bool:
        return self.text.splits(file)

    def scan(
        self, piece: Piece, columns: list[str], filters: Sequence[Condition]
    ) -> Iterator[pa.RecordBatch]:
        for lines in self.text.read(piece):
            yield pa.RecordBatch.from_arrays([pa.array(lines, pa.string())], schema=LINES)
