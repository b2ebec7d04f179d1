"""Serves this node's shuffle and cache files to its peers."""

import hmac
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from shoal.node import stacks
from shoal.protocol.limits import MB
from shoal.runtime import output_files
from shoal.runtime.fetch import LENGTH, SegmentsRequest
from shoal.runtime.frames import CorruptFrameError


def start(listener: socket.socket, scratch: Path, peer_token: str) -> None:
    async def segments(request: Request) -> Response:
        try:
            wanted = msgspec.msgpack.decode(await request.body(), type=SegmentsRequest)
        except msgspec.DecodeError as error:
            return Response(str(error), 400)
        return StreamingResponse(_in_large_chunks(_read_segments(scratch, wanted)))

    app = _for_peers(
        Starlette(routes=[Route("/segments", segments, methods=["POST"]), stacks.route]), peer_token
    )
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
    server = uvicorn.Server(config)
    threading.Thread(target=server.run, args=([listener],), name="data", daemon=True).start()


def _for_peers(app: ASGIApp, peer_token: str) -> ASGIApp:
    expected = f"Bearer {peer_token}".encode()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        known = hmac.compare_digest(dict(scope["headers"]).get(b"authorization", b""), expected)
        await (app if known else Response("only the cluster's nodes", 401))(scope, receive, send)

    return guarded


def _read_segments(scratch: Path, wanted: SegmentsRequest) -> Iterator[bytes]:
    for attempt in wanted.attempts:
        try:
            file = output_files.path_of(scratch, attempt).open("rb", buffering=0)
        except (OSError, ValueError):
            yield LENGTH.pack(-1)
            return
        with file:
            try:
                extents = output_files.extents_of(file.fileno(), wanted.segment)
            except CorruptFrameError:
                yield LENGTH.pack(-1)
                return
            yield LENGTH.pack(sum(length for _, length in extents))
            for offset, length in extents:
                for start in range(offset, offset + length, MB):
                    yield os.pread(file.fileno(), min(MB, offset + length - start), start)


def _in_large_chunks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Each chunk costs a trip between threads."""
    pending, size = [], 0
    for chunk in chunks:
        pending.append(chunk)
        size += len(chunk)
        if size >= MB:
            yield b"".join(pending)
            pending, size = [], 0
    yield b"".join(pending)
