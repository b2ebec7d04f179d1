"""Rows at the top and the end of a table that are no data: units, totals and notes."""

import math
import re
from collections.abc import Sequence
from enum import IntEnum
from functools import partial
from itertools import product
from statistics import fmean

from shoal.formats.csv.spellings import MARKERS, NO_VALUE

Cells = Sequence[str]

# So many last lines may be a footer. Totals may have a few rows under them, besides notes.
LAST_LINES, _BELOW_TOTALS = 10, 3

_NUMBER_OR_DATE = re.compile(r"\s*[-+]?[.,]?\d[-\d.,:/ TZ+]*([eE][-+]?\d+)?\s*")
_NO_WORD = re.compile(rf"{NO_VALUE}|(?i:nan|-?inf(inity)?)|[-+$<>(]?[\w.,-]*\d[\w.,-]*[%)]?")
_RULE = re.compile(r" *+(:?--[-+|]*+:? *)?")
_AMOUNT = re.compile(r"[-+]?[\d.,: ]*")
# In Latin-1, a currency sign or a no-break space may be several characters.
_SIGNS = re.compile(r"[$%)\s\x80-\xff]")
_SUMS = r"(Grand |Sub-?)?Totals?|Summe|Gesamt(ergebnis|summe)?|Total g.{1,2}n.{1,2}ral"
_OTHER_SUMS = "Total[et]|Totaal|Summa|Razem|Toplam|Итого|合計|合计|总计".encode().decode("latin-1")
# These are seldom names, except in lower case, as in a count of words.
_SURELY_TOTAL = re.compile(rf"(?=[A-Z])(?i:{_SUMS}):?")
_MEAN = re.compile("average|mean", re.IGNORECASE)
_WORDS = rf"({_SUMS}|{_OTHER_SUMS}|sum|overall|{_MEAN.pattern})(?!\w):?"
_TOTAL = re.compile(rf"^{_WORDS}|\b{_WORDS}$|^all\b", re.IGNORECASE)
_NOTE = re.compile(
    r"(sources?|notes?):|(generated|exported|prepared|printed) (by|on|at|from|\d)|\*\S* ",
    re.IGNORECASE,
)


class Verdict(IntEnum):
    """Of one row. A doubtful one is refused even with `"auto"`."""

    DATA, DOUBTFUL, NO_DATA = range(3)


def is_value(cell: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell))


def is_rule(cells: Cells) -> bool:
    """Whether it is the line that a database client draws under the header."""
    return any("---" in cell for cell in cells) and all(map(_RULE.fullmatch, cells))


def _values(rows: Sequence[Cells], at: int) -> list[str]:
    """A column's numbers or dates, if it has nothing else."""
    filled = [row[at] for row in rows if at < len(row) and row[at].strip() not in MARKERS]
    return filled if all(map(is_value, filled)) else []


def _gaps(cells: Cells, others: Sequence[Cells]) -> list[int]:
    """The cells that it leaves empty and most of the others fill."""

    def is_filled(row: Cells, at: int) -> bool:
        return at < len(row) and row[at].strip() not in MARKERS

    empty = (at for at in range(len(cells)) if not is_filled(cells, at))
    return [at for at in empty if 2 * sum(is_filled(row, at) for row in others) > len(others)]


def is_remark(cells: Cells, others: Sequence[Cells], *, is_apart: bool = False) -> bool:
    """Whether a row has no number, and has words where the others have only numbers or dates."""
    if any(map(is_value, cells)):
        return False
    filled = {at: cell.strip() for at, cell in enumerate(cells) if cell.strip() not in MARKERS}
    words = [at for at, cell in filled.items() if not _NO_WORD.fullmatch(cell[:100])]
    counts = {at: count for at in words if (count := len(_values(others, at)))}
    if len(counts) != 1:
        return bool(counts)
    ((at, count),) = counts.items()
    # One word beside two numbers, in a row that is otherwise like theirs, shows nothing.
    return is_apart or filled[at][0] in "[(" or count + len(cells) - len(filled) > 2


def _label(cells: Cells) -> str:
    return next(filter(None, map(str.strip, cells)), "")


def says_total(cells: Cells) -> bool:
    return len(cells) > 1 and bool(len(label := _label(cells)) < 100 and _TOTAL.search(label))


