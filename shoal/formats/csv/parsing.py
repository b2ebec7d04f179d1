"""A block of whole CSV rows, in UTF-8, as columns of text."""

import re
from dataclasses import replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from shoal.formats.csv.dialect import advice
from shoal.formats.csv.edges import Verdict
from shoal.formats.csv.layout import Layout
from shoal.formats.csv.misquoting import check_quotes
from shoal.formats.csv.quotes import BLANK, numbered_rows
from shoal.formats.lines import UnreadableError

_IF_SHORT = "pass footer='auto' for a note at the end, ragged=True if its last fields are empty"
_IF_LONG = "quote a field that holds the separator"


def parse(layout: Layout, wanted: list[int], block: bytes) -> pa.RecordBatch:
    """The wanted columns, by position, without empty rows and repeated headers."""
    block = layout.marks.standard(block)
    batch = _parse(layout, wanted or [0], block)
    check_quotes(layout, block, len(batch))
    # A spreadsheet saves an empty row as separators alone, which only all the columns show.
    may_repeat = may_repeat_header(layout, block)
    if may_repeat or all(_blank(column).true_count for column in batch.columns):
        whole = _parse(layout, list(range(len(layout.names))), block).columns
        unwanted = reduce(pc.and_, map(_blank, whole))
        if may_repeat:
            unwanted = pc.or_(unwanted, _repeats(layout, whole))
        batch = batch.filter(pc.invert(unwanted))
    return batch


def _blank(texts: pa.Array) -> pa.Array:
    return pc.equal(pc.ascii_ltrim(texts, " \t"), "").fill_null(True)


def may_repeat_header(layout: Layout, block: bytes) -> bool:
    """A quick test for the header among the rows, as when files have been joined with `cat`."""
    if layout.repeats == "kept":
        return False
    names = [name.encode() for name in layout.header]
    # Searching for plain bytes is quicker.
    if not all(name in block for name in names):
        return False
    between = b'[" ]*' + re.escape(layout.marks.delimiter) + b'[" ]*'
    return bool(re.search(between.join(map(re.escape, names[:8])), block))


def _repeats(layout: Layout, columns: list[pa.Array]) -> pa.Array:
    trimmed = (pc.utf8_trim(column.fill_null(""), ' "\ufeff') for column in columns)
    same = reduce(pc.and_, map(pc.equal, trimmed, layout.header))
    if same.true_count and layout.repeats == "refused":
        raise UnreadableError(f"it repeats the header; {advice('subheader', Verdict.NO_DATA)}")
    return same


def _parse(layout: Layout, wanted: list[int], block: bytes) -> pa.RecordBatch:
    delimiter = layout.marks.delimiter
    misfits: dict[str, str] = {}
    # How many fields each row lacks that may leave them out.
    missing: dict[bytes, int] = {}

    def note(row: arrow_csv.InvalidRow) -> str:
        text, lacks = row.text.encode(), row.expected_columns - row.actual_columns
        if not text.strip(BLANK):
            return "skip"
        if layout.pads(row.actual_columns):
            missing[text] = lacks
        else:
            misfits[row.text] = (
                f"it has {row.actual_columns} fields separated by {delimiter.decode()!r}, but "
                f"there are {row.expected_columns} columns: {row.text[:200]!r}; "
                + (_IF_SHORT if lacks > 0 else _IF_LONG)
                + ", or pass header= if the header is further down"
            )
        return "skip"

    def find(rows: list[str]) -> dict[int, str]:
        return {at: misfits[row] for at, row in enumerate(rows) if row in misfits}

    try:
        table = arrow_csv.read_csv(
            # Without the line end, Arrow would drop a byte-order mark from a first cell.
            pa.BufferReader(b"\n" + block),
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=len(block) + 2,
                column_names=list(map(str, range(len(layout.names)))),
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter.decode(),
                quote_char=layout.marks.has_quotes and '"',
                newlines_in_values=True,
                invalid_row_handler=note,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                default_column_type=pa.string(),
                null_values=[""],
                strings_can_be_null=True,
                include_columns=list(map(str, wanted)),
            ),
        )
    except pa.ArrowInvalid as error:
        raise UnreadableError(error) from None
    if missing and (rows := numbered_rows(block, layout.marks)):
        lines = (row.rstrip(b"\r\n") for _, row in rows)
        filled = b"\n".join([line + delimiter * missing.get(line, 0) for line in lines])
        return _parse(replace(layout, shortest=0), wanted, filled)
    if missing:
        raise UnreadableError("it has too few fields, and a CR that ends no line")
    if misfits:
        check_quotes(layout, block, len(table))
        raise UnreadableError(next(iter(misfits.values())), find)
    columns = [column.combine_chunks() for column in table.columns]
    if layout.marks.is_padded:
        trimmed = map(pc.utf8_trim_whitespace, columns)
        columns = [pc.if_else(pc.equal(column, ""), None, column) for column in trimmed]
    return pa.RecordBatch.from_arrays(columns, table.column_names)
