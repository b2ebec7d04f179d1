"""The files that appear in a folder, each read once."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from shoal.dataset import Dataset, reading
from shoal.dataset.session import Session
from shoal.errors import InputError, UsageError
from shoal.formats.files import Reader
from shoal.formats.json import JsonReader
from shoal.formats.key_folders import KeyFolders
from shoal.formats.splits import Piece
from shoal.formats.text import TextReader
from shoal.protocol import limits
from shoal.protocol.plans import digest_of
from shoal.protocol.streams import RECORDS_READ
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch
from shoal.runtime.file_scan import ReadFiles
from shoal.runtime.operator import Operator, UserOperator
from shoal.storage.paths import InputFile, PathLike, list_inputs, resolve
from shoal.storage.remote import shown
from shoal.stream.ledger import Ledger
from shoal.stream.nodes import Saved, Source, Tick
from shoal.stream.parts import Parts

FORMATS = ("text", "json", "csv", "parquet")

# A file is taken once it has stood still for this long; for longer, if it ends in mid-line.
_STILL, _STILL_MID_LINE = 0.1, 2.0
_LOOK_EVERY = 0.05
_TAIL = 256
_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", "~")


@dataclass
class _Arrival:
    file: InputFile
    since: float
    # The bytes that it ends with, once they have been looked at.
    tail: bytes | None = None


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
        # For each path: its version, its size, and the digest of its last bytes.
        self._seen = Ledger(parts).catch_up(session.client, saved.chains[0] if saved.chains else [])
        self._arrivals: dict[str, _Arrival] = {}
        self._chosen: list[tuple[_Arrival, int]] = []
        self._listed: set[str] = set()
        self._next_look = 0.0

    def _list(self) -> list[InputFile]:
        # A file can be renamed or removed in the middle of a listing.
        for _ in range(5):
            try:
                return list_inputs(self.path, None, self._session.client)
            except InputError as error:
                if str(error).endswith("matches no file"):
                    return []
                failure = error
        raise failure

    def poll(self, seconds: float) -> bool:
        if seconds:
            time.sleep(max(0.0, self._next_look - time.monotonic()))
        started, files = time.monotonic(), self._list()
        now, seen, earlier = time.monotonic(), self._seen.table, self._arrivals
        self._next_look = now + max(_LOOK_EVERY, now - started)
        self._listed = {file.path for file in files}
        self._arrivals, self._chosen, size = {}, [], 0
        for file in files:
            known = seen.get(file.path)
            if (known and known[0] == file.version) or file.path.endswith(_UNFINISHED):
                continue
            arrival = earlier.get(file.path)
            if arrival is None or arrival.file.version != file.version:
                arrival = _Arrival(file, now)
            if file.size:
                self._arrivals[file.path] = arrival
        for arrival in self._arrivals.values():
            if len(self._chosen) == self._most or size >= limits.STREAM_BATCH:
                break
            if (start := self._start_of(arrival, now)) is not None:
                self._chosen.append((arrival, start))
                size += arrival.file.size - start
        self.lag = len(self._arrivals) - len(self._chosen)
        return bool(self._chosen)

    def _start_of(self, arrival: _Arrival, now: float) -> int | None:
        """The first byte that has not been read; None while the file may still be being written."""
        file, known = arrival.file, self._seen.table.get(arrival.file.path)
        if now - arrival.since < _STILL:
            return None
        grows = self._lines is not None and self._lines.splits(file)
        try:
            if arrival.tail is None:
                arrival.tail = _tail(file, file.size)
            kept = known and file.size >= known[1] and _tail(file, known[1])
        except InputError:
            if self._has_moved([file]):
                return None
            raise
        is_text = grows or self._format == "csv"
        if is_text and not arrival.tail.endswith(b"\n") and now - arrival.since < _STILL_MID_LINE:
            return None
        if not known:
            return 0
        continues = kept and kept.endswith(b"\n") and digest_of(kept) == known[2]
        if grows and continues and file.size > known[1]:
            return int(known[1])
        raise InputError(
            f"{file.path} was changed after the stream had read it. Move it away, or rename it to "
            "have all of it read as a new file. Write files under a name that starts with '.', "
            "and rename them when they are whole"
        )

    def _has_moved(self, files: list[InputFile]) -> bool:
        versions = {file.path: file.version for file in self._list()}
        return any(versions.get(file.path) != file.version for file in files)

    def moved(self) -> bool:
        return self._has_moved([arrival.file for arrival, _ in self._chosen])

    def compute(self, tick: Tick, *inputs: Dataset[Any] | None) -> Dataset[Any] | None:
        if not self._chosen:
            return None
        seen = self._seen.table
        # Files that have gone are forgotten, so the record is no larger than the folder.
        changed = [path for path in seen if path not in self._listed]
        for path in changed:
            del seen[path]
        for arrival, _ in self._chosen:
            file = arrival.file
            seen[file.path] = file.version, file.size, digest_of(arrival.tail or b"")
            changed.append(file.path)
        tick.keep(self, Saved([self._seen.record(tick.session.client, changed)]))
        whole = [arrival.file for arrival, start in self._chosen if not start]
        rests = [Piece(a.file, start, a.file.size) for a, start in self._chosen if start]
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


def _tail(file: InputFile, size: int) -> bytes:
    with file.open() as stream:
        stream.seek(max(0, size - _TAIL))
        return stream.read(min(size, _TAIL))
