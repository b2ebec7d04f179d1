"""Whose replicas count, and what each node really holds."""

from collections.abc import Iterable

from shoal.protocol import limits
from shoal.protocol.blocks import DiskRecord, DiskReport, Inventory, TakeInventory
from shoal.protocol.records import NodeRecord, Note, Rows
from shoal.replication.state import Disk, Standing, State


def follow(state: State, nodes: Iterable[NodeRecord]) -> None:
    """Take in the scheduler's word on nodes."""
    for node in nodes:
        disk = state.disks.setdefault(node.name, Disk(node, DiskRecord(node.name, -1, 0)))
        disk.node = node
        if node.incarnation != disk.incarnation or node.state in ("lost", "retired"):
            disk.incarnation, disk.listed, disk.asked, disk.due = node.incarnation, None, None, 0
        if node.state != "lost":
            disk.lost_at = None
        elif disk.lost_at is None:
            disk.lost_at = state.now
        if node.state == "retired":
            for block in list(disk.held):
                state.drop_replica(state.blocks[block], disk)


def reconsider(state: State) -> None:
    """Any change to a node's standing or rack may change what any block needs."""
    changed = False
    for disk in state.disks.values():
        leaving = disk.node.mode in ("draining", "retiring", "retired")
        now = _standing(state, disk, leaving), leaving, disk.node.rack
        if now != (disk.standing, disk.leaving, state.racks.get(disk.name)):
            disk.standing, disk.leaving, state.racks[disk.name] = now
            disk.needed, changed = set(disk.held) if leaving else set(), True
    if changed:
        state.usable = [name for name, disk in state.disks.items() if disk.standing == "usable"]
        state.away = [name for name, disk in state.disks.items() if disk.standing == "away"]
        state.doubt_all()


def _standing(state: State, disk: Disk, leaving: bool) -> Standing:
    if disk.node.state == "retired":
        return "gone"
    if disk.lost_at is not None:
        return "gone" if leaving or state.now - disk.lost_at >= state.grace else "away"
    if leaving:
        return "leaving"
    return "away" if disk.listed is None else "usable"


def on_report(state: State, disk: Disk, report: DiskReport, rows: Rows) -> None:
    record = disk.record
    if report.used != record.disk_used or abs(report.free - record.disk_free) > report.free / 100:
        disk.record = DiskRecord(disk.name, report.used, report.free)
        rows.disks.append(disk.record)
    if report.full and not disk.full:
        rows.notes.append(
            Note(state.now, "disk_full", f"{disk.name}'s disk is full", node=disk.name)
        )
    disk.full, disk.stamp = report.full, report.stamp
    if disk.asked is None:
        due = report.stamp != disk.listed or state.now >= disk.due
    else:
        due = state.now - disk.asked >= limits.INVENTORY_PATIENCE + len(disk.held) / 10_000
    if due and disk.node.state not in ("lost", "retired"):
        disk.asked, disk.due, disk.touched = state.now, state.now + limits.INVENTORY_EVERY, set()
        state.outbox.append((disk, TakeInventory(state.store, state.now)))


def on_inventory(state: State, disk: Disk, inventory: Inventory, rows: Rows) -> None:
    if inventory.round != disk.asked:
        return
    disk.asked, disk.listed = None, inventory.stamp
    listed = set(inventory.blocks)
    lost = [block for block in disk.held if block not in listed and block not in disk.touched]
    for block in lost:
        state.drop_replica(state.blocks[block], disk)
    for block in inventory.blocks:
        if block in state.blocks and block not in disk.touched:
            state.add_replica(state.blocks[block], disk)
    if lost:
        text = f"{disk.name} has lost {len(lost):,} of its blocks to damage or deletion"
        rows.notes.append(Note(state.now, "replicas_lost", text, node=disk.name))
    for block in inventory.damaged:
        if block in state.blocks and disk.name not in state.damaged.setdefault(block, []):
            state.damaged[block].append(disk.name)
            state.doubtful[block] = None
