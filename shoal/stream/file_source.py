"""The files that appear in a folder, each read once."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from shoal.dataset import Dataset, reading
from shoal.dataset.session import Session
from shoal.errors import UsageError
from shoal.formats.files import Reader
from shoal.formats.json import JsonReader
from shoal.formats.key_folders import KeyFolders
from shoal.formats.splits import Piece
from shoal.formats.text import TextReader
from shoal.protocol import limits
from shoal.protocol.streams import RECORDS_READ
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch
from shoal.runtime.file_scan import ReadFiles
from shoal.runtime.operator import Operator, UserOperator
from shoal.storage.filesystems import shown
from shoal.storage.following import Follower
from shoal.storage.paths import InputFile, PathLike, resolve
from shoal.stream.ledger import Ledger
from shoal.stream.nodes import Saved, Source, Tick
from shoal.stream.parts import Parts
from shoal.stream.watched import Form, Watched

FORMATS = ("text", "json", "csv", "parquet")

_LOOK_EVERY = 0.05


class _Counted(UserOperator):
    def __init__(self, id: int, parent: Operator) -> None:
        super().__init__(id, "", (parent,))

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        for batch in inputs[0]:
            assert attempt.scopes.current
            counts = attempt.scopes.current.counts
            counts[RECORDS_READ] = counts.get(RECORDS_READ, 0) + len(batch)
            yield batch


class FileSource(Source):
    kind = "watch"

    def __init__(
        self,
        session: Session,
        path: PathLike,
        format: str | Reader,
        max_files: int,
        options: dict[str, Any],
    ) -> None:
        super().__init__()
        if not isinstance(format, Reader) and (format := str(format).lower()) not in FORMATS:
            raise UsageError(f"format is one of {', '.join(FORMATS)} or a Reader, not {format!r}")
        if max_files < 1:
            raise UsageError(f"max_files must be at least 1, not {max_files}")
        self.path = resolve(path, session.cwd())
        self.shape = f"the files in {shown(self.path)}"
        self._session, self._format, self._most, self._options = session, format, max_files, options
        # The reader of formats in which lines that are added to a file can be read by themselves.
        self._lines: Reader | None = None
        if format in ("text", "json"):
            self._lines = (TextReader if format == "text" else JsonReader)(**options)

    def start(self, session: Session, parts: Parts, saved: Saved) -> None:
        read = Ledger(parts).catch_up(session.client, saved.chains[0] if saved.chains else [])
        folder = Follower(self.path, session.client, parts.stream, has_existed=bool(read.table))
        self._watched = Watched(folder, read, self._form_of)
        self._chosen: list[Piece] = []
        self._next_look = 0.0

    def _form_of(self, file: InputFile) -> Form:
        if self._lines is not None and self._lines.splits(file):
            return "lines"
        return "text" if self._format == "csv" else "other"

    def poll(self, seconds: float) -> bool:
        if seconds:
            time.sleep(max(0.0, self._next_look - time.monotonic()))
        started = time.monotonic()
        self._watched.look()
        now = time.monotonic()
        self._next_look = now + max(_LOOK_EVERY, now - started)
        self._chosen, size = [], 0
        for piece in self._watched.unread():
            self._chosen.append(piece)
            size += piece.stop - piece.start
            if len(self._chosen) == self._most or size >= limits.STREAM_BATCH:
                break
        self.lag = self._watched.waiting - len(self._chosen)
        return bool(self._chosen)

    def moved(self) -> bool:
        return self._watched.have_moved([piece.file for piece in self._chosen])

    def compute(self, tick: Tick, *inputs: Dataset[Any] | None) -> Dataset[Any] | None:
        if not self._chosen:
            return None
        tick.keep(self, Saved([self._watched.record(tick.session.client, self._chosen)]))
        whole = [piece.file for piece in self._chosen if not piece.start]
        rests = [piece for piece in self._chosen if piece.start]
        datasets = [self._read(whole)] if whole else []
        if rests:
            reader = self._reader([piece.file for piece in rests])
            operator = ReadFiles(tick.session.new_operator(), "watch", reader, [rests])
            datasets.append(reading.from_operator(tick.session, operator))
        both = datasets[0].union(datasets[1]) if datasets[1:] else datasets[0]
        return both._derive(partial(_Counted, tick.session.new_operator()))

    def _folders(self, files: list[InputFile]) -> KeyFolders:
        return reading.key_folders([self.path], None, files)

    def _reader(self, files: list[InputFile]) -> Reader:
        if self._format == "json":
            return JsonReader(**self._options, folders=self._folders(files))
        return self._format if isinstance(self._format, Reader) else TextReader(**self._options)

    def _read(self, files: list[InputFile]) -> Dataset[Any]:
        if self._format not in ("csv", "parquet"):
            return reading.read_listed(self._session, "watch", self._reader(files), files, None)
        from shoal.dataset import table_reading

        read: Callable[..., Dataset[Any]] = getattr(table_reading, f"read_{self._format}")
        return read(self._session, files, self._folders(files), **self._options)
