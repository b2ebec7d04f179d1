"""Whether Shoal's answer to a query is DuckDB's."""

import math


def _sortable(value):
    if isinstance(value, float):
        return (1, "nan" if math.isnan(value) else f"{value + 0.0:.6e}")
    return (0, "") if value is None else (1, repr(value))


def _same(one, other):
    if isinstance(one, float) and isinstance(other, float):
        both_nan = math.isnan(one) and math.isnan(other)
        return both_nan or math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9)
    return type(one) is type(other) and one == other


def difference(records, expected, *, ordered):
    """None if the dicts hold the expected tuples. Floats may differ as the order of a sum does."""
    rows = [tuple(record.values()) for record in records]
    if len(rows) != len(expected):
        return f"{len(rows)} rows, not {len(expected)}"
    if not ordered:
        rows, expected = (
            sorted(r, key=lambda row: list(map(_sortable, row))) for r in (rows, expected)
        )
    for row, wanted in zip(rows, expected, strict=True):
        if len(row) != len(wanted) or not all(map(_same, row, wanted)):
            return f"{row}, not {wanted}"
    return None
