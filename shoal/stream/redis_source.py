"""The entries of a Redis stream. The offset is Shoal's own, so Redis keeps nothing for it."""

import time
from itertools import chain
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from shoal.dataset import Dataset, reading
from shoal.dataset.session import Session
from shoal.errors import InputError, UsageError
from shoal.protocol import limits
from shoal.runtime import frames
from shoal.runtime.batches import batched
from shoal.runtime.endings import store_frames
from shoal.runtime.sources import Stored, share_of
from shoal.stream.nodes import Saved, Source, Tick
from shoal.stream.parts import Parts

_RECORDS_PER_TASK = 5000
_FIRST_READ = 64
_START = "0-0"


class RedisSource(Source):
    kind = "read_stream"

    def __init__(
        self, url: str, key: str, max_records: int, id_field: str | None, skip_trimmed: bool
    ) -> None:
        super().__init__()
        if max_records < 1:
            raise UsageError(f"max_records must be at least 1, not {max_records}")
        try:
            self._redis = redis.Redis.from_url(
                url,
                decode_responses=True,
                encoding_errors="surrogateescape",
                socket_timeout=10,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError as error:
            raise UsageError(f"cannot use this Redis URL: {error}") from None
        self.key, self.shape = key, f"the Redis stream {key}"
        self._most, self._id_field, self._skip_trimmed = max_records, id_field, skip_trimmed

    def start(self, session: Session, parts: Parts, saved: Saved) -> None:
        self._after: str = saved.values.get("after", _START)
        # How many entries the stream had ever been given, up to that one.
        self._position: int = saved.values.get("position", 0)
        self._entries: list[Any] = []
        self._count = min(self._most, _FIRST_READ)
        # A wrong address is reported at once. One that has worked may be restarting.
        self._patience = 0.0 if self._after == _START else limits.SERVER_PATIENCE

    def poll(self, seconds: float) -> bool:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                self._read(seconds)
                self._patience = limits.SERVER_PATIENCE
                return bool(self._entries)
            except redis.RedisError as error:
                away = isinstance(error, redis.ConnectionError | redis.TimeoutError)
                if not away or time.monotonic() >= deadline:
                    raise InputError(f"cannot read {self.shape}: {error}") from None
                time.sleep(0.2)

    def _read(self, seconds: float) -> None:
        if seconds:
            self._redis.xread({self.key: self._after}, 1, round(seconds * 1000))
        both = self._redis.pipeline()
        both.xrange(self.key, f"({self._after}", count=self._count)
        both.xinfo_stream(self.key)
        entries, info = both.execute(raise_on_error=False)
        if isinstance(entries, Exception):
            raise entries
        self._entries, self.lag = entries, 0
        if isinstance(info, Exception):
            return
        if _order(info["last-generated-id"]) < _order(self._after) and info["length"]:
            raise InputError(
                f"{self.shape} now ends before entry {self._after}, which has been read: it was "
                "replaced, or lost entries. Delete the stream's saved state to read it afresh"
            )
        added = info.get("entries-added", info["length"])
        removed = added - info["length"]
        if not info["length"] or (entries and entries[0][0] == info["first-entry"][0]):
            # Nothing that was read is left, so all that has been removed came before these.
            if removed > self._position and self._after != _START and not self._skip_trimmed:
                raise InputError(
                    f"{removed - self._position:,} entries of {self.shape} were trimmed before "
                    "they were read; pass skip_trimmed=True to go on without them"
                )
            self._position = removed
        if len(entries) < self._count:
            self._position = added - len(entries)
        self.lag = max(0, added - self._position - len(entries))

    def compute(self, tick: Tick, *inputs: Dataset[Any] | None) -> Dataset[Any] | None:
        entries, self._entries = self._entries, []
        if not entries:
            return None
        records = [fields for _, fields in entries]
        if self._id_field:
            for entry, fields in entries:
                fields[self._id_field] = entry
        self._after, self._position = entries[-1][0], self._position + len(entries)
        tick.keep(self, Saved(values={"after": self._after, "position": self._position}))
        tick.records += len(records)
        session = tick.session
        count = min(session.parallelism, -(-len(records) // _RECORDS_PER_TASK))
        shares = (batched(records[share_of(len(records), count, n)]) for n in range(count))
        payloads = [
            store_frames(session.client, map(frames.encode, s), freeable=True) for s in shares
        ]
        stored = Stored("read_stream", payloads, "")
        session.holdings.tie(stored, chain(*payloads))
        # Large entries make for fewer in a batch.
        self._count = max(1, min(self._most, limits.STREAM_BATCH * len(records) // stored.size))
        return reading.from_operator(session, stored)

    def close(self) -> None:
        self._redis.close()


def _order(entry: str) -> tuple[int, ...]:
    return tuple(map(int, entry.split("-")))
