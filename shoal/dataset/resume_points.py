"""Rounds that end in a resume point, so that their actions need no place in the journal."""

import io
import itertools
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shoal.client.job import JobClient
from shoal.runtime.endings import Writing
from shoal.storage.commit import Sink

# Their operators are numbered apart from the program's, whose numbers a restart must repeat.
_FIRST_OPERATOR = 1 << 30
_OPERATORS_EACH = 256


@dataclass(frozen=True)
class Staged:
    """An output that needs only its commit."""

    sink: Sink
    commit_id: str
    receipts: list[Any]
    records: int

    @staticmethod
    def load(data: bytes, client: JobClient) -> "Staged":
        """From a pickle, perhaps another job's. It reaches the block store through this job."""

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                found = super().find_class(module, name)
                return (lambda: client.blocks) if found is client.blocks.__reduce__()[0] else found

        return Unpickler(io.BytesIO(data)).load()  # type: ignore[no-any-return]


class Round:
    """A restarted driver goes on from the last round that was saved, and replays none.

    Its writes are only staged, under ids that start with `prefix`: they are committed once the
    round has been saved. `unfinished` are the prefixes of rounds that dead drivers never saved.
    """

    def __init__(self, number: int, prefix: str, unfinished: list[str]) -> None:
        self.number = number
        self.actions: list[int] = []
        self.staged: list[Staged] = []
        self._prefix, self._unfinished = prefix, unfinished
        self._operators = itertools.count(number * _OPERATORS_EACH)
        self._writes = itertools.count()

    def new_operator(self) -> int:
        return _FIRST_OPERATOR + next(self._operators) % _FIRST_OPERATOR

    def stage(self, writing: Writing, run: Callable[[], tuple[list[Any], int]]) -> None:
        """`run` runs the tasks, and gives their receipts and the number of records."""
        sink, index = writing.sink, next(self._writes)
        for prefix in self._unfinished:
            sink.abort(f"{prefix}-{index}")
        writing.commit_id = f"{self._prefix}-{index}"
        sink.prepare(writing.commit_id)
        try:
            self.staged.append(Staged(sink, writing.commit_id, *run()))
        except BaseException:
            sink.abort(writing.commit_id)
            raise
