"""Takes the same events as the scheduler, and adds to what is then saved and sent."""

from collections.abc import Iterable

from shoal.protocol import blocks, limits
from shoal.protocol.blocks import BlockRecord, DeleteBlocks
from shoal.protocol.messages import NodeCommand
from shoal.protocol.records import Rows
from shoal.replication import disks, repair
from shoal.replication.state import State

Commands = dict[tuple[str, int], list[NodeCommand]]


class Replication:
    def __init__(self, rows: Rows, now: float, grace: float = limits.REPAIR_AFTER) -> None:
        self.state = State(rows.store, now, grace)
        disks.follow(self.state, rows.nodes)
        _add(self.state, rows.blocks)

    def constraints(self) -> tuple[set[str], set[str]]:
        """The nodes that cannot leave without risk to a block; and those with no room."""
        disks = self.state.disks.values()
        storing = {disk.name for disk in disks if (disk.needed if disk.leaving else disk.held)}
        return storing, {disk.name for disk in disks if disk.full}

    def step(self, events: Iterable[object], now: float, rows: Rows, commands: Commands) -> None:
        """`rows` and `commands` come from the scheduler's step, which may have changed nodes."""
        state = self.state
        state.now = now
        disks.follow(state, rows.nodes)
        for event in events:
            _apply(state, event, rows)
        disks.reconsider(state)
        repair.check_copies(state)
        repair.judge(state)
        repair.start_copies(state)
        rows.blocks += [block for name, block in state.changed.items() if name in state.blocks]
        # Deletions go first: an inventory asked for in this step must not list those blocks.
        sent = [
            (state.disks[n], DeleteBlocks(state.store, ids)) for n, ids in state.deleted.items()
        ]
        for disk, command in [*sent, *state.outbox]:
            if disk.node.state not in ("lost", "retired"):
                commands.setdefault((disk.name, disk.node.incarnation), []).append(command)
        state.changed, state.outbox = {}, []
        state.deleted.clear()


def _apply(state: State, event: object, rows: Rows) -> None:
    match event:
        case blocks.DiskReport() if disk := state.disks.get(event.node):
            if event.incarnation == disk.node.incarnation:
                disks.on_report(state, disk, event, rows)
        case blocks.Inventory() if disk := state.disks.get(event.node):
            disks.on_inventory(state, disk, event, rows)
        case blocks.Copied():
            repair.on_copied(state, event)
        case blocks.BlocksAdded():
            _add(state, event.blocks)
        case blocks.BlocksRemoved():
            _remove(state, event)
        case blocks.MoveBlocks():
            for block, source, target in event.moves:
                holders = state.blocks[block].nodes if block in state.blocks else []
                if source in holders and target not in holders and block not in state.copies:
                    state.moves[block], state.doubtful[block] = (source, target), None


def _add(state: State, added: list[BlockRecord]) -> None:
    """A new leader loads blocks whose request is still to come."""
    for block in added:
        if block.id in state.blocks:
            continue
        known = [state.disks[name] for name in block.nodes if name in state.disks]
        holders = [disk for disk in known if disk.node.state != "retired"]
        state.blocks[block.id], state.doubtful[block.id] = block, None
        if len(holders) < len(block.nodes):
            block.nodes, state.changed[block.id] = [disk.name for disk in holders], block
        for disk in holders:
            disk.held[block.id] = None
            disk.touched.add(block.id)
            if disk.leaving:
                disk.needed.add(block.id)


def _remove(state: State, removed: blocks.BlocksRemoved) -> None:
    for name in removed.blocks:
        if block := state.blocks.pop(name, None):
            state.moves.pop(name, None)
            state.failed_on.pop(name, None)
            state.delete_damaged(block)
            for node in list(block.nodes):
                state.delete_replica(block, state.disks[node])
    if removed.abandoned:
        for disk in state.disks.values():
            disk.due = state.now
