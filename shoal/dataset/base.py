"""The few primitives that every dataset method is built from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast

from shoal.dataset import explaining, steps
from shoal.dataset.session import Session
from shoal.dataset.stages import Stage
from shoal.dataset.steps import Step
from shoal.errors import UsageError
from shoal.protocol import limits
from shoal.runtime import summaries
from shoal.runtime.batches import Batch
from shoal.runtime.capture import Captured
from shoal.runtime.narrow import MapStream, Narrow
from shoal.runtime.operator import Operator

if TYPE_CHECKING:
    from shoal.dataset.dataset import Dataset

T_co = TypeVar("T_co", covariant=True)


def check_partitions(partitions: int | None) -> int | None:
    if partitions is None:
        return None
    if not hasattr(partitions, "__index__") or not 1 <= partitions <= limits.PARTITIONS:
        raise UsageError(f"partitions must be from 1 to {limits.PARTITIONS:,}, not {partitions!r}")
    return int(partitions)


class Base(Generic[T_co]):
    def __init__(self, session: Session, step: Step) -> None:
        self._session = session
        self._step = step

    def _plan(self) -> Operator:
        return steps.plan(self._step)

    def _derive(
        self, build: Callable[..., Operator], *others: Base[Any], once: bool = False
    ) -> Dataset[Any]:
        """A dataset whose operator `build` makes from this one's and the others'."""
        step = Step(build, self._step, *(self._sibling(other)._step for other in others), once=once)
        return cast("Dataset[Any]", type(self)(self._session, step))

    def _sibling(self, other: Base[Any]) -> Dataset[Any]:
        if not isinstance(other, Base):
            raise UsageError(f"expected a dataset, not {type(other).__name__}")
        if other._session is not self._session:
            raise UsageError("these datasets belong to different jobs")
        return cast("Dataset[Any]", other)

    def _function(self, function: Callable[..., Any], method: str) -> Captured:
        if not callable(function):
            raise UsageError(f"{method} takes a function, not {type(function).__name__}")
        return self._session.capture(function)

    def _narrow(
        self, kind: type[Narrow], name: str, function: Callable[..., Any], keeps_keys: bool = False
    ) -> Dataset[Any]:
        number, captured = self._session.new_operator(), self._function(function, name)
        return self._derive(lambda op: kind(number, name, op, captured, keeps_keys=keeps_keys))

    def _stream(
        self, name: str, function: Callable[..., Iterator[Batch]], keeps_keys: bool = False
    ) -> Dataset[Any]:
        """The batches that `function(attempt, partition, batches)` gives for each partition."""
        return self._narrow(MapStream, name, function, keeps_keys)

    def _summarise(self, label: str, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """The records that `function(*arguments, batches)` returns for each partition, in order."""
        each = partial(summaries.once, function, arguments)
        return self._session.summarise(self._plan(), each, label)

    def _seed(self, given: int | None) -> list[int]:
        if given is None:
            return [self._session.client.briefing.seed, self._session.new_operator()]
        return [given % (1 << 64)]

    @property
    def partitions(self) -> int:
        """How many partitions the dataset has."""
        return self._plan().partitions

    def explain(self) -> str:
        """The stages that compute the dataset, and how each join and shuffle was planned.

        Stages whose sizes decide the plan are run, and later actions reuse them.
        """
        return explaining.explain(self._plan())

    def cache(self) -> Self:
        """Keep each partition on its node once it is computed. Returns the dataset."""
        self._step.cached = True
        return self

    def persist(self, storage_level: object = None) -> Self:
        """The same as `cache`. There is one level: on disk, and in memory while there is room."""
        return self.cache()

    def unpersist(self, blocking: bool = False) -> Self:
        """Free the cached partitions. Returns the dataset."""
        if cache := self._step.cache:
            assert isinstance(cache.stage, Stage)
            self._session.evict(cache.stage)
        self._step.cached, self._step.cache = False, None
        return self

    def checkpoint(self) -> Self:
        """Compute the dataset now and store it durably, so that it is never computed again."""
        self._step.settle(self._session.checkpoint(self._plan()))
        self._step.cache = None
        return self
