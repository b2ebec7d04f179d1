"""Stored checkpoints, broadcasts and programs are freed once the driver cannot reach them."""

import weakref
from collections import deque
from collections.abc import Iterable
from typing import Any

from shoal.client.job import JobClient
from shoal.protocol.plans import Payload


def freeable_keys(payloads: Iterable[Payload]) -> list[str]:
    return [payload.key for payload in payloads if payload.tag]


class Holdings:
    def __init__(self, client: JobClient) -> None:
        self._client = client
        self._dropped: deque[str] = deque()

    def tie(self, owner: object, payloads: Iterable[Payload]) -> "weakref.finalize[Any, Any]":
        """Keep these freeable payloads only for as long as `owner` lives."""
        release = weakref.finalize(owner, self._dropped.extend, freeable_keys(payloads))
        release.atexit = False
        return release

    def free_dropped(self) -> None:
        """Call only after an action is submitted: a restarted driver then gets at least as far."""
        if keys := [self._dropped.popleft() for _ in range(len(self._dropped))]:
            self._client.free(keys)
