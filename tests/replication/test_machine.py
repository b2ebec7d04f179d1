"""The replication machine, with nodes that are sets of blocks."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from shoal.protocol import blocks, limits
from shoal.protocol.blocks import BlockRecord
from shoal.protocol.records import NodeRecord, Rows
from shoal.replication.machine import Replication
from shoal.replication.placement import next_writer


class World:
    """A node's name starts with its rack's. `loss` is the share of messages that are lost."""

    def __init__(self, *names, seed=0):
        self.nodes = {name: NodeRecord(name, 1, name[0], 1, 1, "") for name in names}
        self.disks = {name: set() for name in names}
        self.stamps, self.free = Counter(), dict.fromkeys(names, 1 << 30)
        self.saved, self.events, self.changed, self.copied = {}, [], [], []
        self.now, self.random, self.loss = 0.0, random.Random(seed), 0.0
        self.lead()

    def lead(self):
        loaded = [replace(block, nodes=list(block.nodes)) for block in self.saved.values()]
        self.machine = Replication(Rows(nodes=list(self.nodes.values()), blocks=loaded), self.now)

    def write(self, block, *nodes, replicas=None):
        self.saved[block] = BlockRecord(block, 1, replicas or len(nodes), list(nodes))
        self.events.append(blocks.BlocksAdded([replace(self.saved[block], nodes=list(nodes))]))
        for name in nodes:
            self.disks[name].add(block)

    def set(self, name, **fields):
        self.nodes[name] = replace(self.nodes[name], **fields)
        self.changed.append(self.nodes[name])

    def wipe(self, name):
        self.disks[name].clear()
        self.stamps[name] += 1

    def holders(self, block):
        return [
            n for n, held in self.disks.items() if block in held and self.nodes[n].state != "lost"
        ]

    def run(self, seconds):
        for _ in range(int(seconds * 2)):
            self.now += 0.5
            reports = [
                blocks.DiskReport(name, 1, str(self.stamps[name]), 0, self.free[name], False)
                for name, node in self.nodes.items()
                if node.state != "lost"
            ]
            rows, commands, events = Rows(nodes=self.changed), {}, self.events + reports
            self.events, self.changed = [], []
            self.machine.step(events, self.now, rows, commands)
            self.saved |= {b.id: replace(b, nodes=list(b.nodes)) for b in rows.blocks}
            for (name, _), given in commands.items():
                for command in given if self.random.random() >= self.loss else ():
                    answer = self.obey(name, command)
                    if answer and self.random.random() >= self.loss:
                        self.events.append(answer)

    def obey(self, name, command):
        held = self.disks[name]
        if isinstance(command, blocks.TakeInventory):
            return blocks.Inventory(name, command.round, str(self.stamps[name]), sorted(held), [])
        if isinstance(command, blocks.DeleteBlocks):
            return held.difference_update(command.blocks)
        if done := bool(set(command.sources) & set(self.holders(command.block))):
            held.add(command.block)
            self.copied.append(command.block)
        return blocks.Copied(name, command.block, command.round, done)


def test_a_lost_node_gets_its_grace_and_then_the_most_endangered_blocks_go_first():
    world = World("a1", "a2", "b1", "b2", "b3")
    for number in range(30):
        world.write(f"two-left-{number}", "a1", "b1", "b2")
        world.write(f"one-left-{number}", "a1", "b1")
    world.run(2)
    world.set("a1", state="lost")
    world.run(limits.REPAIR_AFTER - 1)
    assert not world.copied
    world.run(20)
    assert [block[:3] for block in world.copied] == ["one"] * 30 + ["two"] * 30
    assert world.holders("one-left-0") == ["a2", "b1"]


def test_a_node_that_returns_empty_does_not_cost_a_block_its_other_replica():
    world = World("a1", "b1")
    world.write("x", "a1", "b1", replicas=1)
    world.wipe("b1")
    world.run(5)
    assert world.holders("x") == world.saved["x"].nodes == ["a1"]


def test_an_inventory_says_nothing_of_a_block_written_after_it_was_taken():
    world = World("a1")
    world.run(0.5)
    taken, world.events = world.events, []
    world.write("x", "a1")
    world.events += taken
    world.run(0.5)
    assert world.saved["x"].nodes == ["a1"]


def test_a_node_cannot_leave_while_no_other_has_room():
    world = World("a1", "a2")
    world.write("x", "a1")
    world.free["a2"] = 0
    world.set("a1", mode="draining", state="draining")
    world.run(10)
    assert "a1" in world.machine.constraints()[0]
    world.free["a2"] = 10
    world.run(5)
    assert "a1" not in world.machine.constraints()[0]
    assert world.holders("x") == ["a2"]


@pytest.mark.parametrize("seed", range(20))
def test_a_storm_deletes_no_last_replica_and_then_heals(seed):
    world = World("a1", "a2", "b1", "b2", "c1", seed=seed)
    chance, world.loss = world.random, 0.2
    for number in range(40):
        name = chance.choice(list(world.nodes))
        world.write(f"x{number}", name, replicas=chance.randint(1, 3))
        state = chance.choice(["up", "up", "lost", "draining"])
        world.set(name, state=state, mode="draining" if state == "draining" else "up")
        world.run(chance.choice([0.5, 2, 70]))
        if chance.random() < 0.2:
            world.lead()
        assert set().union(*world.disks.values()) == world.saved.keys()
    world.loss = 0
    for name in world.nodes:
        world.set(name, state="up", mode="up")
    world.run(limits.INVENTORY_EVERY + 30)
    for block in world.saved.values():
        assert world.holders(block.id) == sorted(block.nodes)
        assert len(block.nodes) == block.replicas
        assert len({name[0] for name in block.nodes}) >= min(2, block.replicas)


def test_new_blocks_spread_evenly_over_pairs_of_nodes():
    racks, pairs = {"n1": "a", "n2": "b", "n3": "a", "n4": "b"}, Counter()
    for turn in range(200):
        first = next_writer([], racks, racks, turn)
        pairs[frozenset((first, next_writer([first], racks, racks, turn)))] += 1
    assert list(pairs.values()) == [50] * 4
