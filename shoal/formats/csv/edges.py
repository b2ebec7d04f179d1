"""Rows at the top and the end of a table that are no data: units, totals and notes."""

import math
import re
from collections.abc import Sequence
from statistics import fmean

from shoal.formats.csv.spellings import MARKERS, NO_VALUE

Cells = Sequence[str]

_NUMBER_OR_DATE = re.compile(r"\s*[-+]?[.,]?\d[-\d.,:/ TZ+]*([eE][-+]?\d+)?\s*")
_NO_WORD = re.compile(rf"{NO_VALUE}|(?i:nan|-?inf(inity)?)|[-+$<>(]?[\w.,-]*\d[\w.,-]*[%)]?")
_SIGN = re.compile(r"^[$\x80-\xff]+ ?(?=\d)|(?<=\d) ?[$\x80-\xff]+$")
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|average)\b:?", re.IGNORECASE)


def is_value(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell))


def _values(rows: Sequence[Cells], at: int) -> list[str]:
    """A column's numbers or dates, if it has nothing else."""
    filled = [row[at] for row in rows if at < len(row) and row[at].strip() not in MARKERS]
    return filled if all(map(is_value, filled)) else []


def is_remark(cells: Cells, others: Sequence[Cells]) -> bool:
    """Whether a row has no number, and has words where the others have only numbers or dates."""
    if any(map(is_value, cells)):
        return False
    filled = {at: cell.strip() for at, cell in enumerate(cells) if cell.strip() not in MARKERS}
    words = [at for at, cell in filled.items() if not _NO_WORD.fullmatch(cell[:100])]
    counts = [count for at in words if (count := len(_values(others, at)))]
    # One word beside two numbers, in a row that is otherwise like theirs, shows nothing.
    return len(counts) > 1 or bool(counts and counts[0] + len(cells) - len(filled) > 2)


def may_be_footer(cells: Cells) -> bool:
    """A quick test, which most last rows fail."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if len(cells) < 2 or not filled:
        return False
    return len(filled) == 1 or not cells[0].strip() or bool(_TOTAL.match(filled[0]))


def is_footer(cells: Cells, above: Sequence[Cells], *, all_above: bool) -> bool:
    """Whether a last row is a note, or totals that would count every row twice.

    `above` are the first rows of its table, or with `all_above`, all the others.
    """
    filled = [at for at, cell in enumerate(cells) if cell.strip()]
    if filled == [0]:
        return is_remark(cells, above)
    cells, above = _bare(cells), [_bare(row) for row in above]
    label = cells[filled[0]].strip()
    empty = set(range(len(cells))).difference(filled)
    has_gap = any(all(at < len(row) and row[at].strip() for row in above) for at in empty)
    if _TOTAL.fullmatch(label) and (has_gap or _values(above, filled[0])):
        return True
    is_mean = label.casefold().startswith("average")
    if not (_TOTAL.match(label) or all(row[0].strip() for row in above)):
        return False
    for at in filter(lambda at: is_value(cells[at]), filled):
        for point in ".,":
            total = _number(cells[at], point)
            terms = [term for cell in _values(above, at) if (term := _number(cell, point))]
            if is_mean and terms and math.isclose(total, fmean(terms), rel_tol=1e-2):
                return True
            if not all_above and total > sum(terms) > 0:
                return True
            if len(terms) > 1 and math.isclose(total, sum(terms), rel_tol=1e-4):
                return True
    return False


def _bare(cells: Cells) -> Cells:
    """Without currency signs, which in Latin-1 may be several characters."""
    return [_SIGN.sub("", cell) for cell in cells]


def _number(cell: str, point: str) -> float:
    try:
        return float(re.sub(rf"(?!{re.escape(point)})[., ]", "", cell).replace(point, "."))
    except ValueError:
        return math.nan
