"""SQLite files on storage that the nodes share."""

from __future__ import annotations

import os
import pickle
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from shoal.errors import Error, InputError, OutputError, UsageError
from shoal.formats.databases import values
from shoal.formats.databases.base import COMMITS, Query, Share, Write, fetch_dicts, listed, quoted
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
    "json": values.to_json,
}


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
            return _columns_of(connection, table)

    def sink(self, write: Write) -> SqliteSink:
        return SqliteSink(self, write)


def _columns_of(connection: sqlite3.Connection, table: str) -> list[str]:
    return [row[0] for row in connection.execute("SELECT name FROM pragma_table_info(?)", [table])]


@dataclass(frozen=True)
class _Whole:
    database: Sqlite
    query: Query

    def read(self) -> Iterator[list[dict[str, Any]]]:
        with self.database.connect("ro", InputError) as connection:
            yield from fetch_dicts(connection.execute(self.query.sql, self.query.params or ()))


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
                pickle.dump(list(values.to_rows(self.write, batch, converters)), file)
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
        write, table = self.write, quoted(self.write.table)
        write.check(existing := _columns_of(connection, write.table))
        if existing and write.mode == "replace":
            statement, given = write.deletion(table, "?")
            connection.execute(statement, [_stored(value) for value in given])
        if not write.columns:
            return
        if not existing:
            connection.execute(write.creation(table, _TYPES))
        marks = ", ".join("?" * len(write.columns))
        insert = f"INSERT INTO {table} ({listed([*write.columns])}) VALUES ({marks})"
        for path in staged:
            with path.open("rb") as file:
                while (rows := pickle.load(file)) is not None:
                    connection.executemany(insert + write.on_conflict, rows)

    def abort(self, commit_id: str) -> None:
        # Renamed first, so that a late task cannot add a file while it is being emptied.
        staging = self._staging(commit_id)
        with suppress(FileNotFoundError, NotADirectoryError):
            staging.rename(staging.with_suffix(".ended"))
        shutil.rmtree(staging.with_suffix(".ended"), ignore_errors=True)


def _stored(value: Any) -> Any:
    (kind,) = values.kinds_in([{"": value}])[""]
    return _CONVERTERS[kind](value) if kind in _CONVERTERS else value
