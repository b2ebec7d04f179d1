"""A block of whole CSV rows, in UTF-8, as columns of text."""

from dataclasses import replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from shoal.formats.csv.layout import Layout
from shoal.formats.csv.quotes import BLANK, numbered_rows
from shoal.formats.lines import UnreadableError

_IF_SHORT = (
    "if it is a note at the end, pass footer='auto'; if its last fields are empty, pass ragged=True"
)
_IF_LONG = "quote a field that holds the separator, or pass header= if the header is further down"


def parse(layout: Layout, wanted: list[int], block: bytes) -> pa.RecordBatch:
    """The wanted columns, by position, without empty rows."""
    batch = _parse(layout, wanted or [0], block)
    # A spreadsheet saves an empty row as separators alone, which only all the columns show.
    if all(_blank(column).true_count for column in batch.columns):
        whole = _parse(layout, list(range(len(layout.names))), block)
        batch = batch.filter(pc.invert(reduce(pc.and_, map(_blank, whole.columns))))
    return batch


def _blank(texts: pa.Array) -> pa.Array:
    return pc.equal(pc.ascii_ltrim(texts, " \t"), "").fill_null(True)


def repeated_headers(layout: Layout, block: bytes) -> pa.Array | None:
    """Which rows are the header again, as when files have been joined with `cat`."""
    header = layout.header
    if len(header) < 2 or not all(name.encode() in block for name in header):
        return None
    columns = parse(layout, list(range(len(header))), block).columns
    trimmed = (pc.utf8_trim(column.fill_null(""), " \ufeff") for column in columns)
    same = reduce(pc.and_, map(pc.equal, trimmed, header))
    return same if same.true_count else None


def _parse(layout: Layout, wanted: list[int], block: bytes) -> pa.RecordBatch:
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
                f"it has {row.actual_columns} fields separated by {layout.delimiter!r}, but there "
                f"are {row.expected_columns} columns: {row.text[:200]!r}; "
                + (_IF_SHORT if lacks > 0 else _IF_LONG)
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
                delimiter=layout.delimiter,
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
    if missing and (rows := numbered_rows(block, delimiter := layout.delimiter.encode())):
        lines = (row.rstrip(b"\r\n") for _, row in rows)
        filled = b"\n".join([line + delimiter * missing.get(line, 0) for line in lines])
        return _parse(replace(layout, shortest=0), wanted, filled)
    if missing:
        raise UnreadableError("it has too few fields, and a CR that ends no line")
    if misfits:
        raise UnreadableError(next(iter(misfits.values())), find)
    columns = [column.combine_chunks() for column in table.columns]
    if layout.padded:
        trimmed = map(pc.utf8_trim_whitespace, columns)
        columns = [pc.if_else(pc.equal(column, ""), None, column) for column in trimmed]
    return pa.RecordBatch.from_arrays(columns, table.column_names)
