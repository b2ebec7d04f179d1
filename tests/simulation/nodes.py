"""One incarnation of a node: it obeys commands as the real one does, and may die or freeze."""

from shoal.protocol import limits, messages
from shoal.protocol.messages import Failure, Heartbeat, Metrics, Outcome, Report, Tally
from shoal.protocol.plans import Payload
from shoal.protocol.requests import NodeJoined
from tests.simulation.drivers import Driver


class Node:
    def __init__(self, cluster, name, incarnation, slots):
        self.cluster, self.world = cluster, cluster.world
        self.name, self.incarnation, self.slots = name, incarnation, slots
        self.address = f"{name}:{incarnation}"
        self.alive, self.frozen_until, self.mute_until = True, 0.0, 0.0
        self.epoch = 0
        self.running, self.ended, self.disk, self.drivers = {}, {}, {}, {}
        self.jobs, self.released = set(), set()
        self.drift = self.world.random.uniform(0.9, 1.1)
        cluster.redis.queues[name, incarnation] = self._deliver
        cluster.request(NodeJoined(name, incarnation, f"rack-{name[-1]}", slots, 1, self.address))
        self._beat()

    @property
    def is_working(self):
        return self.alive and self.world.now >= self.frozen_until

    def die(self):
        self.alive = False
        for driver in self.drivers.values():
            driver.stopped = True

    def _put_off(self, function, *arguments):
        """True if the node cannot do it now. A frozen one does it when it wakes."""
        if self.alive and not self.is_working:
            self.world.after(self.frozen_until - self.world.now + 1e-6, function, *arguments)
        return not self.is_working

    def _tell(self, message):
        if self.world.now >= self.mute_until:
            self.cluster.redis.tell_coordinator(message)

    def _beat(self):
        if not self._put_off(self._beat):
            listed = list(self.running), list(self.drivers), sorted(self.jobs)
            self._tell(Heartbeat(self.name, self.incarnation, *listed))
            self.world.after(self.drift * limits.HEARTBEAT_EVERY, self._beat)

    def _deliver(self, delivery):
        if self._put_off(self._deliver, delivery) or delivery.epoch < self.epoch:
            return
        if self.world.now < self.mute_until:
            return
        self.epoch = delivery.epoch
        for command in delivery.commands:
            self._obey(command)

    def _obey(self, command):
        match command:
            case messages.Launch() if command.job not in self.released:
                self.jobs.add(command.job)
                for assignment in command.assignments:
                    self._launch(command, assignment)
            case messages.Kill():
                for attempt in command.attempts:
                    if attempt in self.running:
                        self._end(Outcome(attempt, Failure("cancelled", "stopped")))
            case messages.StartDriver() if command.job not in self.released:
                self.jobs.add(command.job)
                if (key := (command.job, command.incarnation)) not in self.drivers:
                    program = self.cluster.programs[command.job]
                    self.drivers[key] = Driver(self.cluster, program, command.incarnation, self)
            case messages.StopDriver():
                if driver := self.drivers.pop((command.job, command.incarnation), None):
                    driver.stopped = True
            case messages.Discard():
                gone = tuple(f"{command.job}-{stage}." for stage in command.stages)
                self._delete(lambda name: name in command.attempts or name.startswith(gone))
            case messages.Release():
                self.released.add(command.job)
                self.jobs.discard(command.job)
                self._obey(messages.Kill([a for a in self.running if a.startswith(command.job)]))
                self._delete(lambda name: name.startswith(command.job))
            case messages.Shutdown():
                self.die()

    def _delete(self, doomed):
        self.disk = {name: contents for name, contents in self.disk.items() if not doomed(name)}

    def _launch(self, launch, assignment):
        attempt, random = assignment.attempt, self.world.random
        if attempt in self.ended:
            self._report(self.ended[attempt])
        elif attempt not in self.running:
            self.running[attempt] = launch
            slow = self.world.mishap(0.05)
            seconds = random.uniform(2, 6) if slow else random.choice([0.002, 0.1, 0.6])
            self.world.after(seconds * random.random(), self._fetch, launch, assignment, seconds)

    def _fetch(self, launch, assignment, seconds):
        attempt = assignment.attempt
        if self._put_off(self._fetch, launch, assignment, seconds) or attempt not in self.running:
            return
        if assignment.patience and self.world.mishap(0.05):
            self._end(Outcome(attempt, Failure("returned", "given back")))
            return
        sources = [source for whole in launch.inputs.values() for source in whole]
        sources += [source for parts in assignment.parts.values() for source in parts.values()]
        for source in sources:
            if source.value is None and (failure := self._cannot_fetch(source)):
                self._end(Outcome(attempt, failure))
                return
        self.world.after(seconds / 2, self._finish, launch, assignment, sources, seconds)

    def _cannot_fetch(self, source):
        holder = self.cluster.by_address[source.address]
        reachable = holder is self or (holder.is_working and self.cluster.connects(self, holder))
        if reachable and source.attempt in holder.disk:
            return None
        where = {"source": source.attempt, "source_node": source.node}
        return Failure("fetch", "cannot fetch", **where, unreachable=not reachable)

    def _finish(self, launch, assignment, sources, seconds):
        attempt = assignment.attempt
        if self._put_off(self._finish, launch, assignment, sources, seconds):
            return
        if attempt not in self.running:
            return
        program = self.cluster.programs[launch.job]
        task = launch.stage, assignment.partition
        if task == program.broken or self.world.mishap(0.03):
            self._end(Outcome(attempt, Failure("error", "user error"), seconds=seconds))
            return
        inputs = [self.cluster.contents[source.attempt] for source in sources]
        self._settle(program, launch.stage, sources, inputs)
        version = self.world.random.getrandbits(30) if launch.stage in program.fickle else 0
        contents = self.cluster.contents[attempt] = frozenset({(task, version)}).union(*inputs)
        outcome = Outcome(attempt, checksum=str(hash(contents)), seconds=seconds)
        outcome.metrics = Metrics(bytes_out=self.world.random.choice([10, 10**7]))
        outcome.tallies = [Tally(*task, True, {"records": 1})]
        if program.stages[launch.stage].durable:
            outcome.value = Payload(attempt, 0, b"")
        else:
            self.disk[attempt] = contents
        self._end(outcome)

    def _settle(self, program, stage, sources, inputs):
        """Play the sink, if this stage is a commit or an abort."""
        for plan in program.plans:
            if plan.commit and stage == plan.commit.abort:
                program.aborted.add(stage)
            if plan.commit and stage == plan.commit.commit and stage + 1 not in program.aborted:
                receipts = [source.attempt for source in sources]
                assert program.published.setdefault(stage, receipts) == receipts, (
                    "two commits differ"
                )
                program.behold(program.sources(stage, 0), inputs)

    def _end(self, outcome):
        del self.running[outcome.attempt]
        self.ended[outcome.attempt] = outcome
        self._report(outcome)

    def _report(self, outcome):
        self._tell(Report(self.name, self.incarnation, [outcome]))
