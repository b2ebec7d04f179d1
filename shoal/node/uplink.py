"""Reports and heartbeats to the coordinator. What Redis loses, a later heartbeat repairs."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from shoal.local import liveness
from shoal.protocol import limits
from shoal.protocol.messages import EVENTS_KEPT, EVENTS_STREAM, Heartbeat, Message, Outcome, Report

log = logging.getLogger(__name__)

# While more attempts are queued, their reports wait this long to share a message.
_GATHER = 0.01


class Uplink:
    def __init__(self, redis_url: str, node: str, incarnation: int) -> None:
        self._redis = redis.Redis.from_url(
            redis_url, socket_timeout=2, socket_connect_timeout=2, retry=Retry(NoBackoff(), 1)
        )
        self._sender = node, incarnation
        self._outcomes: deque[tuple[Outcome, float]] = deque()
        self._pending = threading.Event()
        self._urgent = threading.Event()
        self._connected = True

    def start(self, heartbeat: Callable[[], Heartbeat]) -> None:
        threading.Thread(
            target=self._beat, args=(heartbeat,), name="heartbeat", daemon=True
        ).start()
        threading.Thread(target=self._send_reports, name="reports", daemon=True).start()

    def report(self, outcome: Outcome, ended: float, *, urgent: bool = True) -> None:
        self._outcomes.append((outcome, ended))
        if urgent:
            self._urgent.set()
        self._pending.set()

    def _beat(self, heartbeat: Callable[[], Heartbeat]) -> None:
        while True:
            self.send(heartbeat())
            if self._connected:
                liveness.show()
            time.sleep(limits.HEARTBEAT_EVERY)

    def _send_reports(self) -> None:
        while self._pending.wait():
            self._urgent.wait(_GATHER)
            self._pending.clear()
            self._urgent.clear()
            taken = [self._outcomes.popleft() for _ in range(len(self._outcomes))]
            for outcome, ended in taken:
                outcome.age = time.monotonic() - ended
            if taken:
                self.send(Report(*self._sender, [outcome for outcome, _ in taken]))

    def send(self, message: Message) -> None:
        try:
            fields = {"m": msgspec.msgpack.encode(message)}
            self._redis.xadd(EVENTS_STREAM, fields, maxlen=EVENTS_KEPT)  # type: ignore[arg-type]
            self._connected = True
        except redis.RedisError as error:
            if self._connected:
                log.warning("cannot reach Redis: %s", error)
            self._connected = False
