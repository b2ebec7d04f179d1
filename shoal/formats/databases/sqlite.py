"""SQLite files on storage that the nodes share."""

from __future__ import annotations

import os
import pickle
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from operator import ne
from pathlib import Path
from typing import Any

from shoal.errors import Error, InputError, OutputError, UsageError
from shoal.formats.databases import values
from shoal.formats.databases.base import COMMITS, Query, Share, Write, fetch_dicts, listed, quoted
from shoal.formats.databases.sqlite_text import with_strict_names
from shoal.protocol import limits
from shoal.protocol.plans import digest_of
from shoal.storage.folder import staging_for
from shoal.storage.paths import resolve

# Decimals are text, because a numeric column would round them.
_TYPES = dict.fromkeys(["text", "decimal", "uuid", "json", "time"], "TEXT")
_TYPES |= {"bool": "BOOLEAN", "int": "INTEGER", "float": "REAL", "interval": "REAL"}
_TYPES |= {"bytes": "BLOB", "date": "DATE", "datetime": "TIMESTAMP", "zoned": "TIMESTAMP"}
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(["decimal", "uuid", "date", "time", "datetime", "zoned"], str),
    "interval": timedelta.total_seconds,
    "json": values.to_text,
}
# The declared types that make SQLite turn whole numbers into floats.
_REAL = re.compile("(?!.*(INT|CHAR|CLOB|TEXT|BLOB)).*(REAL|FLOA|DOUB)", re.IGNORECASE)


@dataclass(frozen=True)
class Sqlite:
    name: str

    @classmethod
    def at(cls, url: str, cwd: str | None) -> Sqlite:
        host, _, path = url.partition("://")[2].partition("/")
        if host or path in ("", ":memory:") or "://" in path:
            raise UsageError("name a file: sqlite:///relative/path or sqlite:////absolute/path")
        return cls(resolve(path, cwd))

    @contextmanager
    def connect(self, mode: str, failure: type[Error]) -> Iterator[sqlite3.Connection]:
        address = f"{Path(self.name).as_uri()}?mode={mode}"
        try:
            patience = limits.DATABASE_LOCK
            opened = sqlite3.connect(address, timeout=patience, isolation_level=None, uri=True)
            with closing(opened) as db:
                yield db
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise
            raise failure(f"{self.name}: {error}") from None

    @contextmanager
    def snapshot(self, query: Query, most: int) -> Iterator[list[Share]]:
        """Connections cannot share a snapshot, so one of them reads every row."""
        yield [_Whole(self, query)]

    def columns_of(self, table: str) -> list[str]:
        if not Path(self.name).exists():
            return []
        with self.connect("rw", OutputError) as connection:
            return list(_columns_of(connection, table))

    def sink(self, write: Write) -> SqliteSink:
        return SqliteSink(self, write)


def _columns_of(connection: sqlite3.Connection, table: str) -> dict[str, str]:
    """Each column with its declared type."""
    return dict(connection.execute("SELECT name, type FROM pragma_table_info(?)", [table]))


def _execute(connection: sqlite3.Connection, statement: str, params: Any) -> sqlite3.Cursor:
    """For SQL that users wrote. The strict form is only checked: it would rename results."""
    if (strict := with_strict_names(statement)) != statement:
        try:
            connection.execute(f"EXPLAIN {strict}", params).close()
        except sqlite3.OperationalError as error:
            if "no such column" in str(error):
                advice = "double quotes are for names, and single quotes for text"
                raise sqlite3.OperationalError(f"{error} ({advice})") from None
            # Any other fault is one that the statement itself will report.
    return connection.execute(statement, params)


@dataclass(frozen=True)
class _Whole:
    database: Sqlite
    query: Query

    def read(self) -> Iterator[list[dict[str, Any]]]:
        with self.database.connect("ro", InputError) as connection:
            query, given = self.query, self.query.params or ()
            if _columns_of(connection, query.text):
                query = replace(query, found=quoted(query.text))
            if isinstance(given, Mapping):
                params: Any = {name: _parameter(value) for name, value in given.items()}
            else:
                params = list(map(_parameter, given))
            yield from fetch_dicts(_execute(connection, query.sql, params))


