"""The ids by which the cluster knows a driver's stages, and when it may free their outputs."""

import itertools
import weakref
from collections import deque

from shoal.dataset.stages import Stage
from shoal.protocol.requests import FreeStages


class StageIds:
    """`inherited` is the last id that earlier drivers of the job gave out."""

    def __init__(self, job: str, incarnation: int, inherited: int) -> None:
        self._job, self._incarnation, self._inherited = job, incarnation, inherited
        self._fresh = itertools.count(inherited + 1)
        self._sent: weakref.WeakSet[Stage] = weakref.WeakSet()
        self._sent_in_rounds: weakref.WeakSet[Stage] = weakref.WeakSet()
        self._forgotten: deque[int] = deque()
        self._evicted: deque[int] = deque()

    def assign(self, stage: Stage, number: int = 0, *, in_round: bool = False) -> None:
        """Give the stage this id, or a fresh one. It is freed once the driver cannot reach it."""
        stage.id = number or next(self._fresh)
        if not stage.program.ending.durable:
            (self._sent_in_rounds if in_round else self._sent).add(stage)
            weakref.finalize(stage, self._forgotten.append, stage.id).atexit = False

    def disown(self) -> None:
        """Send each stage again when it is next needed, naming the one that ran in its place."""
        for stage in list(self._sent):
            if stage.id:
                stage.origin, stage.id = (self._job, stage.id), 0

    def forget_inherited(self) -> None:
        self._forgotten.extend(range(1, self._inherited + 1))

    def forget_rounds(self) -> None:
        for stage in list(self._sent_in_rounds):
            self._forgotten.append(stage.id)
            self._sent_in_rounds.remove(stage)
            stage.id = 0

    def evict_soon(self, stage: Stage) -> None:
        """Free its output with the next action. It can still be computed again."""
        if stage.id:
            self._evicted.append(stage.id)

    def requests(self) -> list[FreeStages]:
        """What has become free since the last call."""
        forget = [self._forgotten.popleft() for _ in range(len(self._forgotten))]
        evict = [self._evicted.popleft() for _ in range(len(self._evicted))]
        return [FreeStages(self._job, self._incarnation, forget, evict)] if forget or evict else []
