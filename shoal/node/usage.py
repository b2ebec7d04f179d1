"""Measure what this node and its runners use, for the cluster page."""

import shutil
import threading
import time
from contextlib import suppress

import msgspec
import psutil
import redis

from shoal.protocol import limits
from shoal.protocol.usage import Usage, usage_stream


def start(redis_url: str, node: str, folder: str) -> None:
    client = redis.Redis.from_url(redis_url, socket_timeout=2, socket_connect_timeout=2)
    threading.Thread(target=_report, args=(client, node, folder), name="usage", daemon=True).start()


def _report(client: redis.Redis, node: str, folder: str) -> None:
    before, then = _totals()[0], time.monotonic()
    time.sleep(1)
    while True:
        (seconds, memory), now = _totals(), time.monotonic()
        with suppress(redis.RedisError, OSError):
            disk = shutil.disk_usage(folder)
            cpu = max(0, seconds - before) / (now - then)
            sample = msgspec.msgpack.encode(Usage(cpu, memory, disk.used, disk.used + disk.free))
            client.xadd(usage_stream(node), {"m": sample}, maxlen=limits.USAGE_KEPT)
        before, then = seconds, now
        time.sleep(limits.USAGE_EVERY)


def _totals() -> tuple[float, int]:
    """CPU seconds, with those of runners that have ended; and resident bytes."""
    seconds, memory, node = 0.0, 0, psutil.Process()
    for process in (node, *node.children(recursive=True)):
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
            resident = process.memory_info()
            memory += resident.rss - getattr(resident, "shared", 0)
    return seconds, memory
