"""Named tables, as a job's driver sees them."""

import os
from collections.abc import Mapping
from typing import Any, get_args

import msgspec

from shoal.dataset import Dataset
from shoal.dataset.session import Session
from shoal.errors import UsageError
from shoal.protocol.tables import Format, NamedTable
from shoal.sql import files
from shoal.sql.sources import Source
from shoal.storage.paths import PathLike, resolve


def look_up(session: Session, name: str) -> NamedTable | None:
    def ask() -> NamedTable | None:
        found = session.client.call("/tables/get", name, list[NamedTable])
        return found[0] if found else None

    return session.recorded(f"table {name.lower()}", ask)


def names(session: Session) -> list[str]:
    return session.client.call("/tables/names", None, list[str])


def read(readers: files.Readers, table: NamedTable) -> Dataset[Any]:
    return files.read(readers, table.path, table.format, table.options)


def stored(readers: files.Readers, name: str) -> Dataset[Any]:
    if table := look_up(readers._session, name):
        return read(readers, table)
    raise UsageError(f"there is no table {name}")


def note_columns(session: Session, table: NamedTable, source: Source) -> None:
    """The SQL page lists them, and web reads no files."""
    if (columns := list(source.types.items())) != table.columns:
        known = msgspec.structs.replace(table, columns=columns)
        session.client.call("/tables/columns", known, type(None))


def define(
    readers: files.Readers, name: str, path: PathLike, format: Any, options: Mapping[str, Any]
) -> None:
    """The files are read for their columns first, so a table that cannot be read is not stored."""
    session = readers._session
    if format not in (None, *get_args(Format)):
        raise UsageError(f"a table's format is {', '.join(get_args(Format))}, not {format!r}")
    try:
        plain = msgspec.json.decode(msgspec.json.encode(files.storable(options)))
    except TypeError as error:
        raise UsageError(f"cannot store these options; give types by SQL name: {error}") from None
    table = NamedTable(name, resolve(os.fspath(path), session.cwd()), format, plain)
    table.columns = list(Source.of(session, name, read(readers, table)._plan()).types.items())
    session.client.call("/tables/put", table, type(None))
