"""Wait in web for the coordinator to act, without polling."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import redis.asyncio
from django.conf import settings

from cluster.redis import client as redis_client

T = TypeVar("T")

# The coordinator publishes a topic here: a job's id when it or one of its actions has ended,
# or a node's name when it has changed.
CHANNEL = "shoal:changes"
# Redis may lose the news, so waiters also look for themselves this often.
_LOOK_EVERY = 1.0

_waiters: dict[str, set[asyncio.Event]] = {}
_listener: asyncio.Task[None] | None = None


def announce(topic: str) -> None:
    """Wake those who wait for something that web itself has changed, such as a lock."""
    with suppress(redis.RedisError):
        redis_client().publish(CHANNEL, topic)


async def until(topic: str, look: Callable[[], Awaitable[T | None]], seconds: float) -> T | None:
    """What `look` finds, as soon as it finds anything; None after `seconds`."""
    global _listener
    if _listener is None or _listener.done():
        _listener = asyncio.create_task(_listen())
    deadline = time.monotonic() + seconds
    changed = asyncio.Event()
    _waiters.setdefault(topic, set()).add(changed)
    try:
        while (found := await look()) is None and (left := deadline - time.monotonic()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), min(left, _LOOK_EVERY))
            changed.clear()
        return found
    finally:
        _waiters[topic].discard(changed)
        if not _waiters[topic]:
            del _waiters[topic]


async def _listen() -> None:
    while True:
        with suppress(redis.RedisError, OSError):
            client = redis.asyncio.Redis.from_url(settings.REDIS_URL, socket_timeout=None)
            async with client, client.pubsub() as subscription:
                await subscription.subscribe(CHANNEL)
                async for message in subscription.listen():
                    # Anything may have happened before the subscription began.
                    news = message["type"] == "message"
                    for topic in [message["data"].decode()] if news else _waiters:
                        for changed in _waiters.get(topic, ()):
                            changed.set()
        await asyncio.sleep(0.5)
