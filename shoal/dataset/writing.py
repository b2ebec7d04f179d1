"""Dataset methods that write files and databases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from shoal.dataset.base import Base, T_co
from shoal.dataset.session import Session
from shoal.errors import UsageError
from shoal.formats.compression import suffix_for
from shoal.formats.databases import database_at
from shoal.formats.databases.base import Write
from shoal.formats.files import Writer
from shoal.formats.json_writing import JsonWriter
from shoal.formats.parts import FileSink
from shoal.formats.text import TextWriter
from shoal.runtime.endings import Writing
from shoal.runtime.operator import Operator
from shoal.storage.commit import Sink
from shoal.storage.outputs import Folder, output_folder
from shoal.storage.paths import PathLike

if TYPE_CHECKING:
    import pyarrow as pa

Keys = str | Sequence[str] | None


def column_names(given: Keys, argument: str) -> tuple[str, ...]:
    keys = (given,) if isinstance(given, str) else tuple(given or ())
    if not all(isinstance(key, str) and key for key in keys) or len(set(keys)) < len(keys):
        raise UsageError(f"{argument} takes the names of columns, not {given!r}")
    return keys


@dataclass(frozen=True)
class FileOutput:
    """A folder of parts in any format. Front ends that choose their own folder use it too."""

    session: Session
    folder: Folder
    keys: tuple[str, ...] = ()
    compression: str | None = None
    # Goes before the name of each part, as in `batch-7/`.
    prefix: str = ""

    def write(self, operator: Operator, writer: Writer, label: str, *, rows: bool = True) -> None:
        sink = FileSink(self.folder, writer, self.compression, self.keys, self.prefix)
        self.session.write(operator, Writing(sink, wants_rows=rows), label)

    def text(self, operator: Operator) -> None:
        self.write(operator, TextWriter(from_field=bool(self.keys)), "write_text")

    def json(self, operator: Operator) -> None:
        has_columns = getattr(operator, "schema", None) is not None
        self.write(operator, JsonWriter(), "write_json", rows=not has_columns)

    def csv(
        self,
        operator: Operator,
        columns: Sequence[str] | None = None,
        delimiter: str = ",",
        header: bool = True,
        escape_formulas: bool = True,
    ) -> None:
        from shoal.dataset.table_writing import tabulate, without
        from shoal.formats.csv.writing import CsvWriter

        writer = CsvWriter((), delimiter, header, escape_formulas)
        operator, schema = tabulate(self.session, operator, columns, as_text=True)
        names = tuple(without(schema, self.keys).names)
        self.write(operator, replace(writer, names=names), "write_csv", rows=False)

    def parquet(
        self,
        operator: Operator,
        columns: Sequence[str] | pa.Schema | None = None,
        compression: str | None = "snappy",
    ) -> None:
        from shoal.dataset.table_writing import tabulate, without
        from shoal.formats.parquet import ParquetWriter

        writer = ParquetWriter(None, compression)
        operator, schema = tabulate(self.session, operator, columns)
        writer = replace(writer, schema=without(schema, self.keys))
        self.write(operator, writer, "write_parquet", rows=False)


class Writers(Base[T_co]):
    """Each writer of files makes a folder of parts, which appears whole or not at all.

    `partition_by` names columns that become `key=value` folders; `overwrite` then replaces only
    the folders that are written. `compression` is `gzip`, `bzip2` or `zstd`.
    """

    def _output(
        self, path: PathLike, overwrite: bool, partition_by: Keys, compression: str | None = None
    ) -> FileOutput:
        session, keys = self._session, column_names(partition_by, "partition_by")
        suffix_for(compression)
        folder = output_folder(
            path, session.cwd(), session.client, overwrite=overwrite, partitioned=bool(keys)
        )
        # Planning may run tasks, such as a sort's sampling, so a taken path is refused before it.
        session.check_output(folder.target, folder.check)
        return FileOutput(session, folder, keys, compression)

    def write_text(
        self,
        path: PathLike,
        overwrite: bool = False,
        partition_by: Keys = None,
        *,
        compression: str | None = None,
    ) -> None:
        """Write `str(record)` as lines."""
        self._output(path, overwrite, partition_by, compression).text(self._plan())

    def write_json(
        self,
        path: PathLike,
        overwrite: bool = False,
        partition_by: Keys = None,
        *,
        compression: str | None = None,
    ) -> None:
        """Write JSON Lines."""
        self._output(path, overwrite, partition_by, compression).json(self._plan())

    def write_csv(
        self,
        path: PathLike,
        overwrite: bool = False,
        partition_by: Keys = None,
        *,
        columns: Sequence[str] | None = None,
        delimiter: str = ",",
        header: bool = True,
        escape_formulas: bool = True,
        compression: str | None = None,
    ) -> None:
        """Write dicts as CSV, with every key as a column, or tuples that `columns` names."""
        output = self._output(path, overwrite, partition_by, compression)
        output.csv(self._plan(), columns, delimiter, header, escape_formulas)

    def write_parquet(
        self,
        path: PathLike,
        overwrite: bool = False,
        partition_by: Keys = None,
        *,
        columns: Sequence[str] | pa.Schema | None = None,
        compression: str | None = "snappy",
    ) -> None:
        """Write dicts as Parquet, with one schema for all parts. `columns` may be that schema."""
        self._output(path, overwrite, partition_by).parquet(self._plan(), columns, compression)

    def write_database(
        self,
        url: str,
        table: str,
        mode: str = "create",
        *,
        key: Keys = None,
        where: str | Mapping[str, Any] | None = None,
    ) -> None:
        """Write dicts as rows of a SQLite or PostgreSQL table, all in one transaction.

        `mode` is `create`, `append`, `replace` (the rows that `where` chooses, or all of them) or
        `upsert` (by `key`; of records with one key, the last counts).
        """
        from shoal.dataset.databases import write_table

        database = database_at(url, self._session.cwd())
        write = Write(table, mode, column_names(key, "key"), where)
        target = database.sink(write).target
        self._session.check_output(target, lambda: write.check(database.columns_of(table)))
        write_table(self._session, self._plan(), database, write)

    def write(
        self,
        writer: Writer,
        path: PathLike,
        overwrite: bool = False,
        partition_by: Keys = None,
        *,
        compression: str | None = None,
    ) -> None:
        """Write files in the format of a `shoal.formats.Writer` of your own."""
        output = self._output(path, overwrite, partition_by, compression)
        output.write(self._plan(), writer, type(writer).__name__)

    def write_to(self, sink: Sink) -> None:
        """Write exactly once to a `shoal.formats.Sink` of your own."""
        self._session.write(self._plan(), Writing(sink), type(sink).__name__)
