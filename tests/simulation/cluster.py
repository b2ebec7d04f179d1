"""One seeded run: jobs meet a storm of faults, and then everything must finish, rightly."""

from shoal.protocol.messages import Wake
from shoal.protocol.records import ENDINGS
from shoal.protocol.requests import CancelJob, SteerNode, SubmitJob
from tests.simulation import programs
from tests.simulation.coordinators import Process, Redis
from tests.simulation.database import Database
from tests.simulation.drivers import Driver
from tests.simulation.nodes import Node
from tests.simulation.world import World

_HEALING_TIME = 180
# The bounds on recovery, which a storm may rightly reach.
_BOUNDS = ("nodes died while running this task", "the driver died", "cannot fetch")


class Cluster:
    def __init__(self, seed):
        self.world = world = World(seed)
        self.database, self.redis = Database(world), Redis(world)
        self.nodes, self.by_address, self.programs = {}, {}, {}
        # What each attempt made: the versions of all the partitions that went into it.
        self.contents = {}
        self.cuts = set()
        self.coordinators = [Process(world, self.database, self.redis) for _ in range(2)]
        for number in range(world.random.randint(3, 5)):
            self.start_node(f"node-{number}")

    def request(self, request):
        self.database.store(request)
        self.redis.tell_coordinator(Wake())

    def start_node(self, name):
        old = self.nodes.get(name)
        slots = old.slots if old else self.world.random.randint(1, 3)
        node = self.nodes[name] = Node(self, name, old.incarnation + 1 if old else 1, slots)
        self.by_address[node.address] = node

    def connects(self, one, other):
        return frozenset((one.name, other.name)) not in self.cuts

    def submit(self, name):
        program = self.programs[name] = programs.invent(self.world.random, name)
        self.request(SubmitJob(name, program.options, 3600 if program.connected else None))
        if program.connected:
            Driver(self, program, 1)

    def strike(self):
        random, now = self.world.random, self.world.now
        node, other = random.sample(list(self.nodes.values()), 2)
        match random.choice("kkkffppzwwcrdxs"):
            case "k":  # killed, and perhaps started again
                node.die()
                if random.random() < 0.7:
                    self.world.after(random.uniform(0, 4), self._revive, node.name)
            case "f":  # frozen
                node.frozen_until = now + random.uniform(0.5, 8)
            case "p":  # cut off from Redis, but not from web or its peers
                node.mute_until = now + random.uniform(2, 8)
            case "z":  # frozen and replaced, to wake up as a zombie
                node.frozen_until = now + random.uniform(0.5, 6)
                self.start_node(node.name)
            case "w":  # its disk wiped
                node.disk.clear()
            case "c":  # cut off from one peer, for good
                self.cuts.add(frozenset((node.name, other.name)))
            case "r":
                self.redis.restart_empty(random.uniform(0, 5))
            case "d":
                self.database.away_until = now + random.uniform(0, 7)
            case "x" if self.programs and random.random() < 0.3:
                program = random.choice(list(self.programs.values()))
                program.cancelled = True
                self.request(CancelJob(program.id))
            case "s":
                self.request(SteerNode(node.name, "draining"))

    def _revive(self, name):
        if not self.nodes[name].alive:
            self.start_node(name)

    def heal(self):
        """A cut between two nodes may stay: jobs must find their way around it."""
        self.world.stormy = False
        if any(program.options.verify for program in self.programs.values()):
            self.cuts.clear()
        for name in self.nodes:
            self._revive(name)
            self.request(SteerNode(name, "up"))

    def is_quiet(self):
        jobs = self.database.jobs
        return (
            not self.world.stormy
            and all(name in jobs and jobs[name].state in ENDINGS for name in self.programs)
            and not any(
                node.alive and (node.running or node.disk or node.drivers or self._replaced(node))
                for node in self.by_address.values()
            )
        )

    def _replaced(self, node):
        return self.nodes[node.name] is not node


def simulate(seed):
    """Returns the cluster, or raises `AssertionError` at the first broken promise."""
    cluster = Cluster(seed)
    world, random = cluster.world, cluster.world.random
    storm = random.uniform(3, 15)
    for number in range(random.randint(1, 3)):
        world.after(random.uniform(0, storm / 2), cluster.submit, f"job{number}")
    for _ in range(random.randint(0, 10)):
        world.after(random.uniform(0, storm), cluster.strike)
    world.after(storm, cluster.heal)
    while world.now < storm + _HEALING_TIME and not cluster.is_quiet():
        world.run(1)
    assert cluster.is_quiet(), "a job hangs, or something is left over"
    for program in cluster.programs.values():
        _judge(cluster.database, program)
    return cluster


def _judge(database, program):
    job = database.jobs[program.id]
    excuses = list(_BOUNDS)
    excuses += ["user error"] * bool(program.broken)
    excuses += ["call checkpoint()"] * bool(program.fickle)
    excuses += ["verify needs a second node"] * program.options.verify
    if job.state == "succeeded":
        for task in program.seen:
            assert database.tallies[program.id, *task] == {"records": 1}
        assert all(
            database.actions[program.id, p.number].state == "succeeded" for p in program.plans
        )
    elif job.state == "cancelled":
        assert program.cancelled
    else:
        assert any(excuse in job.error for excuse in excuses), f"it failed: {job.error}"
    for plan in program.plans:
        action = database.actions.get((program.id, plan.number))
        if action and plan.commit and action.state != "succeeded":
            bounded = any(bound in action.failure.message for bound in _BOUNDS)
            assert bounded or plan.commit.commit not in program.published, "a failed write appeared"
            assert bounded or plan.commit.abort in program.aborted, "staged output was left"
