"""What the replication machine knows. Only block and disk records are saved."""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass, field
from typing import Literal

from shoal.protocol.blocks import BlockRecord, DiskRecord
from shoal.protocol.messages import NodeCommand
from shoal.protocol.records import NodeRecord

# usable: its replicas count, and it has listed them to this leader.
# away: they count on trust: it was lost only just now, or has yet to list them.
# leaving: they can be read, but must be made again elsewhere.
# gone: they do not count until it returns.
Standing = Literal["usable", "away", "leaving", "gone"]


@dataclass(slots=True, eq=False)
class Disk:
    node: NodeRecord
    record: DiskRecord
    standing: Standing = "away"
    leaving: bool = False
    lost_at: float | None = None
    full: bool = False
    # Dictionaries serve as sets that keep their order, so that every run decides alike.
    held: dict[str, None] = field(default_factory=dict)
    # While it is leaving: the blocks that are not yet safe without it.
    needed: set[str] = field(default_factory=set)
    incoming: dict[str, None] = field(default_factory=dict)
    # The stamp of its latest report, and of its latest inventory.
    stamp: str = ""
    listed: str | None = None
    incarnation: int = 0
    # When an inventory was last asked for, which is also its round; and when the next is due.
    asked: float | None = None
    due: float = 0.0
    # The blocks given to it or taken from it since then, of which that inventory knows nothing.
    touched: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return self.node.name


@dataclass(frozen=True, slots=True)
class Copy:
    target: str
    started: float


@dataclass(slots=True, eq=False)
class State:
    store: str
    now: float
    grace: float
    blocks: dict[str, BlockRecord] = field(default_factory=dict)
    disks: dict[str, Disk] = field(default_factory=dict)
    racks: dict[str, str] = field(default_factory=dict)
    usable: list[str] = field(default_factory=list)
    away: list[str] = field(default_factory=list)
    # Blocks to judge afresh; and those that need a copy, by how many replicas can be read.
    doubtful: OrderedDict[str, None] = field(default_factory=OrderedDict)
    needy: defaultdict[int, OrderedDict[str, None]] = field(
        default_factory=lambda: defaultdict(OrderedDict)
    )
    copies: dict[str, Copy] = field(default_factory=dict)
    # Blocks whose copy could not be made, and when to try again; and the target that failed.
    resting: OrderedDict[str, float] = field(default_factory=OrderedDict)
    failed_on: dict[str, str] = field(default_factory=dict)
    # The nodes that have set aside a damaged replica of a block.
    damaged: dict[str, list[str]] = field(default_factory=dict)
    # For balance: the node that gives a block up, and the one that takes it.
    moves: dict[str, tuple[str, str]] = field(default_factory=dict)

    changed: dict[str, BlockRecord] = field(default_factory=dict)
    deleted: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    outbox: list[tuple[Disk, NodeCommand]] = field(default_factory=list)

    def doubt_all(self) -> None:
        self.doubtful = OrderedDict.fromkeys(self.blocks)

    def holders(self, block: BlockRecord, *standings: Standing) -> list[str]:
        disks = self.disks
        return [name for name in block.nodes if name in disks and disks[name].standing in standings]

    def add_replica(self, block: BlockRecord, disk: Disk) -> None:
        if block.id not in disk.held:
            disk.held[block.id] = None
            block.nodes.append(disk.name)
            if disk.leaving:
                disk.needed.add(block.id)
            self._touch(block, disk)

    def drop_replica(self, block: BlockRecord, disk: Disk) -> None:
        del disk.held[block.id]
        disk.needed.discard(block.id)
        block.nodes.remove(disk.name)
        self._touch(block, disk)

    def delete_replica(self, block: BlockRecord, disk: Disk) -> None:
        self.drop_replica(block, disk)
        self.deleted[disk.name].append(block.id)

    def delete_damaged(self, block: BlockRecord) -> None:
        for name in self.damaged.pop(block.id, ()):
            if name not in block.nodes and block.id not in self.disks[name].incoming:
                self.deleted[name].append(block.id)

    def _touch(self, block: BlockRecord, disk: Disk) -> None:
        disk.touched.add(block.id)
        self.changed[block.id] = block
        self.doubtful[block.id] = None
