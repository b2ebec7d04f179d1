"""Which of a CSV file's first rows are titles, the header, and no data."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from shoal.errors import InputError
from shoal.formats.csv.dialect import SAMPLE_ROWS
from shoal.formats.csv.edges import Verdict, as_totals, is_remark, is_value, says_total

# What columns are so often called that a row of them is a header.
HEADING = re.compile(
    r"(.*[ _])?(id|name|type|word|field|column|key|value|label|title|text|description|category)"
    r"|(\w+_)?(e-?mail|phone|address|city|country|date)",
    re.IGNORECASE,
)
_MOST_SUBHEADERS = 3
_YEAR = re.compile(r" *(19|20)\d\d *")
_DATE = re.compile(r" *\d+([-/]\d+){1,2} *")
# No column is named like an e-mail address, a URL, a UUID or a date with its month in words.
_NO_NAME = re.compile(
    r"\s*(\S+@\S+\.[A-Za-z]+|(\w+://|www\.)\S+|[\da-fA-F]{8}(-[\da-fA-F]{4}){3}-[\da-fA-F]{12}"
    r"|(\d\d?[- ][A-Za-z]{3,9}[- ]|[A-Za-z]{3,9} \d\d?, )\d{2,4})\s*"
)


class Row(NamedTuple):
    cells: list[str]
    line: int
    start: int
    stop: int

    @property
    def filled(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if cell.strip(" \t")]

    @property
    def headings(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if HEADING.fullmatch(cell[:80])]

    @property
    def shape(self) -> list[bool]:
        """Which cells look like values rather than names."""
        return [is_value(cell) or bool(_NO_NAME.fullmatch(cell[:300])) for cell in self.cells]


def usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(row.cells) for row in reversed(rows) if len(row.cells) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def is_headed(rows: list[Row]) -> bool:
    """Whether the first row has only words, and stands above numbers or dates."""
    return len(rows) > 1 and not any(rows[0].shape) and any(any(row.shape) for row in rows[1:])


def count_titles(rows: list[Row]) -> int:
    """A title, a date or a note fills the first cells of its row, and too few to be a header."""
    width = min(usual_width(rows)[0], max(row.filled[-1] + 1 for row in rows))
    for index, row in enumerate(rows[:-1]):
        is_comment = row.cells[0].startswith("#") and len(row.cells) != len(rows[-1].cells)
        if not (is_comment or 2 * (row.filled[-1] + 1) <= width):
            return index
    return len(rows) - 1


def _names_periods(header: Row, others: list[Row]) -> bool:
    """Whether its only values are dates, or years at even steps, above columns that have none."""
    places = [at for at, is_like_value in enumerate(header.shape) if is_like_value]
    headings = [header.cells[at] for at in places]
    below = [row.cells[at] for row in others for at in places if at < len(row.cells)]
    if all(map(_YEAR.fullmatch, headings)):
        steps = {int(later) - int(earlier) for earlier, later in pairwise(headings)}
        is_run, period = len(steps) == 1 and steps != {0}, _YEAR
    else:
        is_run, period = len(headings) > 1 and all(map(_DATE.fullmatch, headings)), _DATE
    return is_run and any(map(is_value, below)) and not any(map(period.fullmatch, below))


def _rival(table: list[Row]) -> Row | None:
    """A later row that may be the header, if those above it are a title or settings."""
    header, widest = table[0], 0
    for at, (above, row) in enumerate(pairwise(table), 1):
        widest = max(widest, len(above.filled))
        if any(row.shape) or row.cells == header.cells:
            continue
        is_fuller, is_apart = len(row.filled) > widest, above.stop < row.start
        if is_fuller and is_headed(table[at:]):
            return row
        if at > 1 and is_apart and remark(table[at:], is_apart=True):
            return row
        # Among words alone, only usual headings or a column with no name tell the two apart.
        if at == 1 and not any(any(map(is_value, each.cells)) for each in table[2:]):
            is_unnamed = is_fuller and bool(set(row.filled[1:]) - set(header.filled))
            if is_unnamed or _has_better_headings(row, header, table[2:]):
                return row
    return None


def _has_better_headings(row: Row, header: Row, below: list[Row]) -> bool:
    """Whether it has usual headings where the header has none. One alone may well be a value."""
    values = {cell.strip() for each in below for cell in each.cells}
    usual = sum(" " not in cell and cell not in values for cell in row.headings)
    is_apart = header.stop < row.start or header.cells[0].startswith("# ")
    is_enough = usual > 0 if is_apart else usual > max(1, len(row.cells) // 2)
    return bool(below) and is_enough and not header.headings


def find_header(path: str, rows: list[Row], delimiter: str) -> Row:
    titles = count_titles(rows)
    table = rows[titles:]
    header = table[0]
    which = "pass header= with the number of the header's line"
    is_apart = any(above.stop < below.start for above, below in pairwise(rows[: titles + 1]))
    # The values of a file with one column may hold `,`, `;` or `|` without quotes.
    has_columns = delimiter == "\t" or len(rows[0].cells) > 1 or header.headings
    is_phrase = " " in rows[0].cells[0].strip() and has_columns
    if titles and not (is_apart or is_headed(table) or is_phrase):
        raise InputError(
            f"{path}: line {rows[0].line} could be a title or the header; {which}, and "
            "delimiter=',' if there is one column"
        )
    if rival := _rival(table):
        raise InputError(
            f"{path}: line {header.line} or line {rival.line} could be the header; {which}"
        )
    shape = header.shape
    if _names_periods(header, table[1:]):
        return header
    if any(shape) and (len(table) == 1 or any(row.shape == shape for row in table[1:])):
        raise InputError(
            f"{path}: line {header.line} looks like data, not a header; name the columns with "
            f"columns=[…], or pass header={header.line} if it is the header"
        )
    return header


def remark(rows: list[Row], *, is_apart: bool = False) -> int | None:
    """The line of the first row, if that is words above numbers."""
    others = [row.cells for row in rows[1:] if len(row.cells) == len(rows[0].cells)]
    is_words = others and is_remark(rows[0].cells, others, is_apart=is_apart)
    return rows[0].line if is_words else None


def subheader(rows: list[Row]) -> tuple[Verdict, int, str]:
    """Whether the first rows under the header are data; if not, how many, and what they seem."""
    words = next((at for at, row in enumerate(rows) if any(map(is_value, row.cells))), 0)
    if 1 < words <= _MOST_SUBHEADERS and _are_above_values(rows[0], rows[words:]):
        return Verdict.DOUBTFUL, words, f"begins {words} rows of words above numbers, like units"
    if remark(rows):
        return Verdict.NO_DATA, 1, "has words above numbers, like a row of units"
    first, *others = [row.cells for row in rows] or [[]]
    # A label that recurs is a value of its column.
    if says_total(first) and others and not any(map(says_total, others)):
        are_all = len(rows) < SAMPLE_ROWS // 2
        return as_totals(first, others, are_all=are_all), 1, "looks like a row of totals"
    return Verdict.DATA, 0, ""


def _are_above_values(row: Row, below: list[Row]) -> bool:
    """Whether it has words above two or more columns of numbers or dates."""
    columns = zip(row.cells, *(each.cells for each in below), strict=False)
    return sum(is_remark([word], [[cell] for cell in cells]) for word, *cells in columns) > 1
