"""The operator that reads columns from files, and that a planner can narrow."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

import pyarrow as pa

from shoal.formats.splits import Piece, divide
from shoal.formats.tables import Condition, TableReader
from shoal.runtime import origins
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import BATCH_BYTES, Batch
from shoal.runtime.file_scan import ReadFiles

# A planner's columns never become dicts, so its batches may be large.
_PLANNED_ROWS = 65_536
_FEW_ROWS = 1024


class ReadTable(ReadFiles):
    """Its batches are Arrow record batches of exactly `schema`."""

    reader: TableReader

    def __init__(
        self,
        id: int,
        name: str,
        reader: TableReader,
        shares: list[list[Piece]],
        expansion: float = 1,
        rows: int | None = None,
    ) -> None:
        """`expansion` is how many bytes of rows each stored byte becomes."""
        super().__init__(id, name, reader, shares)
        self.expansion = expansion
        # At most, where the files say.
        self.rows = rows
        wanted = max(1, len(reader.schema)) / max(1, len(reader.whole))
        self.size = int(self.size * expansion * wanted)

    @property
    def schema(self) -> pa.Schema:
        return self.reader.schema

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        """Small files share a batch, since each batch costs every later operator some time."""
        parts: list[tuple[pa.RecordBatch, origins.Origin | None]] = []
        rows = size = 0
        batch: pa.RecordBatch
        for batch in super().batches(attempt, partition):
            parts.append((batch, origins.of(batch)))
            rows, size = rows + len(batch), size + batch.get_total_buffer_size()
            if rows >= _FEW_ROWS or size >= BATCH_BYTES:
                yield _together(parts)
                parts, rows, size = [], 0, 0
        if parts:
            yield _together(parts)

    def select(
        self, columns: Iterable[str] | None = None, filters: Iterable[Condition] = ()
    ) -> ReadTable:
        """Only these columns, of exactly the rows that meet every `(column, operator, value)`.

        The operators are `= != < <= > >= in` and `not in`. Files, row groups and columns that
        are not needed stay unread. NaN compares as in Python, so it meets only `!=`.
        """
        return self._with(replace(self.reader.select(columns, filters), batch_rows=_PLANNED_ROWS))

    def skipping(self, hints: Iterable[Condition]) -> ReadTable:
        """Without the files and row groups in which no row meets these conditions."""
        return self._with(self.reader.skipping(hints))

    def divided(self, partitions: int) -> ReadTable:
        files = list({piece.file: None for share in self.shares for piece in share})
        shares = divide(files, partitions, partitions, self.reader.splits)
        return ReadTable(self.id, self.name, self.reader, shares, self.expansion, self.rows)

    def _with(self, reader: TableReader) -> ReadTable:
        kept = {
            number: after
            for number, share in zip(self.numbers, self.shares, strict=True)
            if (after := [piece for piece in share if reader.keeps(piece.file)]) or not share
        } or {0: []}
        table = ReadTable(self.id, self.name, reader, [*kept.values()], self.expansion, self.rows)
        table.numbers = list(kept)
        return table


def _together(parts: list[tuple[pa.RecordBatch, origins.Origin | None]]) -> pa.RecordBatch:
    if len(parts) == 1:
        return origins.mark(*parts[0])
    batches, places = zip(*parts, strict=True)
    starts = list(accumulate(map(len, batches), initial=0))

    def origin(index: int) -> str:
        at = bisect_right(starts, index) - 1
        return str(places[at](index - starts[at]))

    return origins.mark(pa.concat_batches(batches), origin)
