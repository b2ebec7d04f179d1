"""Text files as a table with the one column `line`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from shoal.formats.buffers import lines_of
from shoal.formats.files import BadRecord
from shoal.formats.splits import Piece
from shoal.formats.tables import ColumnReader, Condition
from shoal.formats.text import TextReader
from shoal.protocol.limits import KB
from shoal.storage.paths import InputFile

LINES = pa.schema({"line": pa.string()})
_CHUNK = 512 * KB


@dataclass(frozen=True)
class LineColumn(ColumnReader):
    text: TextReader

    def splits(self, file: InputFile) -> bool:
        return self.text.splits(file)

    def scan(
        self, piece: Piece, columns: list[str], filters: Sequence[Condition]
    ) -> Iterator[pa.RecordBatch | BadRecord]:
        return self.text.sift(piece.file, self.text.chunks(piece, _CHUNK), self._parse)

    def _parse(self, chunk: bytes) -> pa.RecordBatch:
        is_plain = self.text.encoding == "utf-8" and chunk.isascii() and b"\r" not in chunk
        if is_plain and chunk.endswith(b"\n"):
            lines = lines_of(chunk)
        else:
            lines = pa.array(self.text.lines(chunk), pa.string())
        return pa.RecordBatch.from_arrays([lines], schema=LINES)
