"""Which peers may use this node's data server, and where the other nodes are."""

import math
import threading
import time
from contextlib import suppress

from msgspec import msgpack

from shoal.client.http import Connection
from shoal.errors import Error
from shoal.protocol import limits
from shoal.protocol.blocks import Roster, token_digest


class Peers:
    """While web is away, the last roster stands."""

    def __init__(self, url: str, token: str) -> None:
        self._web = Connection(url, token, patience=0)
        self._web.http.timeout = limits.TRANSFER_STALL / 2
        self._roster, self._asked = Roster(set(), {}), -math.inf
        self._asking = threading.Lock()

    def refresh(self) -> None:
        """Callers that wait together share one answer."""
        wanted = time.monotonic()
        with self._asking, suppress(Error):
            if self._asked < wanted:
                self._asked = time.monotonic()
                self._roster = msgpack.decode(self._web.get("/nodes/roster"), type=Roster)

    def knows(self, token: str) -> bool:
        if token and token_digest(token) not in self._roster.digests:
            self.refresh()
        return token_digest(token) in self._roster.digests

    def address(self, name: str) -> str | None:
        return self._roster.addresses.get(name)
