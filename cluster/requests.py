"""Leave requests for the coordinator."""

from contextlib import suppress

import msgspec
from django.db import transaction
from redis import RedisError

from cluster import models, redis
from shoal.protocol.messages import EVENTS_KEPT, EVENTS_STREAM, Wake
from shoal.protocol.requests import Request


def submit(*requests: Request) -> None:
    """Store them, in the caller's transaction if it has one, and then wake the coordinator."""
    rows = [models.Request(body=msgspec.msgpack.encode(request)) for request in requests]
    models.Request.objects.bulk_create(rows)
    transaction.on_commit(_wake)


def _wake() -> None:
    # The coordinator also looks now and then, so a lost wake-up costs only time.
    with suppress(RedisError):
        redis.client().xadd(
            EVENTS_STREAM, {"m": msgspec.msgpack.encode(Wake())}, maxlen=EVENTS_KEPT
        )
