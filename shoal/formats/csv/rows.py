"""A piece of a CSV file as blocks of whole rows."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import BinaryIO, TypeVar

from shoal.errors import InputError
from shoal.formats.csv.edges import is_footer, is_remark, may_be_footer
from shoal.formats.csv.layout import Dialect, Layout, find_layout
from shoal.formats.csv.parsing import parse
from shoal.formats.csv.quotes import BLANK, ends_quoted, is_quoted_at, middle_row, numbered_rows
from shoal.formats.files import BadRecord
from shoal.formats.lines import CHUNK, LineReader
from shoal.formats.splits import Piece
from shoal.protocol import limits
from shoal.storage.paths import InputFile

T = TypeVar("T")

BLOCK = 512 * limits.KB


@dataclass(frozen=True)
class CsvRows(LineReader):
    dialect: Dialect = field(default_factory=Dialect)
    longest_line = limits.CSV_ROW

    def layout(self, file: InputFile) -> Layout | None:
        self.check_start(file, head := self._head(file))
        layout = find_layout(file.path, head, self.dialect, self.decode)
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

        halve = partial(middle_row, delimiter=layout.delimiter.encode())
        divide = partial(numbered_rows, delimiter=layout.delimiter.encode())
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
            while cut := middle_row(block, layout.delimiter.encode()):
                if index < (rows := count(block[:cut])):
                    block = block[:cut]
                else:
                    offset, block, index = offset + cut, block[cut:], index - rows
            return self.line_at(piece.file, offset)
        return None

    def _blocks(self, piece: Piece, layout: Layout) -> Iterator[tuple[int, bytes]]:
        """The rows that begin within the piece, in blocks, each with its offset."""
        delimiter = layout.delimiter.encode()
        with self.open(piece.file) as file:
            offset, stop = layout.start, self.stop(piece)
            if piece.start > offset:
                file.seek(piece.start - 1)
                offset = piece.start - 1
                offset += len(self.rest_of_line(piece.file, file, offset))
                quoted = is_quoted_at(file, offset, layout.start, delimiter)
                file.seek(offset)
                offset += len(self._rest_of_row(piece.file, file, offset, quoted, delimiter))
            else:
                file.read(offset)
            ahead = b""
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
                quoted = ends_quoted(data, delimiter)
                data += self._rest_of_row(piece.file, file, offset + len(data), quoted, delimiter)
                end = offset + len(data)
                ahead, left = self._look_ahead(piece.file, file, end)
                if left >= 0:
                    data = self._without_footer(piece.file, layout, offset, data, left)
                yield offset, data
                offset = end

    def _look_ahead(self, file: InputFile, stream: BinaryIO, offset: int) -> tuple[bytes, int]:
        """The next lines, and how many of the footer's come before them: -1 if data follows."""
        lines, left = bytearray(), self.dialect.footer or 0
        while left >= 0 and (line := self.rest_of_line(file, stream, offset + len(lines))):
            lines += line
            left -= bool(line.strip(BLANK))
        return bytes(lines), left

    def _without_footer(
        self, file: InputFile, layout: Layout, offset: int, block: bytes, lines: int
    ) -> bytes:
        for _ in range(lines):
            block = block[: last_line(block)[0]]
        if layout.shortest and self.dialect.ragged is None:
            self._check_whole(file, layout, offset, block)
        start, cells = last_line(block, layout.delimiter)
        lacks = len(layout.names) - len(cells)
        is_short = lacks > 0 and 0 < layout.shortest <= len(cells)
        if self.dialect.footer is not None or not (
            is_short or (not lacks and may_be_footer(cells))
        ):
            return block
        if not ends_quoted(block[:start], layout.delimiter.encode()):
            # It is compared with the file's first rows, so that no cut changes the verdict.
            head, at = self._head(file), offset + start
            above, cells = cells_of(head[layout.start : at], layout.delimiter), cells + [""] * lacks
            if (is_short and is_remark(cells, above)) or (
                may_be_footer(cells) and is_footer(cells, above, all_above=at <= len(head))
            ):
                raise InputError(
                    f"{file.path}, line {self.line_at(file, at):,} looks like a row of totals or "
                    "a note; pass footer=1 to leave it out, or footer=0 to read it as data"
                )
        return block

    def _check_whole(self, file: InputFile, layout: Layout, offset: int, block: bytes) -> None:
        """Where rows leave out fields, only a line end shows that the last one is all there."""
        if block.endswith(b"\n"):
            return
        rows = numbered_rows(block, layout.delimiter.encode())
        last = rows[-1][1] if rows else block[last_line(block)[0] :]
        widths = map(len, cells_of(last, layout.delimiter))
        if not last.endswith(b"\n") and any(any(layout.names[n:]) for n in widths):
            raise InputError(
                f"{file.path}, line {self.line_at(file, offset + len(block)):,} has too few fields "
                "and no line end, so the file may be cut short; if it is whole, pass ragged=True"
            )

    def _rest_of_row(
        self, file: InputFile, stream: BinaryIO, offset: int, quoted: bool, delimiter: bytes
    ) -> bytes:
        rest = bytearray()
        while quoted:
            line = self.rest_of_line(file, stream, offset + len(rest))
            rest += line
            if not line or len(rest) > limits.CSV_ROW - 2 * BLOCK:
                raise InputError(
                    f"{file.path}, line {self._opening_line(file, offset):,}: a quote opens a "
                    f"field and is not closed within {limits.CSV_ROW // limits.MB - 1} MB"
                )
            quoted = ends_quoted(line, delimiter, begins_quoted=True)
        return bytes(rest)

    def _opening_line(self, file: InputFile, before: int) -> int:
        last = 0
        for offset, chunk in self.chunks(Piece(file, 0, file.size)):
            if offset >= before:
                break
            if (found := chunk[: before - offset].replace(b'""', b"  ").rfind(b'"')) >= 0:
                last = offset + found
        return self.line_at(file, last)


def last_line(block: bytes, delimiter: str = ",") -> tuple[int, list[str]]:
    """Where the last line that is not empty starts, and its cells."""
    start = block.rfind(b"\n", 0, len(block.rstrip(BLANK))) + 1
    return start, next(iter(cells_of(block[start:], delimiter)), [])


def cells_of(rows: bytes, delimiter: str) -> list[list[str]]:
    """Of the rows that are not empty. Only their ASCII characters are sure to be right."""
    with suppress(csv.Error):
        read = csv.reader(io.StringIO(rows.decode("latin-1"), newline=""), delimiter=delimiter)
        return [cells for cells in read if "".join(cells).strip()]
    return []
