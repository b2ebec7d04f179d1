"""The methods of `sc` for SQL and named tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from shoal.dataset import Dataset
from shoal.dataset.session import Session
from shoal.protocol.tables import Format
from shoal.storage.paths import PathLike


class Sql:
    _session: Session

    def sql(
        self,
        query: str,
        params: Mapping[str, Any] | Sequence[Any] | None = None,
        **datasets: Dataset[Any],
    ) -> Dataset[dict[str, Any]]:
        """The rows of a query in DuckDB's dialect, over files, named tables and these datasets.

        `params` has the values of `$name`, or of each `?` in turn.
        """
        from shoal.sql.query import sql

        return sql(self, query, params, datasets)

    def define_table(
        self, name: str, path: PathLike, format: Format | None = None, **options: Any
    ) -> None:
        """Store a name for files, for every job to use. `options` are their reader's."""
        from shoal.sql import named

        named.define(self, name, path, format, options)

    def table(self, name: str) -> Dataset[Any]:
        """The records of a named table, as its files are now."""
        from shoal.sql import named

        return named.stored(self, name)

    def drop_table(self, name: str) -> None:
        """Forget a named table, if there is one. Its files stay."""
        self._session.client.call("/tables/drop", name, type(None))
