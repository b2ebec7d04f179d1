"""A stage as its driver knows it, and the spec that tells the coordinator its shape."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from shoal.protocol.plans import Hint, Payload, Read, StageSpec
from shoal.runtime.endings import Ending, Program, Receipts, WriteShuffle
from shoal.runtime.file_scan import ReadFiles
from shoal.runtime.operator import Operator, UserOperator
from shoal.runtime.sources import ReadCache, ReadShuffle, StageRef


@dataclass(frozen=True)
class Sizes:
    """Bytes as they are stored."""

    total: int
    records: int
    # For each writer, the bytes and records of its largest segments, if it was asked for them.
    largest: list[dict[int, tuple[int, int]]]


class Stage(StageRef):
    """The cluster keeps its output for as long as anything in the driver refers to it."""

    def __init__(self, operator: Operator, ending: Ending, last_step: str) -> None:
        super().__init__(0)
        self.program = Program(operator, ending)
        self.name = _name(operator, last_step)
        self.parents: list[Stage] = list(dict.fromkeys(_stages_read(operator)))
        # The job and stage that ran in its place under an earlier driver.
        self.origin: tuple[str, int] | None = None
        self.fingerprint = ""
        # Of its output, once the driver has measured it.
        self.sizes: Sizes | None = None

    @property
    def partitions(self) -> int:
        return self.program.operator.partitions

    def __reduce__(self) -> tuple[Any, ...]:
        return StageRef, (self.id,)

    def spec(self, program: Payload, environment: Payload) -> StageSpec:
        reads, hints = self._needs()
        ending = self.program.ending
        return StageSpec(
            id=self.id,
            name=self.name,
            partitions=self.partitions,
            program=program,
            reads=reads,
            durable=ending.durable,
            segments=ending.partitioner.partitions if isinstance(ending, WriteShuffle) else 0,
            hints=hints,
            environment=environment,
            fingerprint=self.fingerprint,
            origin=self.origin,
        )

    def _needs(self) -> tuple[list[Read], list[Hint | None] | None]:
        """What its tasks read from earlier stages, and where their stored input is."""
        root = self.program.operator
        whole = {op.stage.id for op in walk(root) if isinstance(op, ReadShuffle | Receipts)}
        parts: dict[int, list[list[int]]] = {
            op.stage.id: [[] for _ in range(self.partitions)]
            for op in walk(root)
            if isinstance(op, ReadCache)
        }
        hints: list[Hint | None] = [None] * self.partitions
        for partition in range(self.partitions):
            for leaf, part in _leaves(root, partition):
                if isinstance(leaf, ReadCache):
                    parts[leaf.stage.id][partition].append(part)
                elif hint := leaf.hint(part):
                    best = hints[partition]
                    hints[partition] = best if best and best.size >= hint.size else hint
        reads = [Read(stage) for stage in sorted(whole)] + [Read(*item) for item in parts.items()]
        return reads, hints if any(hints) else None


def walk(root: Operator) -> Iterator[Operator]:
    """The operators of one stage, each once, the last one first."""
    seen, stack = {root}, [root]
    while stack:
        operator = stack.pop()
        yield operator
        fresh = [parent for parent in dict.fromkeys(operator.parents) if parent not in seen]
        seen.update(fresh)
        stack.extend(fresh)


def _leaves(root: Operator, partition: int) -> Iterator[tuple[Operator, int]]:
    seen, stack = set(), [(root, partition)]
    while stack:
        entry = stack.pop()
        if entry not in seen:
            seen.add(entry)
            if entry[0].parents:
                stack.extend(entry[0].sources(entry[1]))
            else:
                yield entry


def _stages_read(root: Operator) -> Iterator[Stage]:
    for operator in walk(root):
        if isinstance(operator, ReadShuffle | ReadCache | Receipts):
            assert isinstance(operator.stage, Stage)
            yield operator.stage


def _name(operator: Operator, last_step: str) -> str:
    names = [op.name for op in reversed(list(walk(operator))) if op.name]
    if last_step and names[-1:] != [last_step]:
        names.append(last_step)
    return " → ".join(names if len(names) <= 7 else [*names[:3], "…", *names[-3:]])


def unsent(last: Iterable[Stage]) -> list[Stage]:
    """The stages, among these and their ancestors, that have no id yet, parents first."""
    order: dict[Stage, None] = {}
    stack = [(stage, False) for stage in reversed(list(last))]
    while stack:
        stage, expanded = stack.pop()
        if expanded:
            order[stage] = None
        elif not stage.id and stage not in order:
            stack.append((stage, True))
            stack.extend((parent, False) for parent in stage.parents)
    return list(order)


def user_operators(last: Stage) -> tuple[int, ...]:
    """The ids of those that may set records aside, in this stage and all that lead to it."""
    seen, stack = {last}, [last]
    while stack:
        fresh = [parent for parent in stack.pop().parents if parent not in seen]
        seen.update(fresh)
        stack += fresh
    operators = (op for stage in seen for op in walk(stage.program.operator))
    return tuple(sorted({op.id for op in operators if isinstance(op, UserOperator | ReadFiles)}))
