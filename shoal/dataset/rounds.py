"""What every iteration shares: numbered rounds, and a lineage that stays short."""

from collections.abc import Iterator
from contextlib import contextmanager

from shoal.dataset.session import Session
from shoal.errors import UsageError

# Counted in rounds and not in seconds, so that a restarted driver runs the same actions.
CHECKPOINT_EVERY = 10


@contextmanager
def in_round(session: Session, number: int) -> Iterator[None]:
    """The job's page folds the block's actions. In nested iterations the outermost counts."""
    outer = session.round
    session.round = number if outer is None else outer
    try:
        yield
    finally:
        session.round = outer


def plot(session: Session, number: int, values: dict[str, float]) -> None:
    if values and not session.replaying:
        session.plot(number if session.round is None else session.round, **values)


def check_count(name: str, value: int, least: int = 1) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)
