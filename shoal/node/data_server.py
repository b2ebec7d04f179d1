"""Serves this node's blocks, shuffles and caches, to its peers and to holders of tickets.

It has a thread for each request, so that bytes go between socket and disk in the kernel, or in
calls that leave Python's lock free for the heartbeat.
"""

import errno
import hmac
import os
import socket
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal, TypeVar

from msgspec import DecodeError, msgpack

from shoal.client.blocks import chunks
from shoal.client.peers import RefusedError
from shoal.node.blocks import BLOCK_ID
from shoal.node.keeper import Keeper, NoSourceError
from shoal.node.segments import read_segments
from shoal.node.stacks import stack_of
from shoal.protocol import limits
from shoal.protocol.blocks import ticket
from shoal.protocol.files import Sighting, file_of
from shoal.runtime.fetch import SegmentsRequest
from shoal.storage.sharing import sees

T = TypeVar("T")


class DataServer(ThreadingHTTPServer):
    def __init__(
        self,
        listener: socket.socket,
        tls: ssl.SSLContext | None,
        scratch: Path,
        keeper: Keeper,
        node_token: str,
    ) -> None:
        super().__init__(listener.getsockname()[:2], _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = (
            tls.wrap_socket(listener, True, do_handshake_on_connect=False) if tls else listener
        )
        self.scratch, self.keeper, self.node_token = scratch, keeper, node_token

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, name="data", daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: DataServer
    disable_nagle_algorithm = True
    wbufsize = 256 * limits.KB
    timeout = limits.SERVER_PATIENCE

    def handle(self) -> None:
        # Readers hang up once they have enough.
        with suppress(OSError):
            super().handle()

    def finish(self) -> None:
        with suppress(OSError):
            super().finish()

    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        self._answering, self._unread = False, 0
        try:
            self._route()
        except RefusedError as error:
            self._refuse(error.status, error)
        except NoSourceError as error:
            self._refuse(424, error)
        except (DecodeError, ValueError, EOFError, chunks.CorruptBlockError) as error:
            self._refuse(400, error)
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            self._refuse(507 if full else 500, "its disk is full" if full else error)

    do_GET = do_PUT = do_POST  # noqa: N815

    def _route(self) -> None:
        path, _, start = self.path.partition("?from=")
        disk = self.server.keeper.disk
        match self.command, *path.split("/")[1:]:
            case "POST", "segments":
                self._admit()
                self._send_segments(self._body(SegmentsRequest))
            case "GET", "blocks", block:
                self._admit("read", block)
                self._send_block(block, int(start or 0))
            case "PUT", "blocks", block:
                self._admit("write", block)
                size = chunks.data_size(self._unread)
                self._patiently(lambda: disk.receive(block, size, self._fill))
            case "POST", "blocks", block:
                self._admit("write", block)
                order = self._body(tuple[int, list[str]])
                self._patiently(lambda: self.server.keeper.fetch(block, *order))
            case "POST", "checks", block:
                self._admit("read", block)
                self._patiently(lambda: b"good" if disk.check(block) else b"bad")
            case "POST", "survey":
                self._admit()
                suspects = self._body(list[str])
                self._patiently(lambda: self._survey(suspects))
            case "POST", "sightings":
                self._admit()
                self._answer(200, msgpack.encode(list(map(sees, self._body(list[Sighting])))))
            case "GET", "stacks", job, source:
                self._admit()
                if (stack := stack_of(job, source)) is None:
                    raise RefusedError(404, "it has not started yet, or has just ended")
                self._answer(200, stack.encode())
            case _:
                self._admit()
                raise RefusedError(404, "there is no such call")

    def _admit(self, right: Literal["read", "write"] | None = None, block: str = "") -> None:
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        expected = right and ticket(self.server.node_token, right, file_of(block))
        has_ticket = expected and hmac.compare_digest(token.encode(), expected.encode())
        if not (has_ticket or self.server.keeper.peers.knows(token)):
            raise RefusedError(401, "only the cluster's own may ask")
        self._unread = int(self.headers.get("Content-Length", 0))
        if right and not BLOCK_ID.fullmatch(block):
            raise RefusedError(404, "that is not a block's name")

    def _fill(self, buffer: memoryview) -> int:
        count = self.rfile.readinto(buffer[: self._unread])
        self._unread -= count
        return count

    def _body(self, kind: type[T]) -> T:
        data, self._unread = self.rfile.read(min(self._unread, limits.REQUEST)), 0
        return msgpack.decode(data, type=kind)

    def _survey(self, suspects: list[str]) -> bytes:
        disk = self.server.keeper.disk
        for block in filter(BLOCK_ID.fullmatch, suspects):
            disk.check(block)
        return msgpack.encode(disk.survey())

    def _patiently(self, work: Callable[[], bytes | None]) -> None:
        """Interim answers tell the caller that a slow disk is not a dead node."""
        with ThreadPoolExecutor(1) as thread:
            result = thread.submit(work)
            while wait([result], limits.TRANSFER_STALL / 4).not_done:
                self.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        self._answer(200, result.result() or b"")

    def _begin(self, status: int, length: int | None = None) -> None:
        self._answering = True
        self.send_response_only(status)
        if length is not None:
            self.send_header("Content-Length", str(length))
        self.end_headers()

    def _answer(self, status: int, body: bytes) -> None:
        self._begin(status, len(body))
        self.wfile.write(body)

    def _refuse(self, status: int, why: object) -> None:
        if not self._answering:
            # A sender hears nothing until it has sent all.
            waste = memoryview(bytearray(chunks.CHUNK))
            while self._unread > 0 and self._fill(waste):
                pass
            self._answer(status, str(why).encode())

    def _send_segments(self, wanted: SegmentsRequest) -> None:
        self._begin(200)
        self.wfile.writelines(read_segments(self.server.scratch, wanted))

    def _send_block(self, block: str, start: int) -> None:
        try:
            file = (self.server.keeper.disk.folder / block).open("rb")
        except FileNotFoundError:
            raise RefusedError(404, "it does not have the block") from None
        with file:
            self._begin(200, max(0, os.fstat(file.fileno()).st_size - start))
            self.wfile.flush()
            file.seek(start)
            self.connection.sendfile(file, start)
