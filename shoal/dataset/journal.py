"""What earlier drivers did, so that a restarted or resumed one does not do it again."""

from collections.abc import Container
from typing import Any

from shoal.dataset.stages import Stage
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

    def overwritten_listing(self, key: str, position: int) -> bytes | None:
        """A resumed job lists its inputs anew, but not those that it went on to overwrite itself.

        Otherwise it would take its own output for a changed input, and transform it again.
        """
        memo = self.history.inherited_memos.get(key)
        listing = pickling.loads(memo) if memo else None
        targets = [entry.writes for entry in self._entries[position:] if entry.writes]
        for file in listing if isinstance(listing, list) else ():
            if isinstance(file, InputFile) and any(
                f"{file.path}/".startswith(f"{target}/") for target in targets
            ):
                return memo
        return None

    def cut(self, position: int) -> list[JournalEntry]:
        """The program has gone another way: give up the entries from here on."""
        abandoned = self._entries[position:]
        del self._entries[position:]
        return abandoned
