"""The methods that run a stream. Each returns when the stream ends, with its progress."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Unpack
from urllib.parse import urlsplit

from shoal.dataset import Dataset
from shoal.dataset.session import Session
from shoal.dataset.writing import FileOutput, Keys, column_names
from shoal.errors import UsageError
from shoal.formats.compression import suffix_for
from shoal.protocol.streams import Progress
from shoal.runtime.operator import Operator
from shoal.storage.commit import Sink
from shoal.storage.outputs import output_folder
from shoal.storage.paths import PathLike
from shoal.stream.nodes import Node
from shoal.stream.runs import Output, RunOptions, run


class Writers:
    """Each batch that has records adds a folder `batch-…` to a file output, all at once."""

    def __init__(self, session: Session, node: Node) -> None:
        self._session, self._node = session, node

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a task cannot use streams; only the driver can")

    def _files(
        self,
        path: PathLike,
        partition_by: Keys,
        compression: str | None,
        write: Callable[[FileOutput, Operator], None],
        options: RunOptions,
    ) -> Progress:
        session, keys = self._session, column_names(partition_by, "partition_by")
        suffix_for(compression)
        folder = output_folder(path, session.cwd(), session.client, append=True)

        def write_batch(batch: Dataset[Any], number: int) -> None:
            output = FileOutput(session, folder, keys, compression, f"batch-{number:09d}/")
            write(output, batch._plan())

        new = output_folder(path, session.cwd(), session.client)
        return run(session, self._node, Output(write_batch, folder.target, new), options)

    def write_text(
        self,
        path: PathLike,
        partition_by: Keys = None,
        compression: str | None = None,
        **options: Unpack[RunOptions],
    ) -> Progress:
        return self._files(path, partition_by, compression, FileOutput.text, options)

    def write_json(
        self,
        path: PathLike,
        partition_by: Keys = None,
        compression: str | None = None,
        **options: Unpack[RunOptions],
    ) -> Progress:
        return self._files(path, partition_by, compression, FileOutput.json, options)

    def write_csv(
        self,
        path: PathLike,
        partition_by: Keys = None,
        compression: str | None = None,
        columns: Sequence[str] | None = None,
        **options: Unpack[RunOptions],
    ) -> Progress:
        return self._files(path, partition_by, compression, lambda o, b: o.csv(b, columns), options)

    def write_parquet(
        self,
        path: PathLike,
        partition_by: Keys = None,
        columns: Any = None,
        **options: Unpack[RunOptions],
    ) -> Progress:
        return self._files(path, partition_by, None, lambda o, b: o.parquet(b, columns), options)

    def write_database(
        self,
        url: str,
        table: str,
        mode: Literal["append", "upsert"] = "append",
        key: str | Sequence[str] | None = None,
        **options: Unpack[RunOptions],
    ) -> Progress:
        """Add each batch to a table in one transaction; with `upsert`, replacing rows by `key`."""
        if mode not in ("append", "upsert"):
            raise UsageError(f"a stream's mode is 'append' or 'upsert', not {mode!r}")
        address = urlsplit(url)
        name = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path} {table}"
        output = Output(lambda batch, _: batch.write_database(url, table, mode, key=key), name)
        return run(self._session, self._node, output, options)

    def write_to(self, sink: Sink, **options: Unpack[RunOptions]) -> Progress:
        """Commit each batch to a sink of your own."""
        output = Output(lambda batch, _: batch.write_to(sink), sink.target)
        return run(self._session, self._node, output, options)

    def foreach_batch(
        self, f: Callable[[Dataset[Any], int], Any], **options: Unpack[RunOptions]
    ) -> Progress:
        """Call `f(batch, number)` in the driver; after a restart, perhaps again for one number.

        What `f` writes with dataset writers commits with the batch, exactly once.
        """
        return run(self._session, self._node, Output(f, skips_empty=False), options)
