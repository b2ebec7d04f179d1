"""What the scheduler knows. Each `record` is saved; all beside it can be rebuilt from records."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from shoal.protocol.messages import Location, NodeCommand
from shoal.protocol.plans import Read, StageSpec
from shoal.protocol.records import (
    ActionRecord,
    AttemptRecord,
    JobRecord,
    NodeRecord,
    Note,
    Rows,
    StageRecord,
)
from shoal.protocol.requests import SetPool
from shoal.scheduler.ready import ReadyTasks

# A node's load counts in parts of a slot, so that many small tasks can be sent to one slot at once.
SLOT = 64

Record = NodeRecord | JobRecord | ActionRecord | StageRecord | AttemptRecord


@dataclass(slots=True, eq=False)
class Node:
    record: NodeRecord
    heard: float
    running: dict[str, AttemptRecord] = field(default_factory=dict)
    held: dict[str, AttemptRecord] = field(default_factory=dict)
    drivers: dict[str, Job] = field(default_factory=dict)
    load: int = 0
    # Tasks that failed here and then succeeded elsewhere, since this node's last success.
    blames: int = 0
    successes: int = 0
    # Running attempts that its heartbeats do not list, and since when.
    unconfirmed: dict[str, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def alive(self) -> bool:
        return self.record.state not in ("lost", "retired")


@dataclass(slots=True, eq=False)
class Task:
    tries: int = 0
    failures: int = 0
    losses: int = 0
    fetch_failures: int = 0
    # An earlier attempt came to nothing because of what happened to its inputs.
    voided: bool = False
    # The memory to ask for after running out of it.
    memory: int = 0
    # Of the last accepted output, kept after that is lost to notice a recomputation that differs.
    checksum: str | None = None
    # Each node that it failed on, with that node's count of successes at the time.
    failed_on: dict[str, int] = field(default_factory=dict)
    running: list[AttemptRecord] = field(default_factory=list)
    # Under `verify`, finished attempts that wait for another to agree.
    votes: list[AttemptRecord] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Stage:
    record: StageRecord
    job: Job
    parents: list[tuple[Read, Stage]]
    consumers: dict[int, Stage] = field(default_factory=dict)
    tasks: defaultdict[int, Task] = field(default_factory=lambda: defaultdict(Task))
    outputs: dict[int, AttemptRecord] = field(default_factory=dict)
    # Needed and missing. Each is blocked on an input, ready, or running.
    wanted: set[int] = field(default_factory=set)
    blocked: set[int] = field(default_factory=set)
    ready: ReadyTasks = field(default_factory=ReadyTasks)
    # For each missing partition, the tasks that read just that one.
    waiters: dict[int, list[tuple[Stage, int]]] = field(default_factory=dict)
    # Where all the outputs are: built once, and shared by every task that reads them.
    locations: list[Location] | None = None
    bytes_on: Counter[str] = field(default_factory=Counter)
    # How much of its output has been pulled to the segments' homes.
    bytes_at_homes: int = 0
    # A moving average of its attempts' seconds.
    pace: float | None = None
    finished: int = 0
    # It commits or aborts an output.
    settles: bool = False

    @property
    def spec(self) -> StageSpec:
        return self.record.spec

    @property
    def complete(self) -> bool:
        return len(self.outputs) == self.spec.partitions


@dataclass(slots=True, eq=False)
class Action:
    record: ActionRecord
    # The stage that it waits for now (its target, commit or abort), and which of its partitions.
    goal: Stage
    missing: set[int] = field(default_factory=set)

    @property
    def uses(self) -> list[int]:
        commit = self.record.commit
        return [commit.commit, commit.abort, self.record.target] if commit else [self.record.target]


@dataclass(slots=True, eq=False)
class Job:
    record: JobRecord
    order: int
    # When its client was last heard, or its driver last started.
    heard: float
    # When it last had a node that could serve it, or no need of one.
    served: float
    # The number of the last attempt that it was given.
    turn: int = 0
    # The driver's incarnation and round, at its last action outside the journal.
    round: tuple[int, int | None] = (0, None)
    stages: dict[int, Stage] = field(default_factory=dict)
    actions: dict[int, Action] = field(default_factory=dict)
    ready: dict[int, Stage] = field(default_factory=dict)
    running: dict[str, AttemptRecord] = field(default_factory=dict)
    load: int = 0
    nodes: dict[str, None] = field(default_factory=dict)
    # A node's name for each of its slots, among which shuffles' segments are dealt out.
    homes: list[str] = field(default_factory=list)
    # How often each node was at one end of a broken connection; and those shunned for it.
    strikes: Counter[str] = field(default_factory=Counter)
    shunned: set[str] = field(default_factory=set)
    outvoted: Counter[str] = field(default_factory=Counter)
    strandings: int = 0
    lost_drivers_on: set[str] = field(default_factory=set)

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def begun(self) -> list[Action]:
        """Its actions, less the writes whose outputs the driver has yet to prepare."""
        return [action for action in self.actions.values() if action.record.state != "preparing"]


@dataclass(slots=True, eq=False)
class State:
    now: float
    # Time during which Redis is known to have worked. Silence is measured in it.
    listened: float = 0.0
    probed: float = 0.0
    nodes: dict[str, Node] = field(default_factory=dict)
    # Nodes that take work; and those of them with room for more.
    usable: dict[str, Node] = field(default_factory=dict)
    free: dict[str, Node] = field(default_factory=dict)
    # From replication: the nodes whose blocks are not safe without them, and those with no room.
    storing: set[str] = field(default_factory=set)
    full: set[str] = field(default_factory=set)
    jobs: dict[str, Job] = field(default_factory=dict)
    submitted: int = 0
    turns: int = 0
    pools: dict[str, SetPool] = field(default_factory=dict)
    pool_load: Counter[str] = field(default_factory=Counter)
    # Jobs whose needs must be worked out afresh before anything is placed.
    stale: dict[str, Job] = field(default_factory=dict)
    driverless: dict[str, Job] = field(default_factory=dict)
    # When a task that waits for its data's node may go elsewhere.
    wake_at: float | None = None
    # Until then, several jobs count as wanting slots.
    contended_until: float = 0.0

    rows: Rows = field(default_factory=Rows)
    changed: dict[int, Record] = field(default_factory=dict)
    outbox: dict[tuple[str, int], list[NodeCommand]] = field(default_factory=dict)

    def save(self, record: Record) -> None:
        self.changed[id(record)] = record

    def send(self, node: Node, command: NodeCommand) -> None:
        if node.alive:
            self.outbox.setdefault((node.name, node.record.incarnation), []).append(command)

    def note(self, kind: str, text: str, job: Job | None = None, node: str = "") -> None:
        self.rows.notes.append(Note(self.now, kind, text, job.id if job else None, node))

    def refresh(self, node: Node) -> None:
        """Put the node in or out of `usable` and `free`, after its state or load has changed."""
        if node.record.state == "up":
            self.usable[node.name] = node
        else:
            self.usable.pop(node.name, None)
        if node.record.state == "up" and node.load < node.record.slots * SLOT:
            self.free[node.name] = node
        else:
            self.free.pop(node.name, None)

    def stage_of(self, attempt: AttemptRecord) -> Stage:
        return self.jobs[attempt.job].stages[attempt.stage]


def descendants(stage: Stage) -> Iterator[Stage]:
    seen: set[int] = set()
    stack = [stage]
    while stack:
        for number, consumer in stack.pop().consumers.items():
            if number not in seen:
                seen.add(number)
                stack.append(consumer)
                yield consumer