def _has_one_cell(cells: Cells) -> bool:
    return not any(map(str.strip, cells[1:]))


def doubtful_ends(last_rows: Sequence[Cells]) -> list[int]:
    """The indexes of those that may begin a footer. It is a quick test, which most rows fail."""
    doubtful, others = [], 0
    for at, cells in reversed(list(enumerate(last_rows))):
        is_bare = _has_one_cell(cells) or not cells[0].strip()
        if cells and (others <= _BELOW_TOTALS if says_total(cells) else is_bare and not others):
            doubtful.append(at)
        others += not _has_one_cell(cells)
    return doubtful[::-1]


def as_footer(rows: Sequence[Cells], above: Sequence[Cells], *, all_above: bool) -> Verdict:
    """Whether a table's last rows begin with a note or totals.

    `above` are its first rows, or with `all_above`, all the others.
    """
    cells, *below = rows
    if _has_one_cell(cells):
        is_note = _NOTE.match(cells[0]) and not any(_NOTE.match(row[0]) for row in above)
        is_apart = (is_note and _gaps(cells, above)) or is_remark(cells, above)
        return Verdict.NO_DATA if is_apart else Verdict.DATA
    may_be = says_total(cells) or 0 in _gaps(cells, above)
    verdict = as_totals(cells, above, are_all=all_above) if may_be else Verdict.DATA
    # Rows below may be data, which would go with the footer, unless they lead to more totals.
    rest = [row for row in below if not _has_one_cell(row)]
    is_closed = not rest or _TOTAL.fullmatch(_label(rest[-1]))
    is_sparse = all(_gaps(row, above) or _TOTAL.fullmatch(_label(row)) for row in rest)
    return verdict if is_closed and is_sparse else min(verdict, Verdict.DOUBTFUL)


def as_totals(cells: Cells, others: Sequence[Cells], *, are_all: bool) -> Verdict:
    """Whether a row that is labelled so, or not at all, would count the others twice."""
    recurs = _label(cells) in map(_label, others)
    cells, others = _bare(cells), [_bare(row) for row in others if not says_total(row)]
    first, *rest = [at for at, cell in enumerate(cells) if cell.strip()]
    label, gaps = cells[first].strip(), _gaps(cells, others)
    numbers = [at for at in (first, *rest) if is_value(cells[at])]
    is_total = bool(_TOTAL.fullmatch(label))
    # Totals have a label and numbers. A row with a town or a date as well needs more proof.
    is_plain = all(_AMOUNT.fullmatch(cells[at].strip()) for at in rest)
    lacks_words = bool(numbers) and not all(_values(others, at) for at in gaps)
    if is_total and (_values(others, first) or (is_plain and gaps) or lacks_words):
        return Verdict.NO_DATA
    if _SURELY_TOTAL.fullmatch(label) and numbers and is_plain and not recurs:
        return Verdict.NO_DATA
    is_doubtful = lacks_words and "total" in label.casefold()
    for at, point in product(numbers, ".,"):
        total = _number(cells[at], point)
        terms = [_number(cell, point) for cell in _values(others, at)]
        is_near = partial(math.isclose, total, rel_tol=1e-2)
        # A column of years is always near its mean.
        is_varied = is_plain and not all(map(is_near, terms))
        least = abs(sum(terms)) if says_total(cells) else sum(map(abs, terms))
        enough = sum(map(bool, terms)) > (1 if is_total or is_plain else 2)
        if (
            (_MEAN.match(label) and is_varied and is_near(fmean(terms)))
            or (not are_all and abs(total) > least > 0)
            or (enough and math.isclose(total, sum(terms), rel_tol=1e-4))
        ):
            if is_total:
                return Verdict.NO_DATA
            is_doubtful = True
    return Verdict.DOUBTFUL if is_doubtful else Verdict.DATA


def _bare(cells: Cells) -> Cells:
    """With amounts of money and percentages as plain numbers."""
    stripped = (_SIGNS.sub("", cell).replace("(", "-") for cell in cells)
    return [
        bare if is_value(bare) or bare == "-" else cell
        for bare, cell in zip(stripped, cells, strict=True)
    ]


def _number(cell: str, point: str) -> float:
    try:
        return float(re.sub(rf"(?!{re.escape(point)})[., ]", "", cell).replace(point, "."))
    except ValueError:
        return math.nan
