"""Copy the blocks that have too few replicas, the most endangered first; trim the others."""

from itertools import islice

from shoal.protocol import limits
from shoal.protocol.blocks import BlockRecord, Copied, CopyBlock
from shoal.replication import placement
from shoal.replication.state import Copy, Disk, State

# Bounds on one step, so that a large store does not hold up scheduling.
_JUDGED = 5000
_CONSIDERED = 64
# The rank of copies that save no block from danger.
_LAST = limits.MOST_REPLICAS + 1


def judge(state: State) -> None:
    for _ in range(min(_JUDGED, len(state.doubtful))):
        block = state.blocks.get(state.doubtful.popitem(last=False)[0])
        if block is None:
            continue
        _trim(state, block)
        if (rank := _need(state, block)) is not None:
            state.needy[rank][block.id] = None
        if leaving := [n for n in block.nodes if state.disks[n].leaving]:
            enough = max(1, min(block.replicas, len(state.usable) + len(state.away)))
            safe = len(state.holders(block, "usable")) >= enough
            for name in leaving:
                needed = state.disks[name].needed
                needed.discard(block.id) if safe else needed.add(block.id)


def _trim(state: State, block: BlockRecord) -> None:
    """Only replicas that their nodes have vouched for justify deleting another."""
    usable = state.holders(block, "usable")
    while len(usable) > block.replicas:
        source = state.moves.pop(block.id, ("", ""))[0]
        spare = placement.spare(usable, state.racks)
        rest = {state.racks[name] for name in usable if name != source}
        if source not in usable or (source not in spare and len(rest) < min(2, block.replicas)):
            source = max(spare, key=lambda name: len(state.disks[name].held))
        usable.remove(source)
        state.delete_replica(block, state.disks[source])
    if len(usable) == block.replicas:
        # Until now, a damaged replica might have been all that was left of the block.
        state.delete_damaged(block)
        for name in state.holders(block, "leaving"):
            state.delete_replica(block, state.disks[name])


def _need(state: State, block: BlockRecord) -> int | None:
    """How urgently the block needs one more replica: the lower, the sooner."""
    counted = state.holders(block, "usable", "away")
    if len(counted) < min(block.replicas, len(state.usable) + len(state.away)):
        return len(state.holders(block, "usable", "leaving"))
    if len(counted) > block.replicas:
        return None
    crowded = block.replicas > 1 and placement.in_one_rack(counted, state.usable, state.racks)
    return _LAST if crowded or block.id in state.moves else None


def start_copies(state: State) -> None:
    if state.doubtful:
        return
    for rank in sorted(state.needy):
        queue, waiting = state.needy[rank], 0
        while waiting < _CONSIDERED and (name := next(islice(queue, waiting, None), None)):
            block = state.blocks.get(name)
            stale = block is None or name in state.copies or name in state.resting
            if stale or not block or _need(state, block) != rank or _start(state, block):
                del queue[name]
            else:
                waiting += 1
        if waiting == _CONSIDERED:
            return


def _start(state: State, block: BlockRecord) -> bool:
    """False if the block should keep its place until a target is less busy."""
    sources = state.holders(block, "usable", "leaving")
    if not sources:
        return True
    targets = _targets(state, block)
    if not targets:
        state.moves.pop(block.id, None)
        _rest(state, block.id)
        return True
    target = min(targets, key=lambda disk: (len(disk.incoming), len(disk.held)))
    if len(target.incoming) >= limits.COPIES_PER_NODE:
        return False
    sources.sort(key=lambda name: state.racks[name] != target.node.rack)
    state.copies[block.id], target.incoming[block.id] = Copy(target.name, state.now), None
    state.outbox.append((target, CopyBlock(state.store, block.id, block.size, sources, state.now)))
    return True


def _targets(state: State, block: BlockRecord) -> list[Disk]:
    counted = state.holders(block, "usable", "away")
    roomy = [
        name
        for name in state.usable
        if name not in block.nodes and state.disks[name].record.disk_free >= block.size
    ]
    if len(counted) >= block.replicas:
        if move := state.moves.get(block.id):
            roomy = [name for name in roomy if name == move[1]]
        else:
            roomy = [name for name in roomy if state.racks[name] != state.racks[counted[0]]]
    roomy = [name for name in roomy if name != state.failed_on.get(block.id)] or roomy
    return [state.disks[name] for name in placement.best_for(counted, roomy, state.racks)]


def on_copied(state: State, copied: Copied) -> None:
    """A late report is ignored, because that replica may have been deleted since."""
    if state.copies.get(copied.block) == Copy(copied.node, copied.round):
        _end(state, copied.block, done=copied.done)


def check_copies(state: State) -> None:
    for name, copy in list(state.copies.items()):
        size = state.blocks[name].size if name in state.blocks else 0
        patience = limits.TRANSFER_STALL + limits.COPIES_PER_NODE * size / limits.SLOWEST_COPY
        if state.disks[copy.target].standing != "usable" or state.now - copy.started > patience:
            _end(state, name, done=False)
    while state.resting and next(iter(state.resting.values())) <= state.now:
        state.doubtful[state.resting.popitem(last=False)[0]] = None


def _end(state: State, name: str, *, done: bool) -> None:
    disk = state.disks[state.copies.pop(name).target]
    del disk.incoming[name]
    state.failed_on.pop(name, None)
    if name not in state.blocks:
        state.deleted[disk.name].append(name)
    elif done and disk.standing != "gone":
        state.add_replica(state.blocks[name], disk)
        state.doubtful[name] = None
    else:
        state.failed_on[name] = disk.name
        state.moves.pop(name, None)
        _rest(state, name)


def _rest(state: State, name: str) -> None:
    state.resting.setdefault(name, state.now + limits.COPY_AGAIN_AFTER)
