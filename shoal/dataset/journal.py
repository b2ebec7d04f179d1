"""What earlier drivers did, so that a restarted or resumed one does not do it again."""

from collections.abc import Callable, Container
from typing import Any

from shoal.dataset.stages import Stage
from shoal.formats.parts import FileSink
from shoal.protocol.calls import History, JournalEntry
from shoal.runtime import pickling
from shoal.runtime.digest import Digester
from shoal.runtime.endings import Writing
from shoal.runtime.shared import Broadcast
from shoal.runtime.sources import Stored
from shoal.storage.paths import InputFile


class Journal:
    """Actions are answered from it in order, up to the first that differs."""

    def __init__(self, history: History, own_modules: Container[str]) -> None:
        self.history = history
        self._entries = list(history.journal)
        self._own_modules = own_modules

    def __len__(self) -> int:
        return len(self._entries)

    def fingerprint(self, value: Any) -> str:
        return Digester(self._own_modules, self._stand_in).of(value)

    def _stand_in(self, value: Any) -> str | None:
        if isinstance(value, Stage | Broadcast | Stored):
            return value.fingerprint
        if isinstance(value, Writing):
            return self.fingerprint(value.sink)
        return None

    def match(self, position: int, fingerprint: str) -> JournalEntry | None:
        for entry in self._entries[position : position + 1]:
            if entry.fingerprint == fingerprint and entry.state != "cancelled":
                return entry
        return None

    def overwritten_listing(
        self, key: str, position: int, mask: Callable[[str], str]
    ) -> bytes | None:
        """A resumed job lists its inputs anew, but not those that it went on to overwrite itself.

        Otherwise it would take its own output for a changed input, and transform it again.
        """
        memo = self.history.inherited_memos.get(key)
        return memo if memo and _lists_files_in(memo, self.writes_from(position), mask) else None

    def writes_from(self, position: int) -> list[str]:
        return [entry.writes for entry in self._entries[position:] if entry.writes]

    def forget_listings(self, target: str) -> None:
        """The output is about to be written again, so its files will have new versions."""
        memos = self.history.memos
        for key in [key for key, memo in memos.items() if _lists_files_in(memo, [target])]:
            del memos[key]

    def cut(self, position: int) -> list[JournalEntry]:
        """The program has gone another way: give up the entries from here on."""
        abandoned = self._entries[position:]
        del self._entries[position:]
        return abandoned


def _lists_files_in(memo: bytes, targets: list[str], shown: Callable[[str], str] = str) -> bool:
    listing = pickling.loads(memo)
    return isinstance(listing, list) and any(
        f"{shown(file.path)}/".startswith(f"{target}/")
        for file in listing
        if isinstance(file, InputFile)
        for target in targets
    )


def is_gone(writing: Writing) -> bool:
    """Whether an output that was committed has been removed since, perhaps by the program."""
    return isinstance(writing.sink, FileSink) and not writing.sink.folder.has_files()
