"""The ways in which records reach the driver: all at once, a few, or as a stream."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from shoal.dataset.session import Session
from shoal.dataset.stages import Stage
from shoal.errors import InputError, TaskError, UsageError
from shoal.protocol.limits import MB
from shoal.runtime import summaries
from shoal.runtime.batches import Batch, records
from shoal.runtime.endings import CollectUpTo
from shoal.runtime.narrow import MapStream
from shoal.runtime.operator import Operator
from shoal.runtime.sizes import size_of_list

# A partition with this many times its even share of the limit is sent only once the total is known.
_UNEVEN = 4
# A wave is at most this many times as wide as the one before.
_GROWTH = 4
# A few partitions too many cost less than another wave.
_MARGIN = 1.5


class TooLargeError(UsageError):
    """The driver may not hold the result."""


def whole(session: Session, operator: Operator, label: str) -> Iterator[Batch]:
    """Refuses what the driver could not hold, before it fetches any of it."""
    return _within_limit(session, operator, label)[1]


def _within_limit(
    session: Session,
    operator: Operator,
    label: str,
    partitions: list[int] | None = None,
    held: int = 0,
) -> tuple[int, Iterator[Batch]]:
    """The records of these partitions, and their size together with what is `held` already."""
    room = session.client.briefing.options.max_collect - held

    def run(share: int, partitions: list[int] | None) -> list[Any]:
        stage = Stage(operator, CollectUpTo(min(share, room), room), label)
        return [session.value_of(result) for result in session.run(stage, label, partitions)]

    numbers = partitions or range(operator.partitions)
    parts = dict(zip(numbers, run(_UNEVEN * room // max(1, len(numbers)), partitions), strict=True))
    size = held + sum(size for size, _ in parts.values())
    try:
        _check_size(session, label, size)
    except TooLargeError:
        # A reading that is dropped frees what it would have read.
        session.read([payload for _, payloads in parts.values() for payload in payloads or ()])
        raise
    if large := [partition for partition, (_, payloads) in parts.items() if payloads is None]:
        parts.update(zip(large, run(room, large), strict=True))
    if any(payloads is None for _, payloads in parts.values()):
        raise UsageError(f"{label} grew past max_collect when it was computed again")
    return size, session.read([payload for _, payloads in parts.values() for payload in payloads])


def _check_size(session: Session, label: str, size: int) -> None:
    if size > (limit := session.client.briefing.options.max_collect):
        raise TooLargeError(
            f"{label} needs at least {size / MB:,.0f} MB in the driver, and max_collect allows "
            f"{limit / MB:,.0f} MB. Stream the records with `for record in dataset`, write them to "
            "files, look at a few with take(), or raise the job option max_collect"
        )


def streamed(session: Session, operator: Operator) -> Iterator[Batch]:
    waves = _Waves(operator.partitions, widest=session.parallelism)
    while wave := waves.next():
        try:
            batches = session.collect(operator, "iterate", wave)
        except (TaskError, InputError):
            if not waves.narrow():
                raise
        else:
            yield from batches


def first(session: Session, operator: Operator, n: int) -> list[Any]:
    taken: list[Any] = []
    waves, size, wanted = _Waves(operator.partitions, widest=operator.partitions), 0, math.inf
    while len(taken) < n and (wave := waves.next(wanted)):
        each = session.capture(partial(summaries.head, n - len(taken)))
        heads = MapStream(session.new_operator(), "take", operator, each)
        try:
            size, batches = _within_limit(session, heads, "take", wave, size)
        except (TaskError, InputError, TooLargeError):
            if not waves.narrow():
                raise
            continue
        taken += records(batches)
        if taken:
            read = wave[-1] + 1
            # After a first guess, waves at least double: the yield may have dried up.
            least = 2 * len(wave) if read > 1 else 1
            wanted = max(least, _MARGIN * read * (n - len(taken)) / len(taken))
    return taken[:n]


def merged(
    session: Session,
    operator: Operator,
    label: str,
    summarise: Callable[..., Iterator[Batch]],
    merge: Callable[[Iterator[Batch]], list[Any]],
) -> list[Any]:
    """What `merge` keeps of the partitions' summaries, which need not all fit in the driver."""
    last = MapStream(session.new_operator(), label, operator, session.capture(summarise))
    kept: list[Any] = []
    waves = _Waves(operator.partitions, widest=operator.partitions, width=operator.partitions)
    while wave := waves.next():
        try:
            _, batches = _within_limit(
                session, last, label, wave if len(wave) < operator.partitions else None
            )
        except TooLargeError:
            if not waves.narrow():
                raise
            continue
        kept = merge(chain([kept], batches))
        _check_size(session, label, size_of_list(kept))
    return kept


class _Waves:
    """Runs of partitions, in order and ever wider, beginning with `width` of them."""

    def __init__(self, partitions: int, widest: int, width: int = 1) -> None:
        self._partitions, self._widest, self._width = partitions, widest, width
        self._latest = range(0)

    def next(self, wanted: float = math.inf) -> list[int]:
        start, width = self._latest.stop, math.ceil(min(self._width, self._widest, wanted))
        self._latest = range(start, min(start + width, self._partitions))
        self._width = _GROWTH * width
        return list(self._latest)

    def narrow(self) -> bool:
        """Go over the latest wave again in halves, since its fault may lie past what is needed."""
        self._widest, self._latest = len(self._latest) // 2, self._latest[:0]
        return self._widest > 0
