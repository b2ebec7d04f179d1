"""The calls that name, list and locate the files of the block store, and their answers.

Paths here have no `shoal://`. A file's `id` stands for one version of it, for ever.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from shoal.protocol import limits

SCHEME = "shoal://"

# What a commit does when its folder exists: refuse; replace all of it; replace only the
# sub-folders that it writes; or add whatever is not there yet.
Mode = Literal["create", "replace", "replace_partitions", "append"]
FileId = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
# Whoever keeps files from being deleted: a reader, a writer or a commit.
Holder = Annotated[str, Meta(max_length=100)]
# The holder of what a job has listed.
INPUTS = "inputs"


def block_id(file: str, index: int) -> str:
    return f"{file}-{index}"


def file_of(block: str) -> str:
    return block.partition("-")[0]


class Entry(Struct, frozen=True, array_like=True):
    """A file; or with no `id`, a folder and the sums of all that is under it."""

    path: str
    size: int
    modified: float
    id: str = ""
    block_size: int = 0
    replicas: int = 0
    files: int = 1


class Peer(Struct, frozen=True, array_like=True):
    """A node, with the ticket that lets the caller read or write one file's blocks on it."""

    name: str
    rack: str
    address: str
    alive: bool
    ticket: str


class Layout(Struct):
    # The nodes that hold each block.
    holders: list[list[str]]
    peers: list[Peer]


class Targets(Struct):
    """The nodes that take new blocks. `turn` rises with each file, to rotate among them."""

    peers: list[Peer]
    turn: int
    replicas: int


class Written(Struct, array_like=True):
    index: Annotated[int, Meta(ge=0, lt=limits.BLOCKS_PER_FILE)]
    size: Annotated[int, Meta(ge=1, le=limits.LARGEST_BLOCK)]
    nodes: list[str]


class Health(Struct):
    """What `fsck` finds. The counts are of blocks."""

    healthy: bool
    files: int
    blocks: int
    missing: int
    under_replicated: int
    over_replicated: int
    in_one_rack: int
    # Replicas that the database has never heard of.
    unknown: int
    lost_files: list[str]
    silent_nodes: list[str]


class Sighting(Struct, frozen=True, array_like=True):
    """A plain path as one machine sees it."""

    path: str
    version: str


class Looking(Struct, tag=True):
    """A call that a viewer may make."""


class Changing(Struct, tag=True):
    pass


class Stat(Looking):
    """With a `holder`, the file is kept for it."""

    path: str
    holder: Holder | None = None


class ListFolder(Looking):
    path: str
    recursive: bool = False


class ListInputs(Looking):
    """What a file, folder or glob stands for. Its files are kept for the caller."""

    pattern: str
    holder: Holder = INPUTS
    # A folder's hidden files too.
    everything: bool = False


class Usage(Looking):
    """How many files are under a path, their bytes, and the bytes of all their replicas."""

    path: str


class Locate(Looking):
    id: FileId
    holder: Holder | None = None


class Release(Looking):
    holder: Holder


class FindPayload(Looking):
    digest: Holder


class Survey(Looking):
    """Ask the nodes what they hold under a path; with `verify`, after reading every byte."""

    path: str = ""
    verify: bool = False


class FindBlindNodes(Changing):
    """Which nodes do not see these plain paths as the caller does."""

    sightings: list[Sighting]


class Extend(Changing):
    """Begin a file or add blocks to it. It is kept for `holder`, who knows it as `label`."""

    id: FileId
    holder: Holder
    label: Annotated[str, Meta(max_length=1000)]
    block_size: Annotated[int, Meta(ge=limits.SMALLEST_BLOCK, le=limits.LARGEST_BLOCK)]
    replicas: Annotated[int, Meta(ge=1, le=limits.MOST_REPLICAS)] | None
    blocks: list[Written] = []
    # Given with the last blocks.
    size: int | None = None


class Publish(Changing):
    """In one transaction, name the holder's whole files: `files` maps labels to paths."""

    holder: Holder
    files: dict[str, str]
    overwrite: bool


class CommitFolder(Changing):
    """As `Publish`, with names under `path`, and a `_SUCCESS` marker."""

    holder: Holder
    path: str
    files: dict[str, str]
    mode: Mode


class Move(Changing):
    source: str
    target: str
    overwrite: bool = False


class Remove(Changing):
    path: str
    recursive: bool = False


class Balance(Changing):
    """Start moves that even out the disks; the answer is how many are still needed."""


class DeleteUnknown(Changing):
    """An admin's word that blocks which the database has never heard of may go."""


FileCall = (
    Stat
    | ListFolder
    | ListInputs
    | Usage
    | Locate
    | Release
    | FindPayload
    | Survey
    | FindBlindNodes
    | Extend
    | Publish
    | CommitFolder
    | Move
    | Remove
    | Balance
    | DeleteUnknown
)

# The holder of a job's large payloads, each labelled with its digest.
PAYLOADS = "payloads"
# What a holder whose name starts so has staged outlives its job: a later one may commit it.
STREAMS = "stream-"
