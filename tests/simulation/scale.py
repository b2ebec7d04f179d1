"""How fast the loop schedules a very large job: `python -m tests.simulation.scale`.

Its store and transport cost nothing here, and its nodes finish every attempt at once.
"""

import gc
import time
from collections import deque

from coordinator.loop import Coordinator
from shoal.protocol.messages import Launch, Metrics, Outcome, Report, Wake
from shoal.protocol.options import Options
from shoal.protocol.plans import Plan
from shoal.protocol.records import Rows
from shoal.protocol.requests import NodeJoined, SubmitAction, SubmitJob
from tests.scheduler.story import stage

_REPORTS_PER_STEP = 100


class InstantCluster:
    def __init__(self, nodes, tasks):
        joins = [NodeJoined(f"n{n}", 1, f"r{n % 20}", 8, 1, "") for n in range(nodes)]
        plan = Plan(1, "", [stage(1, tasks // 2), stage(2, tasks // 2, 1, durable=True)], 2)
        self.pending = [*joins, SubmitJob("job", Options(), 1e6), SubmitAction("job", 1, plan)]
        self.messages = deque([Wake()])
        self.accepted = 0
        self.finished = False

    def lead(self):
        return 1

    def load(self):
        return Rows()

    def requests(self):
        taken, self.pending = self.pending, []
        return dict(enumerate(taken))

    def save(self, epoch, rows, carried_out):
        self.accepted += sum(attempt.accepted for attempt in rows.attempts)
        self.finished |= any(action.state == "succeeded" for action in rows.actions)

    def receive(self, seconds):
        return [self.messages.popleft() for _ in range(min(_REPORTS_PER_STEP, len(self.messages)))]

    def send(self, delivery):
        for launch in delivery.commands:
            for assignment in launch.assignments if isinstance(launch, Launch) else ():
                outcome = Outcome(assignment.attempt, metrics=Metrics(bytes_out=1000), seconds=1)
                self.messages.append(Report(delivery.node, 1, [outcome]))

    def ignore(self, *arguments):
        pass

    renew = rewind = probe = announce = pause = ignore


def schedule(nodes, tasks):
    cluster = InstantCluster(nodes, tasks)
    loop = Coordinator(cluster, cluster, time.monotonic)
    while not cluster.finished:
        loop.tick()
    assert cluster.accepted == tasks


if __name__ == "__main__":
    gc.set_threshold(50_000, 20, 100)  # as the coordinator does
    for tasks in (20_000, 100_000, 400_000):
        started = time.process_time()
        schedule(1000, tasks)
        rate = tasks / (time.process_time() - started)
        print(f"1,000 nodes, {tasks:,} tasks: {rate:,.0f} tasks a second")
