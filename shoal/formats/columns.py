"""Python records as Arrow columns."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import chain
from typing import Any

import pyarrow as pa

from shoal.errors import OutputError
from shoal.formats.csv.writing import as_text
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
                arrays[name] = to_array(values)
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError) as error:
            kinds = sorted({type(value).__name__ for value in values if value is not None})
            raise OutputError(
                f"cannot store column {name!r}, which holds {' and '.join(kinds)}: {error}"
            ) from None
    return pa.RecordBatch.from_pydict(arrays)


def to_array(values: list[Any]) -> pa.Array:
    array = pa.array(values)
    _check_unchanged(values, array.type)
    return array


def _check_unchanged(values: list[Any], kind: pa.DataType) -> None:
    """Arrow silently turns text beside bytes to bytes, and gives times the type of the first."""
    if not any(word in str(kind) for word in ("date", "time", "duration", "binary")):
        return
    present = [value for value in values if value is not None]
    if pa.types.is_list(kind):
        _check_unchanged(list(chain.from_iterable(present)), kind.value_type)
    elif pa.types.is_struct(kind):
        for field in kind:
            _check_unchanged([value.get(field.name) for value in present], field.type)
    elif pa.types.is_binary(kind) and any(isinstance(value, str) for value in present):
        raise TypeError("it has both text and bytes")
    elif pa.types.is_temporal(kind):
        zoned = {getattr(value, "tzinfo", None) is not None for value in present}
        if len(sorts := set(map(_sort_of, set(map(type, present))))) > 1:
            raise TypeError(f"{' and '.join(sorted(sorts))} values do not fit one type")
        if len(zoned) > 1:
            raise TypeError("some of its times have a time zone, and some have none")
        if True in zoned and pa.types.is_time(kind):
            raise TypeError("a time of day cannot keep its time zone; use datetimes or text")


def _sort_of(kind: type) -> str:
    bases = (datetime, date, time, timedelta, kind)
    return next(base for base in bases if issubclass(kind, base)).__name__


def _is_plain(values: list[Any]) -> bool:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int}:
        return max(map(abs, filter(None, values)), default=0) < 1 << 63
    return len(kinds) <= 1 and kinds <= {str, float, bool}