@dataclass(frozen=True)
class SqliteSink:
    """Rows are staged in files beside the database, so a frozen task holds none of its locks."""

    database: Sqlite
    write: Write

    @property
    def target(self) -> str:
        return f"sqlite:///{self.database.name}#{self.write.table}"

    def _staging(self, commit_id: str) -> Path:
        name = digest_of(f"{commit_id} {self.target}".encode())
        return staging_for(self.database.name, [f".shoal-{name}"])

    def prepare(self, commit_id: str) -> None:
        self.write.check(self.database.columns_of(self.write.table))
        try:
            self._staging(commit_id).mkdir(exist_ok=True)
        except OSError as error:
            raise OutputError(f"cannot write {self.database.name}: {error.strerror}") from None

    def stage(self, commit_id: str, partition: int, attempt: int, batches: Iterator[Any]) -> str:
        kinds = self.write.columns
        converters = {name: _CONVERTERS[k] for name, k in kinds.items() if k in _CONVERTERS}
        name = f"{partition}.{attempt}"
        try:
            file = (self._staging(commit_id) / name).open("wb")
        except FileNotFoundError:
            raise OutputError(
                f"this node cannot see {self.database.name}; keep it on storage that all share"
            ) from None
        with file:
            for batch in batches:
                columns = values.columns_for(self.write, batch, converters)
                for column, each in columns.items():
                    if kinds[column] == "float" and any(map(ne, each, each)):
                        raise OutputError(
                            f"column {column!r} holds NaN, which SQLite cannot store; "
                            "replace it with None to store NULL"
                        )
                pickle.dump(list(columns.values()), file)
            pickle.dump(None, file)
            file.flush()
            os.fsync(file.fileno())
        return name

    def commit(self, commit_id: str, attempt: int, receipts: list[str]) -> None:
        Path(self.database.name).parent.mkdir(parents=True, exist_ok=True)
        with self.database.connect("rwc", OutputError) as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("BEGIN IMMEDIATE")
            connection.execute(f"CREATE TABLE IF NOT EXISTS {COMMITS} (id TEXT PRIMARY KEY)")
            identity = f"{self.write.identity or commit_id} {self.write.table}"
            if connection.execute(
                f"INSERT OR IGNORE INTO {COMMITS} VALUES (?)", [identity]
            ).rowcount:
                self._apply(connection, [self._staging(commit_id) / name for name in receipts])
            connection.execute("COMMIT")
        self.abort(commit_id)

    def _apply(self, connection: sqlite3.Connection, staged: list[Path]) -> None:
        self.write.check(existing := list(_columns_of(connection, self.write.table)))
        write, table = self.write.fitted(existing), quoted(self.write.table)
        if existing and write.mode == "replace":
            statement, given = write.deletion(table, "?")
            _execute(connection, statement, [_stored(value) for value in given])
        if not write.columns:
            return
        if not existing:
            connection.execute(write.creation(table, _TYPES))
        marks = ", ".join("?" * len(write.columns))
        insert = f"INSERT INTO {table} ({listed([*write.columns])}) VALUES ({marks})"
        types = _columns_of(connection, write.table)
        for path in staged:
            with path.open("rb") as file:
                while (columns := pickle.load(file)) is not None:
                    for name, column in zip(write.columns, columns, strict=True):
                        if _REAL.match(types[name]):
                            values.check_unrounded(name, column)
                    connection.executemany(insert + write.on_conflict, zip(*columns, strict=True))

    def abort(self, commit_id: str) -> None:
        # Renamed first, so that a late task cannot add a file while it is being emptied.
        staging = self._staging(commit_id)
        with suppress(FileNotFoundError, NotADirectoryError):
            staging.rename(staging.with_suffix(".ended"))
        shutil.rmtree(staging.with_suffix(".ended"), ignore_errors=True)


def _stored(value: Any) -> Any:
    if (value := values.plain_value(value)) is None or isinstance(value, bytearray | memoryview):
        return value
    if isinstance(value, float | Decimal) and value != value:
        raise sqlite3.DataError("SQLite has no NaN to compare with; it would be taken for NULL")
    (kind,) = values.kinds_in([{"": value}])[""]
    return _CONVERTERS[kind](value) if kind in _CONVERTERS else value


def _parameter(value: Any) -> Any:
    if isinstance(value, Decimal):
        raise sqlite3.DataError(
            f"SQLite has no decimals; pass str({value!r}) to match one that is stored as text, "
            f"or float({value!r}) to compare numbers"
        )
    return _stored(value)
