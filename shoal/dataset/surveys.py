"""A first pass over files, which finds what reading them needs to know."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from shoal.dataset.session import Session
from shoal.formats.files import Reader
from shoal.formats.splits import Piece, weight
from shoal.protocol import limits
from shoal.runtime.attempt import Attempt
from shoal.runtime.bad_records import sift
from shoal.runtime.batches import Batch, records
from shoal.runtime.file_scan import ReadFiles

Merge = Callable[[Iterable[Any]], Iterable[Any]]
# The driver surveys this much itself, which is quicker than an action.
_FEW_FILES = 16
_FEW_BYTES = 1 * limits.MB


def survey(
    session: Session,
    name: str,
    reader: Reader,
    shares: list[list[Piece]],
    reads_all: bool = True,
    merge: Merge = iter,
) -> list[Any]:
    pieces = [piece for share in shares for piece in share]
    size = sum(weight(file) for file in {piece.file for piece in pieces})
    if len(pieces) > _FEW_FILES or (reads_all and size > _FEW_BYTES):
        return session.summarise(ReadFiles(0, name, reader, shares), partial(_merged, merge), name)
    allowed = session.client.briefing.options.max_bad_records
    batches = (batch for piece in reader.regroup(pieces) for batch in reader.read(piece))
    return session.recorded(name, lambda: list(merge(records(sift(batches, allowed, None, [])))))


def _merged(
    merge: Merge, attempt: Attempt, partition: int, batches: Iterator[Batch]
) -> Iterator[Batch]:
    yield list(merge(records(batches)))
