"""Which of a CSV file's first rows are titles, the header, and no data."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from shoal.errors import InputError
from shoal.formats.csv.edges import Verdict, as_totals, is_remark, is_value, says_total

SAMPLE_ROWS = 24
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


def find_header(path: str, rows: list[Row], delimiter: str) -> Row:
    titles = count_titles(rows)
    table = rows[titles:]
    header = table[0]
    which = "pass header= with the number of the header's line"
    is_apart = any(above.stop < below.start for above, below in pairwise(rows[: titles + 1]))
    # The values of a file with one column may hold `;` or `|` without quotes.
    is_phrase = " " in rows[0].cells[0].strip() and (delimiter in ",\t" or len(rows[0].cells) > 1)
    if titles and not (is_apart or is_headed(table) or is_phrase):
        raise InputError(
            f"{path}: line {rows[0].line} could be a title or the header; {which}, and "
            "delimiter=',' if there is one column"
        )
    if len(table) > 1 and len(header.filled) < len(table[1].filled) and is_headed(table[1:]):
        raise InputError(
            f"{path}: line {header.line} or line {table[1].line} could be the header; {which}"
        )
    for at, (above, row) in enumerate(pairwise(table), 1):
        # Settings or a summary, an empty row, and then the table.
        is_new = above.stop < row.start and at > 1 and row.cells != header.cells
        if is_new and remark(table[at:], is_apart=True):
            raise InputError(
                f"{path}: line {header.line} or line {row.line} could be the header; {which}"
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


def subheader(rows: list[Row]) -> tuple[Verdict, str]:
    """Whether the first row under the header is data, and what it looks like if not."""
    if remark(rows):
        return Verdict.NO_DATA, "has words above numbers, like a row of units"
    first, *others = [row.cells for row in rows] or [[]]
    # A label that recurs is a value of its column.
    if says_total(first) and others and not any(map(says_total, others)):
        are_all = len(rows) < SAMPLE_ROWS // 2
        return as_totals(first, others, are_all=are_all), "looks like a row of totals"
    return Verdict.DATA, ""
