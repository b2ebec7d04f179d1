"""Join small CSV files that begin alike, since each call to Arrow costs as much as many rows."""

import os
from collections.abc import Iterator

from shoal.formats.csv.dialect import SAMPLE_ROWS
from shoal.formats.csv.edges import LAST_LINES, doubtful_ends, is_rule, is_value, says_total
from shoal.formats.csv.quotes import Marks, ends_quoted
from shoal.formats.csv.rows import BLOCK, CsvRows, cells_of, last_rows
from shoal.formats.joined import Joined
from shoal.formats.splits import Piece
from shoal.protocol.limits import KB
from shoal.storage.paths import InputFile

_SMALL = 64 * KB


def join_small(
    rows: CsvRows, pieces: list[Piece], *, across_folders: bool = False
) -> Iterator[Piece]:
    """A reader keeps folders apart, because their names may be columns."""
    run: _Run | None = None
    for piece in pieces:
        file, data = piece.file, b""
        if len(pieces) > 1 and piece.stop - piece.start == file.size < _SMALL:
            with rows.open(file) as stream:
                data = stream.read(_SMALL)
        is_small = 0 < len(data) < _SMALL
        is_near = run and (across_folders or run.folder == os.path.dirname(file.path))
        if run and is_small and is_near and run.add(file, data):
            continue
        if run:
            yield run.piece()
        run = _Run(rows, file, data) if is_small else None
        if run is None:
            yield piece
    if run:
        yield run.piece()


def _begins_with_values(rows: list[list[str]]) -> bool:
    return any(is_value(cell) for cells in rows[:1] for cell in cells)


class _Run:
    """Any file that needs a closer look begins a run of its own."""

    def __init__(self, rows: CsvRows, file: InputFile, data: bytes) -> None:
        self._first, self.folder = file, os.path.dirname(file.path)
        self._rows = rows
        self._data, self._parts = bytearray(data), [(file.path, 1, 1)]
        self._lines = data.count(b"\n")
        layout = rows.layout(self.piece().file)
        self._top = data[: layout.start] if layout else b""
        self._marks = layout.marks if layout else Marks(b",")
        self._width = len(layout.names) if layout else 0
        body = data[len(self._top) :]
        self._has_values = _begins_with_values(self._first_rows(body))
        # Only its lack of numbers would show that a later file has a header after all.
        is_clear = self._top.endswith(b"\n") or (not self._top and self._has_values)
        is_plain = layout and not layout.shortest and rows.dialect.footer in (None, 0, "auto")
        self._is_open = bool(is_plain and is_clear and self._fits(body))

    def _first_rows(self, body: bytes) -> list[list[str]]:
        return cells_of(b"\n".join(body.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]), self._marks)

    def _fits(self, body: bytes) -> bool:
        first = self._first_rows(body)
        start = last_rows(body, LAST_LINES, self._marks)[0]
        last = cells_of(body[start:], self._marks)
        return (
            b"\n" in body
            and not body.startswith(b"\xef\xbb\xbf")
            and _begins_with_values(first) == self._has_values
            # Rows of other widths must not change what another file's first rows show.
            and set(map(len, first)) <= {self._width}
            and self._marks.delimiter + b' "' not in body
            and not ends_quoted(body, self._marks)
            and not any(says_total(cells) or is_rule(cells) for cells in first[:1])
            and (self._width == 1 or not doubtful_ends(last))
        )

    def add(self, file: InputFile, data: bytes) -> bool:
        body = data[len(self._top) :]
        is_alike = self._is_open and data.startswith(self._top)
        is_alike = is_alike and self._rows.dialect_of(file) == self._rows.dialect_of(self._first)
        if not (is_alike and len(self._data) < BLOCK and self._fits(body)):
            return False
        if not self._data.endswith(b"\n"):
            self._data += b"\n"
            self._lines += 1
        self._parts.append((file.path, self._lines + 1, self._top.count(b"\n") + 1))
        self._data += body
        self._lines += body.count(b"\n")
        return True

    def piece(self) -> Piece:
        size = len(self._data)
        joined = Joined(self._first.path, size, "", bytes(self._data), tuple(self._parts))
        return Piece(joined, 0, size)
