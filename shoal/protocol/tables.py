"""Named tables."""

from typing import Any, Literal

from msgspec import Struct

Format = Literal["parquet", "csv", "json", "text"]


class NamedTable(Struct):
    name: str
    path: str
    # Without one, the names of the files decide.
    format: Format | None = None
    # For the format's reader, with types by their SQL names.
    options: dict[str, Any] = {}
    # The name and type of each, as the last job to read the table found them.
    columns: list[tuple[str, str]] = []
