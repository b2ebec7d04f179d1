"""The methods of `sc` that start or steer streams, which are imported only when used."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from shoal.dataset.session import Session
from shoal.formats.files import Reader
from shoal.storage.paths import PathLike

if TYPE_CHECKING:
    from shoal.stream import Stream, StreamControl


class StreamSources:
    _session: Session

    def watch(
        self,
        path: PathLike,
        format: str | Reader = "text",
        *,
        max_files: int = 1000,
        **options: Any,
    ) -> Stream:
        """The records of each file that is in a folder or matches a glob, now or later.

        `format` is `text`, `json`, `csv`, `parquet` or a reader; `options` go to its `read_…`.
        """
        from shoal.stream import Stream
        from shoal.stream.file_source import FileSource

        return Stream(self._session, FileSource(self._session, path, format, max_files, options))

    def read_stream(
        self,
        redis_url: str,
        key: str,
        *,
        max_records: int = 50_000,
        id_field: str | None = None,
        skip_trimmed: bool = False,
    ) -> Stream:
        """A dict of text for each entry of a Redis stream, with its id under `id_field`."""
        from shoal.stream import Stream
        from shoal.stream.redis_source import RedisSource

        return Stream(
            self._session, RedisSource(redis_url, key, max_records, id_field, skip_trimmed)
        )

    def stream(self, name: str) -> StreamControl:
        """The stream that runs, or has run, under this name: by default, its output's path."""
        from shoal.stream import StreamControl

        return StreamControl(self._session, name)
