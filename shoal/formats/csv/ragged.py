"""Tell a file whose rows leave out their empty last fields from one with a damaged row."""

from collections.abc import Sequence

from shoal.formats.csv.edges import Cells, is_value
from shoal.formats.csv.spellings import MARKERS

# One field alone may as well be a note, or the rest of a line that was broken.
_SHORTEST = 2
_HABIT = 0.1


def shortest_row(names: Cells, rows: Sequence[Cells]) -> int:
    """How few fields a row may have, if the first rows show the habit; or else 0."""
    short = [row for row in rows if _SHORTEST <= len(row) < len(names)]
    if len(short) < min(len(rows), max(2, _HABIT * len(rows))):
        return 0
    usual = _kinds([row for row in rows if not any(names[len(row) :])])
    # A field that is missing from the middle of a row tends to put words under numbers.
    is_shifted = any((at, not kind) in usual for at, kind in _kinds(short) - usual)
    return _SHORTEST if usual and not is_shifted else 0


def _kinds(rows: Sequence[Cells]) -> set[tuple[int, bool]]:
    cells = (each for row in rows for each in enumerate(row))
    return {(at, is_value(cell)) for at, cell in cells if cell.strip() not in MARKERS}
