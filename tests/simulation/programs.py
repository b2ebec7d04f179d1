"""Random programs, whose results show exactly which versions of which partitions went into them."""

from dataclasses import dataclass, field

from shoal.protocol.options import Options
from shoal.protocol.plans import Commit, Payload, Plan, Read, StageSpec

_NO_CODE = Payload("", 0, b"")


@dataclass
class Program:
    id: str
    options: Options
    connected: bool
    plans: list[Plan] = field(default_factory=list)
    stages: dict[int, StageSpec] = field(default_factory=dict)
    # Stages that give something else each time; and a task that always fails, if any.
    fickle: set[int] = field(default_factory=set)
    broken: tuple[int, int] | None = None
    cancelled: bool = False
    # The version of each partition that the driver or an output has been given.
    seen: dict[tuple[int, int], int] = field(default_factory=dict)
    # For each commit stage, the receipts that it published; and the abort stages that ran.
    published: dict[int, list[str]] = field(default_factory=dict)
    aborted: set[int] = field(default_factory=set)

    def sources(self, stage, partition):
        """The partitions that this task reads."""
        for read in self.stages[stage].reads:
            whole = range(self.stages[read.stage].partitions)
            for part in whole if read.parts is None else read.parts[partition]:
                yield read.stage, part

    def ancestry(self, tasks):
        found, stack = set(), list(tasks)
        while stack:
            if (task := stack.pop()) not in found:
                found.add(task)
                stack.extend(self.sources(*task))
        return found

    def behold(self, tasks, contents):
        """A result is right if it is made of all that it should be, in one version of each."""
        made_of = frozenset().union(*contents)
        assert {task for task, _ in made_of} == self.ancestry(tasks), "a result is partial"
        for task, version in sorted(made_of):
            assert self.seen.setdefault(task, version) == version, (
                f"two versions of {task} were used"
            )


def invent(random, name):
    mode = random.choice(["plain", "plain", "speculate", "verify"])
    options = Options(
        retries=30,
        priority=random.randint(0, 1),
        speculate=mode == "speculate",
        verify=mode == "verify",
    )
    program = Program(name, options, connected=random.random() < 0.3)
    fickleness = 0 if options.verify else random.choice([0, 0.5])
    kept = []

    def add(fresh, parents, *, durable=False, partitions=None):
        partitions = partitions or random.randint(1, 5)
        reads = [_read(random, program.stages[parent], partitions) for parent in parents]
        number = len(program.stages) + 1
        program.stages[number] = StageSpec(number, "stage", partitions, _NO_CODE, reads, durable)
        fresh.append(program.stages[number])
        return number

    for number in range(1, random.randint(2, 4)):
        fresh = []
        for _ in range(random.randint(0 if kept else 1, 3)):
            kept.append(add(fresh, random.sample(kept, min(len(kept), random.randint(0, 2)))))
            if random.random() < fickleness:
                program.fickle.add(kept[-1])
        target = add(fresh, sorted({kept[-1], random.choice(kept)}), durable=True)
        commit = None
        if random.random() < 0.4:
            commit = Commit(f"{name}/{number}", target + 1, target + 2)
            for settling, reads in ((commit.commit, [Read(target)]), (commit.abort, [])):
                program.stages[settling] = StageSpec(settling, "settle", 1, _NO_CODE, reads, True)
                fresh.append(program.stages[settling])
        partitions = [0] if not commit and random.random() < 0.2 else None
        program.plans.append(Plan(number, "", fresh, target, partitions, commit))
    if random.random() < 0.1:
        program.broken = random.choice(kept), 0
    return program


def _read(random, parent, partitions):
    if random.random() < 0.6:
        return Read(parent.id)
    return Read(parent.id, [[partition % parent.partitions] for partition in range(partitions)])
