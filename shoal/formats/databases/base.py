"""What each kind of database provides, and the parts of reading and writing that they share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from shoal.errors import InputError, OutputError, UsageError
from shoal.storage.commit import Sink

Params = Sequence[Any] | Mapping[str, Any] | None

MODES = ("create", "append", "replace", "upsert")
# Holds a row for each write, added in the transaction that makes it.
COMMITS = "_shoal_commits"
SNAPSHOT_LOST = "the database's snapshot ended before all of it was read"
FETCH = 4096


def quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names))


@dataclass(frozen=True)
class Query:
    text: str
    params: Params = None
    split_by: str | None = None
    # In SQL, the table whose exact name the text is, once the database has found one.
    found: str | None = None

    @property
    def table(self) -> str | None:
        """The table, if the query is only its name."""
        words = self.text.split()
        return self.found or (words[0] if len(words) == 1 else None)

    @property
    def sql(self) -> str:
        return f"SELECT * FROM {self.table}" if self.table else self.text.rstrip("; \t\r\n")


class Share(Protocol):
    """Some of a query's rows. All the shares of one query see the same moment."""

    def read(self) -> Iterator[list[dict[str, Any]]]: ...


def fetch_dicts(cursor: Any) -> Iterator[list[dict[str, Any]]]:
    names = [column[0] for column in cursor.description or ()]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the query has two columns named {repeated[0]!r}; rename one with AS")
    while rows := cursor.fetchmany(FETCH):
        yield [dict(zip(names, row, strict=False)) for row in rows]


@dataclass(frozen=True)
class Write:
    """One write to one table."""

    table: str
    mode: str = "create"
    key: tuple[str, ...] = ()
    where: str | Mapping[str, Any] | None = None
    # The kind of each column's values, as `shoal.formats.databases.values` names them.
    columns: dict[str, str] = field(default_factory=dict)
    # Writes with the same identity happen once between them, also from different jobs.
    identity: str | None = None

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise UsageError(f"mode is one of {', '.join(MODES)}, not {self.mode!r}")
        if bool(self.key) != (self.mode == "upsert") and self.mode != "create":
            raise UsageError("key= names the columns that identify a row, for mode='upsert'")
        if self.where is not None and not (self.where and self.mode == "replace"):
            raise UsageError("where= chooses the rows that mode='replace' deletes")
        if not self.table or "\0" in self.table:
            raise UsageError(f"{self.table!r} is not a table's name")

    def check(self, existing: Sequence[str]) -> None:
        """`existing` are the table's columns, if there is such a table."""
        if existing and self.mode == "create":
            raise OutputError(
                f"the table {self.table} already exists; pass mode='append', 'replace' or 'upsert'"
            )
        self.fitted(existing)
        if self.columns and (unknown := [name for name in self.key if name not in self.columns]):
            raise UsageError(f"the records have no key {unknown[0]!r}; they have {[*self.columns]}")

    def fitted(self, existing: Sequence[str]) -> Write:
        """With each column as the table spells it, if there is such a table."""
        if not existing:
            return self

        def spelt(name: str) -> str:
            alike = [column for column in existing if column.lower() == name.lower()]
            return alike[0] if len(alike) == 1 else name

        def respelt(named: Mapping[str, Any]) -> dict[str, Any]:
            first: dict[str, str] = {}
            for name in named:
                if (other := first.setdefault(spelt(name), name)) != name:
                    raise OutputError(
                        f"{other!r} and {name!r} are one column of {self.table}; keep one of them"
                    )
            return {column: named[name] for column, name in first.items()}

        columns = respelt(self.columns)
        if unknown := [name for name in columns if name not in existing]:
            raise OutputError(
                f"the table {self.table} has no column {unknown[0]!r}; it has {list(existing)}"
            )
        where = respelt(self.where) if isinstance(self.where, Mapping) else self.where
        return replace(self, columns=columns, key=tuple(map(spelt, self.key)), where=where)

    def creation(self, table: str, types: Mapping[str, str]) -> str:
        parts = [f"{quoted(name)} {types[kind]}" for name, kind in self.columns.items()]
        parts += [f"PRIMARY KEY ({listed(self.key)})"] if self.key else []
        return f"CREATE TABLE {table} ({', '.join(parts)})"

    def deletion(self, table: str, mark: str) -> tuple[str, list[Any]]:
        """`mark` is how a statement takes a value."""
        if not isinstance(self.where, Mapping):
            return f"DELETE FROM {table}" + (f" WHERE {self.where}" if self.where else ""), []
        tests = [
            f"{table}.{quoted(name)} " + ("IS NULL" if value is None else f"= {mark.format(at)}")
            for at, (name, value) in enumerate(self._where_in_order(), 1)
        ]
        values = [value for value in self.where.values() if value is not None]
        return f"DELETE FROM {table} WHERE {' AND '.join(tests)}", values

    def _where_in_order(self) -> list[tuple[str, Any]]:
        assert isinstance(self.where, Mapping)
        return sorted(self.where.items(), key=lambda item: item[1] is None)

    @property
    def on_conflict(self) -> str:
        if self.mode != "upsert":
            return ""
        rest = [quoted(name) for name in self.columns if name not in self.key]
        updates = ", ".join(f"{name} = excluded.{name}" for name in rest)
        action = f"UPDATE SET {updates}" if rest else "NOTHING"
        return f" ON CONFLICT ({listed(self.key)}) DO {action}"


class Database(Protocol):
    @property
    def name(self) -> str:
        """Where it is, without any password."""

    def snapshot(self, query: Query, most: int) -> AbstractContextManager[list[Share]]:
        """Up to `most` shares, which can be read until the block ends."""

    def columns_of(self, table: str) -> list[str]:
        """Empty if there is no such table."""

    def sink(self, write: Write) -> Sink: ...
