"""Tell the scheduler a story, one event at a time, and read what it does."""

from shoal.protocol import limits, requests
from shoal.protocol.messages import Failure, Heartbeat, Metrics, Outcome, Probe, Report
from shoal.protocol.options import Options
from shoal.protocol.plans import Commit, Payload, Plan, Read, StageSpec
from shoal.protocol.records import Rows
from shoal.scheduler import Scheduler
from tests.simulation.database import Database

CODE = Payload("", 0, b"")
GB = limits.GB


def stage(number, partitions, *reads, durable=False, hints=None, segments=0):
    reads = [read if isinstance(read, Read) else Read(read) for read in reads]
    return StageSpec(number, f"stage {number}", partitions, CODE, reads, durable, segments, hints)


class Story:
    def __init__(self, nodes=2, slots=1, racks=1):
        self.now = 0.0
        self.scheduler = Scheduler(Rows(), self.now)
        self.saved = Database(None)
        self.commands = []
        self.silent = set()
        for index in range(nodes):
            self.join(f"node-{index + 1}", slots, f"rack-{index % racks + 1}")

    def tell(self, *events):
        step = self.scheduler.step(list(events), self.now)
        self.saved.write(step.rows, [])
        self.commands += [(node, c) for (node, _), sent in step.commands.items() for c in sent]

    def fail_over(self):
        self.scheduler = Scheduler(self.saved.load(), self.now)

    def join(self, name, slots=1, rack="rack-1"):
        old = self.saved.nodes.get(name)
        self.silent.discard(name)
        incarnation = old.incarnation + 1 if old else 1
        self.tell(requests.NodeJoined(name, incarnation, rack, slots, slots * GB, name))

    def wait(self, seconds):
        """Time passes, with a heartbeat from every node that is not silent."""
        for _ in range(round(seconds / limits.PROBE_EVERY)):
            self.now += limits.PROBE_EVERY
            beats = [self._beat(name) for name in self.saved.nodes if name not in self.silent]
            self.tell(*beats, Probe())

    def _beat(self, name):
        attempts = [attempt.id for attempt in self.running(node=name)]
        jobs = [job for job in self.saved.jobs.values() if job.driver_node == name]
        drivers = [(job.id, job.driver_incarnation) for job in jobs]
        return Heartbeat(name, self.saved.nodes[name].incarnation, attempts, drivers, [])

    def kill(self, name):
        self.silent.add(name)
        self.wait(3)

    def open(self, job="job", **options):
        self.tell(requests.SubmitJob(job, Options(**options), 1e6))

    def act(self, *stages, job="job", target=None, writes=None, prepared=True):
        """Submit an action; the last stage is its target."""
        if job not in self.saved.jobs:
            self.open(job)
        stages, commit = list(stages), None
        target = target or stages[-1].id
        if writes:
            commit = Commit(writes, target + 1, target + 2)
            stages += [
                stage(target + 1, 1, target, durable=True),
                stage(target + 2, 1, durable=True),
            ]
        number = self.saved.jobs[job].last_action + 1
        self.tell(requests.SubmitAction(job, 1, Plan(number, "", stages, target, None, commit)))
        if writes and prepared:
            self.tell(requests.OutputPrepared(job, 1, number))

    def action(self, number=1, job="job"):
        return self.saved.actions[job, number]

    def attempts(self, **wanted):
        found = self.saved.attempts.values()
        return [a for a in found if all(getattr(a, name) == wanted[name] for name in wanted)]

    def running(self, **wanted):
        return self.attempts(state="running", **wanted)

    def finish(self, attempt, checksum="same", seconds=1.0, size=0):
        outcome = Outcome(attempt.id, None, checksum, CODE, Metrics(bytes_out=size), [], seconds)
        self.tell(Report(attempt.node, attempt.incarnation, [outcome]))

    def fail(self, attempt, kind="error", **details):
        outcome = Outcome(attempt.id, Failure(kind, "it broke", **details))
        self.tell(Report(attempt.node, attempt.incarnation, [outcome]))

    def finish_all(self, checksum="same", **wanted):
        while running := self.running(**wanted):
            self.finish(running[0], checksum)
