"""What nodes and the coordinator send each other through Redis, where any message may be lost."""

from typing import Literal

from msgspec import Struct

from shoal.protocol.blocks import Copied, CopyBlock, DeleteBlocks, DiskReport, TakeInventory
from shoal.protocol.plans import Payload

EVENTS_STREAM = "shoal:events"
EVENTS_KEPT = 100_000
BAD_RECORDS = "bad records"
CELERY_TASK = "shoal.deliver"

FailureKind = Literal[
    "error", "input", "output", "crash", "memory", "timeout", "fetch", "returned", "cancelled"
]


def queue_name(node: str, incarnation: int) -> str:
    return f"shoal:node:{node}:{incarnation}"


def attempt_id(job: str, stage: int, partition: int, number: int) -> str:
    return f"{job}-{stage}.{partition}.{number}"


def split_attempt_id(attempt: str) -> tuple[str, int, int, int]:
    job, _, rest = attempt.rpartition("-")
    stage, partition, number = map(int, rest.split("."))
    return job, stage, partition, number


class Failure(Struct, frozen=True, omit_defaults=True):
    """Why an attempt or a job did not succeed."""

    kind: FailureKind
    message: str
    traceback: str = ""
    record: str = ""
    origin: str = ""
    attempt: str = ""
    # For a failed fetch: the attempt whose output could not be read, and whether its node answered.
    source: str = ""
    source_node: str = ""
    unreachable: bool = False
    # How to set the record aside, where that can be done.
    skipping: str = ""


class Metrics(Struct, omit_defaults=True):
    records_in: int = 0
    records_out: int = 0
    bytes_local: int = 0
    bytes_remote: int = 0
    bytes_out: int = 0
    bytes_spilled: int = 0


class Tally(Struct, frozen=True, array_like=True):
    """What one operator added to counters in one pass over one partition."""

    operator: int
    partition: int
    complete: bool
    counts: dict[str, int | float]
    # The records that it set aside, which are counted under `BAD_RECORDS`.
    bad: Payload | None = None


class Location(Struct, frozen=True, array_like=True):
    """One accepted output: a file on a node or, from a durable stage, a value."""

    attempt: str
    node: str
    address: str
    value: Payload | None = None


# From the coordinator to a node


class Command(Struct, tag=True):
    pass


class Assignment(Struct, array_like=True):
    attempt: str
    partition: int
    slots: int
    # If it was sent before a slot was free: the seconds after which the node gives it back.
    patience: float | None
    parts: dict[int, dict[int, Location]]


class Launch(Command):
    """Run some attempts of one stage. A repeat makes the node report them again, not rerun them."""

    job: str
    stage: int
    program: Payload
    environment: Payload | None
    inputs: dict[int, list[Location]]
    assignments: list[Assignment]


class Pull(Command):
    """Copy these segments of an output, because their readers are likely to run here."""

    job: str
    source: Location
    segments: list[int]


class Kill(Command):
    attempts: list[str]


class Recall(Command):
    """Another job wants slots: give back the long attempts that were sent ahead and still wait."""


class StartDriver(Command):
    job: str
    incarnation: int


class StopDriver(Command):
    job: str
    incarnation: int


class Discard(Command):
    """Delete the files of these attempts; and everything of these stages, which never run again."""

    job: str
    attempts: list[str] = []
    stages: list[int] = []


class Release(Command):
    """The job is over: stop its runners and delete what it left."""

    job: str


class Shutdown(Command):
    reason: str


NodeCommand = (
    CopyBlock
    | DeleteBlocks
    | TakeInventory
    | Launch
    | Pull
    | Kill
    | Recall
    | StartDriver
    | StopDriver
    | Discard
    | Release
    | Shutdown
)


class Delivery(Struct):
    """One Celery message."""

    node: str
    incarnation: int
    epoch: int
    commands: list[NodeCommand]


# To the coordinator


class Outcome(Struct, omit_defaults=True):
    """How one attempt ended."""

    attempt: str
    failure: Failure | None = None
    checksum: str = ""
    value: Payload | None = None
    metrics: Metrics | None = None
    tallies: list[Tally] = []
    seconds: float = 0.0
    # How long ago it ended when it was reported.
    age: float = 0.0
    slot: int = 0
    # A key that has much of its shuffle, and about how many records.
    hot_key: tuple[str, int] | None = None


class Report(Struct, tag=True):
    node: str
    incarnation: int
    outcomes: list[Outcome]


class Heartbeat(Struct, tag=True):
    node: str
    incarnation: int
    attempts: list[str]
    drivers: list[tuple[str, int]]
    jobs: list[str]
    # The jobs and incarnations of drivers that it has given up, as web did not answer; and why.
    stranded: list[tuple[str, int, str]] = []


class Probe(Struct, tag=True):
    """The coordinator's message to itself: while it comes back, Redis works."""


class Wake(Struct, tag=True):
    """Web has stored a request."""


Message = Copied | DiskReport | Report | Heartbeat | Probe | Wake
