"""A driver: it runs its program's actions in order, and checks each result that it gets."""

from msgspec.structs import replace

from shoal.protocol.records import ENDINGS
from shoal.protocol.requests import DriverEnded, FreeStages, OutputPrepared, SubmitAction


class Driver:
    """Web's early refusal of a replaced driver is left out, so that only the scheduler's counts."""

    def __init__(self, cluster, program, incarnation, host=None):
        self.cluster, self.program, self.incarnation, self.host = (
            cluster,
            program,
            incarnation,
            host,
        )
        self.stopped = False
        self.position = 0
        self.submitted = False
        self._think()

    def _think(self):
        job = self.cluster.database.jobs.get(self.program.id)
        if self.stopped or (self.host is None and job and job.state in ENDINGS):
            return
        if self.host is None or self.host.is_working:
            self._act()
        self.cluster.world.after(self.cluster.world.random.uniform(0.05, 0.5), self._think)

    def _send(self, kind, *fields, **named):
        self.cluster.request(kind(self.program.id, self.incarnation, *fields, **named))

    def _act(self):
        program = self.program
        if self.position >= len(program.plans):
            return
        plan = program.plans[self.position]
        action = self.cluster.database.actions.get((program.id, plan.number))
        if action is None and not self.submitted:
            self.submitted = True
            self._send(SubmitAction, replace(plan, label=f"driver {self.incarnation}"))
        elif action and action.state == "preparing":
            self._send(OutputPrepared, plan.number)
        elif action and action.state == "succeeded":
            self._check(plan, action)
            self.position, self.submitted = self.position + 1, False
            self._free_stages()
            if self.position == len(program.plans):
                self._send(DriverEnded, "succeeded")
        elif action and action.state in ENDINGS:
            self.position = len(program.plans)
            self._send(DriverEnded, "failed", action.failure.message)

    def _check(self, plan, action):
        results = self.cluster.database.results(action)
        partitions = plan.partitions or range(self.program.stages[plan.target].partitions)
        contents = [self.cluster.contents[results[partition].id] for partition in partitions]
        self.program.behold([(plan.target, partition) for partition in partitions], contents)
        if plan.commit:
            receipts = [results[partition].id for partition in partitions]
            assert self.program.published[plan.commit.commit] == receipts

    def _free_stages(self):
        done, later = self.program.plans[: self.position], self.program.plans[self.position :]
        roots = [
            (stage.id, p)
            for plan in later
            for stage in plan.stages
            for p in range(stage.partitions)
        ]
        needed = {stage for stage, _ in self.program.ancestry(roots)}
        sent = [stage.id for plan in done for stage in plan.stages if not stage.durable]
        evicted = [stage for stage in sent if self.cluster.world.mishap(0.1)]
        self._send(FreeStages, forget=[s for s in sent if s not in needed], evict=evicted)
