"""The rows that the coordinator has saved, checked against the promises at every save."""

import itertools
from copy import copy

from shoal.protocol.limits import LEADER_LEASE
from shoal.protocol.records import ENDINGS, Rows


def snapshot(record):
    """A copy that later steps cannot change."""
    twin = copy(record)
    if hasattr(twin, "metrics"):
        twin.metrics = copy(twin.metrics)
    return twin


class Database:
    def __init__(self, world):
        self.world = world
        self.epoch, self.lease_ends = 0, 0.0
        self.away_until = 0.0
        self.requests = {}
        self.nodes, self.jobs, self.actions, self.stages, self.attempts = {}, {}, {}, {}, {}
        self.tallies = {}
        self._accepted = {}
        self._ids = itertools.count(1)

    def store(self, request):
        self.requests[next(self._ids)] = request

    def lead(self):
        if self.world.now < self.lease_ends:
            return None
        self.epoch += 1
        self.lease_ends = self.world.now + LEADER_LEASE
        return self.epoch

    def leads(self, epoch):
        return epoch == self.epoch

    def load(self):
        jobs = {job.id: job for job in self.jobs.values() if job.state not in ENDINGS}
        stages = {key: s for key, s in self.stages.items() if s.live and s.job in jobs}
        actions = [a for a in self.actions.values() if a.job in jobs and a.state not in ENDINGS]
        attempts = [a for a in self.attempts.values() if (a.job, a.stage) in stages]
        return Rows(
            nodes=list(map(snapshot, self.nodes.values())),
            jobs=list(map(snapshot, jobs.values())),
            actions=list(map(snapshot, actions)),
            stages=list(map(snapshot, stages.values())),
            attempts=list(map(snapshot, attempts)),
        )

    def write(self, rows, carried_out):
        for number in carried_out:
            self.requests.pop(number, None)
        for node in rows.nodes:
            self.nodes[node.name] = snapshot(node)
        for action in rows.actions:
            self._write_action(action)
        for job in rows.jobs:
            old = self.jobs.get(job.id)
            assert not (old and old.state in ENDINGS), f"job {job.id} changed after its end"
            assert not old or old.driver_incarnation <= job.driver_incarnation
            self.jobs[job.id] = snapshot(job)
        for stage in rows.new_stages + rows.stages:
            self.stages[stage.job, stage.number] = snapshot(stage)
        for attempt in sorted(rows.attempts, key=lambda attempt: attempt.accepted):
            self._write_attempt(attempt)
        for job, _, tally in rows.tallies:
            self.tallies[job, tally.operator, tally.partition] = tally.counts

    def _write_action(self, action):
        old = self.actions.get((action.job, action.number))
        if old is None and (job := self.jobs.get(action.job)) and job.client_patience is None:
            assert job.driver_node, "a lost driver ran an action"
            assert action.label == f"driver {job.driver_incarnation}", "a replaced driver acted"
        if old:
            assert old.state not in ENDINGS, "an action changed after its end"
            early = ("preparing", "running")
            assert old.state in early or action.state not in early, "a commit rolled back"
        self.actions[action.job, action.number] = snapshot(action)

    def _write_attempt(self, attempt):
        if old := self.attempts.get(attempt.id):
            assert old.node == attempt.node, f"{attempt.id} was started twice"
            assert old.state in ("running", attempt.state), f"{attempt.id} ended twice"
        task = attempt.job, attempt.stage, attempt.partition
        if attempt.accepted:
            winner = self._accepted.setdefault(task, attempt.id)
            assert winner == attempt.id, f"two attempts of {task} count"
        elif self._accepted.get(task) == attempt.id:
            del self._accepted[task]
        self.attempts[attempt.id] = snapshot(attempt)

    def results(self, action):
        """The latest counted attempt of each partition, as web answers a driver."""
        attempts = [
            attempt
            for attempt in self.attempts.values()
            if (attempt.job, attempt.stage) == (action.job, action.target) and attempt.counted
        ]
        return {a.partition: a for a in sorted(attempts, key=lambda attempt: attempt.number)}
