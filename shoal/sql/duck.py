"""The DuckDB of this process, and the settings that make a query mean the same in every task."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import duckdb

Cursor: TypeAlias = duckdb.DuckDBPyConnection

# One thread gives rows in the same order each time. Files are read by Shoal's readers alone.
_SETTINGS: dict[str, Any] = {
    "threads": 1,
    "async_threads": 0,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
CLOCKS = {
    "now": "TIMESTAMPTZ",
    "get_current_timestamp": "TIMESTAMPTZ",
    "transaction_timestamp": "TIMESTAMPTZ",
    "current_localtimestamp": "TIMESTAMP",
    "current_localtime": "TIME",
    "get_current_time": "TIMETZ",
    "current_date": "DATE",
    "today": "DATE",
}


@functools.cache
def _database(process: int, spill: str) -> Cursor:
    database = duckdb.connect(config=_SETTINGS | {"temp_directory": spill})
    database.execute("SET enable_external_access = false")
    return database


def cursor(spill: str = "") -> Cursor:
    """A connection with tables and macros of its own. Opening a database takes far longer."""
    return _database(os.getpid(), spill).cursor()


@dataclass(frozen=True)
class Setting:
    """What a query's text depends on, besides its tables."""

    timezone: str = "UTC"
    params: Mapping[str, Any] = field(default_factory=dict)
    # In microseconds since 1970, for a query that asks the time.
    now: int | None = None

    def apply(self, connection: Cursor) -> Cursor:
        connection.execute(f"SET TimeZone = {literal(self.timezone)}")
        for name, kind in CLOCKS.items() if self.now is not None else ():
            moment = f"make_timestamptz({self.now})"
            if kind == "TIME":
                moment += "::TIMESTAMP"
            connection.execute(f"CREATE TEMP MACRO {quoted(name)}() AS {moment}::{kind}")
        return connection

    def relation(self, connection: Cursor, sql: str) -> duckdb.DuckDBPyRelation:
        """Bind the text, with those of the parameters that it has. Nothing runs yet."""
        if not self.params or ("$" not in sql and "?" not in sql):
            return connection.sql(sql)
        (statement,) = connection.extract_statements(sql)
        used = {name: self.params[name.lower()] for name in statement.named_parameters}
        return connection.sql(sql, params=used or None)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Functions:
    aggregates: frozenset[str]
    volatile: frozenset[str]
    # Macros that give several rows for one.
    expanding: frozenset[str]


@functools.cache
def functions() -> Functions:
    """The kinds of DuckDB's functions. A macro is of the kind of those that it calls."""
    query = "SELECT DISTINCT function_name, function_type, stability, macro_definition"
    with cursor() as connection:
        rows = connection.sql(f"{query} FROM duckdb_functions()").fetchall()
    macros = [(name, body) for name, kind, _, body in rows if kind == "macro"]

    def with_callers(names: set[str], *, in_subqueries: bool) -> frozenset[str]:
        calls = [
            (name, set(re.findall(r'(\w+)"?\(', body.lower())))
            for name, body in macros
            if in_subqueries or "SELECT" not in body
        ]
        while more := {name for name, called in calls if called & names} - names:
            names |= more
        return frozenset(names)

    aggregates = {name for name, kind, _, _ in rows if kind == "aggregate"}
    volatile = {name for name, _, stability, _ in rows if stability == "VOLATILE"}
    return Functions(
        with_callers(aggregates, in_subqueries=False),
        with_callers(volatile, in_subqueries=True),
        with_callers({"unnest", "unlist"}, in_subqueries=False),
    )
