"""What a stream has read of a folder's files, followed through renames, and what it has not."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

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


@dataclass
class _Arrival:
    """A file that is not, under its name, as it was read."""

    file: InputFile
    since: float
    identity: str

    @cached_property
    def tail(self) -> tuple[str, bool]:
        return _tail(self.file, self.file.size)


class Watched:
    """`read` has, for each path: its version, identity and size, and the digest of its tail."""

    def __init__(
        self, folder: Follower, read: Ledger, form_of: Callable[[InputFile], Form]
    ) -> None:
        self._folder, self._read, self._form_of = folder, read, form_of
        self._arrivals: dict[str, _Arrival] = {}
        # The last two listings: a file that is moved in the middle of one can be missing from it.
        self._listed: dict[str, InputFile] = {}
        self._listed_before: dict[str, InputFile] = {}
        self._unrecorded: set[str] = set()
        self._looked_at = 0.0

    @property
    def waiting(self) -> int:
        return len(self._arrivals)

    def look(self) -> None:
        self._listed, self._listed_before = self._list(), self._listed
        self._looked_at = time.monotonic()
        self._find_arrivals()
        if self._arrivals and self._follow_renames():
            self._find_arrivals()

    def unread(self) -> Iterator[Piece]:
        """As of the last look, less the files that may still be being written."""
        for arrival in list(self._arrivals.values()):
            try:
                start = self._start_of(arrival)
            except InputError:
                if self.have_moved([arrival.file]):
                    continue
                raise
            if start == arrival.file.size:
                self._note(arrival)
                del self._arrivals[arrival.file.path]
            elif start is not None:
                yield Piece(arrival.file, start, arrival.file.size)

    def have_moved(self, files: list[InputFile]) -> bool:
        listed = self._list()
        return any(f.path not in listed or listed[f.path].version != f.version for f in files)

    def record(self, client: JobClient, pieces: list[Piece]) -> Chain:
        """Store that these have been read."""
        for piece in pieces:
            self._note(self._arrivals[piece.file.path])
        # Files that have gone are forgotten, so the record is no larger than the folder.
        gone = self._read.table.keys() - self._listed.keys() - self._listed_before.keys()
        for path in gone:
            del self._read.table[path]
        changed, self._unrecorded = self._unrecorded | gone, set()
        return self._read.record(client, sorted(changed))

    def _list(self) -> dict[str, InputFile]:
        return {file.path: file for file in self._folder.files()}

    def _find_arrivals(self) -> None:
        earlier, self._arrivals = self._arrivals, {}
        for path, file in self._listed.items():
            known = self._read.table.get(path)
            if (known and known[0] == file.version) or not file.size or path.endswith(_UNFINISHED):
                continue
            arrival = earlier.get(path)
            if arrival is None or arrival.file.version != file.version:
                arrival = _Arrival(file, self._looked_at, file.identity())
            self._arrivals[path] = arrival

    def _follow_renames(self) -> bool:
        """All at once, since in a rotation each file takes the name of another."""
        table = self._read.table
        names = {arrival.identity: path for path, arrival in self._arrivals.items()}
        renamed = {
            path: names[identity]
            for path, (_, identity, *_) in table.items()
            if identity and identity in names and not self._is_at(path, identity)
        }
        table.update({new: table.pop(old) for old, new in renamed.items()})
        self._unrecorded.update(renamed, renamed.values())
        return bool(renamed)

    def _is_at(self, path: str, identity: str) -> bool:
        return path in self._listed and self._listed[path].identity() == identity

    def _start_of(self, arrival: _Arrival) -> int | None:
        """The first byte that has not been read; None while the file may still be being written."""
        file, still = arrival.file, self._looked_at - arrival.since
        if still < _STILL:
            return None
        (tail, ends_line), form = arrival.tail, self._form_of(file)
        known = self._read.table.get(file.path)
        if known and known[1:] == (arrival.identity, file.size, tail):
            return file.size
        if form != "other" and not ends_line and still < _STILL_MID_LINE:
            return None
        if not known:
            return 0
        *_, size, read_tail = known
        if form == "lines" and file.size > size and _tail(file, size) == (read_tail, True):
            return int(size)
        raise InputError(
            f"{file.path} was changed after the stream had read it. Move it away; a copy "
            "under another name is read whole, as a new file. Write files under a name that "
            "starts with '.', and rename them when they are whole"
        )

    def _note(self, arrival: _Arrival) -> None:
        file = arrival.file
        self._read.table[file.path] = file.version, arrival.identity, file.size, arrival.tail[0]
        self._unrecorded.add(file.path)


def _tail(file: InputFile, size: int) -> tuple[str, bool]:
    """The digest of the last bytes before `size`, and whether they end a line."""
    with file.open() as stream:
        stream.seek(max(0, size - _TAIL))
        data = stream.read(min(size, _TAIL))
    return digest_of(data), data.endswith(b"\n")
