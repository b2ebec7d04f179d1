"""`sc.stream(name)`: look at a stream, or steer it, from any job."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from shoal.dataset import Dataset, reading
from shoal.dataset.session import Session
from shoal.protocol.plans import Payload
from shoal.protocol.streams import Orders, Progress, Steer
from shoal.runtime import frames
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch
from shoal.runtime.operator import Operator
from shoal.runtime.sources import share_of
from shoal.stream.parts import Parts


class _Late(Operator):
    def __init__(self, parts: Parts, listed: list[Payload], partitions: int) -> None:
        super().__init__("late", (), partitions, size=sum(part.size for part in listed))
        self.parts, self.listed = parts, listed

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        for part in self.listed[share_of(len(self.listed), self.partitions, partition)]:
            labelled = frames.decode_all(self.parts.load(attempt.client, part))
            yield from attempt.counting(islice(labelled, 1, None))


class StreamControl:
    def __init__(self, session: Session, name: str) -> None:
        self._session, self.name = session, name

    def progress(self) -> Progress:
        """As of the last batch that was committed."""
        return self._session.client.call("/streams/orders", self.name, Orders).progress

    def late(self) -> Dataset[tuple[Any, Any]]:
        """The pairs that came after a window of theirs had closed."""
        session = self._session
        found = session.recorded(
            f"late {self.name}",
            lambda: session.client.call("/streams/late", self.name, list[tuple[str, int]]),
        )
        count = max(1, min(len(found), session.parallelism))
        late = _Late(Parts(self.name), [Payload(*part) for part in found], count)
        return reading.from_operator(session, late)

    def clear_late(self) -> None:
        """Delete the late records. They stay counted."""
        self._steer(Steer(self.name, "clear_late"))

    def refresh(self) -> None:
        """Have the stream read its tables again."""
        self._steer(Steer(self.name, "refresh"))

    def stop(self) -> None:
        """Have the stream end after its current batch."""
        self._steer(Steer(self.name, "stop"))

    def delete(self) -> None:
        """Forget a stopped stream's offsets, state and late records. Its output stays."""
        self._steer(Steer(self.name, "delete"))

    def _steer(self, call: Steer) -> None:
        """A restarted driver does not give the order again."""
        client = self._session.client
        self._session.recorded(repr(call), lambda: client.call("/streams/steer", call, type(None)))
