"""The contract of an operator. A stage is a tree of them, built by the driver and pickled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from shoal.protocol.plans import Hint
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch
from shoal.runtime.scope import Scope


class Operator:
    """It keeps no state between attempts: runners reuse it, and load its functions afresh."""

    # What the planner decided here, and why, for `explain`.
    choice = ""

    def __init__(
        self,
        name: str,
        parents: tuple[Operator, ...],
        partitions: int,
        *,
        size: int | None = None,
        hashed: bool = False,
    ) -> None:
        self.name = name
        self.parents = parents
        self.partitions = partitions
        # Roughly how many bytes it gives.
        self.size: int = sum(parent.size for parent in parents) if size is None else size
        # Whether each record is in the partition that the hash of its key names.
        self.hashed = hashed
        self.depth: int = 1 + max((parent.depth for parent in parents), default=0)

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        raise NotImplementedError

    def sources(self, partition: int) -> Iterable[tuple[Operator, int]]:
        """The parents' partitions that this one is made from."""
        return [(parent, partition) for parent in self.parents]

    def hint(self, partition: int) -> Hint | None:
        """The nodes that store this partition, for an operator that reads stored data."""
        return None


class UserOperator(Operator):
    """It calls user code, whose counts and random numbers belong to `id`."""

    def __init__(
        self, id: int, name: str, parents: tuple[Operator, ...], *, hashed: bool = False
    ) -> None:
        super().__init__(name, parents, parents[0].partitions, hashed=hashed)
        self.id = id

    def batches(self, attempt: Attempt, partition: int) -> Iterator[Batch]:
        scope = attempt.scopes.open(self.id, partition)
        inputs = [_entering(scope, parent.batches(attempt, partition)) for parent in self.parents]
        scope.enter()
        for batch in self.apply(attempt, partition, *inputs):
            yield batch
            if self.resumes_in_user_code:
                scope.enter()
        scope.complete = self.sees_all

    # False for a pass over a sample, whose counts must not replace those of a whole one.
    sees_all = True

    # False where each output batch needs an input batch first, which enters the scope anyway.
    resumes_in_user_code = True

    def apply(self, attempt: Attempt, partition: int, *inputs: Iterator[Batch]) -> Iterator[Batch]:
        raise NotImplementedError


def _entering(scope: Scope, batches: Iterator[Batch]) -> Iterator[Batch]:
    for batch in batches:
        scope.enter()
        yield batch
    scope.enter()
