"""The operator that reads columns from files, and that a planner can narrow."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa

from shoal.formats.splits import Piece
from shoal.formats.tables import Condition, TableReader
from shoal.runtime.sources import ReadFiles


class ReadTable(ReadFiles):
    """Its batches are Arrow record batches of exactly `schema`."""

    reader: TableReader

    def __init__(
        self,
        name: str,
        reader: TableReader,
        shares: list[list[Piece]],
        expansion: float = 1,
        rows: int | None = None,
    ) -> None:
        """`expansion` is how many bytes of rows each stored byte becomes."""
        super().__init__(name, reader, shares)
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
        return self._with(self.reader.select(columns, filters))

    def skipping(self, hints: Iterable[Condition]) -> ReadTable:
        """Without the files and row groups in which no row meets these conditions."""
        return self._with(self.reader.skipping(hints))

    def _with(self, reader: TableReader) -> ReadTable:
        kept = [[piece for piece in share if reader.keeps(piece.file)] for share in self.shares]
        shares = [
            after for before, after in zip(self.shares, kept, strict=True) if after or not before
        ]
        return ReadTable(self.name, reader, shares or [[]], self.expansion, self.rows)
