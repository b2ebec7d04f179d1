"""A job's result as a table, for its page and for CSV."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@")
_WIDEST = 200


def tabulate(result: Any) -> tuple[list[str], list[list[Any]]]:
    """Columns and rows. What has no such shape becomes one column of values."""
    if isinstance(result, dict):
        return ["key", "value"], [list(pair) for pair in result.items()]
    items = result if isinstance(result, list) else [result]
    if items and all(isinstance(item, dict) for item in items):
        columns = list(dict.fromkeys(name for item in items for name in item))
        if 0 < len(columns) <= _WIDEST:
            return columns, [[item.get(name) for name in columns] for item in items]
    widths = {len(item) if isinstance(item, list) else 0 for item in items}
    if len(widths) == 1 and 0 < (width := widths.pop()) <= _WIDEST:
        return ["key", "value"] if width == 2 else [str(n + 1) for n in range(width)], items
    return ["value"], [[item] for item in items]


def text_of(cell: Any) -> str:
    if cell is None:
        return ""
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def to_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    return trusted_csv(chain([map(_inert, columns)], (map(_inert, row) for row in rows)))


def trusted_csv(rows: Iterable[Iterable[Any]]) -> bytes:
    """For cells that hold no users' text. It has the mark by which spreadsheets know UTF-8."""
    output = io.StringIO()
    csv.writer(output, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return output.getvalue().encode("utf-8-sig", "backslashreplace")


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if type(cell) in (int, float):
        return cell
    text = text_of(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
