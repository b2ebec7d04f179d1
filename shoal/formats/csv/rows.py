"""A piece of a CSV file as blocks of whole rows."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import BinaryIO, TypeVar

from shoal.errors import InputError
from shoal.formats.csv.dialect import Dialect, advice
from shoal.formats.csv.edges import (
    LAST_LINES,
    Verdict,
    as_footer,
    doubtful_ends,
    is_value,
    says_total,
)
from shoal.formats.csv.layout import Layout, find_layout
from shoal.formats.csv.parsing import may_repeat_header, parse
from shoal.formats.csv.quotes import (
    BLANK,
    Marks,
    ends_quoted,
    is_quoted_at,
    last_quote,
    middle_row,
    numbered_rows,
)
from shoal.formats.files import BadRecord
from shoal.formats.lines import CHUNK, LineReader
from shoal.formats.splits import Piece
from shoal.protocol import limits
from shoal.storage.paths import InputFile

T = TypeVar("T")

BLOCK = 512 * limits.KB
_PART = re.compile(r"(.*/)?part-\d{5}(\.[^/]*)?\.csv(\.\w+)?")


@dataclass(frozen=True)
class CsvRows(LineReader):
    dialect: Dialect = field(default_factory=Dialect)
    longest_line = limits.CSV_ROW

    def dialect_of(self, file: InputFile) -> Dialect:
        """A job's output has no units, totals or stray quotes, whatever its rows look like."""
        given = self.dialect
        if not _PART.fullmatch(file.path):
            return given
        quotes = True if given.quotes is None else given.quotes
        return replace(
            given, subheader=given.subheader or 0, footer=given.footer or 0, quotes=quotes
        )

    def recurring(self, file: InputFile, layout: Layout) -> dict[int, str]:
        """The headings that are also values of their columns near the file's start."""
        head = self._head(file)
        top = cells_of(head[: layout.start].removeprefix(codecs.BOM_UTF8), layout.marks)
        if not (layout.header and top and len(header := top[-1]) == len(layout.header)):
            return {}
        if not any(cell and head.count(cell.encode("latin-1")) > 1 for cell in header):
            return {}
        rows = (row for row in cells_of(head[layout.start :], layout.marks) if row != header)
        pairs = (each for row in rows for each in enumerate(zip(header, row, strict=False)))
        return {at: layout.header[at] for at, (name, cell) in pairs if name and name == cell}

    def layout(self, file: InputFile) -> Layout | None:
        self.check_start(file, head := self._head(file))
        layout = find_layout(file.path, head, self.dialect_of(file), self.decode)
        return layout and replace(layout, is_classic_mac=b"\n" not in head)

    def _head(self, file: InputFile) -> bytes:
        with self.open(file) as stream:
            return stream.read(CHUNK // 2) + stream.readline(limits.CSV_ROW)

    def scan(
        self, piece: Piece, layout: Layout, read: Callable[[bytes], T]
    ) -> Iterator[T | BadRecord]:
        """What `read` makes of each block of whole rows, which it gets as UTF-8."""
        return self._sift(piece.file, layout, self._blocks(piece, layout), read)

    def _sift(
        self,
        file: InputFile,
        layout: Layout,
        blocks: Iterator[tuple[int, bytes]],
        read: Callable[[bytes], T],
    ) -> Iterator[T | BadRecord]:
        def decoded(block: bytes) -> T:
            is_utf8 = block.isascii() and not self.encoding.startswith("iso2022")
            return read(block if is_utf8 else self.decode(block).encode())

        def divide(block: bytes) -> list[tuple[int, bytes]]:
            as_utf8 = block.decode(self.opened_encoding, "replace").encode()
            # Only the parser can tell which rows are the header again, and count for nothing.
            return [] if may_repeat_header(layout, as_utf8) else numbered_rows(block, layout.marks)

        halve = partial(middle_row, marks=layout.marks)
        return self.sift(file, blocks, decoded, halve, divide)

    def line_of(self, piece: Piece, index: int) -> int | None:
        if (layout := self.layout(piece.file)) is None:
            return None

        def count(block: bytes) -> int:
            # Bad records are only counted here, so their offsets do not matter.
            found = self._sift(piece.file, layout, iter([(1, block)]), partial(parse, layout, []))
            return sum(1 if isinstance(each, BadRecord) else len(each) for each in found)

        for offset, block in self._blocks(piece, layout):
            if index >= (rows := count(block)):
                index -= rows
                continue
            while cut := middle_row(block, layout.marks):
                if index < (rows := count(block[:cut])):
                    block = block[:cut]
                else:
                    offset, block, index = offset + cut, block[cut:], index - rows
            return self.line_at(piece.file, offset)
        return None

    def _blocks(self, piece: Piece, layout: Layout) -> Iterator[tuple[int, bytes]]:
        """The rows that begin within the piece, in blocks, each with its offset."""
        marks = layout.marks
        with self.open(piece.file) as file:
            offset, stop = layout.start, self.stop(piece)
            if piece.start > offset:
                file.seek(piece.start - 1)
                offset = piece.start - 1
                offset += len(self.rest_of_line(piece.file, file, offset))
                quoted = is_quoted_at(file, offset, layout.start, marks)
                file.seek(offset)
                offset += len(self._rest_of_row(piece.file, file, offset, quoted, marks))
            else:
                file.read(offset)
            ahead, is_end = self._look_ahead(piece.file, file, offset)
            # The last lines go with the row before them, so that a footer is seen whole.
            if is_end and offset > layout.start:
                return
            while offset < stop:
                if offset + len(ahead) > stop:
                    ahead = b""
                    file.seek(offset)
                if not (data := ahead + file.read(min(BLOCK, stop - offset - len(ahead)))):
                    break
                if not data.endswith(b"\n"):
                    data += self.rest_of_line(piece.file, file, offset + len(data))
                if layout.is_classic_mac:
                    data = data.replace(b"\r", b"\n")
                quoted = ends_quoted(data, marks)
                data += self._rest_of_row(piece.file, file, offset + len(data), quoted, marks)
                end = offset + len(data)
                ahead, is_end = self._look_ahead(piece.file, file, end)
                if is_end:
                    quoted = ends_quoted(ahead, marks)
                    data += ahead + self._rest_of_row(
                        piece.file, file, end + len(ahead), quoted, marks
                    )
                    yield offset, self._without_footer(piece.file, layout, offset, data)
                    return
                yield offset, data
                offset = end

    def _look_ahead(self, file: InputFile, stream: BinaryIO, offset: int) -> tuple[bytes, bool]:
        """The next lines, and whether they are the last, and few enough to be all in a footer."""
        footer = self.dialect_of(file).footer
        lines, left = bytearray(), footer if isinstance(footer, int) else LAST_LINES
        while left >= 0 and (line := self.rest_of_line(file, stream, offset + len(lines))):
            lines += line
            left -= bool(line.strip(BLANK))
        return bytes(lines), left >= 0

    def _without_footer(self, file: InputFile, layout: Layout, offset: int, block: bytes) -> bytes:
        footer, marks = self.dialect_of(file).footer, layout.marks
        if isinstance(footer, int):
            return block[: last_rows(block, footer, marks)[0]] if footer else block
        starts = last_rows(block, LAST_LINES, marks)
        rows = _rows_at(block, starts, layout.marks)
        padded = [cells + [""] * (len(layout.names) - len(cells)) for cells in rows]
        for index in doubtful_ends(rows) if len(layout.names) > 1 else ():
            cells, at = rows[index], offset + starts[index]
            fits = len(cells) == len(layout.names) or layout.pads(len(cells))
            # By default, a row of another width is a bad record.
            if not (fits or footer):
                continue
            # It is compared with the file's first rows, so that no cut changes the verdict.
            head = self._head(file)
            above = cells_of(head[layout.start : at], layout.marks)
            verdict = as_footer(padded[index:], above, all_above=at <= len(head))
            is_alone = len(cells) == 1 and not (fits or is_value(cells[0]))
            is_note = is_alone and any(len(row) > 1 for row in above)
            if footer and (is_note or verdict == Verdict.NO_DATA):
                return block[: starts[index]]
            if verdict:
                lines = _filled_lines(block[starts[index] :])
                more = ". There are subtotals above it too" * any(map(says_total, above))
                raise InputError(
                    f"{file.path}, line {self.line_at(file, at):,} looks like a row of totals or "
                    f"a note; {advice('footer', verdict, lines)}{more}"
                )
        return block

    def _rest_of_row(
        self, file: InputFile, stream: BinaryIO, offset: int, quoted: bool, marks: Marks
    ) -> bytes:
        rest = bytearray()
        while quoted:
            line = self.rest_of_line(file, stream, offset + len(rest))
            rest += line
            if not line or len(rest) > limits.CSV_ROW - 2 * BLOCK:
                raise InputError(
                    f"{file.path}, line {self._opening_line(file, offset):,}: a quote opens a "
                    f"field and is not closed within {limits.CSV_ROW // limits.MB - 1} MB; if the "
                    "file's quotes are only text, pass quotes=False"
                )
            quoted = ends_quoted(line, marks, begins_quoted=True)
        return bytes(rest)

    def _opening_line(self, file: InputFile, before: int) -> int:
        last = 0
        for offset, chunk in self.chunks(Piece(file, 0, file.size)):
            if offset >= before:
                break
            if (found := last_quote(chunk[: before - offset])) >= 0:
                last = offset + found
        return self.line_at(file, last)


def last_rows(block: bytes, count: int, marks: Marks) -> list[int]:
    """Where each row starts that has some of the last `count` lines which are not empty."""

    def line_start(before: int) -> int:
        feed = block.rfind(b"\n", 0, before) + 1
        return max(feed, block.rfind(b"\r", feed, before) + 1)

    starts, end = list[int](), len(block)
    while end and count > 0:
        while end and block[end - 1] in BLANK:
            end -= 1
        start = line_start(end)
        while ends_quoted(block[:start], marks):
            start = line_start(last_quote(block[:start]))
        count -= _filled_lines(block[start:end])
        starts.append(end := start)
    return starts[::-1] or [0]


def _filled_lines(rows: bytes) -> int:
    return sum(bool(line.strip(BLANK)) for line in rows.splitlines())


def _rows_at(block: bytes, starts: list[int], marks: Marks) -> list[list[str]]:
    rows = (block[start:end] for start, end in pairwise([*starts, len(block)]))
    return [next(iter(cells_of(row, marks)), []) for row in rows]


def cells_of(rows: bytes, marks: Marks) -> list[list[str]]:
    """Of the rows that are not empty. Only their ASCII characters are sure to be right."""
    with suppress(csv.Error):
        read = marks.reader(io.StringIO(rows.decode("latin-1"), newline=""))
        return [cells for cells in read if "".join(cells).strip()]
    return []
