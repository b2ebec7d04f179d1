"""Files that a query or a named table names, read by the same readers as in Python."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from datetime import date, datetime
from pathlib import PurePosixPath
from typing import Any, Protocol

import duckdb
import pyarrow as pa

from shoal.dataset import Dataset, reading
from shoal.dataset.session import Session
from shoal.dataset.table_reading import as_table
from shoal.errors import UsageError
from shoal.formats.compression import format_suffix
from shoal.sql import duck
from shoal.storage.filesystems import shown

_SUFFIXES = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".tsv": "csv", ".txt": "text"}
_SUFFIXES |= {".json": "json", ".jsonl": "json", ".ndjson": "json", ".log": "text"}
FUNCTIONS = {"read_parquet": "parquet", "parquet_scan": "parquet", "read_lines": "text"}
FUNCTIONS |= {"read_csv": "csv", "read_csv_auto": "csv"}
FUNCTIONS |= {f"read_{kind}{auto}": "json" for kind in ("json", "ndjson") for auto in ("", "_auto")}
# DuckDB's names for the readers' options.
_SPELLINGS = {"names": "columns", "column_names": "columns", "delim": "delimiter"}
_SPELLINGS |= {"sep": "delimiter", "decimal_separator": "decimal", "column_types": "types"}
_SPELLINGS |= {"null_padding": "ragged"}
# They ask for what the readers always do.
_ALWAYS = {"union_by_name", "hive_partitioning", "auto_detect"}
_PYTHON_TYPES = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE", bool: "BOOLEAN", date: "DATE"}
_PYTHON_TYPES |= {datetime: "TIMESTAMP"}


class Readers(Protocol):
    """`sc`, with a `read_` method for each format."""

    _session: Session


def looks_like_path(name: str) -> bool:
    return "/" in name or format_suffix(name) in _SUFFIXES


def alias_of(path: str) -> str:
    return PurePosixPath(path).name.partition(".")[0] or "file"


def _format_of(session: Session, path: Any) -> str:
    names = [path] if isinstance(path, str) and format_suffix(path) in _SUFFIXES else []
    names = names or [file.path for file in reading.list_files(session, "sql", path)[0]]
    formats = {_SUFFIXES.get(format_suffix(name)) for name in names}
    if len(formats) != 1 or None in formats:
        raise UsageError(
            f"cannot tell the format of {shown(str(path))} from the names of its files; "
            "use read_csv, read_json, read_parquet or read_lines, or give the table a format"
        )
    return str(formats.pop())


def read(
    readers: Readers, path: Any, format: str | None, options: Mapping[str, Any]
) -> Dataset[Any]:
    """`options` are those of the format's reader, with types by their SQL names."""
    session = readers._session
    format, options = format or _format_of(session, path), dict(options)
    method = getattr(readers, f"read_{format}")
    known = list(inspect.signature(method).parameters)[1:] + ["types"] * (format == "json")
    if unknown := [name for name in options if name not in known]:
        raise UsageError(f"{format} files have no option {unknown[0]}; try {', '.join(known)}")
    types = options.pop("types", None)
    if format == "csv" and types is not None:
        options["types"] = _each(types, _csv_type)
    dataset: Dataset[Any] = method(path, **options)
    if format == "json" and types is not None:
        if not isinstance(types, dict):
            raise UsageError("give the columns of JSON with their types, as in {id: 'BIGINT'}")
        schema = pa.schema(_each(types, _arrow_type))
        return dataset._derive(lambda files: as_table(session, files, schema) or files)
    return dataset


def _each(types: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(types, dict):
        return {name: change(kind) for name, kind in types.items()}
    return list(map(change, types)) if isinstance(types, list | tuple) else change(types)


def _arrow_type(name: str) -> pa.DataType:
    with duck.cursor() as connection:
        try:
            nothing = connection.sql(f"SELECT NULL::{connection.type(name)} LIMIT 0")
        except (duckdb.Error, TypeError):
            raise UsageError(f"{name!r} is not a SQL type") from None
        return nothing.to_arrow_table().schema.types[0]


def _csv_type(name: str) -> Any:
    """Python's own types let the reader accept more spellings than Arrow's do."""
    if isinstance(name, str) and "%" in name:
        return name
    kind = _arrow_type(name)
    return next((own for own, sql in _PYTHON_TYPES.items() if _arrow_type(sql) == kind), kind)


def storable(options: Mapping[str, Any]) -> dict[str, Any]:
    """With Python's types by their SQL names."""
    stored = dict(options)
    if stored.get("types") is not None:
        stored["types"] = _each(stored["types"], lambda kind: _PYTHON_TYPES.get(kind, kind))
    return stored


def options_from_sql(format: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The readers' own options for those that a query passed, perhaps as DuckDB spells them."""
    options = {
        _SPELLINGS.get(name, name): value
        for name, value in given.items()
        if not (name in _ALWAYS and value is True)
    }
    if isinstance(options.get("columns"), dict):
        options["types"] = options.pop("columns")
        if format == "csv":
            options["columns"] = list(options["types"])
    if options.pop("all_varchar", False):
        options["types"] = "VARCHAR"
    if isinstance(options.get("header"), bool):
        # The header is found wherever it is, unless the query names the columns itself.
        has_header = options.pop("header")
        if "columns" in options or not has_header:
            options["header"] = int(has_header)
    return options
