"""What web stores for the coordinator to carry out. A request is durable once it is stored."""

from typing import Literal

from msgspec import Struct

from shoal.protocol.blocks import BlockRequest
from shoal.protocol.options import Options
from shoal.protocol.plans import Plan

# A node that is retiring drains until its blocks are safe without it, and is then retired.
NodeMode = Literal["up", "draining", "quarantined", "retiring", "retired"]


class NodeJoined(Struct, tag=True):
    name: str
    incarnation: int
    rack: str
    slots: int
    memory: int
    address: str


class NodeStopped(Struct, tag=True):
    """Known to be gone, so there is no need to wait for its silence."""

    name: str
    incarnation: int


class SteerNode(Struct, tag=True):
    name: str
    mode: NodeMode | None = None
    rack: str | None = None


class SetPool(Struct, tag=True):
    name: str
    weight: float = 1.0
    limit: int | None = None


class SubmitJob(Struct, tag=True):
    job: str
    options: Options
    # Set when the driver is the user's own process: the seconds for which it may be silent.
    client_patience: float | None = None


class CancelJob(Struct, tag=True):
    job: str


class FromDriver(Struct, tag=True):
    """Counts only if it comes from the job's current driver."""

    job: str
    incarnation: int


class SubmitAction(FromDriver):
    plan: Plan


class OutputPrepared(FromDriver):
    """The tasks of this write may begin."""

    number: int


class CancelAction(FromDriver):
    number: int
    # Why its output could not be prepared. It then fails, which a later driver can replay.
    refusal: str = ""


class FreeStages(FromDriver):
    """`forget` can never be read again; `evict` gives up its files but can be recomputed."""

    forget: list[int] = []
    evict: list[int] = []


class ClientSeen(FromDriver):
    patience: float


class DriverEnded(FromDriver):
    state: Literal["succeeded", "failed", "cancelled", "crashed"]
    error: str = ""


DriverRequest = SubmitAction | OutputPrepared | CancelAction | FreeStages | ClientSeen | DriverEnded
Request = (
    BlockRequest
    | NodeJoined
    | NodeStopped
    | SteerNode
    | SetPool
    | SubmitJob
    | CancelJob
    | DriverRequest
)
