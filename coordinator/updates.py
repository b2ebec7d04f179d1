"""Tell open pages what has been saved: coalesced, numbered, and off the loop's own thread."""

import asyncio
import secrets
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
from channels.layers import get_channel_layer
from redis import RedisError

from jobs import progress
from jobs.progress import Row
from shoal.protocol import limits
from shoal.protocol.records import ENDINGS, Rows

CLUSTER_GROUP = "cluster"


def job_group(job: str) -> str:
    return f"job.{job}"


@dataclass
class _Update:
    job: Row | None = None
    actions: dict[int, Row] = field(default_factory=dict)
    stages: dict[int, Row] = field(default_factory=dict)
    attempts: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    events: list[Row] = field(default_factory=list)
    # For the cluster's pages: the new state of each job and node that has changed.
    jobs: dict[str, str] = field(default_factory=dict)
    nodes: dict[str, str] = field(default_factory=dict)


class Updates:
    """A page that misses a number, or sees another `stream`, loads the snapshot again."""

    def __init__(self) -> None:
        self._stream = secrets.token_hex(4)
        self._pending: defaultdict[str, _Update] = defaultdict(_Update)
        self._states: dict[str, str] = {}
        # The last number of each group that goes on: the cluster's, and those of unended jobs.
        self._numbers = {CLUSTER_GROUP: 0}
        self._lock = threading.Lock()
        self._changed = threading.Event()

    def start(self) -> None:
        threading.Thread(
            target=lambda: asyncio.run(self._publish()), name="updates", daemon=True
        ).start()

    def add(self, rows: Rows) -> None:
        """Copies the records, because the scheduler goes on changing them."""
        with self._lock:
            pending = self._pending
            for job in rows.jobs:
                pending[job_group(job.id)].job = progress.job_row(job)
                if self._states.pop(job.id, None) != job.state:
                    pending[CLUSTER_GROUP].jobs[job.id] = job.state
                if job.state not in ENDINGS:
                    self._states[job.id] = job.state
            for action in rows.actions:
                pending[job_group(action.job)].actions[action.number] = progress.action_row(action)
            for stage in rows.new_stages + rows.stages:
                pending[job_group(stage.job)].stages[stage.number] = progress.stage_row(stage)
            for attempt in rows.attempts:
                pending[job_group(attempt.job)].attempts[attempt.id] = progress.attempt_row(attempt)
            for note in rows.notes:
                group = job_group(note.job) if note.job else CLUSTER_GROUP
                pending[group].events.append(progress.event_row(note))
            for node in rows.nodes:
                pending[CLUSTER_GROUP].nodes[node.name] = node.state
        self._changed.set()

    def take(self, *, beacon: bool) -> dict[str, str]:
        """Each group's message. With `beacon`, quiet groups get one too, which shows up a loss."""
        with self._lock:
            pending, self._pending = self._pending, defaultdict(_Update)
        messages = {}
        for group in {*pending, *(self._numbers if beacon else ())}:
            update = pending[group]
            number = self._numbers[group] = self._numbers.get(group, 0) + 1
            if update.job and update.job["state"] in ENDINGS:
                del self._numbers[group]
            message: Row = {"type": "update", "stream": self._stream, "number": number}
            message |= {name: value for name, value in vars(update).items() if value}
            for name in message.keys() & {"actions", "stages", "attempts"}:
                message[name] = list(message[name].values())
            messages[group] = msgspec.json.encode(message).decode()
        return messages

    async def _publish(self) -> None:
        layer, beacon_at = get_channel_layer(), 0.0
        while True:
            # Nothing else runs on this event loop, so it may block.
            self._changed.wait(limits.BEACON_EVERY)
            time.sleep(limits.UPDATE_EVERY)
            self._changed.clear()
            if beacon := time.monotonic() >= beacon_at:
                beacon_at = time.monotonic() + limits.BEACON_EVERY
            with suppress(RedisError, OSError):
                async with asyncio.timeout(limits.BEACON_EVERY):
                    for group, text in self.take(beacon=beacon).items():
                        await layer.group_send(group, {"type": "update", "text": text})
