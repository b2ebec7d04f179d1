"""CSV files as typed columns. A survey of the whole input first decides each column's type."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shoal.errors import InputError, UsageError
from shoal.formats import spellings
from shoal.formats.csv_layout import Layout
from shoal.formats.csv_rows import Block, CsvRows
from shoal.formats.csv_writing import unescape_formulas
from shoal.formats.files import Reader
from shoal.formats.spellings import Spelling
from shoal.formats.splits import Piece
from shoal.formats.tables import ColumnReader, Condition
from shoal.storage.paths import InputFile

_TOTAL = re.compile(rb"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass
class Findings:
    """What a survey saw in one piece."""

    path: str
    delimiter: str
    # The spellings that fit each column. `None` is for a column with no values.
    columns: dict[str, frozenset[str] | None]
    examples: dict[str, str] = field(default_factory=dict)
    unnamed: frozenset[str] = frozenset()
    repeats_header: bool = False


def _names(layout: Layout) -> list[str]:
    return [name or f"column_{index + 1}" for index, name in enumerate(layout.names)]


def _repeated_headers(rows: CsvRows, block: Block) -> pa.Array | None:
    """Which rows are the header again, as when files have been joined with `cat`."""
    header = block.layout.header
    if len(header) < 2 or max(header, key=len).encode() not in block.data:
        return None
    columns = rows.parse(block, list(range(len(header)))).columns
    trimmed = (pc.utf8_trim(column.fill_null(""), " \ufeff") for column in columns)
    same = reduce(pc.and_, map(pc.equal, trimmed, header))
    return same if same.true_count else None


def _refuse_totals(block: Block) -> None:
    """A spreadsheet's last row of totals, which leaves cells empty, would count all rows twice."""
    last = block.data.rstrip(b" \r\n" + block.layout.delimiter.encode()).rpartition(b"\n")[2]
    cells = [cell.strip(b' "') for cell in last.split(block.layout.delimiter.encode())]
    filled = list(filter(None, cells))
    if 1 < len(filled) < len(block.layout.names) and _TOTAL.fullmatch(filled[0]):
        raise InputError(
            f"{block.file.path} ends with what looks like a row of totals; remove it, or pass "
            "header= with the number of the header's line to read it as data"
        )


@dataclass(frozen=True)
class CsvSurvey(Reader):
    rows: CsvRows
    types: Mapping[str, Any]
    # The type of each column that `types` leaves out; `None` if it is to be found.
    default: Any
    decimal: str | None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"decimal is '.' or ',', not {self.decimal!r}")
        for kind in [*self.types.values(), self.default or str]:
            spellings.declared(kind)

    def _type(self, name: str) -> Any:
        folded = (kind for key, kind in self.types.items() if key.casefold() == name.casefold())
        return self.types.get(name) or next(folded, self.default)

    def without_reading(self) -> list[Findings] | None:
        """The findings, if the user has said all that a survey would find."""
        names = self.rows.dialect.columns
        if names is None or any(spellings.is_open(self._type(name)) for name in names):
            return None
        return [Findings("", ",", dict.fromkeys(names))]

    def splits(self, file: InputFile) -> bool:
        return self.rows.splits(file)

    def read(self, piece: Piece) -> Iterator[list[Findings]]:
        if (layout := self.rows.layout(piece.file)) is None:
            return
        names = _names(layout)
        found = Findings(piece.file.path, layout.delimiter, dict.fromkeys(names))
        found.unnamed = frozenset(names) - frozenset(layout.names)
        open_ = [index for index, name in enumerate(names) if spellings.is_open(self._type(name))]
        block = None
        for block in self.rows.blocks(piece, layout) if open_ else ():
            batch = self.rows.parse(block, open_)
            if (repeats := _repeated_headers(self.rows, block)) is not None:
                batch, found.repeats_header = batch.filter(pc.invert(repeats)), True
            for index, texts in zip(open_, batch.columns, strict=True):
                name = names[index]
                found.columns[name] = spellings.narrow(found.columns[name], texts)
                if name not in found.examples and texts.null_count < len(texts):
                    found.examples[name] = texts.drop_null()[0].as_py()[:80]
            if not (open_ := [i for i in open_ if found.columns[names[i]] != frozenset()]):
                break
        if block and open_ and piece.stop == piece.file.size and self.rows.dialect.header is None:
            _refuse_totals(block)
        yield [found]

    def decide(self, findings: Sequence[Findings]) -> "CsvReader":
        seen: dict[str, list[tuple[Findings, str]]] = {}
        for found in findings:
            names = _matched(list(found.columns), seen)
            if seen and not seen.keys() & set(names):
                raise InputError(
                    f"{found.path} shares no column with {findings[0].path}: its first row is "
                    f"{list(found.columns)}. For files with no header, pass columns=[…]"
                )
            for name, own in zip(names, found.columns, strict=True):
                if own in found.examples or own not in found.unnamed:
                    seen.setdefault(name, []).append((found, own))
        if seen and (unknown := set(_matched(list(self.types), seen)) - seen.keys()):
            raise UsageError(f"types= names {min(unknown)!r}, but the columns are {list(seen)}")
        columns = {name: self._spelling(name, each) for name, each in seen.items()}
        is_typed = any(spelling.type != pa.string() for spelling in columns.values())
        repeating = [found.path for found in findings if found.repeats_header]
        if repeating and not is_typed and self.rows.dialect.header is None:
            raise InputError(
                f"{repeating[0]} has a row that repeats its header; remove the row, or pass "
                "header= with the number of the header's line to read it as data"
            )
        return CsvReader(self.rows, columns, skips_headers=is_typed and bool(repeating))

    def _spelling(self, name: str, seen: list[tuple[Findings, str]]) -> Spelling:
        kind = self._type(name)
        fitting = [names for found, own in seen if (names := found.columns[own]) is not None]
        if not (spellings.is_open(kind) and fitting):
            return spellings.declared(kind or str, self.decimal)
        common = reduce(frozenset.intersection, fitting)
        # Where commas do not separate fields, they may be decimal marks.
        may_differ = any(found.delimiter == ";" for found, _ in seen)
        decimal = self.decimal or ("." if "float" in common and not may_differ else None)
        best, *others = spellings.rivals(common, decimal, kind) or [spellings.declared(kind or str)]
        if others:
            found, own = next((found, own) for found, own in seen if own in found.examples)
            choices = [
                f"types={{{name!r}: {each.advice}}}" if "%" in each.name else each.advice
                for each in (best, others[0])
            ]
            raise InputError(
                f"{found.path}: every value of column {name!r}, such as {found.examples[own]!r}, "
                f"can be read in two ways; pass {choices[0]} or {choices[1]}, "
                f"or types={{{name!r}: str}} to keep the text"
            )
        return best


