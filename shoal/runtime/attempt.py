"""What operators can reach while an attempt runs."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from shoal.client.job import JobClient
from shoal.errors import UsageError
from shoal.protocol.messages import Location, Metrics
from shoal.runtime import origins
from shoal.runtime.batches import Batch, Pairs
from shoal.runtime.fetch import Fetcher
from shoal.runtime.key_sample import KeySample
from shoal.runtime.memory import Memory
from shoal.runtime.origins import Origin
from shoal.runtime.scope import Scopes
from shoal.runtime.spilled import assemble


@dataclass
class Attempt:
    id: str
    partition: int
    number: int
    cpus: int
    client: JobClient
    fetcher: Fetcher
    memory: Memory
    scopes: Scopes
    # Its own output file. Temporary files go beside it.
    output: Path
    # All the outputs of the stages that it reads whole; single ones of the others.
    inputs: dict[int, list[Location]]
    parts: dict[int, dict[int, Location]]
    metrics: Metrics = field(default_factory=Metrics)
    shuffled_keys: KeySample = field(default_factory=KeySample)
    # Broadcast values, unpickled once for this attempt so that no other sees changes to them.
    broadcasts: dict[str, Any] = field(default_factory=dict)

    def read(self, sources: list[Location], segment: int) -> Iterator[Batch]:
        read = self.fetcher.read(sources, segment, self.metrics, self.memory.budget)
        return self.counting(assemble(self, read))

    def temporary_file(self) -> IO[bytes]:
        """A nameless file on the node's disk, which goes when it is closed or the runner dies."""
        self.output.parent.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryFile(dir=self.output.parent)

    def counting(self, batches: Iterator[Batch], origin: Origin | None = None) -> Iterator[Batch]:
        """The batches of a source. `origin` names a record by its index among all of them."""
        start, unnamed = 0, origins.in_task(self.partition)
        for batch in batches:
            self.metrics.records_in += len(batch)
            named = origin or (None if isinstance(batch, Pairs) else unnamed)
            named, start = origins.shifted(named, start), start + len(batch)
            yield origins.mark(batch, named)


# The attempt that this process is running. Threads that user code starts share it.
current: Attempt | None = None


def client_of_task() -> JobClient:
    if current is None:
        raise UsageError("a copy of `sc` or of a queue works only inside a task")
    return current.client
