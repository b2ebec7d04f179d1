"""The bodies of the calls that nodes and drivers make to web, under `/internal`."""

import sys
from typing import Any, Literal

from msgspec import Struct

from shoal.protocol import VERSION
from shoal.protocol.messages import Failure, Metrics
from shoal.protocol.options import Options
from shoal.protocol.plans import Index, Payload, StageSpec
from shoal.protocol.records import ActionState


class Versions(Struct, frozen=True):
    """What two processes must share before one may load the other's pickles."""

    python: str = f"{sys.version_info.major}.{sys.version_info.minor}"
    protocol: int = VERSION


class Join(Struct):
    versions: Versions
    name: str
    rack: str
    slots: int
    memory: int
    address: str
    # Its folder has been a member before.
    returning: bool = False


class Welcome(Struct):
    """All that a node needs to know beyond the server's address."""

    incarnation: int
    token: str
    redis_url: str
    peer_token: str
    # The identity of the database, under which the node keeps its blocks.
    store: str


class Open(Struct):
    """Start a job whose driver is the caller. `key` makes a repeated call harmless."""

    versions: Versions
    key: str
    name: str
    options: Options
    patience: float


class Program(Struct):
    """What a driver on a node runs."""

    filename: str
    source: str
    params: dict[str, Any]
    modules: dict[str, str]
    # Where relative paths start; None when the job came from a place that has no such folder.
    cwd: str | None
    files: dict[str, Payload] = {}


class Briefing(Struct):
    """What drivers and runners know of their job."""

    job: str
    token: str
    options: Options
    seed: int
    # The cluster's slots when the job began, so that a restarted driver plans the same stages.
    parallelism: int
    started_at: float
    # What each task may use. It is one figure for the whole job, so that reruns spill alike.
    task_memory: int
    secrets: dict[str, str] = {}
    # With secrets: the key under which the job's payloads and memos are stored.
    sealing_key: bytes = b""


class JournalEntry(Struct):
    """An action that an earlier driver ran, in this job or in the one that it resumes."""

    job: str
    number: int
    fingerprint: str
    state: ActionState
    stages: list[int]
    # For an action of another job: those of its stages, by fingerprint.
    origins: dict[str, int]
    writes: str | None
    afresh: bool


class History(Struct):
    """What a starting driver needs to carry on from its predecessors."""

    program: Program
    journal: list[JournalEntry]
    memos: dict[str, bytes]
    # Those of the jobs that this one resumes.
    inherited_memos: dict[str, bytes]
    # What its drivers committed in actions that are no longer in the journal.
    written: set[str]
    last_action: int
    last_stage: int


class Memo(Struct):
    """Something that the driver looked up, such as a folder's files, kept for its successors."""

    incarnation: int
    key: str
    value: bytes


class Point(Struct):
    """One round's values of a job's named series."""

    round: Index
    values: dict[str, float]


class End(Struct):
    """How a driver ended, with the program's result as JSON."""

    incarnation: int
    state: Literal["succeeded", "failed", "cancelled", "crashed"]
    error: str = ""
    result: str | None = None


class TaskResult(Struct, array_like=True):
    partition: int
    value: Payload | None
    metrics: Metrics


class ActionStatus(Struct):
    state: ActionState
    failure: Failure | None = None
    results: list[TaskResult] = []


class SetAside(Struct):
    """The bad records of one operator and partition, as frames."""

    operator: int
    count: int
    records: Payload


class Replay(Struct):
    """An attempt's stage and all that lead to it, and how the attempt failed, if it did."""

    briefing: Briefing
    stages: dict[int, StageSpec]
    failure: Failure | None


class LogChunk(Struct):
    """Output of an attempt, or of a driver, from byte `offset` on."""

    job: str
    source: str
    offset: int
    text: str
