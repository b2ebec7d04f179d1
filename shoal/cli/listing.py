"""Listings as aligned text or as JSON."""

import json
from decimal import Decimal
from typing import Any


def print_listing(items: list[dict[str, Any]], columns: list[str], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(items))
        return
    cells = [
        ["" if item[name] is None else printable(item[name]) for name in columns] for item in items
    ]
    rows = [[name.upper().replace("_", " ") for name in columns], *cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def printable(value: Any) -> str:
    """Line ends and terminal escapes are shown, not obeyed."""
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
