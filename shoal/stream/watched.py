"""What a stream has read of a folder's files, followed through renames, and what it has not."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from shoal.client.job import JobClient
from shoal.errors import InputError
from shoal.formats.splits import Piece
from shoal.protocol.limits import KB
from shoal.protocol.plans import digest_of
from shoal.storage.following import Follower
from shoal.storage.inputs import InputFile
from shoal.stream.ledger import Chain, Ledger

# "lines" can be read from any line on; "text" only whole, though it too ends with a line break.
Form = Literal["lines", "text", "other"]
# A file is taken once it has stood still for this long; for longer, if it ends in mid-line.
_STILL, _STILL_MID_LINE = 0.1, 2.0
_TAIL = 64 * KB
_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", "~")
_ON_ROTATION = ". A log that is rotated needs a glob that takes in its older names, as in '*.log*'"


class _Read(NamedTuple):
    """How a file was when it was read. It is stored as a plain tuple."""

    path: str
    version: str
    size: int
    tail: str


@dataclass
class _Arrival:
    """A file that is not as it was read."""

    file: InputFile
    since: float
    # The key under which it has been read, or the file that it has replaced.
    read_as: str | None = None

    @cached_property
    def tail(self) -> tuple[str, bool]:
        return _tail(self.file, self.file.size)


class Watched:
    """A file's key is its identity or, where storage gives it none, its path."""

    def __init__(
        self, folder: Follower, read: Ledger, form_of: Callable[[InputFile], Form]
    ) -> None:
        self._folder, self._read, self._form_of = folder, read, form_of
        self._arrivals: dict[str, _Arrival] = {}
        self._keys: dict[InputFile, str] = {}
        # A file that is renamed during a listing can be missing from it, and must not be forgotten.
        self._lately_listed: set[str] = set()
        self._unrecorded: set[str] = set()
        self._looked_at = 0.0

    @property
    def waiting(self) -> int:
        return len(self._arrivals)

    def look(self) -> None:
        """A key can be wrong for a file that is moving, so only a still one changes its key."""
        before, table = self._keys, self._read.table
        self._keys = {f: before.get(f) or f.identity() or f.path for f in self._folder.files()}
        self._looked_at = time.monotonic()
        listed = {key: file for file, key in self._keys.items()}
        if not self._follow_renames(listed):
            self._lately_listed = set(before.values())
        self._lately_listed.update(listed)
        left = {_Read(*table[key]).path: key for key in table.keys() - listed.keys()}
        earlier, self._arrivals = self._arrivals, {}
        for key, file in listed.items():
            if key in table and _Read(*table[key]).version == file.version:
                continue
            if read_as := key if key in table else left.get(file.path):
                self._lately_listed.add(read_as)
            if file.size and not file.path.endswith(_UNFINISHED):
                arrival = earlier.get(key)
                if arrival is None or arrival.file != file:
                    arrival = _Arrival(file, self._looked_at)
                self._arrivals[key], arrival.read_as = arrival, read_as

    def unread(self) -> Iterator[Piece]:
        """As of the last look, less the files that may still be being written."""
        for key, arrival in list(self._arrivals.items()):
            try:
                start = self._start_of(key, arrival)
            except InputError:
                if self.have_moved([arrival.file]):
                    continue
                raise
            if start == arrival.file.size:
                self._note(key)
            elif start is not None:
                yield Piece(arrival.file, start, arrival.file.size)

    def have_moved(self, files: list[InputFile]) -> bool:
        return not set(self._folder.files()).issuperset(files)

    def record(self, client: JobClient, pieces: list[Piece]) -> Chain:
        """Store that these have been read."""
        for piece in pieces:
            self._note(self._keys[piece.file])
        # Files that have gone are forgotten, so the record is no larger than the folder.
        gone = self._read.table.keys() - self._lately_listed
        for key in gone:
            del self._read.table[key]
        changed, self._unrecorded = self._unrecorded | gone, set()
        return self._read.record(client, sorted(changed))

    def _follow_renames(self, listed: dict[str, InputFile]) -> bool:
        known = {key: _Read(*read) for key, read in self._read.table.items() if key in listed}
        renamed = [key for key, read in known.items() if read.path != listed[key].path]
        for key in renamed:
            self._set(key, known[key]._replace(path=listed[key].path), key)
        return bool(renamed)

    def _start_of(self, key: str, arrival: _Arrival) -> int | None:
        """The first byte that has not been read; None while the file may still be being written."""
        file, still = arrival.file, self._looked_at - arrival.since
        if still < _STILL:
            return None
        (tail, ends_line), form = arrival.tail, self._form_of(file)
        read = _Read(*self._read.table[arrival.read_as]) if arrival.read_as else None
        # It has only been touched; or only its identity differs, as after a restore.
        only_one_differs = read and (arrival.read_as == key or read.version == file.version)
        if read and only_one_differs and (read.size, read.tail) == (file.size, tail):
            return file.size
        if form != "other" and not ends_line and still < _STILL_MID_LINE:
            return None
        if read is None:
            return 0
        if (
            form == "lines"
            and file.size > read.size
            and _tail(file, read.size) == (read.tail, True)
        ):
            return read.size
        replaced = arrival.read_as != key
        raise InputError(
            f"{file.path} was changed after the stream had read it. Move it away; a copy under "
            "another name is read whole, as a new file. Write files under a name that starts "
            "with '.', and rename them when they are whole" + _ON_ROTATION * replaced
        )

    def _note(self, key: str) -> None:
        arrival = self._arrivals.pop(key)
        file = arrival.file
        read = _Read(file.path, file.version, file.size, arrival.tail[0])
        self._set(key, read, arrival.read_as)

    def _set(self, key: str, read: _Read, old_key: str | None) -> None:
        self._read.table.pop(old_key, None)
        self._read.table[key] = tuple(read)
        self._unrecorded |= {key, old_key or key}


def _tail(file: InputFile, size: int) -> tuple[str, bool]:
    """The digest of the last bytes before `size`, and whether they end a line."""
    with file.open() as stream:
        stream.seek(max(0, size - _TAIL))
        data = stream.read(min(size, _TAIL))
    return digest_of(data), data.endswith(b"\n")
