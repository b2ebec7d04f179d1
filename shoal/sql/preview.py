"""The start of a query's result, for the SQL page."""

import json
from decimal import Decimal
from typing import Any

from shoal.protocol import limits
from shoal.sql import files
from shoal.sql.query import QueryStep, sql

# JavaScript would round larger whole numbers.
_EXACT = 1 << 53


def preview(readers: files.Readers, query: str, params: str) -> dict[str, Any]:
    """`params` is JSON."""
    dataset = sql(readers, query, json.loads(params), {})
    step, rows = dataset._step, dataset.take(limits.SQL_PAGE_ROWS + 1)
    if not isinstance(step, QueryStep):
        return {"columns": [], "rows": [], "more": False, "plan": [row["plan"] for row in rows]}
    return {
        "columns": list(zip(step.schema.names, step.types, strict=True)),
        "rows": [list(map(_cell, row.values())) for row in rows[: limits.SQL_PAGE_ROWS]],
        "more": len(rows) > limits.SQL_PAGE_ROWS,
        "plan": step.lines,
    }


def _cell(value: Any) -> Any:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, int) and abs(value) > _EXACT:
        return str(value)
    return value