def _matched(names: list[str], known: Iterable[str]) -> list[str]:
    """Each name as it is spelled among the known ones, if only its letter case differs."""
    folded = {name.casefold(): name for name in known if name not in names}
    return [name if name in known else folded.pop(name.casefold(), name) for name in names]


@dataclass(frozen=True)
class CsvReader(ColumnReader):
    rows: CsvRows
    columns: dict[str, Spelling]
    skips_headers: bool = False

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((name, spelling.type) for name, spelling in self.columns.items())

    def splits(self, file: InputFile) -> bool:
        return self.rows.splits(file)

    def scan(
        self, piece: Piece, columns: list[str], filters: Sequence[Condition]
    ) -> Iterator[pa.RecordBatch]:
        if (layout := self.rows.layout(piece.file)) is None:
            return
        places = {name: at for at, name in enumerate(_matched(_names(layout), self.columns))}
        names = [name for name in columns if name in places]
        for block in self.rows.blocks(piece, layout):
            batch = self.rows.parse(block, [places[name] for name in names])
            if self.skips_headers and (repeats := _repeated_headers(self.rows, block)) is not None:
                batch = batch.filter(pc.invert(repeats))
            arrays = [
                self._typed(block, name, places[name], batch.column(index))
                for index, name in enumerate(names)
            ]
            yield pa.RecordBatch.from_arrays(arrays, names) if names else batch.select([])

    def _typed(self, block: Block, name: str, place: int, texts: pa.Array) -> pa.Array:
        spelling = self.columns[name]
        if spelling.type == pa.string():
            return unescape_formulas(texts) if b"'" in block.data else texts
        try:
            return spelling.read(texts)
        except ValueError:
            index = _first_unreadable(spelling, texts)
        value = texts[index].as_py()
        line = next(n for n, cells in self.rows.numbered(block) if value in cells[place])
        raise InputError(
            f"{block.file.path}, line {line:,}: {value!r} in column {name!r} is not "
            f"{spelling.name.strip('., ')}; change types=, or pass decimal= for a grouped number"
        )

    def line_of(self, piece: Piece, index: int) -> int | None:
        layout = self.rows.layout(piece.file)
        for block in self.rows.blocks(piece, layout) if layout and not self.skips_headers else ():
            if index < (count := len(self.rows.parse(block, []))):
                return self.rows.row(block, index)[0]
            index -= count
        return None


def _first_unreadable(spelling: Spelling, texts: pa.Array) -> int:
    good, bad = 0, len(texts)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            spelling.read(texts[good:middle])
            good = middle
        except ValueError:
            bad = middle
    return good
