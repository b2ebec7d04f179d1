"""The operator that reads columns from files, and that a planner can narrow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import pyarrow as pa

from shoal.formats.splits import Piece, divide
from shoal.formats.tables import Condition, TableReader
from shoal.runtime.file_scan import ReadFiles

# A planner's columns never become dicts, so its batches may be large.
_PLANNED_ROWS = 65_536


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
