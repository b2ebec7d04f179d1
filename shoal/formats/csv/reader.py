"""CSV files as typed columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from shoal.formats.csv.joining import join_small
from shoal.formats.csv.layout import Layout
from shoal.formats.csv.parsing import parse
from shoal.formats.csv.rows import CsvRows
from shoal.formats.csv.spellings import Spelling
from shoal.formats.csv.writing import unescape_formulas
from shoal.formats.files import BadRecord
from shoal.formats.lines import UnreadableError
from shoal.formats.splits import Piece
from shoal.formats.tables import ColumnReader, Condition
from shoal.storage.paths import InputFile


def names_of(layout: Layout) -> list[str]:
    return [name or f"column_{index + 1}" for index, name in enumerate(layout.names)]


def matched(names: list[str], known: Iterable[str]) -> list[str]:
    """Each name as it is spelled among the known ones, if only its letter case differs."""
    folded = {name.casefold(): name for name in known if name not in names}
    return [name if name in known else folded.pop(name.casefold(), name) for name in names]


@dataclass(frozen=True)
class CsvReader(ColumnReader):
    rows: CsvRows
    columns: dict[str, Spelling]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((name, spelling.type) for name, spelling in self.columns.items())

    def splits(self, file: InputFile) -> bool:
        return self.rows.splits(file)

    def regroup(self, pieces: list[Piece]) -> Iterable[Piece]:
        return join_small(self.rows, pieces)

    def line_of(self, piece: Piece, index: int) -> int | None:
        return self.rows.line_of(piece, index)

    def scan(
        self, piece: Piece, columns: list[str], filters: Sequence[Condition]
    ) -> Iterator[pa.RecordBatch | BadRecord]:
        if (layout := self.rows.layout(piece.file)) is None:
            return
        places = {name: at for at, name in enumerate(matched(names_of(layout), self.columns))}
        names = [name for name in columns if name in places]

        def read(block: bytes) -> pa.RecordBatch:
            batch = parse(layout, [places[name] for name in names], block)
            arrays = [self._typed(name, batch.column(at), block) for at, name in enumerate(names)]
            return pa.RecordBatch.from_arrays(arrays, names) if names else batch.select([])

        yield from self.rows.scan(piece, layout, read)

    def _typed(self, name: str, texts: pa.Array, block: bytes) -> pa.Array:
        spelling = self.columns[name]
        if spelling.type == pa.string():
            return unescape_formulas(texts) if b"'" in block else texts

        def why(at: int) -> str:
            more = ", or pass decimal= for a grouped number"
            if pa.types.is_temporal(spelling.type):
                more = ", which takes a format such as '%d/%m/%Y'"
            return (
                f"{texts[at].as_py()!r} in column {name!r} is not {spelling.name.strip('., ')}; "
                f"change types={more}"
            )

        def find(rows: list[str]) -> dict[int, str]:
            is_same = len(rows) == len(texts)
            return {at: why(at) for at in spelling.misfits(texts)} if is_same else {}

        try:
            return spelling.read(texts)
        except ValueError:
            raise UnreadableError(why(0), find) from None
