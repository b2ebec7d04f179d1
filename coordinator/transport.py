"""The coordinator's side of Redis and Celery."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from django.conf import settings
from kombu.exceptions import KombuError
from redis import RedisError

from cluster import changes, redis
from coordinator.updates import Updates
from shoal.node.celery_app import make_app
from shoal.protocol.messages import CELERY_TASK, EVENTS_STREAM, Delivery, Message, Probe, queue_name
from shoal.protocol.records import ENDINGS, Rows

log = logging.getLogger(__name__)

_BATCH = 1000
_START = b"0"
_PROBE = msgspec.msgpack.encode(Probe())
_messages: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Message)


class RedisTransport:
    def __init__(self) -> None:
        self._celery = make_app(settings.REDIS_URL)
        self._producer: Any = None
        self._cursor = _START
        self._connected, self._probing = True, False
        self._updates = Updates()
        self._updates.start()

    @contextmanager
    def _lossy(self) -> Iterator[None]:
        try:
            yield
            self._connected = True
        except (RedisError, KombuError, OSError) as error:
            if self._connected:
                log.warning("cannot reach Redis: %s", error)
            # A Redis that comes back may have begun its stream anew.
            self._connected, self._producer, self._cursor = False, None, _START

    def rewind(self) -> None:
        self._cursor = _START

    def receive(self, seconds: float) -> list[Message]:
        probing, self._probing = self._probing, False
        with self._lossy():
            block = max(1, round(seconds * 1000)) if seconds else None
            calls = redis.client().pipeline(transaction=False)
            if probing:
                # Everything before the cursor has been saved.
                calls.xadd(EVENTS_STREAM, {"m": _PROBE}, minid=self._cursor, approximate=False)
            calls.xread({EVENTS_STREAM: self._cursor}, _BATCH, block)
            found = calls.execute()[-1]
            entries = found[0][1] if found else []
            if entries:
                self._cursor = entries[-1][0]
            return [message for _, fields in entries if (message := _decode(fields))]
        time.sleep(seconds)
        return []

    def probe(self) -> None:
        """It goes out with the next read, which saves waking both sides once more."""
        self._probing = True

    def send(self, delivery: Delivery) -> None:
        if not self._connected:
            return
        with self._lossy():
            if self._producer is None:
                self._producer = self._celery.amqp.Producer(self._celery.connection_for_write())
            # The default exchange needs no declaration, which a Redis restart would forget.
            self._producer.publish(
                ((msgspec.msgpack.encode(delivery),), {}, {}),
                routing_key=queue_name(delivery.node, delivery.incarnation),
                serializer=self._celery.conf.task_serializer,
                headers={"task": CELERY_TASK, "id": f"epoch-{delivery.epoch}", "lang": "py"},
            )

    def announce(self, rows: Rows) -> None:
        _log(rows)
        topics = {action.job for action in rows.actions if action.state in ENDINGS}
        topics |= {job.id for job in rows.jobs if job.state in ENDINGS}
        topics |= {node.name for node in rows.nodes}
        for topic in topics if self._connected else ():
            with self._lossy():
                redis.client().publish(changes.CHANNEL, topic)
        for node in rows.nodes if self._connected else ():
            # No one will ever read the queue of the incarnation before.
            queue = queue_name(node.name, node.incarnation - 1)
            with self._lossy():
                redis.client().delete(queue, f"_kombu.binding.{queue}")
        self._updates.add(rows)

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)


def _log(rows: Rows) -> None:
    for note in rows.notes:
        log.info("%s", note.text, extra={"kind": note.kind, "job": note.job, "node": note.node})
    for job in rows.jobs:
        if job.state in ENDINGS:
            log.info(
                "job %s %s", job.id, job.state, extra={"kind": f"job_{job.state}", "job": job.id}
            )


def _decode(fields: dict[bytes, bytes]) -> Message | None:
    try:
        return _messages.decode(fields.get(b"m", b""))
    except msgspec.DecodeError as error:
        log.error("ignoring a message that cannot be read: %s", error)
        return None
