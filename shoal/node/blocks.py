"""The blocks on this node's disk."""

import errno
import logging
import os
import re
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from shoal.client.blocks import chunks
from shoal.client.blocks.chunks import CorruptBlockError, Fill
from shoal.errors import ClusterError
from shoal.protocol import limits
from shoal.storage.folder import sync

log = logging.getLogger(__name__)

BLOCK_ID = re.compile(r"[0-9a-f]{32}-[0-9]{1,9}")
_DAMAGED = ".damaged"
_ARRIVING = ".arriving"
_PAUSES = (0.1, 2.0)


class BlockDisk:
    """Each database has a folder of its own, so an empty or different one cannot reach these."""

    def __init__(self, root: Path, store: str, quota: int | None = None) -> None:
        self.store, self._quota = store, quota
        self.folder = root / f"v{chunks.VERSION}-{store}"
        # It changes whenever the coordinator's picture of this disk may have become wrong.
        self.stamp = secrets.token_hex(8)
        self.used = 0
        self._sizes: dict[str, int] = {}
        self._promised = 0
        self._lock = threading.Lock()
        _check_neighbours(self.folder)
        for partial in self.folder.glob(f"*{_ARRIVING}"):
            partial.unlink()
        self.survey()

    def survey(self) -> list[str]:
        """The blocks that are really there, whatever has been done to the disk."""
        with self._lock:
            self._make_folder()
            names = set(filter(BLOCK_ID.fullmatch, os.listdir(self.folder)))
            if names != self._sizes.keys():
                self._sizes = {n: self._sizes.get(n) or self._size_on_disk(n) for n in names}
                self.used, self.stamp = sum(self._sizes.values()), secrets.token_hex(8)
            return sorted(names)

    def damaged(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob(f"*{_DAMAGED}"))

    def room(self) -> tuple[int, bool]:
        """The bytes of blocks that it would still take, and whether even tasks have no room."""
        usage = shutil.disk_usage(self.folder)
        reserve = min(limits.DISK_RESERVE, usage.total // 20)
        free = usage.free - reserve
        if self._quota is not None:
            free = min(free, self._quota - self.used)
        return max(0, free - self._promised), usage.free < reserve // 4

    def receive(self, block: str, size: int, fill: Fill) -> None:
        """Once this returns, the block is whole, checked and synced. Else nothing is left."""
        with self._lock:
            self._make_folder()
            if self.room()[0] < size:
                raise OSError(errno.ENOSPC, "its disk is full")
            self._promised += size
        partial = self.folder / f"{block}.{secrets.token_hex(4)}{_ARRIVING}"
        try:
            with partial.open("xb") as file:
                chunks.check_header(fill)
                file.write(chunks.HEADER)
                file.writelines(chunks.verified(block, size, fill))
                file.flush()
                os.fsync(file.fileno())
            with self._lock:
                partial.rename(self.folder / block)
                self._forget(block)
                self._sizes[block] = size
                self.used += size
            sync(self.folder)
            (self.folder / (block + _DAMAGED)).unlink(missing_ok=True)
        finally:
            with self._lock:
                self._promised -= size
            partial.unlink(missing_ok=True)

    def check(self, block: str, pace: Callable[[int], None] = lambda size: None) -> bool:
        """Read a block through. One that is damaged is set aside, where no reader finds it."""
        path = self.folder / block
        checked = _identity(path)
        try:
            self._read_through(block, pace)
            return True
        except (CorruptBlockError, EOFError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in (errno.ENOENT, errno.EIO):
                raise
            with self._lock:
                # A good copy may have taken its place meanwhile.
                if _identity(path) in (checked, None) and self._forget(block):
                    log.warning("block %s is damaged or gone: %s", block, error)
                    self.stamp = secrets.token_hex(8)
                    with suppress(FileNotFoundError):
                        path.rename(path.with_suffix(_DAMAGED))
            return False

    def _read_through(self, block: str, pace: Callable[[int], None]) -> None:
        """An I/O error counts only if it lasts: the disk may have been away for a moment."""
        for pause in (*_PAUSES, None):
            try:
                with (self.folder / block).open("rb") as file:
                    chunks.check_header(file.readinto)
                    size = self._sizes.get(block) or self._size_on_disk(block)
                    for chunk in chunks.verified(block, size, file.readinto):
                        pace(len(chunk))
                return
            except OSError as error:
                if error.errno != errno.EIO or pause is None:
                    raise
                time.sleep(pause)

    def delete(self, blocks: Iterable[str]) -> None:
        for block in filter(BLOCK_ID.fullmatch, blocks):
            with self._lock:
                self._forget(block)
                (self.folder / block).unlink(missing_ok=True)
                (self.folder / (block + _DAMAGED)).unlink(missing_ok=True)

    def _forget(self, block: str) -> bool:
        self.used -= self._sizes.get(block, 0)
        return self._sizes.pop(block, None) is not None

    def _size_on_disk(self, block: str) -> int:
        with suppress(FileNotFoundError):
            return chunks.data_size((self.folder / block).stat().st_size)
        return 0

    def _make_folder(self) -> None:
        if not self.folder.is_dir():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for parent in self.folder.parents[:3]:
                sync(parent)


def _identity(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None


def _check_neighbours(folder: Path) -> None:
    for other in folder.parent.glob("v[0-9]*-*"):
        if int(other.name[1:].partition("-")[0]) > chunks.VERSION:
            raise ClusterError(f"{other} was written by a newer release of Shoal; upgrade this one")
        if other != folder and any(other.iterdir()):
            log.warning("%s has the blocks of another database; they are left as they are", other)
