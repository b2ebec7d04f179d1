"""Write a PostgreSQL table: tasks copy into a staging table, and one transaction moves the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import psycopg

from shoal.errors import OutputError
from shoal.formats.databases import values
from shoal.formats.databases.base import COMMITS, Write, listed, quoted
from shoal.formats.databases.postgres import Connection, Postgres, columns_of, table_name
from shoal.protocol.plans import digest_of

_TYPES = {kind: kind for kind in ["bool", "text", "date", "time", "interval", "uuid"]}
_TYPES |= {"int": "bigint", "float": "double precision", "decimal": "numeric", "json": "jsonb"}
_TYPES |= {"bytes": "bytea", "datetime": "timestamp", "zoned": "timestamptz"}
_FLOATS = {"double precision": np.float64, "real": np.float32}
_LONGEST_NAME = 63
_LAST_ATTEMPT = 999_999

# A task's partition and attempt, and how many rows it staged.
Receipt = tuple[int, int, int]


@dataclass(frozen=True)
class PostgresSink:
    """Each connection is named for its write and attempt, so that a later one can end it.

    That is how a frozen task or commit is made to let go of its locks.
    """

    database: Postgres
    write: Write

    @property
    def target(self) -> str:
        return f"{self.database.name}#{self.write.table}"

    @property
    def _table(self) -> str:
        return table_name(self.write.table)

    def _beside(self, name: str) -> str:
        return quoted(*self.write.table.split(".", 1)[:-1], name)

    def _name(self, commit_id: str) -> str:
        return f"_shoal_{digest_of(f'{commit_id} {self.target}'.encode())}"

    def prepare(self, commit_id: str) -> None:
        write, staging = self.write, self._beside(self._name(commit_id))
        for name in [*write.columns, *write.table.split(".", 1)]:
            if len(name.encode()) > _LONGEST_NAME:
                raise OutputError(f"{name!r} is longer than PostgreSQL's {_LONGEST_NAME} bytes")
        with self.database.connect(OutputError) as connection, connection.transaction():
            # Two sessions that both find a table absent would otherwise both create it.
            connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [COMMITS])
            if not columns_of(connection, self._beside(COMMITS)):
                connection.execute(f"CREATE TABLE {self._beside(COMMITS)} (id text PRIMARY KEY)")
            write.check(existing := list(columns_of(connection, self._table)))
            write = write.fitted(existing)
            connection.execute(f"DROP TABLE IF EXISTS {staging}")
            if existing:
                like = f"SELECT {listed([*write.columns])} FROM {self._table}"
                connection.execute(f"CREATE TABLE {staging} AS {like} WITH NO DATA")
            else:
                connection.execute(Write("_", columns=write.columns).creation(staging, _TYPES))
            origin = "ADD _shoal_part int, ADD _shoal_try int, ADD _shoal_row bigint"
            connection.execute(f"ALTER TABLE {staging} {origin}")
            if existing and write.columns:
                connection.execute(f"EXPLAIN {self._insertion(write, staging, [])}")

    def stage(
        self, commit_id: str, partition: int, attempt: int, batches: Iterator[Any]
    ) -> Receipt:
        write, name, count = self.write, self._name(commit_id), 0
        with self.database.connect(OutputError, f"{name} {0:06d}") as connection:
            # By place, since the table may spell its columns in another letter case.
            staged = columns_of(connection, self._beside(name)).values()
            types = dict(zip(write.columns, staged, strict=False))
            floats = {column: _FLOATS[kind] for column, kind in types.items() if kind in _FLOATS}
            converters = {
                column: _converter_to(types.get(column, ""))
                for column, kind in write.columns.items()
                if kind == "json"
            }
            with connection.cursor().copy(f"COPY {self._beside(name)} FROM STDIN") as copy:
                for batch in batches:
                    columns = values.columns_for(write, batch, converters)
                    for column, kind in floats.items():
                        values.check_unrounded(column, columns[column], kind)
                    for row in zip(*columns.values(), strict=True):
                        count += 1
                        copy.write_row((*row, partition, attempt, count))
        return partition, attempt, count

    def commit(self, commit_id: str, attempt: int, receipts: list[Receipt]) -> None:
        name = self._name(commit_id)
        identity = f"{self.write.identity or commit_id} {self.write.table}"
        record = f"INSERT INTO {self._beside(COMMITS)} VALUES (%s) ON CONFLICT DO NOTHING"
        with self.database.connect(OutputError, f"{name} {attempt + 1:06d}") as connection:
            _end_earlier(connection, name, attempt + 1)
            with connection.transaction():
                if connection.execute(record, [identity]).rowcount:
                    self._apply(connection, self._beside(name), receipts)
                connection.execute(f"DROP TABLE IF EXISTS {self._beside(name)}")

    def _apply(self, connection: Connection, staging: str, receipts: list[Receipt]) -> None:
        write = self.write
        staged = connection.execute(f"SELECT count(*) FROM {staging} {_accepted(receipts)}")
        if staged.fetchone() != (sum(count for *_, count in receipts),):
            raise OutputError(f"{self.database.name} has lost rows that were staged in it")
        write.check(existing := list(columns_of(connection, self._table)))
        write = write.fitted(existing)
        if existing and write.mode == "replace":
            # Readers go on, but a second replacement must not miss the rows that this one adds.
            connection.execute(f"LOCK {self._table} IN SHARE ROW EXCLUSIVE MODE")
            psycopg.RawCursor(connection).execute(*write.deletion(self._table, "${}"))
        if write.columns:
            if not existing:
                connection.execute(write.creation(self._table, _TYPES))
            connection.execute(self._insertion(write, staging, receipts))

    def _insertion(self, write: Write, staging: str, receipts: list[Receipt]) -> str:
        columns = listed([*write.columns])
        rows = f"{columns} FROM {staging} {_accepted(receipts)}"
        if write.mode == "upsert":
            last = f"{listed(write.key)}, _shoal_part DESC, _shoal_row DESC"
            rows = f"DISTINCT ON ({listed(write.key)}) {rows} ORDER BY {last}"
        return f"INSERT INTO {self._table} ({columns}) SELECT {rows}{write.on_conflict}"

    def abort(self, commit_id: str) -> None:
        name = self._name(commit_id)
        with self.database.connect(OutputError) as connection:
            _end_earlier(connection, name, _LAST_ATTEMPT)
            connection.execute(f"DROP TABLE IF EXISTS {self._beside(name)}")


def _converter_to(column_type: str) -> Callable[[Any], Any]:
    """For the values of a column in which some are nested."""
    if column_type.endswith("[]"):
        return _to_array
    return values.to_json if column_type in ("json", "jsonb") else values.to_text


def _to_array(value: Any) -> list[Any]:
    if isinstance(value, str | bytes | dict) or not hasattr(value, "__iter__"):
        raise OutputError(f"cannot store {repr(value)[:200]} in a column of arrays; give a list")
    return list(value)


def _accepted(receipts: list[Receipt]) -> str:
    parts, tries = ([receipt[at] for receipt in receipts] for at in (0, 1))
    pairs = f"SELECT * FROM unnest(ARRAY{parts}::int[], ARRAY{tries}::int[])"
    return f"WHERE (_shoal_part, _shoal_try) IN ({pairs})"


def _end_earlier(connection: Connection, name: str, than: int) -> None:
    connection.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE starts_with(application_name, %s) AND right(application_name, 6) < %s",
        [name, f"{than:06d}"],
    )
