"""Find where a CSV file's data begins and what its columns are called, or say why not."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from shoal.errors import InputError
from shoal.formats.csv.dialect import Dialect, advice
from shoal.formats.csv.edges import Verdict, is_rule
from shoal.formats.csv.header import Row, count_titles, find_header, remark, subheader
from shoal.formats.csv.quotes import Marks
from shoal.formats.csv.separators import first_rows
from shoal.formats.lines import UnreadableError


@dataclass(frozen=True)
class Layout:
    marks: Marks
    # An empty name is a column with no heading.
    names: tuple[str, ...]
    # Where the first row of data begins.
    start: int
    header: tuple[str, ...] = ()
    # What becomes of a row that is the header again.
    repeats: Literal["kept", "skipped", "refused"] = "kept"
    # Whether lines end in CR alone.
    is_classic_mac: bool = False
    # If not 0, a row with this many fields may leave out the rest.
    shortest: int = 0
    # Whether to refuse quotes that may be text.
    doubts_quotes: bool = False

    def pads(self, fields: int) -> bool:
        """Whether a row with so many fields is short, and may be."""
        return 0 < self.shortest <= fields < len(self.names)


def find_layout(
    path: str, head: bytes, dialect: Dialect, decode: Callable[[bytes], str]
) -> Layout | None:
    """`None` for a file with no rows."""
    # Latin-1 keeps every character at its byte's offset.
    marks, rows = first_rows(path, head.decode("latin-1"), dialect)
    if not rows:
        return None
    top = _Top(path, dialect, decode, marks, rows)
    return (
        top.with_columns(dialect.columns) if dialect.columns and not dialect.header else top.own()
    )


@dataclass(frozen=True)
class _Top:
    """A file's first rows."""

    path: str
    dialect: Dialect
    decode: Callable[[bytes], str]
    marks: Marks
    rows: list[Row]

    def own(self) -> Layout:
        dialect, rows, delimiter = self.dialect, self.rows, self.marks.delimiter.decode()
        header = rows[0] if dialect.header else find_header(self.path, rows, delimiter)
        try:
            cells = self._cells(header)
        except UnreadableError as error:
            raise InputError(f"{self.path}, line {header.line}: {error}") from None
        layout = self._layout(dialect.columns or _distinct(cells), self._start_after(header))
        if len(cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:]):
            layout = replace(layout, marks=replace(self.marks, is_padded=True))
        if len(cells) == 1 or dialect.subheader == 0:
            return replace(layout, header=cells)
        # Only among numbers or dates can no row of data be the same as the header.
        data = (row.shape for row in rows if row.start >= layout.start)
        is_sure = dialect.subheader or any(sum(shape) > sum(header.shape) for shape in data)
        return replace(layout, header=cells, repeats="skipped" if is_sure else "refused")

    def with_columns(self, columns: tuple[str, ...]) -> Layout:
        """A header that names the same columns is no data, whatever their order."""
        rows, wanted = self.rows, {name.casefold(): name for name in columns}
        if self.dialect.header is None:
            for row in rows[: count_titles(rows) + 1]:
                with suppress(UnreadableError):
                    if sorted(given := list(map(str.casefold, self._cells(row)))) == sorted(wanted):
                        names = tuple(map(wanted.__getitem__, given))
                        return self._layout(names, self._start_after(row))
            if line := remark(rows):
                raise InputError(
                    f"{self.path}, line {line} has words above numbers, like a header; pass "
                    f"header={line} to replace it with columns=, or header=0 to read it as data"
                )
        return self._layout(columns, rows[0].start)

    def _cells(self, row: Row) -> tuple[str, ...]:
        return tuple(self.decode(cell.encode("latin-1")).strip() for cell in row.cells)

    def _start_after(self, header: Row) -> int:
        below, wanted = self.rows[self.rows.index(header) + 1 :], self.dialect.subheader
        if isinstance(wanted, int):
            return [header, *below[:wanted]][-1].stop
        if below and len(header.cells) > 1 and is_rule(below[0].cells):
            header = below.pop(0)
        verdict, count, what = subheader(below)
        if verdict == Verdict.NO_DATA and wanted:
            return below[0].stop
        if verdict:
            line = below[0].line
            is_full = len(below[0].filled) == len(below[0].cells) and not self.dialect.header
            raise InputError(
                f"{self.path}, line {line} {what}; {advice('subheader', verdict, count)}"
                + f". If it is the header, pass header={line}" * is_full
            )
        return header.stop

    def _layout(self, names: tuple[str, ...], start: int) -> Layout:
        data = [row.cells for row in self.rows if row.start >= start]
        # Some programs end every row but the header with a separator.
        if data and all(row[len(names) :] == [""] for row in data):
            names = (*names, "")
        # Others end only the header with one.
        is_overlong = not names[-1] and {len(row) for row in data} == {len(names) - 1}
        shortest = 1 if self.dialect.ragged else (len(names) - 1) * is_overlong
        doubts = self.dialect.quotes is None
        return Layout(self.marks, names, start, shortest=shortest, doubts_quotes=doubts)


def _distinct(headings: tuple[str, ...]) -> tuple[str, ...]:
    """A second `note` becomes `note_1`."""
    names, taken, repeats = dict[int, str](), set(headings), dict[str, int]()
    for at, heading in enumerate(headings):
        if heading and heading in repeats:
            while (name := f"{heading}_{repeats[heading]}") in taken:
                repeats[heading] += 1
            names[at] = name
            taken.add(name)
        repeats.setdefault(heading, 1)
    return tuple(names.get(at, heading) for at, heading in enumerate(headings))
