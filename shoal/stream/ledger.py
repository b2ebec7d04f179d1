"""A dict stored as a snapshot and its later changes, so a batch pays only for what it changes."""

from collections.abc import Collection
from typing import Any

from shoal.client.job import JobClient
from shoal.protocol import limits
from shoal.protocol.plans import Payload
from shoal.runtime import pickling
from shoal.runtime.keys import with_one_nan
from shoal.stream.parts import Parts

Chain = list[Payload]

_LONGEST_CHAIN = 16
_CACHED_BYTES = 64 * limits.MB


class Ledger:
    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.table: dict[Any, Any] = {}
        self.chain: Chain = []
        self._since_snapshot: dict[Any, None] = {}

    def catch_up(self, client: JobClient, chain: Chain) -> "Ledger":
        if chain[: len(self.chain)] != self.chain:
            return Ledger(self.parts).catch_up(client, chain)
        for link in chain[len(self.chain) :]:
            changes, removed = pickling.loads(self.parts.load(client, link))
            keys, removed = with_one_nan(list(changes)), with_one_nan(removed)
            self.table.update(zip(keys, changes.values(), strict=True))
            for key in removed:
                self.table.pop(key, None)
            if self.chain:
                self._since_snapshot |= dict.fromkeys([*keys, *removed])
            self.chain = [*self.chain, link]
        return self

    def record(self, client: JobClient, keys: Collection[Any]) -> Chain:
        """Store what has happened to these keys of the table."""
        if not keys:
            return self.chain
        self._since_snapshot |= dict.fromkeys(keys)
        changed = sum(link.size for link in self.chain[1:])
        if not self.chain or changed > self.chain[0].size or 2 * len(keys) > len(self.table):
            self.chain = [self.parts.store(client, pickling.dumps((self.table, [])))]
            self._since_snapshot = {}
            return self.chain
        if len(self.chain) >= _LONGEST_CHAIN:
            self.chain, keys = self.chain[:1], self._since_snapshot
        changes = {key: self.table[key] for key in keys if key in self.table}
        data = pickling.dumps((changes, [key for key in keys if key not in changes]))
        self.chain = [*self.chain, self.parts.store(client, data)]
        return self.chain


# What this runner has loaded. A ledger is out of here while it is in use, so that an attempt
# that fails leaves no half-changed one behind.
_cached: dict[object, Ledger] = {}


def borrow(client: JobClient, parts: Parts, place: object, chain: Chain) -> Ledger:
    return (_cached.pop((parts, place), None) or Ledger(parts)).catch_up(client, chain)


def give_back(ledger: Ledger, place: object) -> None:
    _cached[ledger.parts, place] = ledger
    while sum(link.size for kept in _cached.values() for link in kept.chain) > _CACHED_BYTES:
        del _cached[next(iter(_cached))]
