"""Quotes that are probably text. Read as quotes, they would change values or swallow rows."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shoal.formats.csv.layout import Layout
from shoal.formats.csv.quotes import QUOTE, numbered_rows
from shoal.formats.lines import UnreadableError

_ADVICE = "pass quotes=False if the file's quotes are only text, or quotes=True if they are not"
_GOES_ON = f"a field goes on after its closing quote, or has one that is not doubled; {_ADVICE}"
_ESCAPED = "a quote is escaped with a backslash, as Spark and R write it; pass quotes='escaped'"
_DITTO = re.compile(rb'"(?<![^,\r\n]")[,\r\n]')


def check_quotes(layout: Layout, block: bytes, rows: int) -> None:
    """`rows` is how many the block was parsed into."""
    if not layout.doubts_quotes or QUOTE not in block:
        return
    marks = layout.marks

    def find(texts: list[str]) -> dict[int, str]:
        each = [marks.standard(text.encode()) for text in texts]
        return {at: _why(each[at]) for at in _going_on(each, marks.delimiter)}

    if not _are_paired(block, marks.delimiter) and _going_on([block], marks.delimiter):
        raise UnreadableError(_why(block), find)
    if block.count(b"\n", 0, -1) >= rows and _joins_rows(layout, block):
        raise UnreadableError(f"a quote joins lines that each look like a whole row; {_ADVICE}")


def _why(row: bytes) -> str:
    return _ESCAPED if b'\\"' in row else _GOES_ON


def _are_paired(block: bytes, delimiter: bytes) -> bool:
    """A quick test, which fails for a harmless `5" disk` too."""
    data = np.frombuffer(b"\n" + block + b"\n", np.uint8)
    quotes, is_edge = np.flatnonzero(data == QUOTE), np.zeros(256, bool)
    is_edge[list(b'"\r\n' + delimiter)] = True
    return bool(is_edge[data[quotes[::2] - 1]].all() and is_edge[data[quotes[1::2] + 1]].all())


def _going_on(texts: list[bytes], delimiter: bytes) -> list[int]:
    """The indexes of those in which a field goes on after its closing quote."""
    ends = rf"\x{delimiter[0]:02x}\r\n"
    field = rf'"([^"]|"")*" *|[^"{ends}][^{ends}]*'
    is_sound = pc.match_substring_regex(
        pa.array(texts, pa.binary()), rf"\A(({field})?([{ends}]|\z))*\z"
    )
    return list(pc.indices_nonzero(pc.invert(is_sound)).to_pylist())


def _joins_rows(layout: Layout, block: bytes) -> bool:
    """Text of several lines often has commas, so there only a lone quote is doubted."""
    delimiter, between = layout.marks.delimiter, len(layout.names) - 1
    if not between or (delimiter == b"," and not _DITTO.search(block)):
        return False
    for _, row in numbered_rows(block, layout.marks):
        lines = row.splitlines()
        is_full = len(lines) > 1 and all(line.count(delimiter) == between for line in lines if line)
        if is_full and (delimiter != b"," or _DITTO.search(row)):
            return True
    return False
