"""A dataset's lineage, which becomes operators only when an action needs them."""

from __future__ import annotations

from collections.abc import Callable

from shoal.dataset.stages import Stage
from shoal.runtime.endings import WriteShuffle
from shoal.runtime.operator import Operator
from shoal.runtime.partitioners import Whole
from shoal.runtime.sources import ReadCache

# Operators nest as generators, so a longer chain is cut into stages before Python's stack fills.
_DEEPEST = 48


class Step:
    """`build` takes the parents' operators and gives this step's.

    A step that makes stages or runs actions is built `once`; that is how a shuffle outlives an
    action. Others are built for each action, so that they notice a parent being cached.
    """

    def __init__(self, build: Callable[..., Operator], *parents: Step, once: bool = False) -> None:
        self.build = build
        self.parents = parents
        self.once = once
        self.built: Operator | None = None
        self.cached = False
        self.cache: ReadCache | None = None

    def settle(self, operator: Operator) -> None:
        """Fix the step's operator, and let go of what it was built from."""
        self.built, self.parents, self.build = operator, (), lambda: operator


def plan(last: Step) -> Operator:
    planned: dict[Step, Operator] = {}
    stack = [last]
    while stack:
        step = stack[-1]
        operator = step.cache or step.built
        if operator is None and step not in planned:
            if unplanned := [parent for parent in step.parents if parent not in planned]:
                stack.extend(reversed(unplanned))
                continue
            operator = step.build(*(planned[parent] for parent in step.parents))
            if operator.depth >= _DEEPEST:
                step.settle(operator := materialised(operator, ""))
            elif step.once:
                step.settle(operator)
        if operator is not None:
            if step.cached and step.cache is None:
                operator = step.cache = materialised(operator, "cache")
            planned[step] = operator
        stack.pop()
    return planned[last]


def materialised(operator: Operator, name: str) -> ReadCache:
    """The same partitions, computed by a stage of their own and kept on its nodes."""
    return ReadCache(Stage(operator, WriteShuffle(Whole()), name), operator)


def repeatable(operator: Operator) -> Operator:
    """The same partitions, fit to be read twice: keeping them is cheaper than running user code
    again, and is right even if that code is not deterministic."""
    return materialised(operator, "") if operator.parents else operator
