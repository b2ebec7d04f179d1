"""Tell whether a point in a CSV file lies within quotes, without parsing from the file's start.

A run of an even number of quotes changes nothing. An odd run at the start of a field opens it, or
closes one that is open. Any other odd run closes a field or is a stray, as in `5" disk`: either
way, what follows it is outside quotes. So it is enough to read back to the last of those.
"""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, BinaryIO

from shoal.formats.lines import middle
from shoal.protocol import limits

# What an empty row consists of.
BLANK = b' \t,;|"\r\n'
QUOTE = ord('"')
_STEP = 64 * limits.KB


@dataclass(frozen=True)
class Marks:
    """What divides a file's rows into fields."""

    delimiter: bytes
    has_quotes: bool = True
    # Whether spaces may stand around each field, and so before its opening quote.
    is_padded: bool = False
    # Whether a backslash goes before a quote or a backslash inside quotes.
    has_escapes: bool = False

    def reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(
            lines,
            delimiter=self.delimiter.decode(),
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            skipinitialspace=self.is_padded,
            escapechar="\\" if self.has_escapes else None,
        )

    def standard(self, rows: bytes) -> bytes:
        """As Arrow takes them: no spaces before opening quotes, and inner quotes doubled."""
        start = rb"(?<![^\r\n" + re.escape(self.delimiter) + rb"])" + b" *" * self.is_padded
        if self.has_escapes and b"\\" in rows:
            return re.sub(start + rb'("(?s:[^"\\]+|\\.|"")*+")', _unescaped, rows)
        if self.is_padded and self.has_quotes and b' "' in rows:
            return re.sub(start + rb'("(?:[^"]+|"")*+")', rb"\1", rows)
        return rows


def _unescaped(field: re.Match[bytes]) -> bytes:
    return b"\\".join(part.replace(b'\\"', b'""') for part in field[1].split(b"\\\\"))


def _read_back(data: bytes, marks: Marks) -> tuple[bool, int]:
    """Whether a run settles the matter, and how many runs after that one open or close."""
    if not marks.has_quotes:
        return True, 0
    if marks.has_escapes:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    flips, end = 0, len(data)
    while (last := data.rfind(b'"', 0, end)) >= 0:
        end = last
        while end and data[end - 1] == QUOTE:
            end -= 1
        if (last - end) % 2 == 0:
            while marks.is_padded and data.endswith(b" ", 0, end):
                end -= 1
            if end and data[end - 1] not in marks.delimiter + b"\r\n":
                return True, flips
            flips += 1
    return False, flips


def ends_quoted(lines: bytes, marks: Marks, begins_quoted: bool = False) -> bool:
    settled, flips = _read_back(lines, marks)
    return bool(flips % 2) ^ (begins_quoted and not settled)


def last_quote(data: bytes) -> int:
    """Where the last quote is that is not one of a pair, or -1."""
    return data.replace(b'""', b"  ").rfind(b'"')


def middle_row(rows: bytes, marks: Marks) -> int:
    """The start of a row, if possible near the middle, or 0 if there is only one."""
    for at in (middle(rows), rows.find(b"\n") + 1):
        quoted = ends_quoted(rows[:at], marks)
        while quoted and (end := rows.find(b"\n", at) + 1):
            quoted, at = ends_quoted(rows[at:end], marks, begins_quoted=True), end
        if not quoted and at < len(rows):
            return at
    return 0


def numbered_rows(rows: bytes, marks: Marks) -> list[tuple[int, bytes]]:
    """Those that are not empty, each with the number of lines before it.

    None at all if only a parser can tell where rows end, or which are empty.
    """
    if rows.count(b"\r") != rows.count(b"\r\n"):
        return []
    lines, blank = rows.splitlines(keepends=True), b" \t\r\n" + marks.delimiter
    found, start, quoted = [], 0, False
    for stop, line in enumerate(lines, 1):
        if QUOTE in line:
            quoted = ends_quoted(line, marks, begins_quoted=quoted)
        if not quoted or stop == len(lines):
            row = line if stop == start + 1 else b"".join(lines[start:stop])
            if row.strip(BLANK):
                found.append((start, row))
            elif row.strip(blank):
                return []
            start = stop
    return found


def is_quoted_at(file: BinaryIO, offset: int, first_row: int, marks: Marks) -> bool:
    """Readers refuse rows past a limit, so no field is open after that long without a quote."""
    quoted, end, last_flip, step = False, offset, offset, _STEP
    while end > first_row and last_flip - end <= limits.CSV_ROW:
        start = max(first_row, end - step)
        file.seek(start)
        data = file.read(end - start)
        if start > first_row:
            # Its first byte only shows what precedes the next, and is read again with its run.
            run = len(data) - len(data.lstrip(b'" \\'))
            if run >= len(data) - 1:
                step *= 2
                continue
            data, start = data[run:], start + run + 1
        settled, flips = _read_back(data, marks)
        quoted ^= bool(flips % 2)
        if settled:
            break
        end, last_flip = start, start if flips else last_flip
        step = min(4 * step, 16 * _STEP)
    return quoted
