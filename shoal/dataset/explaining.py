"""A plan in words."""

from shoal.dataset.stages import Stage, walk
from shoal.runtime.endings import Collect, WriteShuffle
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import Whole


def explain(operator: Operator) -> str:
    """One paragraph for each stage, each after those that it reads."""
    last = Stage(operator, Collect(), "")
    numbers: dict[Stage, int] = {}
    stack = [last]
    while stack:
        if waiting := [parent for parent in stack[-1].parents if parent not in numbers]:
            stack += reversed(waiting)
        else:
            numbers.setdefault(stack.pop(), len(numbers) + 1)
    return "\n".join(_paragraph(stage, numbers) for stage in numbers)


def _paragraph(stage: Stage, numbers: dict[Stage, int]) -> str:
    operators = list(reversed(list(walk(stage.program.operator))))
    tasks = _counted(stage.partitions, "task")
    steps = " → ".join(op.name for op in operators if op.name) or "read"
    lines = [f"stage {numbers[stage]}, {tasks}: {steps}"]
    if stage.parents:
        read = sorted(numbers[parent] for parent in stage.parents)
        lines.append(f"reads {', '.join(f'stage {number}' for number in read)}")
    lines += (f"{op.name}: {op.choice}" for op in operators if op.choice)
    if isinstance(ending := stage.program.ending, WriteShuffle):
        readers = _counted(ending.partitioner.partitions, "partition")
        kept = isinstance(ending.partitioner, Whole)
        lines.append("is kept on its nodes" if kept else f"is shuffled into {readers}")
        if stage.sizes:
            lines[-1] += f": {_counted(stage.sizes.records, 'record')}, {stage.sizes.total:,} bytes"
    return "\n  ".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
