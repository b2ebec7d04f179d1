"""Python records as named columns of values."""

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from shoal.errors import OutputError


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
