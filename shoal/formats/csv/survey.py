"""A first pass over CSV files, which finds their columns and decides the type of each."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from shoal.errors import InputError, UsageError
from shoal.formats.csv import spellings
from shoal.formats.csv.choice import choose, decimal_marks
from shoal.formats.csv.evidence import Evidence
from shoal.formats.csv.header import HEADING
from shoal.formats.csv.joining import join_small
from shoal.formats.csv.layout import Layout
from shoal.formats.csv.parsing import parse
from shoal.formats.csv.reader import CsvReader, matched, names_of
from shoal.formats.csv.rows import CsvRows
from shoal.formats.files import BadRecord, Reader
from shoal.formats.joined import Joined, place
from shoal.formats.splits import Piece
from shoal.storage.paths import InputFile


@dataclass
class Findings:
    """What a survey saw in one piece."""

    path: str
    delimiter: str
    columns: dict[str, Evidence]
    unnamed: frozenset[str] = frozenset()
    # A cell of the header that is also a value of its column.
    recurring: str = ""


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
        return [Findings("", ",", {name: Evidence("") for name in names})]

    def splits(self, file: InputFile) -> bool:
        return self.rows.splits(file)

    def regroup(self, pieces: list[Piece]) -> Iterable[Piece]:
        return join_small(self.rows, pieces, across_folders=True)

    def read(self, piece: Piece) -> Iterator[list[Findings] | BadRecord]:
        if (layout := self.rows.layout(piece.file)) is None:
            return
        path, names = piece.file.path, names_of(layout)
        found = Findings(path, layout.marks.delimiter.decode(), {n: Evidence(path) for n in names})
        found.unnamed = frozenset(names) - frozenset(layout.names)
        # How many rows came before each one that could not be parsed.
        gaps: list[int] = []
        yield from self._gather(piece, layout, found, gaps)
        for each in found.columns.values():
            # Finding a line reads the file from its start, which a job that succeeds should not do.
            if each.has_rare_stray or (each.stray and each.fitting and not piece.start):
                row = each.stray_row + bisect(gaps, each.stray_row)
                each.stray_place = place(piece.file, self.rows.line_of(piece, row))
        yield [found]

    def _gather(
        self, piece: Piece, layout: Layout, found: Findings, gaps: list[int]
    ) -> Iterator[BadRecord]:
        """It stops once every column is known to be text."""
        columns = enumerate(found.columns.items())
        open_ = {at: each for at, (name, each) in columns if spellings.is_open(self._type(name))}
        # A first row that several files share is their header.
        is_shared = isinstance(piece.file, Joined) and len(piece.file.parts) > 1
        if open_ and not (piece.start or is_shared):
            recurring = self.rows.recurring(piece.file, layout)
            found.recurring = next((recurring[at] for at in open_ if at in recurring), "")

        def texts_of(block: bytes) -> list[pa.Array]:
            return list(parse(layout, list(open_), block).columns)

        for block in self.rows.scan(piece, layout, texts_of) if open_ else ():
            if isinstance(block, BadRecord):
                yield block
                gaps.append(next(iter(open_.values())).rows + block.ahead)
                continue
            for (at, evidence), texts in zip(list(open_.items()), block, strict=True):
                evidence.add(texts)
                if evidence.is_text:
                    del open_[at]
            if not open_:
                return

    def decide(self, findings: Sequence[Findings]) -> CsvReader:
        seen: dict[str, list[Evidence]] = {}
        for found in findings:
            names = matched(list(found.columns), seen)
            if any(seen.values()) and not any(map(seen.get, names)):
                raise InputError(
                    f"{found.path} shares no column with {findings[0].path}: its first row is "
                    f"{list(found.columns)}. For files with no header, pass columns=[…]"
                )
            for name, (own, evidence) in zip(names, found.columns.items(), strict=True):
                column = seen.setdefault(name, [])
                if evidence.example or own not in found.unnamed:
                    column.append(evidence)
        seen = {name: column for name, column in seen.items() if column}
        if seen and (unknown := set(matched(list(self.types), seen)) - seen.keys()):
            raise UsageError(f"types= names {min(unknown)!r}, but the columns are {list(seen)}")
        delimiters = {found.delimiter for found in findings}
        marks = decimal_marks(seen.values())
        columns = {
            name: choose(name, each, self._type(name), self.decimal, marks, delimiters)
            for name, each in seen.items()
        }
        is_typed = any(spelling.type != pa.string() for spelling in columns.values())
        if not is_typed and self.rows.dialect.header is None:
            _check_header(findings)
        return CsvReader(self.rows, columns)


def _check_header(findings: Sequence[Findings]) -> None:
    """Where every column is text, only a repetition can show that the first row is no header."""
    advice = "pass header= with the number of the header's line"
    is_alone = len({found.path for found in findings}) == 1
    for found in findings:
        if found.recurring and is_alone and not any(map(HEADING.fullmatch, found.columns)):
            raise InputError(
                f"{found.path}: its first row looks like data, since {found.recurring!r} is also "
                f"a value of that column; name the columns with columns=[…], or {advice}"
            )
