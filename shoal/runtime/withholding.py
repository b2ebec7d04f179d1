"""Hold back one record's results until all are made, so that one which fails gives none."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from shoal.runtime import bad_records
from shoal.runtime.attempt import Attempt
from shoal.runtime.batches import Batch, batched, is_lazy, records
from shoal.runtime.reuse import as_given
from shoal.runtime.sizes import size_of_list
from shoal.runtime.spilled import Spill

_FEW = 32


def all_results(attempt: Attempt, function: Callable[[Any], Any], record: Any) -> Iterable[Any]:
    """Many wait on disk. Those that hold an iterator cannot wait."""
    result = function(record)
    if type(result) is list:
        return result
    each = as_given(result)
    held = list(islice(each, 1))
    if held and is_lazy(held[0]):
        return chain(held, each)
    held += islice(each, _FEW)
    if len(held) <= _FEW:
        return held
    batches, size = batched(each), 0
    for batch in batches:
        held += batch
        size += size_of_list(batch)
        if size > attempt.memory.budget // 8:
            with _no_fault_of_the_record():
                spill = Spill(attempt)
            return chain(held, records(_read([_kept(spill, more) for more in batches])))
    return held


def _kept(spill: Spill, batch: list[Any]) -> Iterable[Batch]:
    """What cannot be pickled stays in memory."""
    try:
        with _no_fault_of_the_record():
            return spill.read([spill.write(batch)])
    except (OSError, MemoryError):
        raise
    except Exception:
        return [batch]


def _read(kept: list[Iterable[Batch]]) -> Iterator[Batch]:
    with _no_fault_of_the_record():
        yield from chain.from_iterable(kept)


@contextmanager
def _no_fault_of_the_record() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        vars(error)[bad_records.FATAL] = True
        raise
