"""Python records as Arrow columns."""

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from shoal.errors import OutputError
from shoal.formats.csv_writing import as_text


def as_dict(record: Any) -> Mapping[str, Any]:
    if isinstance(record, Mapping):
        return record
    if hasattr(record, "_asdict"):
        return record._asdict()  # type: ignore[no-any-return]
    if dataclasses.is_dataclass(record):
        return {each.name: getattr(record, each.name) for each in dataclasses.fields(record)}
    raise OutputError(
        f"the record {repr(record)[:200]} has no column names; use dicts, dataclasses or named "
        "tuples, or name the fields of tuples with columns=[…]"
    )


def to_columns(records: list[Any], names: Sequence[str] | None = None) -> dict[str, list[Any]]:
    """A key that only some records have is `None` in the others."""
    kinds = set(map(type, records))
    if names is not None and all(issubclass(kind, tuple | list) for kind in kinds):
        if odd := [record for record in records if len(record) != len(names)]:
            raise OutputError(f"the record {repr(odd[0])[:200]} does not fit the columns {names}")
        return {name: [record[at] for record in records] for at, name in enumerate(names)}
    if kinds != {dict}:
        records = list(map(as_dict, records))
    if names is None:
        names = list(records[0] if records else ())
        if set(map(len, records)) == {len(names)} and kinds == {dict}:
            try:
                return _named({name: [record[name] for record in records] for name in names})
            except KeyError:
                pass
        names = list(dict.fromkeys(chain.from_iterable(records)))
    return _named({name: [record.get(name) for record in records] for name in names})


def _named(columns: dict[Any, list[Any]]) -> dict[str, list[Any]]:
    if odd := [name for name in columns if not isinstance(name, str)]:
        raise OutputError(f"a column's name must be text, not {odd[0]!r}")
    return columns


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
