"""Bodies between asyncio and the block client's threads, in constant memory."""

from collections.abc import AsyncIterator, Callable, Generator, Iterator
from typing import TypeVar

import anyio
from starlette.requests import Request

from shoal.protocol.limits import MB

T = TypeVar("T")

# Transfers last long, so they must not use up the threads that other calls need.
_transfers = anyio.CapacityLimiter(256)


async def in_thread(function: Callable[[], T]) -> T:
    return await anyio.to_thread.run_sync(function, limiter=_transfers)


def received(request: Request) -> Iterator[bytes]:
    """The request's body, for a function that runs `in_thread`."""
    stream = request.stream()

    async def more() -> bytes:
        data = bytearray()
        while len(data) < MB and (chunk := await anext(stream, b"")):
            data += chunk
        return bytes(data)

    return iter(lambda: anyio.from_thread.run(more), b"")


async def sent(pieces: Generator[bytes | memoryview, None, None]) -> AsyncIterator[bytes]:
    """A response's body from pieces that block. Each trip between threads carries many."""

    def more() -> bytes:
        data = bytearray()
        while len(data) < MB and (piece := next(pieces, None)) is not None:
            data += piece
        return bytes(data)

    try:
        while data := await in_thread(more):
            yield data
    finally:
        with anyio.CancelScope(shield=True):
            await in_thread(pieces.close)
