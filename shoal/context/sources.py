"""The methods of `sc` that read files and databases."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from shoal.dataset import Dataset, reading
from shoal.dataset.base import check_partitions
from shoal.dataset.session import Session
from shoal.formats.databases import database_at
from shoal.formats.databases.base import Params, Query
from shoal.formats.files import Reader
from shoal.formats.json import JsonReader
from shoal.formats.text import TextReader, WholeFileReader
from shoal.storage.paths import Paths


class Sources:
    """A path is a file, a folder, a glob or a list of them. `.gz`, `.bz2` and `.zst` are opened."""

    _session: Session

    def read_text(
        self, path: Paths, partitions: int | None = None, *, encoding: str = "utf-8"
    ) -> Dataset[str]:
        """The lines, without their line ends."""
        reader = TextReader(encoding)
        return reading.read_files(self._session, "read_text", reader, path, partitions)

    def read_files(self, path: Paths, partitions: int | None = None) -> Dataset[tuple[str, bytes]]:
        """`(path, contents)` for each file, with its bytes exactly as they are stored."""
        return reading.read_files(self._session, "read_files", WholeFileReader(), path, partitions)

    def read_json(
        self, path: Paths, partitions: int | None = None, *, encoding: str = "utf-8"
    ) -> Dataset[Any]:
        """The values of JSON Lines, or the elements of a JSON document's outermost array."""
        files, folders = reading.list_files(self._session, "read_json", path)
        reader = JsonReader(encoding, folders)
        return reading.read_listed(self._session, "read_json", reader, files, partitions)

    def read_csv(
        self,
        path: Paths,
        partitions: int | None = None,
        *,
        columns: Sequence[str] | None = None,
        types: Mapping[str, Any] | Sequence[Any] | type | None = None,
        delimiter: str | None = None,
        header: int | None = None,
        subheader: int | Literal["auto"] | None = None,
        footer: int | Literal["auto"] | None = None,
        ragged: bool = False,
        quotes: bool | Literal["escaped"] | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
    ) -> Dataset[dict[str, Any]]:
        """A dict for each row. The separator, header and types are found unless they are given.

        `columns` names the columns of files with no header, and `header` is the number of the
        header's line. `types` gives some columns' types, or one type for all of them.
        `subheader` rows under the header and `footer` lines at the end are left out; with "auto",
        those that look like units, totals or notes.
        With `ragged`, a row may leave out its empty last fields.
        With `quotes=False`, a quote is text like any other. With "escaped", a backslash goes
        before one that is inside a field.
        """
        from shoal.dataset.table_reading import read_csv

        return read_csv(
            self._session,
            *reading.list_files(self._session, "read_csv", path),
            partitions,
            columns=columns,
            types=types,
            delimiter=delimiter,
            header=header,
            subheader=subheader,
            footer=footer,
            ragged=ragged,
            quotes=quotes,
            decimal=decimal,
            encoding=encoding,
        )

    def read_parquet(
        self,
        path: Paths,
        partitions: int | None = None,
        *,
        columns: Sequence[str] | None = None,
        filters: Iterable[tuple[str, str, Any]] = (),
    ) -> Dataset[dict[str, Any]]:
        """A dict for each row that meets all the `filters`, such as `("year", ">=", 2024)`."""
        from shoal.dataset.table_reading import read_parquet

        files, folders = reading.list_files(self._session, "read_parquet", path)
        return read_parquet(
            self._session, files, folders, partitions, columns=columns, filters=filters
        )

    def read_database(
        self,
        url: str,
        query: str,
        partitions: int | None = None,
        *,
        params: Params = None,
        split_by: str | None = None,
    ) -> Dataset[dict[str, Any]]:
        """A dict for each row of a query or a table, as they are at one moment: now.

        Tasks read a PostgreSQL table side by side, and a query too if `split_by` names a column.
        """
        from shoal.dataset.databases import read_query

        session, asked = self._session, Query(query, params, split_by)
        database = database_at(url, session.cwd())
        operator = read_query(session, database, asked, check_partitions(partitions))
        return reading.from_operator(session, operator)

    def read(self, reader: Reader, path: Paths, partitions: int | None = None) -> Dataset[Any]:
        """The records that a `shoal.formats.Reader` of your own finds in the files."""
        return reading.read_files(self._session, type(reader).__name__, reader, path, partitions)
