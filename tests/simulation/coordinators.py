"""A coordinator's process: the real loop, with a store, transport and clock that fail."""

from coordinator.loop import Coordinator, DeposedError, StoreAwayError
from shoal.protocol.limits import LEADER_LEASE
from shoal.protocol.messages import Delivery, Message, Probe
from shoal.scheduler.state import SLOT


class CrashError(Exception):
    pass


class Redis:
    def __init__(self, world):
        self.world = world
        self.stream = []
        self.trimmed = 0
        self.down_until = 0.0
        self.queues = {}
        self.readers = []

    @property
    def up(self):
        return self.world.now >= self.down_until

    def restart_empty(self, seconds):
        self.trimmed = len(self.stream)
        self.down_until = self.world.now + seconds

    def tell_coordinator(self, message):
        if self.up:
            self.world.transmit(self._append, message, Message)

    def _append(self, message):
        if self.up:
            self.stream.append(message)
            for reader in self.readers:
                reader.wake()

    def tell_node(self, delivery):
        if self.up and (deliver := self.queues.get((delivery.node, delivery.incarnation))):
            self.world.transmit(deliver, delivery, Delivery)


class Process:
    """It is the loop's store and its transport."""

    def __init__(self, world, database, redis):
        self.world, self.database, self.redis = world, database, redis
        redis.readers.append(self)
        self.fragility = world.random.choice([0, 0.005, 0.03])
        self._start()

    def _start(self):
        skew, drift = self.world.random.uniform(0, 1e6), self.world.random.uniform(0.9, 1.1)
        self.loop = Coordinator(self, self, lambda: skew + drift * self.world.now)
        self.cursor, self.busy, self.due = 0, False, None
        self._tick_in(0)

    def wake(self):
        if self.loop.scheduler:
            self._tick_in(0.002)

    def _tick_in(self, seconds):
        due = self.world.now + seconds
        if not self.busy and (self.due is None or due < self.due):
            self.due = due
            self.world.after(seconds, self._tick, due)

    def _tick(self, due):
        if self.busy or due != self.due:
            return
        self.busy, self.due, self.rest = True, None, 0.01
        try:
            self.loop.tick()
        except CrashError:
            self.world.after(self.world.random.uniform(0, 2), self._start)
            return
        if self.loop.scheduler:
            check_books(self.loop.scheduler.state)
        self.busy = False
        self._tick_in(max(0.005, self.rest))

    def _stumble(self):
        if self.world.mishap(self.fragility):
            raise CrashError
        if self.world.mishap(self.fragility / 2):
            self.world.run(self.world.random.uniform(1, 3 * LEADER_LEASE))

    def _reach_database(self):
        if self.world.now < self.database.away_until:
            raise StoreAwayError

    def lead(self):
        self._reach_database()
        return self.database.lead()

    def renew(self, epoch):
        self._reach_database()
        if not self.database.leads(epoch):
            raise DeposedError
        self.database.lease_ends = self.world.now + LEADER_LEASE

    def load(self):
        return self.database.load()

    def requests(self):
        self._reach_database()
        return dict(self.database.requests)

    def save(self, epoch, rows, carried_out):
        self._stumble()
        self._reach_database()
        if not self.database.leads(epoch):
            raise DeposedError
        self.database.write(rows, carried_out)
        self._stumble()
        # The commit happened, but its answer was lost.
        if self.world.mishap(self.fragility):
            raise StoreAwayError

    def rewind(self):
        self.cursor = 0

    def receive(self, seconds):
        self.rest = seconds
        if not self.redis.up:
            return []
        messages = self.redis.stream[max(self.cursor, self.redis.trimmed) :]
        self.cursor = len(self.redis.stream)
        return messages

    def probe(self):
        if self.redis.up:
            self.redis.trimmed = max(self.redis.trimmed, self.cursor)
        self.redis.tell_coordinator(Probe())

    def send(self, delivery):
        self.redis.tell_node(delivery)

    def announce(self, rows):
        """Simulated drivers look for themselves."""

    def pause(self, seconds):
        self.rest = seconds


def check_books(state):
    """The scheduler's indexes agree with each other."""
    for node in state.nodes.values():
        assert node.load == sum(attempt.weight for attempt in node.running.values())
        assert node.alive or not (node.running or node.held or node.drivers)
        has_room = node.record.state == "up" and node.load < node.record.slots * SLOT
        assert (node.name in state.free) == has_room
    running = sum(len(job.running) for job in state.jobs.values())
    assert running == sum(len(node.running) for node in state.nodes.values())
