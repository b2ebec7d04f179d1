"""Run a stage ahead of its readers, to plan them from the sizes of its output."""

import copy
from typing import TypeVar

from shoal.dataset.session import Session
from shoal.dataset.stages import Sizes, Stage, walk
from shoal.runtime.operator import Operator
from shoal.runtime.sources import ReadCache, ReadShuffle

Op = TypeVar("Op", bound=Operator)


def measure(session: Session, reader: ReadShuffle | ReadCache) -> Sizes:
    stage = reader.stage
    assert isinstance(stage, Stage)
    if stage.sizes is None:
        results = session.run(stage, "measure", advisory=True)
        stage.sizes = Sizes(
            sum(result.metrics.bytes_out for result in results),
            sum(result.metrics.records_out for result in results),
            [session.value_of(result) or {} for result in results],
        )
    return stage.sizes


def size_after_measuring(session: Session, operator: Operator) -> int:
    """Estimates drift from shuffle to shuffle, so this corrects one by the stages that it reads."""
    leaves = [op for op in walk(operator) if not op.parents]
    measured = sum(
        measure(session, leaf).total if isinstance(leaf, ReadShuffle | ReadCache) else leaf.size
        for leaf in leaves
    )
    return measured * max(1, operator.size) // max(1, sum(leaf.size for leaf in leaves))


def resized(operator: Op, size: int) -> Op:
    """With a measured size, which all that is built on it starts from. Others keep the original."""
    operator = copy.copy(operator)
    operator.size = size
    return operator
