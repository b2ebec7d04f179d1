"""Rows at the top and the end of a table that are no data: units, totals and notes."""

import math
import re
from collections.abc import Sequence
from functools import partial
from itertools import product
from statistics import fmean

from shoal.formats.csv.spellings import MARKERS, NO_VALUE

Cells = Sequence[str]

_NUMBER_OR_DATE = re.compile(r"\s*[-+]?[.,]?\d[-\d.,:/ TZ+]*([eE][-+]?\d+)?\s*")
_NO_WORD = re.compile(rf"{NO_VALUE}|(?i:nan|-?inf(inity)?)|[-+$<>(]?[\w.,-]*\d[\w.,-]*[%)]?")
_AMOUNT = re.compile(r"[-+($]*[\d.,: ]*[-%)]?")
_SIGN = re.compile(r"^[$\x80-\xff]+ ?(?=\d)|(?<=\d) ?[$\x80-\xff]+$")
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|average)\b:?", re.IGNORECASE)


def is_value(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell))


def _values(rows: Sequence[Cells], at: int) -> list[str]:
    """A column's numbers or dates, if it has nothing else."""
    filled = [row[at] for row in rows if at < len(row) and row[at].strip() not in MARKERS]
    return filled if all(map(is_value, filled)) else []


def _has_gap(cells: Cells, others: Sequence[Cells]) -> bool:
    """Whether it leaves a cell empty that all the others fill."""
    empty = (at for at, cell in enumerate(cells) if cell.strip() in MARKERS)
    return any(all(at < len(r) and r[at].strip() not in MARKERS for r in others) for at in empty)


def is_remark(cells: Cells, others: Sequence[Cells], *, or_data: bool = False) -> bool:
    """Whether a row has no number, and has words where the others have only numbers or dates.

    With `or_data`, one such word is a value of its column, unless more than that sets it apart.
    """
    if any(map(is_value, cells)):
        return False
    filled = {at: cell.strip() for at, cell in enumerate(cells) if cell.strip() not in MARKERS}
    words = [at for at, cell in filled.items() if not _NO_WORD.fullmatch(cell[:100])]
    counts = {at: count for at in words if (count := len(_values(others, at)))}
    if len(counts) != 1:
        return bool(counts)
    ((at, count),) = counts.items()
    if or_data:
        return filled[at][0] in "[(" or _has_gap(cells, others)
    # One word beside two numbers, in a row that is otherwise like theirs, shows nothing.
    return count + len(cells) - len(filled) > 2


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
    is_total = bool(_TOTAL.fullmatch(label))
    # Totals have a label and numbers. A row with a town or a date as well needs more proof.
    is_plain = all(_AMOUNT.fullmatch(cells[at].strip()) for at in filled[1:])
    if is_total and (_values(above, filled[0]) or (is_plain and _has_gap(cells, above))):
        return True
    if not (_TOTAL.match(label) or all(row[0].strip() for row in above)):
        return False
    for at, point in product(filter(lambda at: is_value(cells[at]), filled), ".,"):
        total = _number(cells[at], point)
        terms = [_number(cell, point) for cell in _values(above, at)]
        is_near = partial(math.isclose, total, rel_tol=1e-2)
        # A column of years is always near its mean.
        is_varied = is_plain and not all(map(is_near, terms))
        if label.casefold().startswith("average") and is_varied and is_near(fmean(terms)):
            return True
        least = abs(sum(terms)) if is_total else sum(map(abs, terms))
        if not all_above and (is_total or is_plain) and abs(total) > least > 0:
            return True
        enough = sum(map(bool, terms)) > (1 if is_total or is_plain else 2)
        if enough and math.isclose(total, sum(terms), rel_tol=1e-4):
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
