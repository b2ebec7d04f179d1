"""Listings as aligned text or as JSON."""

import json
from typing import Any


def print_listing(items: list[dict[str, Any]], columns: list[str], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(items))
        return
    cells = [["" if item[name] is None else str(item[name]) for name in columns] for item in items]
    rows = [[name.upper().replace("_", " ") for name in columns], *cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
