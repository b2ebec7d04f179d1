"""The bodies of the calls about streams."""

from typing import Literal

from msgspec import Struct

from shoal.protocol.plans import digest_of

# The counter through which tasks say how many records a batch's files held.
RECORDS_READ = "shoal:records"


def lock_of(stream: str) -> str:
    """Whoever runs a stream holds this lock, and its token fences what is saved."""
    shown = "".join(filter(str.isprintable, stream))[-100:]
    return f"stream {shown} {digest_of(stream.encode())[:12]}"


class Progress(Struct, frozen=True):
    """How far a stream has come, over all the jobs that have run it."""

    batches: int = 0
    records: int = 0
    late: int = 0
    # Of the last batch: records a second, and the entries or files that were left waiting.
    rate: float = 0.0
    lag: int = 0
    # In seconds of event time. Windows that end by then have closed.
    watermark: float | None = None


class OpenStream(Struct):
    name: str
    token: int
    incarnation: int
    # The last action of the job's earlier drivers.
    inherited_actions: int
    # One of those began this run, so an order to stop it still stands.
    resumed: bool


class Save(Struct):
    """A resume point. `parts` are all that it refers to; `late` are new, and are kept for good."""

    name: str
    token: int
    point: bytes
    progress: Progress
    parts: list[str]
    late: list[str]
    # The round's actions, whose counts now stand, and their place in the program.
    actions: list[int]
    position: int
    seconds: float


class Orders(Struct):
    """What users have asked of a running stream, and its progress as web has completed it."""

    progress: Progress
    stop: bool
    refreshes: int


class Steer(Struct):
    name: str
    order: Literal["stop", "refresh", "clear_late", "delete"]


class PartOf(Struct, array_like=True):
    name: str
    digest: str
    data: bytes = b""
