"""Records as rows of a table: which kind of value each column holds, and values that fit it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import msgspec
import numpy as np

from shoal.errors import OutputError
from shoal.formats.databases.base import Write
from shoal.formats.json_writing import encoder
from shoal.formats.records import to_columns

# A subclass comes before its base.
_KINDS: dict[type, str] = {bool: "bool", int: "int", float: "float", Decimal: "decimal"}
_KINDS |= {str: "text", bytes: "bytes", datetime: "datetime", date: "date", time: "time"}
_KINDS |= {timedelta: "interval", UUID: "uuid"}
_WIDER = [("int", "float"), ("int", "decimal"), ("date", "datetime")]
_LARGEST_INT = (1 << 63) - 1


def _plain(values: list[Any]) -> list[Any]:
    if not any(issubclass(kind, np.generic | Enum) for kind in set(map(type, values))):
        return values
    return list(map(plain_value, values))


def plain_value(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.generic):
        return value.item()
    return value.value if isinstance(value, Enum) else value


def kinds_in(records: list[Any]) -> dict[str, set[str]]:
    return {name: _kinds(_plain(values)) for name, values in to_columns(records).items()}


def _kinds(values: list[Any]) -> set[str]:
    kinds = {
        next((kind for base, kind in _KINDS.items() if issubclass(each, base)), "json")
        for each in set(map(type, values)) - {type(None)}
    }
    if "int" in kinds:
        whole = values if len(kinds) == 1 else [each for each in values if isinstance(each, int)]
        if max(map(abs, filter(None, whole)), default=0) > _LARGEST_INT:
            kinds = kinds - {"int"} | {"decimal"}
    if "datetime" in kinds:
        moments = (value for value in values if isinstance(value, datetime))
        return kinds - {"datetime"} | {"zoned" if each.tzinfo else "datetime" for each in moments}
    return kinds


def kind_of_arrow(arrow_type: Any) -> str:
    import pyarrow as pa

    tests = {"bool": "boolean", "int": "integer", "float": "floating", "decimal": "decimal"}
    tests |= {"date": "date", "time": "time", "interval": "duration", "json": "nested"}
    if pa.types.is_timestamp(arrow_type):
        return "zoned" if arrow_type.tz else "datetime"
    found = (kind for kind, test in tests.items() if getattr(pa.types, f"is_{test}")(arrow_type))
    return next(found, "bytes" if "binary" in str(arrow_type) else "text")


def settle(found: Iterable[Mapping[str, Iterable[str]]]) -> dict[str, str]:
    """The one kind of each column."""
    merged: dict[str, set[str]] = {}
    for each in found:
        for name, kinds in each.items():
            merged.setdefault(name, set()).update(kinds)
    for name, kinds in merged.items():
        kinds -= {narrow for narrow, wide in _WIDER if wide in kinds}
        if len(kinds) > 1 and "json" not in kinds:
            raise OutputError(
                f"column {name!r} holds {' and '.join(sorted(kinds))}; convert it to one type"
            )
    return {n: "json" if "json" in k else min(k, default="text") for n, k in merged.items()}


def to_json(value: Any) -> str:
    try:
        return encoder.encode(value).decode()
    except TypeError as error:
        raise OutputError(f"cannot store {repr(value)[:200]} in a database: {error}") from None


def to_text(value: Any) -> Any:
    """For a column of text, where only what is nested needs JSON."""
    if isinstance(value, str | bytes):
        return value
    text = to_json(value)
    return msgspec.json.decode(text) if text.startswith('"') else text


def check_unrounded(name: str, values: Sequence[Any], kind: Any = np.float64) -> None:
    """For a column of floats of this kind."""
    if int in set(map(type, values)):
        most = float(np.finfo(kind).max)
        for value in values:
            if type(value) is int and (abs(value) > most or float(kind(value)) != value):
                raise OutputError(
                    f"column {name!r} is one of floats, which would round {value}; "
                    "convert its values to Decimal or text, or with float() if that is meant"
                )


def columns_for(
    write: Write, records: list[Any], converters: Mapping[str, Callable[[Any], Any]]
) -> dict[str, list[Any]]:
    """`converters` are by column, and never see `None`."""
    columns = {name: _plain(each) for name, each in to_columns(records, [*write.columns]).items()}
    for name in write.key:
        if None in columns[name]:
            record = records[columns[name].index(None)]
            raise OutputError(f"the record {repr(record)[:200]} has no value for key {name!r}")
    for name, convert in converters.items():
        columns[name] = [None if value is None else convert(value) for value in columns[name]]
    return columns
