"""The rows that the scheduler saves, and from which a new leader rebuilds it."""

from typing import Literal

from msgspec import Struct, field

from shoal.protocol.blocks import BlockRecord, DiskRecord
from shoal.protocol.messages import Failure, Metrics, Tally
from shoal.protocol.options import Options
from shoal.protocol.plans import Commit, Payload, StageSpec
from shoal.protocol.requests import NodeMode, SetPool

Ending = Literal["succeeded", "failed", "cancelled"]
JobState = Literal["queued", "running"] | Ending
ActionState = Literal["preparing", "running", "committing", "aborting"] | Ending
AttemptState = Literal["running", "lost"] | Ending
NodeState = Literal["up", "lost", "draining", "drained", "quarantined", "retired"]
Locality = Literal["node", "rack", "any"]
# Why an attempt was started.
Cause = Literal["first", "retry", "rerun", "speculative", "verify"]

ENDINGS: tuple[Ending, ...] = ("succeeded", "failed", "cancelled")


class NodeRecord(Struct):
    name: str
    incarnation: int
    rack: str
    slots: int
    memory: int
    address: str
    # `mode` is what was asked for; `state` is what is so.
    mode: NodeMode = "up"
    state: NodeState = "up"
    reason: str = ""


class JobRecord(Struct):
    id: str
    options: Options
    client_patience: float | None
    state: JobState = "queued"
    # Decided, but shown only once staged output has been committed or removed.
    ending: Ending | None = None
    error: str = ""
    waiting: str = ""
    driver_node: str = ""
    driver_incarnation: int = 0
    # Starts before the last driver that saved a resume point do not count against the job.
    starts_forgiven: int = 0
    last_action: int = 0
    last_stage: int = 0
    started_at: float | None = None
    ended_at: float | None = None


class ActionRecord(Struct):
    job: str
    number: int
    label: str
    target: int
    partitions: list[int] | None
    commit: Commit | None
    advisory: bool
    round: int | None
    position: int
    afresh: bool
    fingerprint: str
    stages: list[int]
    started_at: float
    state: ActionState = "running"
    failure: Failure | None = None
    ended_at: float | None = None


class StageRecord(Struct):
    job: str
    number: int
    action: int
    spec: StageSpec
    generation: int = 0
    # Its contents have reached the driver or an output, so they may no longer change.
    observed: bool = False
    forgotten: bool = False
    # False once the scheduler has let go of it.
    live: bool = True
    done: int = 0
    running: int = 0
    failed: int = 0
    reruns: int = 0
    seconds: float = 0.0
    metrics: Metrics = field(default_factory=Metrics)
    waiting: str = ""


class AttemptRecord(Struct):
    id: str
    job: str
    stage: int
    partition: int
    number: int
    node: str
    incarnation: int
    # The generation of each stage that it reads, in the order of the stage's `reads`.
    inputs: list[int]
    slots: int
    weight: int
    cause: Cause
    locality: Locality | None
    started_at: float
    state: AttemptState = "running"
    # `accepted` ends when the output is lost or voided; `counted` says that it was ever so.
    accepted: bool = False
    counted: bool = False
    ended_at: float | None = None
    slot: int | None = None
    checksum: str = ""
    value: Payload | None = None
    metrics: Metrics | None = None
    hot_key: tuple[str, int] | None = None
    failure: Failure | None = None


class Note(Struct):
    """A line for the event log."""

    at: float
    kind: str
    text: str
    job: str | None = None
    node: str = ""


class Rows(Struct):
    """What one step changed or, when loading, all that is still live."""

    nodes: list[NodeRecord] = []
    # Only loaded: web writes pools, and tells the coordinator.
    pools: list[SetPool] = []
    jobs: list[JobRecord] = []
    actions: list[ActionRecord] = []
    new_stages: list[StageRecord] = []
    stages: list[StageRecord] = []
    attempts: list[AttemptRecord] = []
    # With the job and the action that they were counted in.
    tallies: list[tuple[str, int, Tally]] = []
    notes: list[Note] = []
    blocks: list[BlockRecord] = []
    disks: list[DiskRecord] = []
    # Only loaded: the identity of the database.
    store: str = ""

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in self.__struct_fields__)
