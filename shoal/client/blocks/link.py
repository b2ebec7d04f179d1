"""How one process reaches the store: names through web, and blocks on the nodes."""

import http.client
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import msgpack

from shoal.client import peers
from shoal.client.http import Connection
from shoal.protocol import limits
from shoal.protocol.files import FileCall, Peer


@dataclass(frozen=True)
class Here:
    """The node that this process runs on."""

    name: str
    blocks: Path


class Link:
    """`send` carries a call to the catalogue. `web` relays blocks for a process that is outside."""

    def __init__(self, send: Callable[[FileCall], bytes], web: str | None = None) -> None:
        self._send, self._web = send, web
        self.here: Here | None = None
        self.bytes_local = self.bytes_remote = 0
        self._counting = threading.Lock()

    @classmethod
    def through(cls, connection: Connection) -> "Link":
        return cls(lambda call: connection.post("/files", call), connection.url)

    def call(self, call: FileCall, answer: Any = None) -> Any:
        return msgpack.decode(self._send(call), type=answer)

    def count(self, size: int, *, local: bool) -> None:
        with self._counting:
            self.bytes_local += size * local
            self.bytes_remote += size * (not local)

    @contextmanager
    def ask(
        self,
        peer: Peer,
        method: str,
        path: str,
        body: bytes | Iterable[bytes | memoryview] = b"",
        length: int | None = None,
    ) -> Iterator[http.client.HTTPResponse]:
        request = peer.ticket, method, path, body, length
        web = None if self.here else self._web
        with ExitStack() as stack:
            answer = None
            if web is None or (peers.is_loopback(web) and peers.is_loopback(peer.address)):
                try:
                    answer = stack.enter_context(peers.ask(peer.address, *request))
                except ConnectionRefusedError:
                    # Web may be at the far end of a tunnel.
                    if web is None:
                        raise
            relay = f"{web}/internal/relay/{peer.name}"
            yield answer or stack.enter_context(peers.ask(relay, *request, limits.SERVER_PATIENCE))
