"""Python records as Arrow columns."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from shoal.errors import OutputError
from shoal.formats.csv_writing import as_text
from shoal.formats.records import to_columns


def to_batch(
    records: list[Any], names: Sequence[str] | None = None, *, or_text: bool = False
) -> pa.RecordBatch:
    """With `or_text`, a column that has no one Arrow type becomes text."""
    arrays = {}
    for name, values in to_columns(records, names).items():
        try:
            if or_text and not _is_plain(values):
                arrays[name] = pa.array(map(as_text, values), pa.string())
            else:
                arrays[name] = pa.array(values)
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError) as error:
            kinds = sorted({type(value).__name__ for value in values if value is not None})
            raise OutputError(
                f"cannot store column {name!r}, which holds {' and '.join(kinds)}: {error}"
            ) from None
    return pa.RecordBatch.from_pydict(arrays)


def _is_plain(values: list[Any]) -> bool:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int}:
        return max(map(abs, filter(None, values)), default=0) < 1 << 63
    return len(kinds) <= 1 and kinds <= {str, float, bool}
