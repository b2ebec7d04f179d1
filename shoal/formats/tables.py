"""Files with named, typed columns, read as Arrow batches of one schema."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import InputError, UsageError
from shoal.formats.files import BadRecord, Reader
from shoal.formats.key_folders import KeyFolders
from shoal.formats.schemas import conform
from shoal.formats.splits import Piece
from shoal.storage.paths import InputFile

# `(column, operator, value)`. As in SQL, a missing value meets no condition.
Condition: TypeAlias = tuple[str, str, Any]
_COMPARISONS = {"=": "equal", "==": "equal", "!=": "not_equal", "<": "less", "<=": "less_equal"}
_COMPARISONS |= {">": "greater", ">=": "greater_equal"}


class ColumnReader(Reader):
    """A format that can leave columns, and perhaps rows, unread."""

    def scan(
        self, piece: Piece, columns: list[str], filters: Sequence[Condition]
    ) -> Iterator[pa.RecordBatch | BadRecord]:
        """Those of the columns that the file has. It may skip rows that fail the filters."""
        raise NotImplementedError


@dataclass(frozen=True)
class TableReader(Reader):
    """Gives every file the same columns, adds those of `key=value` folders, and filters."""

    format: ColumnReader
    # Every column of the input, and those that are wanted.
    whole: pa.Schema
    schema: pa.Schema
    folders: KeyFolders = field(default_factory=KeyFolders)
    filters: tuple[Condition, ...] = ()
    # Rows that fail these may be skipped, where that takes no reading.
    hints: tuple[Condition, ...] = ()
    # Twice as many dicts are made in a second from batches that stay in the processor's cache.
    batch_rows: int = 8192

    @classmethod
    def of(cls, format: ColumnReader, stored: pa.Schema, folders: KeyFolders) -> TableReader:
        keys = [pa.field(*key) for key in folders.types if key[0] not in stored.names]
        whole = pa.schema([*stored, *keys])
        return cls(format, whole, whole, folders)

    def select(self, columns: Iterable[str] | None, filters: Iterable[Condition]) -> TableReader:
        conditions = (*self.filters, *(self._checked(condition) for condition in filters))
        fields = self.schema if columns is None else map(self._field, columns)
        return replace(self, schema=pa.schema(fields), filters=conditions)

    def skipping(self, hints: Iterable[Condition]) -> TableReader:
        """A hint that Arrow cannot test is left out."""
        usable = list(self.hints)
        for hint in hints:
            with suppress(UsageError):
                usable.append(self._checked(hint))
        return replace(self, hints=tuple(usable))

    def _field(self, name: str) -> pa.Field:
        if name not in self.whole.names:
            raise UsageError(f"there is no column {name!r}; there are {self.whole.names}")
        return self.whole.field(name)

    def _checked(self, condition: Condition) -> Condition:
        if not isinstance(condition, tuple | list) or len(condition) != 3:
            raise UsageError(f"write each filter as (column, operator, value), not {condition!r}")
        name, operator, value = condition
        kind = self._field(name).type
        if operator not in (*_COMPARISONS, "in", "not in"):
            raise UsageError(f"a filter takes {', '.join(_COMPARISONS)}, in or not in")
        try:
            if operator.endswith("in"):
                value = sorted(each for each in value if each is not None)
            elif isinstance(value, str) and pa.types.is_temporal(kind):
                value = pa.scalar(value).cast(kind).as_py()
            checked = (name, operator, value)
            pa.table({name: pa.nulls(1, kind)}).filter(expression([checked]))
        except (pa.ArrowException, TypeError):
            raise UsageError(f"cannot compare column {name!r} ({kind}) with {value!r}") from None
        return checked

    def keeps(self, file: InputFile) -> bool:
        """Whether the names of its folders leave room for a row that meets the filters."""
        values = self.folders.values(file.path)
        if not (decided := [each for each in self.filters + self.hints if each[0] in values]):
            return True
        row = {name: pa.array([values[name]], self.whole.field(name).type) for name, *_ in decided}
        return bool(pa.table(row).filter(expression(decided)).num_rows)

    def splits(self, file: InputFile) -> bool:
        return self.format.splits(file)

    def regroup(self, pieces: list[Piece]) -> Iterable[Piece]:
        return self.format.regroup(pieces)

    def line_of(self, piece: Piece, index: int) -> int | None:
        return None if self.filters or self.hints else self.format.line_of(piece, index)

    def read(self, piece: Piece) -> Iterator[pa.RecordBatch | BadRecord]:
        needed = self.schema
        if self.filters:
            names = dict.fromkeys([*needed.names, *(name for name, *_ in self.filters)])
            needed = pa.schema(map(self.whole.field, names))
        constants = self.folders.values(piece.file.path)
        for batch in self.format.scan(piece, needed.names, self.filters + self.hints):
            if isinstance(batch, BadRecord):
                yield batch
                continue
            try:
                batch = conform(batch, needed, constants)
            except pa.ArrowException as error:
                raise InputError(f"{piece.file.path} does not fit the others: {error}") from None
            if self.filters and len(batch):
                kept = pa.table(batch).filter(expression(self.filters)).select(self.schema.names)
                yield from filter(len, kept.to_batches(self.batch_rows))
            else:
                starts = range(0, len(batch), self.batch_rows)
                yield from (batch.slice(start, self.batch_rows) for start in starts)


def expression(conditions: Iterable[Condition]) -> pc.Expression:
    whole = pc.scalar(True)
    for name, operator, value in conditions:
        column = pc.field(name)
        if operator in _COMPARISONS:
            whole &= getattr(pc, _COMPARISONS[operator])(column, pc.scalar(value))
        else:
            within = column.isin(value) if value else pc.scalar(False)
            whole &= within if operator == "in" else ~within & column.is_valid()
    return whole
