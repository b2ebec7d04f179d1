"""The shape of an action, which the coordinator reads; its functions stay opaque."""

from typing import Annotated

import xxhash
from msgspec import Meta, Struct

from shoal.protocol import limits

Index = Annotated[int, Meta(ge=0, le=(1 << 31) - 1)]
# The position of an action in a round that has a resume point: no later driver replays it.
OUTSIDE_JOURNAL = (1 << 31) - 1


class Payload(Struct, frozen=True, array_like=True):
    """Opaque bytes. Small ones carry their `data`; others are fetched by digest."""

    digest: str
    size: int
    data: bytes | None = None
    # Sets a copy that can be freed apart from every other copy of the same bytes.
    tag: str = ""

    @property
    def key(self) -> str:
        return self.digest + self.tag


def digest_of(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


class Read(Struct, frozen=True):
    """A stage's need for an earlier one: all of it, or `parts[p]` of it for task `p`."""

    stage: Index
    parts: list[list[Index]] | None = None


class Hint(Struct, frozen=True, array_like=True):
    """Where a task's stored input is, and how many bytes running there saves."""

    nodes: list[str]
    size: int


class StageSpec(Struct, frozen=True):
    id: Index
    name: str
    partitions: Annotated[int, Meta(ge=0, le=limits.PARTITIONS)]
    program: Payload
    reads: list[Read] = []
    # A durable stage's output is the value that it reports, so losing a node does not lose it.
    durable: bool = False
    # For a shuffle, the number of tasks that it is divided among.
    segments: Annotated[int, Meta(ge=0, le=limits.PARTITIONS)] = 0
    hints: list[Hint | None] | None = None
    # The program's own modules. Runners are not shared between environments.
    environment: Payload | None = None
    fingerprint: str = ""
    # The job and stage that an earlier driver ran in its place. Web turns that into `expected`:
    # the checksums of contents that the program has already seen, and so must get again.
    origin: tuple[str, Index] | None = None
    expected: dict[Index, str] = {}


class Commit(Struct, frozen=True):
    """The one-task stages that publish or discard what an action's tasks have staged."""

    target: str
    commit: Index
    abort: Index


class Plan(Struct, frozen=True):
    """One action: `stages` are those that the coordinator has not seen yet, parents first."""

    number: Index
    label: str
    stages: list[StageSpec]
    target: Index
    partitions: list[Index] | None = None
    commit: Commit | None = None
    # The result only steers planning (sort bounds, sizes), so it does not pin its inputs' contents.
    advisory: bool = False
    round: Index | None = None
    # Its place in the program's order of actions, and what it computes. A later driver that
    # reaches the same place with the same fingerprint is answered from the record.
    position: Index = 0
    fingerprint: str = ""
    # Its driver has gone another way than an earlier one, and has given up that one's stages.
    afresh: bool = False


class Environment(Struct, frozen=True):
    """The program's own code: `modules` by relative path, and `sources` for tracebacks."""

    modules: dict[str, str] = {}
    sources: dict[str, str] = {}
    files: dict[str, Payload] = {}
    # Its dependencies, resolved to exact versions.
    requirements: str = ""
