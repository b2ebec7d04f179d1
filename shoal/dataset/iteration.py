"""Repeating a step on a dataset."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from shoal.dataset import rounds
from shoal.dataset.base import Base, T_co
from shoal.errors import UsageError

if TYPE_CHECKING:
    from shoal.dataset.dataset import Dataset


class Iteration(Base[T_co]):
    def iterate(
        self,
        step: Callable[[Dataset[Any]], Dataset[Any]],
        until: Callable[[Dataset[Any], Dataset[Any]], Any] | None = None,
        *,
        max_rounds: int | None = None,
        tolerance: float | None = None,
        checkpoint_every: int = rounds.CHECKPOINT_EVERY,
    ) -> Dataset[Any]:
        """Apply `step` until `until(before, after)` is true, or `max_rounds` times.

        With `tolerance`, `until` gives the size of the change instead. That is plotted on the
        job's page, and the iteration ends once it is no more than `tolerance`.
        """
        if until is None and (max_rounds is None or tolerance is not None):
            raise UsageError("iterate needs `until`, or else `max_rounds` and no `tolerance`")
        if max_rounds is not None:
            rounds.check_count("max_rounds", max_rounds, least=0)
        rounds.check_count("checkpoint_every", checkpoint_every)
        session, number, done = self._session, 0, False
        # A copy, so that caching and freeing it leaves the caller's dataset as it was.
        before = self._derive(lambda operator: operator)
        before._step.cached = not self._step.cached
        while not done and number != max_rounds:
            number += 1
            with rounds.in_round(session, number):
                stepped = step(before)
                if not isinstance(stepped, Base):
                    raise UsageError(f"step must return a dataset, not {type(stepped).__name__}")
                after = before._derive(lambda _, operator: operator, stepped)
                if number % checkpoint_every == 0:
                    after.checkpoint()
                else:
                    after.cache().count()
                if until is not None:
                    done = self._is_done(until(before, after), tolerance, number)
            before.unpersist()
            before = after
        return before

    def _is_done(self, verdict: Any, tolerance: float | None, number: int) -> bool:
        if isinstance(verdict, Base):
            raise UsageError("until must return a value, not a dataset; end it with an action")
        if tolerance is None:
            if isinstance(verdict, float):
                raise UsageError(f"until returned the number {verdict}; give `tolerance` too")
            return bool(verdict)
        if verdict != verdict:
            raise UsageError(f"the change in round {number} is NaN, so it would never converge")
        rounds.plot(self._session, number, {"change": verdict})
        return bool(verdict <= tolerance)
