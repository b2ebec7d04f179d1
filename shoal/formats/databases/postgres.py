"""PostgreSQL: connections, and reading in shares that import one exported snapshot."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import Literal

from shoal.errors import Error, InputError, OutputError, UsageError
from shoal.formats.databases.base import SNAPSHOT_LOST, Query, Share, Write, fetch_dicts, quoted
from shoal.storage.commit import Sink

_CONNECT_PATIENCE = 20
_READ_ONLY = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# Older servers would scan the whole table for each range of its pages.
_HAS_PAGE_RANGES = 140000
_PAGES = """SELECT pg_relation_size(oid) / current_setting('block_size')::int FROM pg_class
    WHERE oid = to_regclass(%s) AND relkind IN ('r', 'm')"""
_NAMED = """SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname || '.' || relname = %(name)s
        OR relname::text = %(name)s AND pg_table_is_visible(c.oid)
    ORDER BY relname::text = %(name)s"""
# A domain counts as the type that it rests on, through any number of others.
_COLUMNS = """WITH RECURSIVE typed AS (
        SELECT attnum, attname, atttypid AS kind FROM pg_attribute
            WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped
        UNION ALL SELECT attnum, attname, typbasetype FROM typed JOIN pg_type t ON t.oid = kind)
    SELECT attname, format_type(kind, NULL) FROM typed JOIN pg_type t ON t.oid = kind
    WHERE typbasetype = 0 ORDER BY attnum"""

Connection = psycopg.Connection[Any]


@dataclass(frozen=True)
class Postgres:
    url: str = field(repr=False)
    name: str

    @classmethod
    def at(cls, url: str) -> Postgres:
        url = "postgresql://" + url.partition("://")[2]
        try:
            parts = conninfo_to_dict(url)
        except psycopg.Error:
            # Its own message would show the password.
            raise UsageError("this is no PostgreSQL URL; percent-encode the password") from None
        place = ":".join(str(parts[part]) for part in ("host", "port") if part in parts)
        if "@" in place:
            raise UsageError("write an @ in the password as %40")
        return cls(url, f"postgresql://{place}/{parts.get('dbname', '')}")

    @contextmanager
    def connect(self, failure: type[Error], application: str = "shoal") -> Iterator[Connection]:
        """Errors become `failure`, unless another try could mend them, as with a lost link."""
        options: dict[str, Any] = {"connect_timeout": _CONNECT_PATIENCE} | conninfo_to_dict(
            self.url
        )
        options |= {"application_name": application, "client_encoding": "utf8"}
        try:
            with psycopg.connect(autocommit=True, prepare_threshold=None, **options) as connection:
                yield connection
        except psycopg.OperationalError as error:
            raise DatabaseError(f"{self.name}: {error}") from None
        except psycopg.Error as error:
            raise failure(f"{self.name}: {error}") from None

    @contextmanager
    def snapshot(self, query: Query, most: int) -> Iterator[list[Share]]:
        with self.connect(InputError) as connection:
            connection.execute("SET idle_in_transaction_session_timeout = 0")
            connection.execute(_READ_ONLY)
            (snapshot,) = _one(connection, "SELECT pg_export_snapshot()")
            if found := connection.execute(_NAMED, {"name": query.text}).fetchone():
                query = replace(query, found=quoted(*found))
            sql = psycopg.ClientCursor(connection).mogrify(query.sql, query.params)
            yield [_Share(self, snapshot, each) for each in _divide(connection, query, sql, most)]
            connection.close()

    def columns_of(self, table: str) -> list[str]:
        with self.connect(OutputError) as connection:
            return list(columns_of(connection, table_name(table)))

    def sink(self, write: Write) -> Sink:
        from shoal.formats.databases.postgres_sink import PostgresSink

        return PostgresSink(self, write)


class DatabaseError(Error):
    """The server cannot be reached or has given up on a statement, perhaps only for now."""


def table_name(table: str) -> str:
    return quoted(*table.split(".", 1))


def columns_of(connection: Connection, table: str) -> dict[str, str]:
    """Each column with its type."""
    return dict(connection.execute(_COLUMNS, [table]).fetchall())


def _one(connection: Connection, statement: str, params: Any = None) -> tuple[Any, ...]:
    return connection.execute(statement, params).fetchone() or (None,)


def _divide(connection: Connection, query: Query, sql: str, most: int) -> list[str]:
    """Statements that give each of the query's rows exactly once between them."""
    cuts: list[str] = []
    if query.split_by and most > 1:
        column, sql = quoted(query.split_by), f"SELECT * FROM ({sql}\n) AS whole"
        shares = [index / most for index in range(1, most)]
        quantiles = f"percentile_disc(ARRAY{shares}::float8[]) WITHIN GROUP (ORDER BY {column})"
        (found,) = _one(connection, f"SELECT ({quantiles})::text[] FROM ({sql}) AS measured")
        cuts = [Literal(value).as_string(connection) for value in dict.fromkeys(found or ())]
    elif query.table and connection.info.server_version >= _HAS_PAGE_RANGES:
        column, pages = "ctid", _one(connection, _PAGES, [query.table])[0] or 0
        firsts = sorted({pages * index // most for index in range(most)} - {0})
        cuts = [f"'({page},0)'" for page in firsts]
    if not cuts:
        return [sql]
    tests = [f"{column} < {cuts[0]}"]
    tests += [f"{column} >= {low} AND {column} < {high}" for low, high in pairwise(cuts)]
    tests += [f"{column} >= {cuts[-1]}" + (f" OR {column} IS NULL" if query.split_by else "")]
    return [f"{sql} WHERE {test}" for test in tests]


@dataclass(frozen=True)
class _Share:
    database: Postgres
    snapshot: str
    sql: str

    def read(self) -> Iterator[list[dict[str, Any]]]:
        with self.database.connect(InputError) as connection:
            connection.execute(_READ_ONLY)
            try:
                connection.execute(f"SET TRANSACTION SNAPSHOT '{self.snapshot}'")
            except psycopg.Error:
                if connection.broken:
                    raise
                raise InputError(SNAPSHOT_LOST) from None
            # Otherwise a scan may join another's midway, and the plan favours the first rows.
            connection.execute("SET synchronize_seqscans = off; SET cursor_tuple_fraction = 1")
            with connection.cursor("share") as cursor:
                yield from fetch_dicts(cursor.execute(self.sql))
