"""Nodes' recent use of CPU, memory and disk."""

from contextlib import suppress
from typing import Any

import msgspec
from redis import RedisError

from cluster import redis
from shoal.protocol import limits
from shoal.protocol.usage import Usage, usage_stream


def recent(names: list[str], count: int = limits.USAGE_KEPT) -> dict[str, list[dict[str, Any]]]:
    """Each node's latest samples, the oldest first; none while Redis is away."""
    found: list[Any] = [[] for _ in names]
    with suppress(RedisError), redis.client().pipeline(transaction=False) as pipeline:
        for name in names:
            pipeline.xrevrange(usage_stream(name), count=count)
        found = pipeline.execute()
    return {
        name: [_sample(*entry) for entry in reversed(entries)]
        for name, entries in zip(names, found, strict=True)
    }


def _sample(entry_id: bytes, fields: dict[bytes, bytes]) -> dict[str, Any]:
    usage = msgspec.msgpack.decode(fields[b"m"], type=Usage)
    return msgspec.structs.asdict(usage) | {"at": int(entry_id.partition(b"-")[0]) / 1000}
